// The driver functions that the runtime asks for.
#include "Fibers.h"

#include "cuda/Driver.h"
#include "device/Arena.h"
#include "device/ScanLane.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

using cuint::addressOf;
using cuint::pointerTo;

namespace cuint_stand_in {
namespace {

constexpr CUresult Done = CUDA_SUCCESS;

CUresult result(int Status) { return static_cast<CUresult>(Status); }

Event &eventOf(CUevent Handle) { return *reinterpret_cast<Event *>(Handle); }

Machine &machine() { return Machine::get(); }

template <typename T> CUresult give(T *Result, T Value) {
  *Result = Value;
  return Done;
}

/// For objects of which there is only one.
template <typename Handle> CUresult giveToken(Handle *Result) {
  return give(Result, reinterpret_cast<Handle>(&machine()));
}

CUresult later(CUstream Handle, std::function<void()> Task) {
  machine().enqueue(Handle, std::move(Task));
  return Done;
}

CUresult mapPages(CUdeviceptr Start, size_t Size, int Access, int Placement) {
  return mmap(pointerTo(Start), Size, Access,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | Placement, -1,
              0) == MAP_FAILED
             ? CUDA_ERROR_OUT_OF_MEMORY
             : Done;
}

void scan(const cuint::ScanJob &Job, unsigned Chunks) {
  for (unsigned Chunk = 0; Chunk < Chunks; ++Chunk)
    Job.Results[Chunk] = scanOnHost(Job, Job.Chunks[Chunk]);
}

void copy(const cuint::Move *Moves, unsigned Count) {
  for (const cuint::Move *Next = Moves; Next != Moves + Count; ++Next)
    std::memcpy(pointerTo(Next->To), pointerTo(Next->From), Next->Size);
}

bool isThreadNamed(const char *Wanted) {
  std::array<char, 16> Name{};
  return Wanted &&
         pthread_getname_np(pthread_self(), Name.data(), Name.size()) == 0 &&
         std::strcmp(Name.data(), Wanted) == 0;
}

void addContexts(cuint::Driver &Api) {
  Api.CtxGetCurrent = [](CUcontext *Context) {
    return give(Context, reinterpret_cast<CUcontext>(currentDevice()));
  };
  Api.CtxGetDevice = [](CUdevice *Ordinal) {
    return give(Ordinal, machine().ordinalOf(machine().current()));
  };
  Api.CtxGetFlags = [](unsigned *Flags) { return give(Flags, 0U); };
  Api.CtxSetCurrent = [](CUcontext Context) {
    return give(&currentDevice(), reinterpret_cast<Device *>(Context));
  };
  Api.CtxSynchronize = [] { return result(machine().synchronise()); };
  Api.LaunchHostFunc = [](CUstream Handle, CUhostFn Callback, void *Data) {
    return later(Handle, [=] { Callback(Data); });
  };
  Api.DeviceGetAttribute = [](int *Value, CUdevice_attribute Which, CUdevice) {
    if (Which == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)
      return give(Value, 1);
    if (Which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
      return give(Value, ResidentBlocks);
    return give(
        Value,
        static_cast<int>(Which == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS &&
                         secure_getenv("STAND_IN_REACHES_HOST") != nullptr));
  };
  Api.FuncGetAttribute = [](int *Value, CUfunction_attribute Which,
                            CUfunction) {
    if (Which == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
      return give<int>(Value, dynamicSharedMemory() - staticSharedMemory());
    return give<int>(Value, Which == CU_FUNC_ATTRIBUTE_BINARY_VERSION
                                ? setting("STAND_IN_ARCHITECTURE", 90)
                                : 0);
  };
  Api.GetErrorName = [](CUresult, const char **Name) {
    return give<const char *>(Name, "a stand-in error");
  };
  Api.ModuleLoadData = [](CUmodule *Module, auto) { return giveToken(Module); };
  Api.FuncGetModule = [](CUmodule *Module, auto) { return giveToken(Module); };
  // Only a kernel of this name has the variable of CUINT_INTERRUPTIBLE.
  Api.ModuleGetGlobal = [](auto, auto, auto, const char *Name) {
    return std::strstr(Name, "gatedByHand") ? Done : CUDA_ERROR_NOT_FOUND;
  };
  Api.ModuleUnload = [](auto) { return Done; };
  Api.ModuleGetFunction = [](CUfunction *Function, auto, const char *Name) {
    return std::strcmp(Name, "cuint_copy") == 0
               ? give<CUfunction>(Function, nullptr)
               : giveToken(Function);
  };
  Api.LaunchKernel = [](CUfunction Function, unsigned Chunks, auto, auto, auto,
                        auto, auto, auto, CUstream Handle, void **Arguments,
                        auto) {
    if (!Function) {
      const auto *const Moves = *static_cast<cuint::Move **>(Arguments[0]);
      return later(Handle, [=] { copy(Moves, Chunks); });
    }
    const auto Job = *static_cast<cuint::ScanJob *>(Arguments[0]);
    return later(Handle, [=] { scan(Job, Chunks); });
  };
}

void addStreams(cuint::Driver &Api) {
  Api.StreamCreate = [](CUstream *Handle, unsigned Flags) {
    return give(Handle,
                reinterpret_cast<CUstream>(machine().createStream(Flags == 0)));
  };
  Api.StreamDestroy = [](CUstream Handle) {
    machine().destroyStream(Handle);
    return Done;
  };
  Api.StreamGetCtx = [](CUstream Handle, CUcontext *Context) {
    return give(Context, reinterpret_cast<CUcontext>(
                             &machine().stream(Handle).device()));
  };
  Api.StreamIsCapturing = [](CUstream Handle, CUstreamCaptureStatus *Status) {
    return give(Status, machine().stream(Handle).capture()
                            ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                            : CU_STREAM_CAPTURE_STATUS_NONE);
  };
  Api.StreamQuery = [](CUstream Handle) {
    return result(machine().query(Handle));
  };
  Api.StreamSynchronize = [](CUstream Handle) {
    return result(machine().synchronise(Handle));
  };
  Api.EventCreate = [](CUevent *Handle, auto) {
    return give(Handle, reinterpret_cast<CUevent>(new Event));
  };
  Api.EventDestroy = [](CUevent Handle) {
    delete reinterpret_cast<Event *>(Handle);
    return Done;
  };
  Api.EventRecord = [](CUevent Handle, CUstream Where) {
    machine().record(eventOf(Handle), Where);
    return Done;
  };
  Api.EventQuery = [](CUevent Handle) {
    return result(Machine::query(eventOf(Handle)));
  };
  Api.EventSynchronize = [](CUevent Handle) {
    return result(Machine::synchronise(eventOf(Handle)));
  };
  Api.EventElapsedTime = [](float *Time, CUevent Start, CUevent End) {
    return result(Machine::elapsed(Time, eventOf(Start), eventOf(End)));
  };
}

/// The handle of memory that can be exported is a descriptor, plus this if it
/// has been imported.
constexpr CUmemGenericAllocationHandle ImportedHandle = 1 << 24;
constexpr CUmemGenericAllocationHandle PlainHandle = 2 * ImportedHandle;
std::atomic<int> Imports{0};

void addIdentity(cuint::Driver &Api) {
  Api.Init = [](auto) { return Done; };
  Api.DriverGetVersion = [](int *Version) {
    const size_t Release = setting("STAND_IN_DRIVER", 580);
    return give(Version, Release >= 580   ? 13000
                         : Release >= 570 ? 12080
                                          : 12020);
  };
  Api.DeviceGetCount = [](int *Count) {
    return give<int>(Count, setting("STAND_IN_DEVICES", 1));
  };
  Api.DeviceGetUuid = [](CUuuid *Uuid, CUdevice Ordinal) {
    return give(Uuid, CUuuid{{static_cast<char>(setting("STAND_IN_SERIAL", 1)),
                              static_cast<char>(Ordinal)}});
  };
  Api.DeviceGetName = [](char *Name, int Size, auto) {
    std::snprintf(Name, Size, "Stand-in %zu",
                  setting("STAND_IN_ARCHITECTURE", 90));
    return Done;
  };
  Api.DeviceTotalMem = [](size_t *Size, auto) {
    return give(Size, deviceCapacity());
  };
}

void addVirtualMemory(cuint::Driver &Api) {
  Api.MemAddressReserve = [](CUdeviceptr *Start, size_t Size, auto,
                             CUdeviceptr Hint, auto) {
    *Start = Hint;
    return mapPages(Hint, Size, PROT_NONE, MAP_FIXED_NOREPLACE);
  };
  Api.MemAddressFree = [](CUdeviceptr Start, size_t Size) {
    munmap(pointerTo(Start), Size);
    return Done;
  };
  Api.MemCreate = [](CUmemGenericAllocationHandle *Handle, size_t Size,
                     const CUmemAllocationProp *Kind, auto) {
    std::this_thread::sleep_for(
        std::chrono::milliseconds(setting("STAND_IN_ALLOCATION_DELAY", 0)));
    *Handle = PlainHandle;
    if (Size > freeMemory())
      return CUDA_ERROR_OUT_OF_MEMORY;
    if (Kind->requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE)
      return Done;
    const int Memory = memfd_create("stand-in", MFD_CLOEXEC);
    *Handle = Memory;
    return ftruncate(Memory, static_cast<off_t>(Size)) == 0
               ? Done
               : CUDA_ERROR_OUT_OF_MEMORY;
  };
  Api.MemExport = [](void *Descriptor, CUmemGenericAllocationHandle Handle,
                     auto, auto) {
    if (Handle >= ImportedHandle)
      return CUDA_ERROR_INVALID_VALUE;
    return give(static_cast<int *>(Descriptor), dup(static_cast<int>(Handle)));
  };
  Api.MemImport = [](CUmemGenericAllocationHandle *Handle, void *Descriptor,
                     auto) {
    ++Imports;
    return give(Handle,
                ImportedHandle + dup(static_cast<int>(addressOf(Descriptor))));
  };
  Api.MemRelease = [](CUmemGenericAllocationHandle Handle) {
    if (Handle != PlainHandle)
      close(static_cast<int>(Handle % ImportedHandle));
    Imports -= Handle / ImportedHandle == 1 ? 1 : 0;
    return Done;
  };
  Api.MemMap = [](CUdeviceptr Start, size_t Size, auto,
                  CUmemGenericAllocationHandle Handle, auto) {
    machine().declare(pointerTo(Start), Size, Memory::Device);
    machine().current().Mapped += Size;
    const CUresult Result =
        Handle == PlainHandle
            ? mapPages(Start, Size, PROT_READ | PROT_WRITE, MAP_FIXED)
        : mmap(pointerTo(Start), Size, PROT_READ | PROT_WRITE,
               MAP_SHARED | MAP_FIXED,
               static_cast<int>(Handle % ImportedHandle), 0) == MAP_FAILED
            ? CUDA_ERROR_OUT_OF_MEMORY
            : Done;
    // A real device does not promise zeros either.
    if (Handle / ImportedHandle != 1)
      std::memset(pointerTo(Start), static_cast<int>(addressOf(&Size) >> 12),
                  Size);
    return Result;
  };
  Api.MemSetAccess = [](auto, auto, auto, auto) { return Done; };
  Api.MemUnmap = [](CUdeviceptr Start, size_t Size) {
    machine().forget(pointerTo(Start));
    machine().current().Mapped -= Size;
    return mapPages(Start, Size, PROT_NONE, MAP_FIXED);
  };
}

void addMemory(cuint::Driver &Api) {
  Api.MemAlloc = [](CUdeviceptr *Start, size_t Size) {
    return give<CUdeviceptr>(
        Start, addressOf(machine().allocate(Size, Memory::Device)));
  };
  Api.MemGetInfo = [](size_t *Free, size_t *Total) {
    *Total = deviceCapacity();
    return give(Free, freeMemory());
  };
  Api.MemHostRegister = [](auto, auto, auto) { return Done; };
  Api.MemHostAlloc = [](void **Start, size_t Size, auto) {
    return give(Start, machine().allocate(Size, Memory::Pinned));
  };
  Api.MemAllocManaged = [](CUdeviceptr *Start, size_t Size, auto) {
    return give<CUdeviceptr>(Start, addressOf(machine().reserveManaged(Size)));
  };
  Api.MemFreeHost = [](void *Start) {
    return machine().release(Start) ? Done : CUDA_ERROR_INVALID_VALUE;
  };
  Api.MemFree = [](CUdeviceptr Start) {
    return machine().release(pointerTo(Start)) ? Done
                                               : CUDA_ERROR_INVALID_VALUE;
  };
  Api.MemcpyDtoHAsync = [](void *To, CUdeviceptr From, size_t Size,
                           CUstream Handle) {
    if (isThreadNamed(secure_getenv("STAND_IN_FAILING_READER")))
      return CUDA_ERROR_UNKNOWN;
    // The ring alone lies in the arena's range.
    const size_t Delay = cuint::Arena::contains(addressOf(To))
                             ? setting("STAND_IN_WRITER_DELAY", 0)
                             : 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(Delay));
    return later(Handle, [=] { std::memcpy(To, pointerTo(From), Size); });
  };
  Api.MemcpyHtoDAsync = [](CUdeviceptr To, const void *From, size_t Size,
                           CUstream Handle) {
    return later(Handle, [=] { std::memcpy(pointerTo(To), From, Size); });
  };
  Api.MemsetD8Async = [](CUdeviceptr To, unsigned char Value, size_t Size,
                         CUstream Handle) {
    return later(Handle, [=] { std::memset(pointerTo(To), Value, Size); });
  };
  Api.MemGetAddressRange = [](CUdeviceptr *Base, size_t *Size,
                              CUdeviceptr Address) {
    const auto [Start, Bytes] = machine().allocationOf(pointerTo(Address));
    *Base = reinterpret_cast<CUdeviceptr>(Start);
    *Size = Bytes;
    return Start ? Done : CUDA_ERROR_NOT_FOUND;
  };
  Api.PointerGetAttributes = [](unsigned Count, CUpointer_attribute *Which,
                                void **Values, CUdeviceptr Address) {
    if (Count == 1 && *Which == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
      *static_cast<void **>(*Values) = machine().viewOf(pointerTo(Address));
      return Done;
    }
    const Memory Kind = machine().kindOf(pointerTo(Address));
    unsigned Type = Kind == Memory::Host ? 0 : CU_MEMORYTYPE_DEVICE;
    if (Kind == Memory::Pinned)
      Type = CU_MEMORYTYPE_HOST;
    for (unsigned Index = 0; Index < Count; ++Index)
      *static_cast<unsigned *>(Values[Index]) =
          Which[Index] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE
              ? Type
              : static_cast<unsigned>(Kind == Memory::Managed);
    return Done;
  };
}

using ProcessStep = CUresult (*)(int, void *);

/// The real driver has a thread of its own open its devices, and answer through
/// a pipe.
void askHelper() {
  std::thread([] {
    const int Device = open("/dev/null", O_RDWR);
    if (write(Device, "", 1) != 1 || close(Device) != 0)
      std::abort();
  }).join();
}

/// Like the real driver's, these get the lowest numbers that are free.
void renewDescriptors() {
  static std::array Events{-1, -1, -1};
  for (const int Each : Events)
    // A program that closes all descriptors may have a file in its place.
    if (std::error_code Error;
        std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(Each),
                                      Error) == "anon_inode:[eventfd]")
      close(Each);
  for (int &Each : Events)
    Each = eventfd(0, EFD_CLOEXEC);
}

ProcessStep stepOfParking(const std::string &Name) {
  if (Name == "Checkpoint")
    return [](int, void *) {
      askHelper();
      const bool CanPark = !machine().hasAny(Memory::Managed) && Imports == 0;
      machine().park(CanPark);
      return CanPark ? Done : CUDA_ERROR_NOT_SUPPORTED;
    };
  if (Name == "Restore")
    return [](int, void *) {
      askHelper();
      renewDescriptors();
      const char *const Sign = secure_getenv("STAND_IN_TAKEN");
      const bool IsTaken = Sign && access(Sign, F_OK) == 0;
      machine().park(IsTaken);
      return IsTaken ? CUDA_ERROR_OUT_OF_MEMORY : Done;
    };
  return [](int, void *) { return Done; };
}

} // namespace

void *driverFunction(const std::string &Name) {
  if (const std::string Family = "cuCheckpointProcess";
      Name.rfind(Family, 0) == 0)
    return reinterpret_cast<void *>(stepOfParking(Name.substr(Family.size())));
  if (Name == "cuMemAdvise")
    return reinterpret_cast<void *>(
        +[](CUdeviceptr Start, size_t, int Kind, CUmemLocation) {
          machine().advise(pointerTo(Start), Kind);
          return Done;
        });
  cuint::Driver Api{};
  addIdentity(Api);
  addContexts(Api);
  addStreams(Api);
  addVirtualMemory(Api);
  addMemory(Api);
#define CUINT_FIND(Member, Function)                                           \
  if (Name == #Function)                                                       \
    return reinterpret_cast<void *>(Api.Member);
  CUINT_DRIVER_FUNCTIONS(CUINT_FIND)
  return nullptr;
}

} // namespace cuint_stand_in
