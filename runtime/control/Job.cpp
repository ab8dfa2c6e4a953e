#include "control/Job.h"

#include "intercept/Real.h"

#include <utility>

namespace cuint {
namespace {

Event plainEvent(StepKind Kind, uint64_t Size = 0, uint64_t Target = 0) {
  Event Result;
  Result.Call.Kind = Kind;
  Result.Call.Size = Size;
  Result.Call.Target = Target;
  return Result;
}

/// Makes the context current, as the program's own call is about to. If that
/// fails, so will that call, with the same error.
bool startCuda() { return real::cudaFree(nullptr) == cudaSuccess; }

} // namespace

bool Job::isOnly(std::thread::id Caller, std::thread::id &First) {
  if (First == std::thread::id())
    First = Caller;
  return First == Caller;
}

Job::Job(const Options &Settings)
    : Keep(Settings), Policy(Settings.Latency, Clock::now()) {}

void Job::withRegistry(const std::function<void(Registry &)> &Change) {
  const Hold Held(Lock);
  Change(Symbols);
}

void Job::giveUp(const std::string &Reason) {
  const Hold Held(Lock);
  if (!Protecting)
    return;
  Protecting = false;
  if (Keep.options().Resume == ResumeMode::Must && Keep.rerun().awaited())
    Keep.refuse({Reason});
  warn("the program runs unprotected from here on: " + Reason);
}

bool Job::engage() {
  if (!Protecting)
    return false;
  try {
    if (!State) {
      if (Captures != 0 || !startCuda())
        return false;
      Keep.open();
      State = std::make_unique<DeviceState>();
    } else if (!State->Gpu.isCurrent()) {
      // A new thread has no context until its first call.
      if (Captures != 0 || !startCuda())
        return false;
      if (!State->Gpu.isCurrent())
        throw Failure("it uses a second GPU or context");
    }
    if (Captures == 0)
      Symbols.resolve(State->Gpu.addresses());
    return true;
  } catch (const std::runtime_error &Error) {
    giveUp(Error.what());
    return false;
  }
}

cudaError_t Job::forward(Hold &Held, const RealCall &Real) {
  ++CallsInFlight;
  Held.unlock();
  const cudaError_t Result = Real();
  Held.lock();
  --CallsInFlight;
  CallEnded.notify_all();
  return Result;
}

void Job::note(const Event &Next) {
  if (!Protecting)
    return;
  try {
    // Only one thread may launch, so launches have an order.
    if (Next.Call.Kind == StepKind::Launch ||
        std::this_thread::get_id() == MainThread)
      Keep.rerun().note(Next);
    else
      Keep.rerun().noteUnordered(Next);
  } catch (const Refusal &Why) {
    Keep.refuse(Why);
  }
}

bool Job::isCapturing(CUstream Stream) const {
  CUstreamCaptureStatus Status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver().StreamIsCapturing(Stream, &Status) != CUDA_SUCCESS ||
         Status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Job::addWaiter(CUstream Stream, const void *Source) {
  try {
    if (State && !isCapturing(Stream))
      State->Pending.add(Stream, Source);
  } catch (const Failure &Error) {
    giveUp(Error.what());
  }
}

void *Job::allocate(uint64_t Size) {
  const Hold Held(Lock);
  if (Size == 0 || Captures != 0 || !engage())
    return nullptr;
  if (const auto Caller = std::this_thread::get_id();
      Caller != MainThread && !isOnly(Caller, AllocatingWorker))
    warnOnce("several threads allocate device memory; a rerun in which they do "
             "so in another order is refused");
  try {
    const uint64_t Address =
        State->Gpu.arena().allocate(Size, State->Pending.anyOutstanding());
    note(plainEvent(StepKind::Allocate, Size, Address));
    return pointerTo(Address);
  } catch (const Failure &Error) {
    debug(Error.what());
    return nullptr;
  }
}

void Job::addOutsideMemory(const void *Start, uint64_t Size) {
  const Hold Held(Lock);
  if (engage())
    State->Gpu.addresses().addOutsideMemory({addressOf(Start), Size});
}

std::optional<cudaError_t> Job::release(void *Pointer, cudaStream_t Stream) {
  Hold Held(Lock);
  const uint64_t Address = addressOf(Pointer);
  if (!State || State->Gpu.arena().allocations().count(Address) == 0)
    return std::nullopt;
  // Waiting would break a capture, so the next free does both.
  State->Unreleased.insert(Address);
  if (Captures != 0)
    return cudaSuccess;
  const std::set<uint64_t> Batch = std::exchange(State->Unreleased, {});
  const cudaError_t Result = forward(Held, [&] {
    // What was freed during a capture may be in use on any stream.
    const cudaError_t Waited = Stream && Batch.size() == 1
                                   ? cudaStreamSynchronize(Stream)
                                   : cudaDeviceSynchronize();
    // The caller may have moved on to another GPU.
    if (Waited == cudaSuccess)
      State->Gpu.waitFromOutside();
    return Waited;
  });
  for (const uint64_t Freed : Batch)
    if (Result == cudaSuccess && State && State->Gpu.arena().release(Freed))
      note(plainEvent(StepKind::Free, 0, Freed));
  return Result;
}

cudaError_t Job::transfer(Transfer Shape, Timing When, const RealCall &Real) {
  Hold Held(Lock);
  const bool Engaged = engage();
  const cudaError_t Result = forward(Held, Real);
  if (!Engaged || !State || Result != cudaSuccess)
    return Result;
  for (Place *End : {&Shape.To, &Shape.From})
    if (End->IsSymbol)
      End->Base = pointerTo(Symbols.deviceAddress(End->Base));
  if (When == Timing::InStreamOrder && Captures != 0)
    When = Timing::WhenGraphRuns;
  if (const auto Next = eventFor(Shape, When, State->Gpu.addresses()))
    note(*Next);
  return Result;
}

cudaError_t Job::enqueue(CUstream Stream, const void *Callback,
                         const RealCall &Real) {
  Hold Held(Lock);
  const bool Engaged = engage();
  const cudaError_t Result = forward(Held, Real);
  if (!Engaged || Result != cudaSuccess)
    return Result;
  if (!Callback) {
    warnOnce("kernels in graphs run unprotected");
    note(plainEvent(StepKind::LaunchGraph));
  }
  addWaiter(Stream, Callback);
  return Result;
}

cudaError_t Job::beginCapture(const RealCall &Real) {
  const Hold Held(Lock);
  // Setting up is not allowed during a capture.
  engage();
  const cudaError_t Result = Real();
  if (Result == cudaSuccess)
    ++Captures;
  return Result;
}

void Job::endCapture() {
  const Hold Held(Lock);
  if (Captures != 0)
    --Captures;
}

cudaError_t Job::reset(const RealCall &Real) {
  const Hold Held(Lock);
  int Current = -1;
  if (State && cudaGetDevice(&Current) == cudaSuccess &&
      Current == State->Gpu.ordinal()) {
    // The arena would outlive the reset, and must not go while it is in use.
    driver().CtxSynchronize();
    State.reset();
    Symbols.forgetDevice();
    Captures = 0;
    note(plainEvent(StepKind::Reset));
  }
  return Real();
}

void Job::enablePeerAccess(int Peer) {
  const Hold Held(Lock);
  giveUp("it uses a second GPU");
  try {
    if (State && Peer == State->Gpu.ordinal())
      State->Gpu.arena().shareWith(currentOrdinal());
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

void Job::stopNow(const StopRequest &Request) const {
  Keep.stopWithoutSaving(Request, "no protected launch was running");
}

void Job::finish() {
  // An exit from a signal handler or another thread is not the job's end.
  if (Supervising)
    return;
  // Never released: a stop must not report a checkpoint that is being removed.
  static const auto *const Final = new StopDeferral;
  static_cast<void>(Final);
  Keep.finish();
}

} // namespace cuint
