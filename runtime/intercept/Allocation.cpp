// The calls that hand out and take back memory.
#include "host/RuntimeCopies.h"
#include "intercept/Wrap.h"

#include <cstring>

namespace cuint {
namespace {

/// Sets Pitch, unless the request has been left to Real.
cudaError_t allocateRows(Job &TheJob, void **Pointer, size_t *Pitch,
                         const cudaExtent &Extent,
                         const RealCall &Real) CUINT_LOCKED {
  const size_t Rounded = (Extent.width + Arena::Alignment - 1) /
                         Arena::Alignment * Arena::Alignment;
  size_t Size = 0;
  if (!Pointer || !Pitch || Extent.width > Arena::Extent ||
      __builtin_mul_overflow(Rounded, Extent.height, &Size) ||
      __builtin_mul_overflow(Size, Extent.depth, &Size))
    return TheJob.session().Barrier.unlocked(Real);
  const cudaError_t Result =
      TheJob.allocator().allocate(Pointer, Size, nullptr, nullptr, Real);
  if (Result == cudaSuccess && Arena::contains(addressOf(*Pointer)))
    *Pitch = Rounded;
  return Result;
}

cudaError_t allocateVolume(Job &TheJob, cudaPitchedPtr &Volume,
                           const cudaExtent &Extent,
                           const RealCall &Real) CUINT_LOCKED {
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
  const uint64_t Address = addressOf(Pointer);
  Job *const TheJob = Pointer ? Job::active() : nullptr;
  if (!TheJob) {
    const Services *Owner =
        Arena::contains(Address) || ManagedHeap::contains(Address)
            ? otherActiveCopy()
            : nullptr;
    return Owner ? Owner->Free(Pointer) : Real();
  }
  const std::optional<cudaError_t> Result = TheJob->enter([&]() CUINT_LOCKED {
    Allocator &Memory = TheJob->allocator();
    return Arena::contains(Address) ? Memory.release(Address, Stream)
                                    : Memory.releaseOutside(Address, Real);
  });
  // Have CUDA raise the error of a bad pointer, with one that it cannot accept.
  return Result ? *Result : real::cudaFree(pointerTo(1));
}

cudaError_t allocateOutside(Job &TheJob, void *const *Pointer, size_t Size,
                            const RealCall &Real) CUINT_LOCKED {
  // CUDA cuts smaller ones from blocks that it uses again, and a rerun must
  // find the same bytes.
  constexpr size_t LargestReused = 32 << 20;
  TheJob.awaitLaunches(false);
  const cudaError_t Result = Real();
  if (Result != cudaSuccess || Size == 0)
    return Result;
  if (Size <= LargestReused && isReadable(addressOf(*Pointer)))
    std::memset(*Pointer, 0, Size);
  TheJob.allocator().addOutside({addressOf(*Pointer), Size}, true);
  return Result;
}

cudaError_t registerMemory(Job &TheJob, void *Pointer, size_t Size,
                           unsigned Flags, const RealCall &Real) CUINT_LOCKED {
  TheJob.awaitLaunches(false);
  TheJob.group().messages().noteRegistered();
  const cudaError_t Result = Real();
  if (Result == cudaSuccess && Size != 0)
    TheJob.allocator().addOutside(
        {addressOf(Pointer), Size},
        (Flags & (cudaHostRegisterIoMemory | cudaHostRegisterReadOnly)) == 0);
  return Result;
}

/// For a call that gives a pool of that device. One that can be exported, or
/// has a limit, is not plain.
cudaError_t notePool(Job &TheJob, cudaError_t Result, const cudaMemPool_t *Pool,
                     int Device,
                     const cudaMemPoolProps *Kind = nullptr) CUINT_LOCKED {
  if (Result != cudaSuccess)
    return Result;
  const bool IsPlain =
      !Kind ||
      (Kind->allocType == cudaMemAllocationTypePinned &&
       Kind->handleTypes == cudaMemHandleTypeNone &&
       Kind->location.type == cudaMemLocationTypeDevice && Kind->maxSize == 0);
  TheJob.allocator().notePool(
      *Pool, IsPlain ? (Kind ? Kind->location.id : Device) : -1);
  return Result;
}

cudaError_t sharePool(Job &TheJob, cudaError_t Result, cudaMemPool_t Pool,
                      const cudaMemAccessDesc *Readers,
                      size_t Count) CUINT_LOCKED {
  for (size_t Index = 0; Result == cudaSuccess && Index < Count; ++Index)
    if (Readers[Index].location.type == cudaMemLocationTypeDevice &&
        Readers[Index].flags != cudaMemAccessFlagsProtNone)
      TheJob.allocator().sharePool(Pool, Readers[Index].location.id);
  return Result;
}

cudaError_t enablePeer(Job &TheJob, int Peer,
                       const RealCall &Real) CUINT_LOCKED {
  TheJob.awaitLaunches(true);
  const cudaError_t Result = Real();
  if (int Current = 0;
      Result == cudaSuccess && cudaGetDevice(&Current) == cudaSuccess)
    TheJob.session().Devices.share(Peer, Current);
  return Result;
}

cudaError_t reset(const RealCall &Real) {
  const OutsideProgram Scope;
  if (const Services *Owner = otherActiveCopy())
    Owner->Reset();
  Job *const TheJob = Job::active();
  return TheJob
             ? TheJob->enter([&]() CUINT_LOCKED { return TheJob->reset(Real); })
             : Real();
}

} // namespace

CUINT_WRAP_CALL(cudaMallocManaged,
                (void **Pointer, size_t Size, unsigned Flags),
                (Pointer, Size, Flags),
                TheJob.endReplay("it uses managed memory"),
                allocateOutside(TheJob, Pointer, Size, [&]() CUINT_LOCKED {
                  return TheJob.allocator().allocateManaged(Pointer, Size,
                                                            Flags, Real);
                }))

CUINT_WRAP_CALL(cudaMallocHost, (void **Pointer, size_t Size), (Pointer, Size),
                allocateOutside(TheJob, Pointer, Size, Unlocked))

CUINT_WRAP_CALL(cudaHostAlloc, (void **Pointer, size_t Size, unsigned Flags),
                (Pointer, Size, Flags),
                allocateOutside(TheJob, Pointer, Size, Unlocked))

CUINT_WRAP_CALL(cudaHostRegister, (void *Pointer, size_t Size, unsigned Flags),
                (Pointer, Size, Flags),
                registerMemory(TheJob, Pointer, Size, Flags, Unlocked))

CUINT_WRAP_CALL(cudaFreeHost, (void *Pointer), (Pointer),
                TheJob.allocator().releaseOutside(addressOf(Pointer), Real))

CUINT_WRAP_CALL(cudaHostUnregister, (void *Pointer), (Pointer),
                TheJob.allocator().releaseOutside(addressOf(Pointer), Real))

CUINT_WRAP_CALL(cudaMalloc, (void **Pointer, size_t Size), (Pointer, Size),
                TheJob.allocator().allocate(Pointer, Size, nullptr, nullptr,
                                            Real))

CUINT_WRAP_CALL(cudaMallocPitch,
                (void **Pointer, size_t *Pitch, size_t Width, size_t Height),
                (Pointer, Pitch, Width, Height),
                allocateRows(TheJob, Pointer, Pitch, {Width, Height, 1}, Real))

CUINT_WRAP_CALL(cudaMalloc3D, (cudaPitchedPtr * Volume, cudaExtent Extent),
                (Volume, Extent),
                Volume ? allocateVolume(TheJob, *Volume, Extent, Real)
                       : Unlocked())

CUINT_WRAP(cudaMallocAsync, _ptsz,
           (void **Pointer, size_t Size, cudaStream_t Stream),
           (Pointer, Size, Stream),
           TheJob.allocator().allocate(Pointer, Size,
                                       orDefault(Stream, DefaultStream),
                                       nullptr, Real))

CUINT_WRAP(cudaMallocFromPoolAsync, _ptsz,
           (void **Pointer, size_t Size, cudaMemPool_t Pool,
            cudaStream_t Stream),
           (Pointer, Size, Pool, Stream),
           Pool ? TheJob.allocator().allocate(Pointer, Size,
                                              orDefault(Stream, DefaultStream),
                                              Pool, Real)
                : Unlocked())

CUINT_WRAP_CALL(cudaMemPoolCreate,
                (cudaMemPool_t * Pool, const cudaMemPoolProps *Kind),
                (Pool, Kind), notePool(TheJob, Unlocked(), Pool, -1, Kind))

CUINT_WRAP_CALL(cudaDeviceGetDefaultMemPool, (cudaMemPool_t * Pool, int Device),
                (Pool, Device), notePool(TheJob, Unlocked(), Pool, Device))

CUINT_WRAP_CALL(cudaDeviceGetMemPool, (cudaMemPool_t * Pool, int Device),
                (Pool, Device), notePool(TheJob, Unlocked(), Pool, Device))

CUINT_WRAP_CALL(cudaMemPoolSetAccess,
                (cudaMemPool_t Pool, const cudaMemAccessDesc *Readers,
                 size_t Count),
                (Pool, Readers, Count),
                sharePool(TheJob, Unlocked(), Pool, Readers, Count))

CUINT_WRAP_CALL(cudaDeviceEnablePeerAccess, (int Peer, unsigned Flags),
                (Peer, Flags), enablePeer(TheJob, Peer, Unlocked))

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
