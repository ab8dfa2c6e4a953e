#include "job/Allocator.h"

#include "cuda/Real.h"
#include "job/Job.h"
#include "support/Algorithms.h"

#include <utility>

namespace cuint {

void Allocator::sharePool(cudaMemPool_t Pool, int Reader) {
  if (const auto Known = PoolDevices.find(Pool); Known == PoolDevices.end())
    ArePoolsCudas = true;
  else if (Known->second != -1)
    Run.Devices.share(Known->second, Reader);
}

bool Allocator::usesArena(DeviceState &Here, CUstream Stream,
                          cudaMemPool_t Pool) {
  const bool IsOwnPool =
      !Pool || valueOr(PoolDevices, Pool, -1) == Here.Gpu.ordinal();
  return Run.Devices.captures() == 0 &&
         (!Stream ||
          (!ArePoolsCudas && Run.Devices.of(Stream) == &Here && IsOwnPool));
}

bool Allocator::dropFromArena(DeviceState &Owner, uint64_t Address) {
  const ContextScope Scope(Owner.Gpu.context());
  Arena &Memory = Owner.Gpu.arena();
  const auto Found = Memory.allocations().find(Address);
  if (Found == Memory.allocations().end())
    return false;
  TheJob.ways().forward().snapshotOf(Owner).forget({Address, Found->second});
  Run.Devices.addresses().exclusions().forget({Address, Found->second});
  Owner.Pool.remove(Address);
  return Memory.release(Address);
}

void Allocator::giveToArena(DeviceState &Owner, uint64_t Address) {
  if (dropFromArena(Owner, Address))
    Run.Calls.note(plainStep(StepKind::Free, 0, Address));
}

void Allocator::emptyPools() {
  for (const auto &Each : Run.Devices)
    for (const StreamPool::Freed &Block : Each->Pool.takeFreed())
      giveToArena(*Each, Block.Address);
}

void Allocator::trimPool(DeviceState &Here) {
  if (!Here.Pool.holdsTooMuch())
    return;
  const Clock::time_point Deadline = Clock::now() + std::chrono::seconds(2);
  for (const StreamPool::Freed &Block : Here.Pool.takeFreed()) {
    while (isPending(Block.Idle.get()) &&
           (Clock::now() < Deadline || !Run.Devices.hasBlockingWork()))
      std::this_thread::yield();
    if (isPending(Block.Idle.get()))
      TheJob.ways().endReplay(
          "it frees memory behind work that may be waiting for the host");
    else
      giveToArena(Here, Block.Address);
  }
}

void Allocator::allocateDespiteLeases(DeviceState &Here, uint64_t Size,
                                      const std::function<void()> &Allocate) {
  constexpr uint64_t BetweenLooks = 16 << 20;
  if (!Run.Devices.hasLeases())
    return Allocate();
  // CUDA's own allocations must still find the reserve. Asking takes too long
  // to do for each small one.
  Here.UncheckedBytes += Size;
  if (Here.UncheckedBytes >= BetweenLooks) {
    Here.UncheckedBytes = 0;
    if (Size > Here.Gpu.spare().unreserved())
      TheJob.ways().endLeases();
  }
  try {
    Allocate();
  } catch (const Failure &) {
    TheJob.ways().endLeases();
    Allocate();
  }
}

uint64_t Allocator::takeFromArena(DeviceState &Here, uint64_t Size,
                                  CUstream Stream) {
  if (const uint64_t Reused = Stream ? Here.Pool.reuse(Size, Stream) : 0) {
    if (!TheJob.ways().forward().isSkipping())
      check(driver().MemsetD8Async(Reused, 0, Size, Stream),
            "clear device memory");
    return Reused;
  }
  trimPool(Here);
  uint64_t Address = 0;
  allocateDespiteLeases(Here, Size, [&] {
    Address = Here.Gpu.arena().allocate(Size, Here.Blocking.anyOutstanding());
  });
  Run.Calls.note(plainStep(StepKind::Allocate, Size, Address));
  if (Stream)
    Here.Pool.add(Address, Size);
  return Address;
}

cudaError_t Allocator::allocate(void **Pointer, uint64_t Size, CUstream Stream,
                                cudaMemPool_t Pool, const RealCall &Real) {
  if (!Pointer || Size == 0)
    return Run.Barrier.unlocked(Real);
  DeviceState *const Here = TheJob.admit({Stream});
  if (!Here)
    return Run.Barrier.forward(Real);
  Strategies &Ways = TheJob.ways();
  const bool IsInArena = usesArena(*Here, Stream, Pool);
  Call Next{CallKind::Allocate, Here->Gpu.slot()};
  return TheJob.run(Next, [&]() CUINT_LOCKED {
    if (Next.EarlierError != 0) {
      // The recorded run trimmed before it failed, and later addresses show
      // that.
      if (IsInArena)
        trimPool(*Here);
      // This GPU may have room where the recorded run had none.
      void *Unused = nullptr;
      return Next.EarlierError == cudaErrorMemoryAllocation
                 ? real::cudaMalloc(&Unused, uint64_t{1} << 50)
                 : Run.Barrier.forward(Real);
    }
    if (ThreadRoles &Threads = Run.Calls.threads();
        std::this_thread::get_id() != Threads.Main &&
        !isOnlyIn(Threads.Allocator))
      warn("several threads allocate device memory; a rerun in which they "
           "do so in another order is refused");
    try {
      if (IsInArena) {
        Next.Form = {Size, takeFromArena(*Here, Size, Stream)};
        *Pointer = pointerTo(Next.Form.High);
        return cudaSuccess;
      }
    } catch (const Failure &Error) {
      if (Ways.forward().isCatchingUp())
        throw Refusal{"an allocation of " + std::to_string(Size) +
                      " bytes fails, which did not before (" + Error.what() +
                      ")"};
      debug(Error.what());
    }
    Ways.endLeases();
    if (const cudaError_t Error = Run.Barrier.forward(Real))
      return Error;
    const char *const Reason =
        Stream ? "it allocates from a memory pool that checkpoints do not hold"
               : "it has device memory that checkpoints do not hold";
    Ways.noteUnsavedState(Reason);
    Ways.endReplay(Reason);
    Run.Devices.addresses().addOutsideMemory({addressOf(*Pointer), Size});
    Next.Kind = CallKind::Uncounted;
    return cudaSuccess;
  });
}

cudaError_t Allocator::releaseWhenIdle(DeviceState &Owner, CUstream Stream) {
  const std::set<uint64_t> Batch = std::exchange(Owner.Unreleased, {});
  // What was freed during a capture may be in use on any stream.
  const bool StreamSuffices = Stream && Batch.size() == 1;
  const cudaError_t Result = Run.Barrier.forward([&] {
    const ContextScope Scope(
        StreamSuffices || currentContext() ? nullptr : Owner.Gpu.context());
    const cudaError_t Waited = StreamSuffices
                                   ? real::cudaStreamSynchronize(Stream)
                                   : real::cudaDeviceSynchronize();
    if (Waited == cudaSuccess && Owner.Gpu.context() != currentContext())
      Owner.Gpu.drain();
    return Waited;
  });
  for (const uint64_t Freed : Batch)
    if (Result == cudaSuccess)
      giveToArena(Owner, Freed);
  return Result;
}

std::optional<cudaError_t> Allocator::release(uint64_t Address,
                                              CUstream Stream) {
  DeviceSet &Devices = Run.Devices;
  // The caller may have moved on to another GPU, or have none yet.
  Run.Barrier.pollWhile([&]() CUINT_LOCKED {
    TheJob.ways().forward().arriveIfDue(true);
    return TheJob.isBusy(Devices.holding(Address)) ||
           TheJob.isBusy(Stream ? Devices.of(Stream) : Devices.current());
  });
  DeviceState *const Owner = Devices.holding(Address);
  if (!Owner || Owner->Gpu.arena().allocations().count(Address) == 0 ||
      Owner->Pool.isFreed(Address))
    return std::nullopt;
  TheJob.claimSequence();
  Devices.addresses().exclusions().forget(
      {Address, Owner->Gpu.arena().allocations().at(Address)});
  Call Next{CallKind::Free, Owner->Gpu.slot(), nullptr, {Address, cudaSuccess}};
  return TheJob.run(Next, [&]() CUINT_LOCKED {
    bool IsPooled = false;
    if (Stream && Devices.captures() == 0)
      bestEffort([&] { IsPooled = Owner->Pool.free(Address, Stream); });
    if (IsPooled)
      return cudaSuccess;
    Owner->Unreleased.insert(Address);
    // Waiting would break a capture, so the next free does both.
    const cudaError_t Result =
        Devices.captures() == 0 ? releaseWhenIdle(*Owner, Stream) : cudaSuccess;
    Next.Form.High = Result;
    return Result;
  });
}

void Allocator::reallocate(const std::vector<ChangedAllocation> &Changes) {
  for (const ChangedAllocation &Change : Changes) {
    DeviceState *const Owner = Run.Devices.holding(Change.Address);
    if (!Owner)
      throw Refusal{"the program uses other GPUs"};
    const ContextScope Scope(Owner->Gpu.context());
    if (Change.Size == 0) {
      dropFromArena(*Owner, Change.Address);
      continue;
    }
    allocateDespiteLeases(*Owner, Change.Size, [&] {
      Owner->Gpu.arena().allocateAt(Change.Address, Change.Size);
    });
    if (Change.PooledSize != 0)
      Owner->Pool.add(Change.Address, Change.PooledSize);
  }
}

cudaError_t Allocator::allocateManaged(void **Pointer, uint64_t Size,
                                       unsigned Flags, const RealCall &Real) {
  if (!Pointer || Size == 0 ||
      (Flags != cudaMemAttachGlobal && Flags != cudaMemAttachHost) ||
      !Run.State.images().areTried())
    return Run.Barrier.unlocked(Real);
  std::string Obstacle = "it has managed memory that the runtime cannot move";
  DeviceState *Here = TheJob.admit({});
  if (Here = Here ? Here : Run.Devices.current();
      Here && Here->Managed.isEnabled())
    try {
      *Pointer = pointerTo(Here->Managed.allocate(Size));
      return cudaSuccess;
    } catch (const Failure &Error) {
      Obstacle = Error.what();
    }
  const cudaError_t Result = Run.Barrier.unlocked(Real);
  if (Result == cudaSuccess)
    TheJob.ways().loseImages(Obstacle, true);
  return Result;
}

DeviceState *Allocator::managerOf(uint64_t Address) const {
  return ManagedHeap::contains(Address)
             ? Run.Devices.inSlot(ManagedHeap::slotOf(Address))
             : nullptr;
}

// Any GPU may be using the memory. Other threads can launch during the wait,
// but not on memory that is being freed.
cudaError_t Allocator::releaseManaged(DeviceState &Owner, uint64_t Address) {
  std::vector<CUcontext> Contexts;
  for (const auto &Each : Run.Devices)
    Contexts.push_back(Each->Gpu.context());
  if (const cudaError_t Error = Run.Barrier.forward([&] {
        for (CUcontext Each : Contexts)
          drainContext(Each);
        return real::cudaDeviceSynchronize();
      }))
    return Error;
  const ContextScope Scope(Owner.Gpu.context());
  // CUDA raises the error of a bad pointer, for one that it cannot accept.
  return Owner.Managed.release(Address) ? cudaSuccess
                                        : real::cudaFree(pointerTo(1));
}

void Allocator::addOutside(const Range &Bytes, bool CanBeSaved) {
  AddressSpace &Addresses = Run.Devices.addresses();
  Addresses.addOutsideMemory(Bytes);
  Run.Devices.pointers().notePinned(Bytes);
  try {
    // Registered or write-combined memory may have a second address.
    const uint64_t View = deviceViewOf(Bytes.Start);
    if (View != 0)
      Addresses.addOutsideMemory({View, Bytes.Size});
    if (View != 0 && CanBeSaved) {
      Addresses.regions().add({View, Bytes.Size}, Bytes.Start);
      cudaGetDevice(&RegionDevices[Bytes.Start]);
    }
  } catch (const Failure &Error) {
    TheJob.ways().giveUp(Error.what());
  }
}

cudaError_t Allocator::releaseOutside(uint64_t Start, const RealCall &Real) {
  TheJob.awaitLaunches(true);
  AddressSpace &Addresses = Run.Devices.addresses();
  // Another thread may get the same addresses as soon as they are free.
  const Range Gone = Addresses.regions().remove(Start);
  auto Owner = RegionDevices.extract(Start);
  DeviceState *const Manager = managerOf(Start);
  const cudaError_t Result =
      Manager ? releaseManaged(*Manager, Start) : Run.Barrier.forward(Real);
  if (Gone.Size != 0 && Result != cudaSuccess) {
    Addresses.regions().add(Gone, Start);
    RegionDevices.insert(std::move(Owner));
  } else if (Gone.Size != 0) {
    Addresses.exclusions().forget(Gone);
  }
  return Result;
}

void Allocator::dropRegionsOf(int Ordinal) {
  AddressSpace &Addresses = Run.Devices.addresses();
  for (auto Next = RegionDevices.begin(); Next != RegionDevices.end();) {
    if (Next->second == Ordinal)
      Addresses.exclusions().forget(Addresses.regions().remove(Next->first));
    Next =
        Next->second == Ordinal ? RegionDevices.erase(Next) : std::next(Next);
  }
}

} // namespace cuint
