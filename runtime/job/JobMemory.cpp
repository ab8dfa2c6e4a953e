// Job's members that hand out and take back memory.
#include "job/Job.h"

#include "cuda/Real.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

StepDetails plainEvent(StepKind Kind, uint64_t Size = 0, uint64_t Target = 0) {
  StepDetails Result;
  Result.Call.Kind = Kind;
  Result.Call.Size = Size;
  Result.Call.Target = Target;
  return Result;
}

} // namespace

void Job::notePool(cudaMemPool_t Pool, int Ordinal) {
  const Hold Held(Lock);
  PoolDevices[Pool] = Ordinal;
}

void Job::sharePool(cudaMemPool_t Pool, int Reader) {
  const Hold Held(Lock);
  if (const auto Known = PoolDevices.find(Pool); Known == PoolDevices.end())
    PoolsLeftToCuda = true;
  else if (Known->second != -1)
    share(Known->second, Reader);
}

void Job::leavePoolsToCuda() {
  const Hold Held(Lock);
  PoolsLeftToCuda = true;
}

bool Job::usesArenaFor(DeviceState &Here, CUstream Stream, cudaMemPool_t Pool) {
  const auto Known = PoolDevices.find(Pool);
  return !PoolsLeftToCuda && Devices.of(Stream) == &Here &&
         (!Pool ||
          (Known != PoolDevices.end() && Known->second == Here.Gpu.ordinal()));
}

bool Job::dropFromArena(DeviceState &Owner, uint64_t Address) {
  const ContextScope Scope(Owner.Gpu.context());
  Arena &Memory = Owner.Gpu.arena();
  const auto Found = Memory.allocations().find(Address);
  if (Found == Memory.allocations().end())
    return false;
  Owner.Memory.forget({Address, Found->second});
  Devices.addresses().exclusions().forget({Address, Found->second});
  Owner.Pool.remove(Address);
  return Memory.release(Address);
}

void Job::giveToArena(DeviceState &Owner, uint64_t Address) {
  if (dropFromArena(Owner, Address))
    note(plainEvent(StepKind::Free, 0, Address));
}

void Job::trimPool(DeviceState &Here) {
  if (!Here.Pool.holdsTooMuch())
    return;
  const Clock::time_point Deadline = Clock::now() + std::chrono::seconds(2);
  for (const StreamPool::Freed &Block : Here.Pool.takeFreed()) {
    while (isPending(Block.Idle.get()) &&
           (Clock::now() < Deadline || !Devices.hasBlockingWork()))
      std::this_thread::yield();
    if (isPending(Block.Idle.get()))
      becomeOpen(
          "it frees memory behind work that may be waiting for the host");
    else
      giveToArena(Here, Block.Address);
  }
}

uint64_t Job::takeFromArena(DeviceState &Here, uint64_t Size, CUstream Stream) {
  if (const uint64_t Reused = Stream ? Here.Pool.reuse(Size, Stream) : 0) {
    if (!isSkipping())
      check(driver().MemsetD8Async(Reused, 0, Size, Stream),
            "clear device memory");
    return Reused;
  }
  trimPool(Here);
  uint64_t Address = 0;
  allocateDespiteLoans(Here, Size, [&] {
    Address = Here.Gpu.arena().allocate(Size, Here.Pending.anyOutstanding());
  });
  note(plainEvent(StepKind::Allocate, Size, Address));
  if (Stream)
    Here.Pool.add(Address, Size);
  return Address;
}

cudaError_t Job::allocate(void **Pointer, uint64_t Size, CUstream Stream,
                          cudaMemPool_t Pool, const RealCall &Real) {
  if (!Pointer || Size == 0)
    return Real();
  return inSequence({Stream}, Real, [&](Hold &Held, DeviceState &Here) {
    const auto RunOut = [&] {
      // This GPU may have room, where the recorded run had none.
      void *Unused = nullptr;
      return Play->errorOf(Reached.Calls + 1) == cudaErrorMemoryAllocation
                 ? real::cudaMalloc(&Unused, uint64_t{1} << 50)
                 : Real();
    };
    const bool UsesArena =
        Captures == 0 && (!Stream || usesArenaFor(Here, Stream, Pool));
    // The recorded run did so before it failed, and later addresses show that.
    if (UsesArena && Play && Play->errorOf(Reached.Calls + 1))
      trimPool(Here);
    if (const std::optional<cudaError_t> Error = failAgain(Held, RunOut))
      return *Error;
    if (const auto Caller = std::this_thread::get_id();
        Caller != MainThread && !isOnly(Caller, AllocatingWorker))
      warnOnce("several threads allocate device memory; a rerun in which they "
               "do so in another order is refused");
    try {
      if (UsesArena) {
        const uint64_t Address = takeFromArena(Here, Size, Stream);
        count(&Here, CallKind::Allocate, {Size, Address});
        *Pointer = pointerTo(Address);
        return cudaSuccess;
      }
    } catch (const Failure &Error) {
      if (Play)
        throw Refusal{"an allocation of " + std::to_string(Size) +
                      " bytes fails, which did not before (" + Error.what() +
                      ")"};
      debug(Error.what());
    }
    repayLoans();
    const cudaError_t Result = forward(Held, Real);
    if (Result != cudaSuccess)
      return failed(Result);
    const char *const Reason =
        Stream ? "it allocates from a memory pool that checkpoints do not hold"
               : "it has device memory that checkpoints do not hold";
    noteHiddenState(Reason);
    becomeOpen(Reason);
    Devices.addresses().addOutsideMemory({addressOf(*Pointer), Size});
    return Result;
  });
}

void Job::addOutsideMemory(const void *Start, uint64_t Size, bool CanBeHeld) {
  const Hold Held(Lock);
  Devices.addresses().addOutsideMemory({addressOf(Start), Size});
  Devices.watch().notePinned({addressOf(Start), Size});
  try {
    // Registered or write-combined memory may have a second address.
    const uint64_t View = deviceViewOf(addressOf(Start));
    if (View != 0)
      Devices.addresses().addOutsideMemory({View, Size});
    if (View != 0 && CanBeHeld) {
      Devices.addresses().regions().add({View, Size}, addressOf(Start));
      cudaGetDevice(&RegionDevices[addressOf(Start)]);
    }
  } catch (const Failure &Error) {
    giveUp(Error.what());
  }
}

cudaError_t Job::releaseOutside(const void *Start, const RealCall &Real) {
  awaitDevice(true);
  Hold Held(Lock);
  AddressSpace &Addresses = Devices.addresses();
  // Another thread may get the same addresses as soon as they are free.
  const Range Gone = Addresses.regions().remove(addressOf(Start));
  auto Owner = RegionDevices.extract(addressOf(Start));
  const cudaError_t Result = forward(Held, Real);
  if (Gone.Size != 0 && Result != cudaSuccess) {
    Addresses.regions().add(Gone, addressOf(Start));
    RegionDevices.insert(std::move(Owner));
  } else if (Gone.Size != 0) {
    Addresses.exclusions().forget(Gone);
  }
  return Result;
}

void Job::dropRegionsOf(int Ordinal) {
  AddressSpace &Addresses = Devices.addresses();
  for (auto Next = RegionDevices.begin(); Next != RegionDevices.end();) {
    if (Next->second != Ordinal) {
      ++Next;
      continue;
    }
    Addresses.exclusions().forget(Addresses.regions().remove(Next->first));
    Next = RegionDevices.erase(Next);
  }
}

std::optional<cudaError_t> Job::release(void *Pointer, CUstream Stream) {
  Hold Held(Lock);
  const uint64_t Address = addressOf(Pointer);
  return refusing([&]() -> std::optional<cudaError_t> {
    // The caller may have moved on to another GPU, or have none yet.
    waitWhile(Held, [&] {
      arriveIfDue(true);
      return isFlying(Devices.holding(Address)) ||
             isFlying(Stream ? Devices.of(Stream) : Devices.current());
    });
    DeviceState *const Owner = Devices.holding(Address);
    if (!Owner || Owner->Gpu.arena().allocations().count(Address) == 0 ||
        Owner->Pool.isFreed(Address))
      return std::nullopt;
    claimSequence();
    Devices.addresses().exclusions().forget(
        {Address, Owner->Gpu.arena().allocations().at(Address)});
    bool Pooled = false;
    try {
      Pooled = Stream && Captures == 0 && Owner->Pool.free(Address, Stream);
    } catch (const Failure &Error) {
      debug(Error.what());
    }
    cudaError_t Result = cudaSuccess;
    if (!Pooled)
      Owner->Unreleased.insert(Address);
    // Waiting would break a capture, so the next free does both.
    if (!Pooled && Captures == 0) {
      const std::set<uint64_t> Batch = std::exchange(Owner->Unreleased, {});
      // What was freed during a capture may be in use on any stream.
      const bool StreamSuffices = Stream && Batch.size() == 1;
      Result = forward(Held, [&] {
        const ContextScope Scope(StreamSuffices || currentContext()
                                     ? nullptr
                                     : Owner->Gpu.context());
        const cudaError_t Waited = StreamSuffices
                                       ? real::cudaStreamSynchronize(Stream)
                                       : real::cudaDeviceSynchronize();
        if (Waited == cudaSuccess && Owner->Gpu.context() != currentContext())
          Owner->Gpu.drain();
        return Waited;
      });
      for (const uint64_t Freed : Batch)
        if (Result == cudaSuccess)
          giveToArena(*Owner, Freed);
    }
    count(Owner, CallKind::Free, {Address, Result});
    arriveIfDue(false);
    return Result;
  });
}

cudaError_t Job::reset(const RealCall &Real) {
  Hold Held(Lock);
  return refusing([&] {
    awaitFlights(Held);
    int Current = -1;
    const auto Found =
        std::find_if(Devices.begin(), Devices.end(), [&](const auto &Each) {
          return cudaGetDevice(&Current) == cudaSuccess &&
                 Each->Gpu.ordinal() == Current;
        });
    if (!RegionDevices.empty() && cudaGetDevice(&Current) == cudaSuccess)
      dropRegionsOf(Current);
    if (Found == Devices.end())
      return Real();
    DeviceState &Gone = **Found;
    claimSequence();
    repayLoans();
    // The arena would outlive the reset, and must not go while it is in use.
    if (!Gone.Gpu.drain())
      becomeOpen("it goes on after a fault on the GPU");
    whileClosed([&] {
      if (!Record)
        return;
      Record->collectShadows();
      Record->harvest();
    });
    if (Loop.Start)
      Loop.Unrepeatable = "it has reset a device since its first mark";
    count(&Gone, CallKind::Reset);
    note(plainEvent(StepKind::Reset));
    {
      const ContextScope Scope(Gone.Gpu.context());
      Events.forget(Gone.Gpu.context());
      Symbols.forgetDevice(Gone.Gpu.slot());
      Devices.remove(Gone);
    }
    // The next device to be used finds them again.
    if (Devices.size() == 0)
      Devices.addresses().regions().removeNamed();
    Captures = 0;
    const cudaError_t Result = Real();
    arriveIfDue(false);
    return Result;
  });
}

void Job::share(int Owner, int Reader) {
  const Hold Held(Lock);
  try {
    Devices.share(Owner, Reader);
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

// Only copies from the host can change an array, and a rerun repeats them all.
cudaError_t Job::createResource(const RealCall &Real,
                                const std::function<Digest()> &Created) {
  return inSequence({}, Real, [&](Hold &Held, DeviceState &Here) {
    // A jump would change the numbers that later ones get.
    const char *const Reason =
        "it has made a CUDA array or texture since its first mark";
    if (Loop.Start && isClosed())
      Loop.Unrepeatable = Reason;
    else if (Loop.Start)
      noteHiddenState(Reason);
    const cudaError_t Result = forward(Held, Real);
    count(&Here, CallKind::Resource,
          Result == cudaSuccess ? Created() : Digest{Result, 0});
    return Result;
  });
}

cudaError_t Job::createArray(const cudaArray_t *Array, uint64_t ElementSize,
                             const Digest &Form, const RealCall &Real) {
  // No save begins while a call is being made.
  const auto Create = [&] {
    repayLoans();
    return Real();
  };
  return createResource(Create, [&] {
    if (ElementSize == 0)
      becomeOpen("it has a CUDA array in a compressed, planar or sparse form");
    Arrays[*Array] = {++ArraysMade, ElementSize};
    return Form;
  });
}

cudaError_t Job::createTexture(const cudaTextureObject_t *Texture,
                               const Place &Source, const Digest &Form,
                               const RealCall &Real) {
  return createResource(Real, [&] {
    const auto Array = Arrays.find(Source.Base);
    const uint64_t Over = Source.Kind != PlaceKind::Array
                              ? Devices.addresses().stableValue(startOf(Source))
                          : Array != Arrays.end() ? Array->second.Serial
                                                  : 0;
    if (Over == 0)
      becomeOpen("it has a texture over memory that checkpoints do not hold");
    // Device memory may hold the handle, so a rerun must get the same one.
    return chain(Form, {Over, *Texture});
  });
}

} // namespace cuint
