// The calls that hand out and take back device memory.
#include "control/Copies.h"
#include "control/Job.h"
#include "intercept/Real.h"

namespace cuint {
namespace {

/// False if CUDA should serve the request, or say what is wrong with it.
bool allocateRows(void **Pointer, size_t *Pitch, size_t Width, size_t Height,
                  size_t Depth) {
  Job *const TheJob = Job::active();
  if (!TheJob || Width > Arena::Extent)
    return false;
  const size_t Rounded =
      (Width + Arena::Alignment - 1) / Arena::Alignment * Arena::Alignment;
  size_t Size = 0;
  if (__builtin_mul_overflow(Rounded, Height, &Size) ||
      __builtin_mul_overflow(Size, Depth, &Size))
    return false;
  *Pointer = TheJob->allocate(Size);
  *Pitch = Rounded;
  return *Pointer != nullptr;
}

/// Stream is null if all of the device's work may be using the memory.
cudaError_t release(void *Pointer, cudaStream_t Stream, const RealCall &Real) {
  if (!Arena::contains(addressOf(Pointer)))
    return Real();
  Job *const TheJob = Job::active();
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

cudaError_t outside(cudaError_t Result, void *const *Pointer, size_t Size) {
  if (Job *TheJob = Job::active(); TheJob && Result == cudaSuccess && Size != 0)
    TheJob->addOutsideMemory(*Pointer, Size);
  return Result;
}

} // namespace

cudaError_t wrap::cudaMallocManaged(void **Pointer, size_t Size,
                                    unsigned Flags) {
  return outside(real::cudaMallocManaged(Pointer, Size, Flags), Pointer, Size);
}

cudaError_t wrap::cudaMallocHost(void **Pointer, size_t Size) {
  return outside(real::cudaMallocHost(Pointer, Size), Pointer, Size);
}

cudaError_t wrap::cudaHostAlloc(void **Pointer, size_t Size, unsigned Flags) {
  return outside(real::cudaHostAlloc(Pointer, Size, Flags), Pointer, Size);
}

cudaError_t wrap::cudaHostRegister(void *Pointer, size_t Size, unsigned Flags) {
  return outside(real::cudaHostRegister(Pointer, Size, Flags), &Pointer, Size);
}

CUINT_WRAP(cudaMallocAsync, _ptsz,
           (void **Pointer, size_t Size, cudaStream_t Stream),
           (Pointer, Size, Stream), outside(Real(), Pointer, Size))

CUINT_WRAP(cudaMallocFromPoolAsync, _ptsz,
           (void **Pointer, size_t Size, cudaMemPool_t Pool,
            cudaStream_t Stream),
           (Pointer, Size, Pool, Stream), outside(Real(), Pointer, Size))

cudaError_t wrap::cudaMalloc(void **Pointer, size_t Size) {
  Job *const TheJob = Job::active();
  void *Memory = TheJob && Pointer ? TheJob->allocate(Size) : nullptr;
  if (!Memory)
    return outside(real::cudaMalloc(Pointer, Size), Pointer, Size);
  *Pointer = Memory;
  return cudaSuccess;
}

cudaError_t wrap::cudaMallocPitch(void **Pointer, size_t *Pitch, size_t Width,
                                  size_t Height) {
  if (Pointer && Pitch && allocateRows(Pointer, Pitch, Width, Height, 1))
    return cudaSuccess;
  return real::cudaMallocPitch(Pointer, Pitch, Width, Height);
}

cudaError_t wrap::cudaMalloc3D(cudaPitchedPtr *Result, cudaExtent Extent) {
  if (!Result || !allocateRows(&Result->ptr, &Result->pitch, Extent.width,
                               Extent.height, Extent.depth))
    return real::cudaMalloc3D(Result, Extent);
  Result->xsize = Extent.width;
  Result->ysize = Extent.height;
  return cudaSuccess;
}

cudaError_t wrap::cudaFree(void *Pointer) {
  return release(Pointer, nullptr, [&] { return real::cudaFree(Pointer); });
}

cudaError_t wrap::cudaFreeAsync(void *Pointer, cudaStream_t Stream) {
  return release(Pointer, Stream ? Stream : cudaStreamLegacy,
                 [&] { return real::cudaFreeAsync(Pointer, Stream); });
}

cudaError_t wrap::cudaFreeAsync_ptsz(void *Pointer, cudaStream_t Stream) {
  return release(Pointer, Stream ? Stream : cudaStreamPerThread,
                 [&] { return real::cudaFreeAsync_ptsz(Pointer, Stream); });
}

cudaError_t wrap::cudaDeviceReset() {
  if (const Services *Owner = otherActiveCopy())
    Owner->Reset();
  Job *const TheJob = Job::active();
  return TheJob ? TheJob->reset(real::cudaDeviceReset)
                : real::cudaDeviceReset();
}

cudaError_t wrap::cudaDeviceEnablePeerAccess(int Peer, unsigned Flags) {
  const cudaError_t Result = real::cudaDeviceEnablePeerAccess(Peer, Flags);
  if (Job *TheJob = Job::active(); TheJob && Result == cudaSuccess)
    TheJob->enablePeerAccess(Peer);
  return Result;
}

} // namespace cuint
