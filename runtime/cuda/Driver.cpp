#include "cuda/Driver.h"

#include "cuda/Toolkit.h"
#include "support/Log.h"

#include <atomic>
#include <cmath>
#include <thread>
#include <vector>

namespace cuint {
namespace {

// The signatures that cuda.h gives to the names in the table are this
// version's. Asking for a later one would get, say, a cuCtxSynchronize that
// takes a context.
constexpr unsigned SignatureVersion = 12000;

std::atomic<int> RuntimeVersion{0};

Driver loadDriver() {
  Driver Loaded{};
#define CUINT_LOAD(Member, Function)                                           \
  Loaded.Member = reinterpret_cast<decltype(Loaded.Member)>(                   \
      lookUpDriver(#Function, SignatureVersion));
  CUINT_DRIVER_FUNCTIONS(CUINT_LOAD)
#undef CUINT_LOAD
  if (int Version = 0; cudaRuntimeGetVersion(&Version) == cudaSuccess)
    RuntimeVersion = Version;
  return Loaded;
}

/// Before CUDA 12.5, the CUDA runtime finds only the functions of its own
/// version. One of those is the driver's own search, which takes any version.
void *findThroughDriver(const char *Name, unsigned Version) {
  void *Search = nullptr;
  void *Function = nullptr;
  cudaDriverEntryPointQueryResult FoundSearch{};
  CUdriverProcAddressQueryResult Found{};
  if (getDriverEntryPoint("cuGetProcAddress", &Search, cudaEnableLegacyStream,
                          &FoundSearch) != cudaSuccess ||
      !Search ||
      reinterpret_cast<decltype(&cuGetProcAddress)>(Search)(
          Name, &Function, static_cast<int>(Version),
          CU_GET_PROC_ADDRESS_LEGACY_STREAM, &Found) != CUDA_SUCCESS)
    return nullptr;
  return Function;
}

} // namespace

void *findInDriver(const char *Name, unsigned Version) {
  void *Function = nullptr;
  cudaDriverEntryPointQueryResult Found{};
  const cudaError_t Result = cudaGetDriverEntryPointByVersion(
      Name, &Function, Version, cudaEnableLegacyStream, &Found);
  if (Result == MissingFunction)
    return findThroughDriver(Name, Version);
  return Result == cudaSuccess ? Function : nullptr;
}

void *lookUpDriver(const char *Name, unsigned Version) {
  if (void *const Function = findInDriver(Name, Version))
    return Function;
  throw Failure(std::string("the CUDA driver has no ") + Name);
}

int cudaRuntimeVersion() { return RuntimeVersion; }

const Driver &driver() {
  static const Driver Loaded = loadDriver();
  return Loaded;
}

void check(CUresult Result, const char *Action) {
  if (Result == CUDA_SUCCESS)
    return;
  const char *Name = nullptr;
  driver().GetErrorName(Result, &Name);
  throw Failure(std::string("cannot ") + Action + ": " +
                (Name ? Name : "CUDA error " + std::to_string(Result)));
}

void runAside(const std::function<void()> &Work) {
  CUcontext Context = nullptr;
  check(driver().CtxGetCurrent(&Context), "find the context");
  std::thread([&] {
    pthread_setname_np(pthread_self(), "cuint-aside");
    const OutsideProgram Scope;
    driver().CtxSetCurrent(Context);
    Work();
  }).join();
}

CUdeviceptr Scratch::reserve(size_t Size) {
  if (Size > Capacity) {
    release();
    CUdeviceptr Address = 0;
    check(driver().MemAlloc(&Address, Size), "allocate working memory");
    Memory = {pointerTo(Address),
              [](void *Old) { return driver().MemFree(addressOf(Old)); }};
    Capacity = Size;
  }
  return address();
}

void Scratch::release() {
  Memory.reset();
  Capacity = 0;
}

SideStream::SideStream() : Stream(createStream(CU_STREAM_NON_BLOCKING)) {}

void SideStream::upload(CUdeviceptr To, const void *From, size_t Size) const {
  check(driver().MemcpyHtoDAsync(To, From, Size, get()), "copy to the GPU");
  wait();
}

void SideStream::download(void *To, CUdeviceptr From, size_t Size) const {
  check(driver().MemcpyDtoHAsync(To, From, Size, get()), "copy from the GPU");
  wait();
}

void SideStream::zero(CUdeviceptr To, size_t Size) const {
  check(driver().MemsetD8Async(To, 0, Size, get()), "clear device memory");
  wait();
}

void SideStream::zeroByCopying(CUdeviceptr To, size_t Size) const {
  const std::vector<char> Zeros(std::min<size_t>(Size, 4 << 20));
  for (size_t Done = 0; Done < Size; Done += Zeros.size())
    upload(To + Done, Zeros.data(), std::min(Zeros.size(), Size - Done));
}

void SideStream::wait() const {
  check(driver().StreamSynchronize(get()), "wait for the GPU");
}

Owned<void *> allocatePinned(size_t Size) {
  void *Memory = nullptr;
  check(driver().MemHostAlloc(&Memory, Size, 0), "pin host memory");
  return {Memory, driver().MemFreeHost};
}

Owned<CUstream> createStream(unsigned Flags) {
  CUstream Stream = nullptr;
  check(driver().StreamCreate(&Stream, Flags), "create a stream");
  return {Stream, driver().StreamDestroy};
}

Owned<CUevent> createEvent(unsigned Flags) {
  CUevent Event = nullptr;
  check(driver().EventCreate(&Event, Flags), "create an event");
  return {Event, driver().EventDestroy};
}

Owned<CUevent> recordEvent(CUstream Stream, unsigned Flags) {
  Owned<CUevent> Event = createEvent(Flags);
  check(driver().EventRecord(Event.get(), Stream), "record an event");
  return Event;
}

bool isPending(CUevent Event) {
  return driver().EventQuery(Event) == CUDA_ERROR_NOT_READY;
}

std::optional<Duration> timeBetween(CUevent Start, CUevent End) {
  float Milliseconds = 0;
  if (driver().EventElapsedTime(&Milliseconds, Start, End) != CUDA_SUCCESS)
    return std::nullopt;
  return Duration(std::llround(Milliseconds * 1e6));
}

void runInStream(CUstream Stream, std::function<void()> Task) {
  using Held = std::unique_ptr<std::function<void()>>;
  Held Queued(new std::function<void()>(std::move(Task)));
  const auto Run = [](void *Data) {
    const OutsideProgram Scope;
    (*Held(static_cast<Held::pointer>(Data)))();
  };
  check(driver().LaunchHostFunc(Stream, Run, Queued.get()),
        "queue a host function");
  Queued.release(); // NOLINT(bugprone-unused-return-value): Run owns it
}

ContextScope::ContextScope(CUcontext Wanted)
    : Before(currentContext()), Changed(Wanted && Before != Wanted) {
  if (Changed)
    Api.CtxSetCurrent(Wanted);
}

ContextScope::~ContextScope() {
  if (Changed)
    Api.CtxSetCurrent(Before);
}

CUcontext currentContext() {
  CUcontext Context = nullptr;
  return driver().CtxGetCurrent(&Context) == CUDA_SUCCESS ? Context : nullptr;
}

CUcontext contextOf(CUstream Stream) {
  CUcontext Context = nullptr;
  return driver().StreamGetCtx(Stream, &Context) == CUDA_SUCCESS ? Context
                                                                 : nullptr;
}

bool programWantsToSleep() {
  unsigned Flags = 0;
  return driver().CtxGetFlags(&Flags) == CUDA_SUCCESS &&
         (Flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC;
}

} // namespace cuint
