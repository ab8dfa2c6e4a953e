// The calls that hand out and take back memory.
#include "cuda/Real.h"
#include "host/RuntimeCopies.h"
#include "job/Job.h"

#include <cstring>

namespace cuint {
namespace {

/// Sets Pitch, unless the request has been left to Real.
cudaError_t allocateRows(Job &TheJob, void **Pointer, size_t *Pitch,
                         const cudaExtent &Extent, const RealCall &Real) {
  const size_t Rounded = (Extent.width + Arena::Alignment - 1) /
                         Arena::Alignment * Arena::Alignment;
  size_t Size = 0;
  if (Extent.width > Arena::Extent ||
      __builtin_mul_overflow(Rounded, Extent.height, &Size) ||
      __builtin_mul_overflow(Size, Extent.depth, &Size))
    return Real();
  const cudaError_t Result =
      TheJob.allocate(Pointer, Size, nullptr, nullptr, Real);
  if (Result == cudaSuccess && Arena::contains(addressOf(*Pointer)))
    *Pitch = Rounded;
  return Result;
}

cudaError_t allocateVolume(Job &TheJob, cudaPitchedPtr &Volume,
                           const cudaExtent &Extent, const RealCall &Real) {
  const cudaError_t Result =
      allocateRows(TheJob, &Volume.ptr, &Volume.pitch, Extent, Real);
  if (Result == cudaSuccess) {
    Volume.xsize = Extent.width;
    Volume.ysize = Extent.height;
  }
  return Result;
}

/// Stream is null if all of the device's work may be using the memory.
cudaError_t release(void *Pointer, cudaStream_t Stream, const RealCall &Real) {
  const OutsideProgram Scope;
  Job *const TheJob = Pointer ? Job::active() : nullptr;
  if (!Arena::contains(addressOf(Pointer)))
    return TheJob ? TheJob->releaseOutside(Pointer, Real) : Real();
  if (!TheJob) {
    const Services *Owner = otherActiveCopy();
    return Owner ? Owner->Free(Pointer) : Real();
  }
  if (const std::optional<cudaError_t> Result =
          TheJob->release(Pointer, Stream))
    return *Result;
  // Have CUDA raise the error of a bad pointer, with one that it cannot accept.
  return real::cudaFree(pointerTo(1));
}

cudaError_t allocateOutside(Job &TheJob, void *const *Pointer, size_t Size,
                            const RealCall &Real) {
  // CUDA cuts smaller ones from blocks that it uses again, and a rerun must
  // find the same bytes.
  constexpr size_t LargestReused = 32 << 20;
  TheJob.awaitDevice(false);
  const cudaError_t Result = Real();
  if (Result != cudaSuccess || Size == 0)
    return Result;
  if (Size <= LargestReused && isReadable(addressOf(*Pointer)))
    std::memset(*Pointer, 0, Size);
  TheJob.addOutsideMemory(*Pointer, Size, true);
  return Result;
}

cudaError_t registerMemory(Job &TheJob, void *Pointer, size_t Size,
                           unsigned Flags, const RealCall &Real) {
  TheJob.awaitDevice(false);
  TheJob.traffic().noteRegistered();
  const cudaError_t Result = Real();
  if (Result == cudaSuccess && Size != 0)
    TheJob.addOutsideMemory(
        Pointer, Size,
        (Flags & (cudaHostRegisterIoMemory | cudaHostRegisterReadOnly)) == 0);
  return Result;
}

/// For a call that gives a pool of that device. One that can be exported, or
/// has a limit, is not plain.
cudaError_t notePool(Job &TheJob, cudaError_t Result, const cudaMemPool_t *Pool,
                     int Device, const cudaMemPoolProps *Kind = nullptr) {
  if (Result != cudaSuccess)
    return Result;
  const bool IsPlain =
      !Kind ||
      (Kind->allocType == cudaMemAllocationTypePinned &&
       Kind->handleTypes == cudaMemHandleTypeNone &&
       Kind->location.type == cudaMemLocationTypeDevice && Kind->maxSize == 0);
  TheJob.notePool(*Pool, IsPlain ? (Kind ? Kind->location.id : Device) : -1);
  return Result;
}

cudaError_t sharePool(Job &TheJob, cudaError_t Result, cudaMemPool_t Pool,
                      const cudaMemAccessDesc *Readers, size_t Count) {
  for (size_t Index = 0; Result == cudaSuccess && Index < Count; ++Index)
    if (Readers[Index].location.type == cudaMemLocationTypeDevice &&
        Readers[Index].flags != cudaMemAccessFlagsProtNone)
      TheJob.sharePool(Pool, Readers[Index].location.id);
  return Result;
}

cudaError_t enablePeer(Job &TheJob, int Peer, const RealCall &Real) {
  TheJob.awaitDevice(true);
  const cudaError_t Result = Real();
  if (int Current = 0;
      Result == cudaSuccess && cudaGetDevice(&Current) == cudaSuccess)
    TheJob.share(Peer, Current);
  return Result;
}

cudaError_t reset(const RealCall &Real) {
  const OutsideProgram Scope;
  if (const Services *Owner = otherActiveCopy())
    Owner->Reset();
  Job *const TheJob = Job::active();
  return TheJob ? TheJob->reset(Real) : Real();
}

} // namespace

CUINT_WRAP_CALL(cudaMallocManaged,
                (void **Pointer, size_t Size, unsigned Flags),
                (Pointer, Size, Flags),
                TheJob->turnOpen("it uses managed memory"),
                allocateOutside(*TheJob, Pointer, Size, Real))

CUINT_WRAP_CALL(cudaMallocHost, (void **Pointer, size_t Size), (Pointer, Size),
                allocateOutside(*TheJob, Pointer, Size, Real))

CUINT_WRAP_CALL(cudaHostAlloc, (void **Pointer, size_t Size, unsigned Flags),
                (Pointer, Size, Flags),
                allocateOutside(*TheJob, Pointer, Size, Real))

CUINT_WRAP_CALL(cudaHostRegister, (void *Pointer, size_t Size, unsigned Flags),
                (Pointer, Size, Flags),
                registerMemory(*TheJob, Pointer, Size, Flags, Real))

CUINT_WRAP_CALL(cudaFreeHost, (void *Pointer), (Pointer),
                TheJob->releaseOutside(Pointer, Real))

CUINT_WRAP_CALL(cudaHostUnregister, (void *Pointer), (Pointer),
                TheJob->releaseOutside(Pointer, Real))

CUINT_WRAP_CALL(cudaMalloc, (void **Pointer, size_t Size), (Pointer, Size),
                TheJob->allocate(Pointer, Size, nullptr, nullptr, Real))

CUINT_WRAP_CALL(cudaMallocPitch,
                (void **Pointer, size_t *Pitch, size_t Width, size_t Height),
                (Pointer, Pitch, Width, Height),
                Pointer &&Pitch ? allocateRows(*TheJob, Pointer, Pitch,
                                               {Width, Height, 1}, Real)
                                : Real())

CUINT_WRAP_CALL(cudaMalloc3D, (cudaPitchedPtr * Volume, cudaExtent Extent),
                (Volume, Extent),
                Volume ? allocateVolume(*TheJob, *Volume, Extent, Real)
                       : Real())

CUINT_WRAP(cudaMallocAsync, _ptsz,
           (void **Pointer, size_t Size, cudaStream_t Stream),
           (Pointer, Size, Stream),
           TheJob->allocate(Pointer, Size, orDefault(Stream, DefaultStream),
                            nullptr, Real))

CUINT_WRAP(cudaMallocFromPoolAsync, _ptsz,
           (void **Pointer, size_t Size, cudaMemPool_t Pool,
            cudaStream_t Stream),
           (Pointer, Size, Pool, Stream),
           Pool ? TheJob->allocate(Pointer, Size,
                                   orDefault(Stream, DefaultStream), Pool, Real)
                : Real())

CUINT_WRAP_CALL(cudaMemPoolCreate,
                (cudaMemPool_t * Pool, const cudaMemPoolProps *Kind),
                (Pool, Kind), notePool(*TheJob, Real(), Pool, -1, Kind))

CUINT_WRAP_CALL(cudaDeviceGetDefaultMemPool, (cudaMemPool_t * Pool, int Device),
                (Pool, Device), notePool(*TheJob, Real(), Pool, Device))

CUINT_WRAP_CALL(cudaDeviceGetMemPool, (cudaMemPool_t * Pool, int Device),
                (Pool, Device), notePool(*TheJob, Real(), Pool, Device))

CUINT_WRAP_CALL(cudaMemPoolSetAccess,
                (cudaMemPool_t Pool, const cudaMemAccessDesc *Readers,
                 size_t Count),
                (Pool, Readers, Count),
                sharePool(*TheJob, Real(), Pool, Readers, Count))

CUINT_WRAP_CALL(cudaMemGetInfo, (size_t *Free, size_t *Total), (Free, Total),
                TheJob->memoryInfo(Free, Total, Real))

CUINT_WRAP_CALL(cudaDeviceEnablePeerAccess, (int Peer, unsigned Flags),
                (Peer, Flags), enablePeer(*TheJob, Peer, Real))

cudaError_t wrap::cudaFree(void *Pointer) {
  return release(Pointer, nullptr, [&] { return real::cudaFree(Pointer); });
}

cudaError_t wrap::cudaFreeAsync(void *Pointer, cudaStream_t Stream) {
  return release(Pointer, orDefault(Stream, cudaStreamLegacy),
                 [&] { return real::cudaFreeAsync(Pointer, Stream); });
}

cudaError_t wrap::cudaFreeAsync_ptsz(void *Pointer, cudaStream_t Stream) {
  return release(Pointer, orDefault(Stream, cudaStreamPerThread),
                 [&] { return real::cudaFreeAsync_ptsz(Pointer, Stream); });
}

cudaError_t wrap::cudaDeviceReset() { return reset(real::cudaDeviceReset); }

cudaError_t wrap::cudaThreadExit() { return reset(real::cudaThreadExit); }

} // namespace cuint
