// The functions of the CUDA runtime that the test programs use, but for copies.
#include "Machine.h"

#include "cuda/SymbolName.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <utility>

using cuint_stand_in::Machine;
using cuint_stand_in::Memory;

/// Like CUDA's own records, these are made in its constructor and when a kernel
/// is registered, and launches change them.
// NOLINTNEXTLINE(readability-identifier-naming): as for cuint_state_of_cuda
std::array<std::atomic<unsigned> *, 2> cuint_records_of_cuda;

namespace {

struct Configuration {
  dim3 Grid;
  dim3 Block;
  size_t SharedBytes;
  cudaStream_t Stream;
};

// The check of marks leaves out a variable with such a name.
inline namespace cuint_state_of_cuda {
thread_local cudaError_t LastError = cudaSuccess;
thread_local std::vector<Configuration> Configurations;
std::atomic<unsigned> Launches{0};

/// By host stub and by host shadow.
std::map<const void *, std::pair<std::string, size_t>> &symbols() {
  static auto *const Known =
      new std::map<const void *, std::pair<std::string, size_t>>;
  return *Known;
}
} // namespace cuint_state_of_cuda

cudaError_t fail(int Error) {
  return static_cast<cudaError_t>(cuint_stand_in::report(Error));
}

cuint_stand_in::Event &eventOf(cudaEvent_t Handle) {
  return *reinterpret_cast<cuint_stand_in::Event *>(Handle);
}

__attribute__((constructor(150))) void makeFirstRecord() {
  cuint_records_of_cuda[0] = new std::atomic<unsigned>(0);
}

__attribute__((destructor)) void reportLaunches() {
  if (cuint_stand_in::setting("STAND_IN_COUNT", 0) != 0)
    std::fprintf(stderr, "stand-in: %u launches\n", Launches.load());
}

const cuint_stand_in::HostKernel &kernelFor(const void *Stub) {
  return Machine::get().kernels().at(symbols().at(Stub).first);
}

cudaError_t describeParameter(const void *Stub, size_t Index, size_t *Offset,
                              size_t *Size) {
  const std::vector<size_t> &Sizes = kernelFor(Stub).ParameterSizes;
  if (Index >= Sizes.size())
    return cudaErrorInvalidValue;
  *Offset = 0;
  *Size = Sizes[Index];
  return cudaSuccess;
}

/// One of the driver's functions, or null if STAND_IN_DRIVER is too old for it.
void *findFunction(const std::string &Name) {
  if (Name != "cuFuncGetParamInfo")
    return cuint_stand_in::driverFunction(Name);
  return cuint_stand_in::setting("STAND_IN_DRIVER", 580) < 550
             ? nullptr
             : reinterpret_cast<void *>(describeParameter);
}

char *variableOf(const void *Shadow) {
  const std::string &Name = symbols().at(Shadow).first;
  return static_cast<char *>(Name == "cuint_gate"
                                 ? &Machine::get().current().Gate
                                 : Machine::get().variables().at(Name));
}

cudaError_t allocate(void **Pointer, size_t Size, Memory Kind) {
  if (Size > cuint_stand_in::deviceCapacity())
    return fail(cudaErrorMemoryAllocation);
  *Pointer = Machine::get().allocate(Size, Kind);
  return cudaSuccess;
}

cudaError_t launch(const void *Stub, dim3 Grid, dim3 Block, void **Arguments,
                   cudaStream_t Stream) {
  if (Grid.x == 0 || Block.x * Block.y * Block.z > 1024)
    return fail(cudaErrorInvalidValue);
  if (Machine::get().current().Faulted)
    return fail(cudaErrorLaunchFailure);
  ++Launches;
  Machine::get().enqueue(Stream, kernelFor(Stub).Bind(Grid, Block, Arguments));
  return cudaSuccess;
}

} // namespace

char *cuint_stand_in::variableFor(const void *Shadow) {
  return variableOf(Shadow);
}

int cuint_stand_in::report(int Error) {
  if (Error != cudaSuccess && Error != cudaErrorNotReady)
    LastError = static_cast<cudaError_t>(Error);
  return Error;
}

// The names are CUDA's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

void **__cudaRegisterFatBinary(void *Image) { return new void *(Image); }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }

void __cudaRegisterFunction(void **, const char *Stub, char *,
                            const char *Symbol, int, uint3 *, uint3 *, dim3 *,
                            dim3 *, int *) {
  symbols()[Stub] = {cuint::instanceOf(cuint::signatureOf(Symbol)), 0};
  if (!cuint_records_of_cuda[1])
    cuint_records_of_cuda[1] = new std::atomic<unsigned>(0);
}

void __cudaRegisterVar(void **, char *Shadow, char *, const char *Symbol, int,
                       size_t Size, int, int) {
  symbols()[Shadow] = {cuint::signatureOf(Symbol), Size};
}

cudaError_t __cudaGetKernel(cudaKernel_t *Handle, const void *Stub) {
  *Handle = reinterpret_cast<cudaKernel_t>(new const void *(Stub));
  return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 Grid, dim3 Block, size_t SharedBytes,
                                     cudaStream_t Stream) {
  for (std::atomic<unsigned> *Each : cuint_records_of_cuda)
    if (Each)
      ++*Each;
  Configurations.push_back({Grid, Block, SharedBytes, Stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *Grid, dim3 *Block,
                                       size_t *SharedBytes,
                                       cudaStream_t *Stream) {
  const Configuration Last = Configurations.back();
  Configurations.pop_back();
  *Grid = Last.Grid;
  *Block = Last.Block;
  *SharedBytes = Last.SharedBytes;
  *Stream = Last.Stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t Handle, dim3 Grid, dim3 Block,
                               void **Arguments, size_t, cudaStream_t Stream) {
  return launch(*reinterpret_cast<const void **>(Handle), Grid, Block,
                Arguments, Stream);
}

cudaError_t cudaLaunchKernel(const void *Stub, dim3 Grid, dim3 Block,
                             void **Arguments, size_t, cudaStream_t Stream) {
  return launch(Stub, Grid, Block, Arguments, Stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *Config,
                                const void *Stub, void **Arguments) {
  return launch(Stub, Config->gridDim, Config->blockDim, Arguments,
                Config->stream);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t Stream, cudaHostFn_t Callback,
                               void *Data) {
  Machine::get().enqueue(Stream, [=] { Callback(Data); });
  return cudaSuccess;
}

cudaError_t cudaFuncGetParamInfo(const void *Stub, size_t Index, size_t *Offset,
                                 size_t *Size) {
  return fail(findFunction("cuFuncGetParamInfo")
                  ? describeParameter(Stub, Index, Offset, Size)
                  : cudaErrorCallRequiresNewerDriver);
}

cudaError_t
cudaGetDriverEntryPointByVersion(const char *Name, void **Function, unsigned,
                                 unsigned long long,
                                 cudaDriverEntryPointQueryResult *) {
  *Function = findFunction(Name);
  return cudaSuccess;
}

// The runtime asks this one only for the driver's own search.
cudaError_t cudaGetDriverEntryPoint(const char *, void **Function,
                                    unsigned long long,
                                    cudaDriverEntryPointQueryResult *) {
  *Function = reinterpret_cast<void *>(+[](const char *Name, void **Found) {
    *Found = findFunction(Name);
    return 0;
  });
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *Version) {
  *Version =
      static_cast<int>(cuint_stand_in::setting("STAND_IN_TOOLKIT", 13000));
  return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *Function, const void *Stub) {
  *Function = static_cast<cudaFunction_t>(const_cast<void *>(Stub));
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return std::exchange(LastError, cudaSuccess); }

const char *cudaGetErrorString(cudaError_t) { return "a stand-in error"; }

cudaError_t cudaGetDevice(int *Ordinal) {
  *Ordinal = Machine::get().ordinalOf(Machine::get().current());
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *Count) {
  *Count = static_cast<int>(cuint_stand_in::setting("STAND_IN_DEVICES", 1));
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int Ordinal) {
  cuint_stand_in::currentDevice() = &Machine::get().device(Ordinal);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *Free, size_t *Total) {
  *Total = cuint_stand_in::deviceCapacity();
  // As on a GPU that others use too.
  *Free = cuint_stand_in::freeMemory();
  *Free -= std::min<size_t>(*Free, cuint_stand_in::deviceTime() % 1000000);
  return cudaSuccess;
}

// One multiprocessor, which holds one block.
cudaError_t cudaDeviceGetAttribute(int *Value, cudaDeviceAttr, int) {
  *Value = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  return fail(Machine::get().synchronise());
}

cudaError_t cudaDeviceReset() {
  Machine::get().synchronise();
  Machine::get().current().Faulted = false;
  Machine::get().current().Gate = {};
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *Stream, unsigned Flags) {
  *Stream =
      reinterpret_cast<cudaStream_t>(Machine::get().createStream(Flags == 0));
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t Stream) {
  return fail(Machine::get().synchronise(Stream));
}

cudaError_t cudaStreamQuery(cudaStream_t Stream) {
  return fail(Machine::get().query(Stream));
}

cudaError_t cudaStreamDestroy(cudaStream_t Stream) {
  Machine::get().destroyStream(Stream);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t Stream, cudaEvent_t Event,
                                unsigned) {
  Machine::get().enqueue(
      Stream, [Then = eventOf(Event)] { Machine::synchronise(Then); });
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *Event) {
  *Event = reinterpret_cast<cudaEvent_t>(new cuint_stand_in::Event);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *Event, unsigned) {
  *Event = reinterpret_cast<cudaEvent_t>(new cuint_stand_in::Event);
  return cudaSuccess;
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t, cudaGraphNode_t,
                                    unsigned) {
  return fail(cudaErrorInvalidValue);
}

cudaError_t cudaEventDestroy(cudaEvent_t Event) {
  delete &eventOf(Event);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t Event, cudaStream_t Stream) {
  Machine::get().record(eventOf(Event), Stream);
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t Event) {
  return fail(Machine::query(eventOf(Event)));
}

cudaError_t cudaEventSynchronize(cudaEvent_t Event) {
  return fail(Machine::synchronise(eventOf(Event)));
}

cudaError_t cudaEventElapsedTime(float *Time, cudaEvent_t Start,
                                 cudaEvent_t End) {
  return fail(Machine::elapsed(Time, eventOf(Start), eventOf(End)));
}

cudaError_t cudaMallocAsync(void **Pointer, size_t Size, cudaStream_t) {
  return allocate(Pointer, Size, Memory::Device);
}

cudaError_t cudaFreeAsync(void *Pointer, cudaStream_t) {
  return Machine::get().release(Pointer) ? cudaSuccess
                                         : fail(cudaErrorInvalidValue);
}

cudaError_t cudaFreeHost(void *Pointer) {
  return Machine::get().release(Pointer) ? cudaSuccess
                                         : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMalloc(void **Pointer, size_t Size) {
  return allocate(Pointer, Size, Memory::Device);
}

cudaError_t cudaMallocPitch(void **Pointer, size_t *Pitch, size_t Width,
                            size_t Height) {
  *Pitch = (Width + 511) / 512 * 512;
  return allocate(Pointer, *Pitch * Height, Memory::Device);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void *Start, size_t Size,
                                     unsigned) {
  const auto Whole = Machine::get().allocationOf(Start);
  return Whole.first == Start && (Size == 0 || Size == Whole.second)
             ? cudaSuccess
             : cudaErrorInvalidValue;
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemAdvise(const void *Start, size_t, cudaMemoryAdvise Kind,
                          cudaMemLocation) {
  Machine::get().advise(Start, Kind);
  return cudaSuccess;
}

cudaError_t cudaMemRangeGetAttribute(void *Value, size_t, cudaMemRangeAttribute,
                                     const void *Start, size_t) {
  *static_cast<int *>(Value) =
      Machine::get().adviceFor(Start) == cudaMemAdviseSetReadMostly ? 1 : 0;
  return cudaSuccess;
}
#endif

cudaError_t cudaMallocManaged(void **Pointer, size_t Size, unsigned) {
  return allocate(Pointer, Size, Memory::Managed);
}

cudaError_t cudaHostRegister(void *Pointer, size_t Size, unsigned) {
  Machine::get().declare(Pointer, Size, Memory::Pinned);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **Pointer, size_t Size, unsigned Flags) {
  if ((Flags & cudaHostAllocWriteCombined) == 0)
    return allocate(Pointer, Size, Memory::Pinned);
  // Only one of these, whose second mapping is far from all host memory.
  *Pointer = mmap(nullptr, Size, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  void *View = mremap(*Pointer, 0, Size, MREMAP_MAYMOVE | MREMAP_FIXED,
                      uintptr_t{1} << 33);
  if (View == MAP_FAILED)
    return fail(cudaErrorMemoryAllocation);
  Machine::get().views()[*Pointer] = View;
  Machine::get().declare(*Pointer, Size, Memory::Pinned);
  Machine::get().declare(View, Size, Memory::Pinned);
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **View, void *Pinned, unsigned) {
  *View = Machine::get().viewOf(Pinned);
  return cudaSuccess;
}

cudaError_t cudaFree(void *Pointer) {
  Machine::get().current();
  return !Pointer || Machine::get().release(Pointer)
             ? cudaSuccess
             : fail(cudaErrorInvalidValue);
}

cudaError_t cudaGetSymbolAddress(void **Address, const void *Shadow) {
  *Address = variableOf(Shadow);
  Machine::get().declare(*Address, symbols().at(Shadow).second, Memory::Device);
  return cudaSuccess;
}

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
