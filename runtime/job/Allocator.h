// Hands out device memory from the arena, and follows the managed and pinned
// memory that checkpoints can hold.
#ifndef CUINT_JOB_ALLOCATOR_H
#define CUINT_JOB_ALLOCATOR_H

#include "resume/common/Call.h"
#include "state/CallBarrier.h"

namespace cuint {

class Job;
struct Session;

class Allocator {
public:
  Allocator(Job &Owner, Session &Parts) : TheJob(Owner), Run(Parts) {}

  /// With a Stream, the allocation is stream-ordered, from Pool unless that is
  /// null.
  cudaError_t allocate(void **Pointer, uint64_t Size, CUstream Stream,
                       cudaMemPool_t Pool, const RealCall &Real) CUINT_LOCKED;
  /// Frees a pointer into the arena. With a Stream, only that stream's work may
  /// be using it. Returns nothing if no allocation starts there.
  std::optional<cudaError_t> release(uint64_t Address,
                                     CUstream Stream) CUINT_LOCKED;

  /// Allocations from that pool are like any other on that GPU; on none if it
  /// is -1.
  void notePool(cudaMemPool_t Pool, int Ordinal) {
    PoolDevices[Pool] = Ordinal;
  }
  void sharePool(cudaMemPool_t Pool, int Reader) CUINT_LOCKED;
  void leavePoolsToCuda() { ArePoolsCudas = true; }
  /// Gives the pools' freed blocks back to the arena. What a pool would hand
  /// out next depends on trips that a rerun jumps over.
  void emptyPools() CUINT_LOCKED;
  /// Makes the allocations as they were at a saved mark. Throws Failure.
  void reallocate(const std::vector<ChangedAllocation> &Changes) CUINT_LOCKED;

  /// Takes managed memory from the GPU's heap for that, if the job has images.
  cudaError_t allocateManaged(void **Pointer, uint64_t Size, unsigned Flags,
                              const RealCall &Real) CUINT_LOCKED;
  /// Returns the GPU whose heap of managed memory has that address, or null.
  DeviceState *managerOf(uint64_t Address) const CUINT_LOCKED;

  /// The program has got pinned or managed memory.
  void addOutside(const Range &Bytes, bool CanBeSaved) CUINT_LOCKED;
  /// Real gives such memory back, or any other from outside the arena.
  cudaError_t releaseOutside(uint64_t Start, const RealCall &Real) CUINT_LOCKED;
  bool hasRegions() const { return !RegionDevices.empty(); }
  /// Resetting a GPU frees the managed and pinned memory that was made on it.
  void dropRegionsOf(int Ordinal) CUINT_LOCKED;

private:
  bool usesArena(DeviceState &Here, CUstream Stream,
                 cudaMemPool_t Pool) CUINT_LOCKED;
  uint64_t takeFromArena(DeviceState &Here, uint64_t Size,
                         CUstream Stream) CUINT_LOCKED;
  /// Returns false if no allocation starts there.
  bool dropFromArena(DeviceState &Owner, uint64_t Address) CUINT_LOCKED;
  void giveToArena(DeviceState &Owner, uint64_t Address) CUINT_LOCKED;
  cudaError_t releaseWhenIdle(DeviceState &Owner, CUstream Stream) CUINT_LOCKED;
  void trimPool(DeviceState &Here) CUINT_LOCKED;
  cudaError_t releaseManaged(DeviceState &Owner, uint64_t Address) CUINT_LOCKED;
  /// Allocate takes Size bytes from the arena, or throws Failure.
  void
  allocateDespiteLeases(DeviceState &Here, uint64_t Size,
                        const std::function<void()> &Allocate) CUINT_LOCKED;

  Job &TheJob;
  Session &Run;
  std::map<cudaMemPool_t, int> PoolDevices;
  bool ArePoolsCudas = false;
  /// By the host's address of each region, the GPU that it was made on.
  std::map<uint64_t, int> RegionDevices;
};

} // namespace cuint

#endif // CUINT_JOB_ALLOCATOR_H
