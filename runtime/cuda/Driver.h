// The runtime does its own GPU work through the driver API, which leaves the
// program's cudaGetLastError() as it was. The functions are looked up at first
// use, so that programs start on a machine without a driver.
#ifndef CUINT_CUDA_DRIVER_H
#define CUINT_CUDA_DRIVER_H

#include "support/Clock.h"
#include "support/Range.h"

#include <cstddef>
#include <cuda.h>
#include <functional>
#include <memory>
#include <optional>

// X(member, driver function)
#define CUINT_DRIVER_FUNCTIONS(X)                                              \
  X(CtxGetCurrent, cuCtxGetCurrent)                                            \
  X(CtxGetDevice, cuCtxGetDevice)                                              \
  X(CtxGetFlags, cuCtxGetFlags)                                                \
  X(CtxSetCurrent, cuCtxSetCurrent)                                            \
  X(CtxSynchronize, cuCtxSynchronize)                                          \
  X(DeviceGetAttribute, cuDeviceGetAttribute)                                  \
  X(DeviceGetCount, cuDeviceGetCount)                                          \
  X(DeviceGetName, cuDeviceGetName)                                            \
  X(DeviceGetUuid, cuDeviceGetUuid)                                            \
  X(DeviceTotalMem, cuDeviceTotalMem)                                          \
  X(DriverGetVersion, cuDriverGetVersion)                                      \
  X(EventCreate, cuEventCreate)                                                \
  X(EventDestroy, cuEventDestroy)                                              \
  X(EventElapsedTime, cuEventElapsedTime)                                      \
  X(EventQuery, cuEventQuery)                                                  \
  X(EventRecord, cuEventRecord)                                                \
  X(EventSynchronize, cuEventSynchronize)                                      \
  X(FuncGetAttribute, cuFuncGetAttribute)                                      \
  X(FuncGetModule, cuFuncGetModule)                                            \
  X(GetErrorName, cuGetErrorName)                                              \
  X(Init, cuInit)                                                              \
  X(LaunchHostFunc, cuLaunchHostFunc)                                          \
  X(LaunchKernel, cuLaunchKernel)                                              \
  X(MemAddressFree, cuMemAddressFree)                                          \
  X(MemAddressReserve, cuMemAddressReserve)                                    \
  X(MemAlloc, cuMemAlloc)                                                      \
  X(MemAllocManaged, cuMemAllocManaged)                                        \
  X(MemCreate, cuMemCreate)                                                    \
  X(MemExport, cuMemExportToShareableHandle)                                   \
  X(MemFree, cuMemFree)                                                        \
  X(MemFreeHost, cuMemFreeHost)                                                \
  X(MemGetAddressRange, cuMemGetAddressRange)                                  \
  X(MemGetInfo, cuMemGetInfo)                                                  \
  X(MemHostAlloc, cuMemHostAlloc)                                              \
  X(MemHostRegister, cuMemHostRegister)                                        \
  X(MemImport, cuMemImportFromShareableHandle)                                 \
  X(MemMap, cuMemMap)                                                          \
  X(MemRelease, cuMemRelease)                                                  \
  X(MemSetAccess, cuMemSetAccess)                                              \
  X(MemUnmap, cuMemUnmap)                                                      \
  X(MemcpyDtoHAsync, cuMemcpyDtoHAsync)                                        \
  X(MemcpyHtoDAsync, cuMemcpyHtoDAsync)                                        \
  X(MemsetD8Async, cuMemsetD8Async)                                            \
  X(ModuleGetFunction, cuModuleGetFunction)                                    \
  X(ModuleGetGlobal, cuModuleGetGlobal)                                        \
  X(ModuleLoadData, cuModuleLoadData)                                          \
  X(ModuleUnload, cuModuleUnload)                                              \
  X(PointerGetAttributes, cuPointerGetAttributes)                              \
  X(StreamCreate, cuStreamCreate)                                              \
  X(StreamDestroy, cuStreamDestroy)                                            \
  X(StreamGetCtx, cuStreamGetCtx)                                              \
  X(StreamIsCapturing, cuStreamIsCapturing)                                    \
  X(StreamQuery, cuStreamQuery)                                                \
  X(StreamSynchronize, cuStreamSynchronize)

namespace cuint {

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): declares a member
#define CUINT_MEMBER(Member, Function) decltype(&(Function)) Member;
  CUINT_DRIVER_FUNCTIONS(CUINT_MEMBER)
#undef CUINT_MEMBER
};

/// Returns the driver's functions. Throws if the driver is too old.
const Driver &driver();
/// Finds a function that only some features need. Throws if it is missing.
void *lookUpDriver(const char *Name, unsigned Version);
/// Like lookUpDriver, but returns null if the driver lacks the function.
void *findInDriver(const char *Name, unsigned Version);

/// The version of the program's CUDA runtime, such as 12040 for 12.4. It is 0
/// until driver() has been called, since asking would start CUDA.
int cudaRuntimeVersion();

/// Throws "cannot <Action>: <error>" unless Result is success.
void check(CUresult Result, const char *Action);

/// Runs Work in the current context on another thread, and waits for it. This
/// is for CUDA runtime calls that may fail: the last error is per thread.
void runAside(const std::function<void()> &Work);

/// Owns a driver object, such as a stream.
template <typename Handle>
using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

/// Device memory for the runtime's own use, outside all snapshots.
class Scratch {
public:
  /// Makes room for Size bytes. Growing loses the contents.
  CUdeviceptr reserve(size_t Size);
  void release();
  CUdeviceptr address() const { return addressOf(Memory.get()); }

private:
  Owned<void *> Memory{nullptr, nullptr};
  size_t Capacity = 0;
};

/// A stream that runs beside the program's work. Each call is complete when it
/// returns.
class SideStream {
public:
  SideStream();
  void upload(CUdeviceptr To, const void *From, size_t Size) const;
  void download(void *To, CUdeviceptr From, size_t Size) const;
  void zero(CUdeviceptr To, size_t Size) const;
  /// Like zero(), and slower, but needs only a copy engine.
  void zeroByCopying(CUdeviceptr To, size_t Size) const;
  void wait() const;
  CUstream get() const { return Stream.get(); }

private:
  Owned<CUstream> Stream;
};

Owned<void *> allocatePinned(size_t Size);

Owned<CUstream> createStream(unsigned Flags);
Owned<CUevent> createEvent(unsigned Flags = CU_EVENT_DISABLE_TIMING);
/// An event that follows the work now in Stream.
Owned<CUevent> recordEvent(CUstream Stream,
                           unsigned Flags = CU_EVENT_DISABLE_TIMING);
/// Whether Event has yet to happen. It is false on a device that has faulted.
bool isPending(CUevent Event);
/// Returns nothing unless both events have timestamps.
std::optional<Duration> timeBetween(CUevent Start, CUevent End);

/// Has CUDA run Task after the work now in Stream. Task must not call CUDA.
void runInStream(CUstream Stream, std::function<void()> Task);

/// Makes a context current for the length of a scope.
class ContextScope {
public:
  explicit ContextScope(CUcontext Wanted);
  ContextScope(const ContextScope &) = delete;
  ~ContextScope();

private:
  const Driver &Api = driver();
  CUcontext Before;
  bool Changed;
};

/// Returns the thread's context, or null if it has none.
CUcontext currentContext();
CUcontext contextOf(CUstream Stream);

/// Whether the program has asked CUDA to wait without spinning.
bool programWantsToSleep();

} // namespace cuint

#endif // CUINT_CUDA_DRIVER_H
