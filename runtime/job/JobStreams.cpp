// Job's members for streams, events, and what the program asks about them.
#include "job/Job.h"

#include "cuda/Real.h"

#include <cstring>

namespace cuint {

cudaError_t Job::enqueue(CUstream Stream, const void *Callback,
                         const RealCall &Real) {
  if (!Callback) {
    noteGraphs();
    turnOpen("it uses graphs");
  }
  return inSequence({Stream}, Real, [&](Hold &Held, DeviceState &Here) {
    checkHiddenOrder(Stream, false, true);
    // A callback is host code, so a rerun runs it again.
    const cudaError_t Result = forward(Held, Real);
    count(&Here, CallKind::Callback, {Result, 0});
    if (Result != cudaSuccess)
      return Result;
    if (!Callback) {
      noteWork();
      reportUnprotected("kernels in graphs run unprotected");
      StepDetails Graph;
      Graph.Call.Kind = StepKind::LaunchGraph;
      note(Graph);
    }
    addWaiter(Stream, Callback);
    return Result;
  });
}

// A kernel that waits for work on another stream holds back all that is behind
// it. A rerun that skips the kernel would run the host's part of that too
// early.
void Job::checkHiddenOrder(CUstream Stream, bool WritesDevice, bool UsesHost) {
  if (!Record)
    return;
  unsigned Streams = 0;
  bool AnyKernel = false;
  for (const auto &Each : Devices) {
    const BlockingWork::Census Now = Each->Pending.count(Stream);
    Streams += Now.Streams;
    if (!Now.HasKernel)
      continue;
    AnyKernel = true;
    const bool IsReached = Each.get() == Devices.of(Stream)
                               ? Now.HasKernelElsewhere
                               : Devices.areLinked();
    KernelMayBeReleased |= Now.Streams > 1 || (WritesDevice && IsReached);
  }
  if (!AnyKernel) {
    KernelMayBeReleased = HostMayBeHeld = false;
    return;
  }
  KernelMayBeReleased |= Streams > 1 && Devices.areLinked();
  HostMayBeHeld |=
      UsesHost && driver().StreamQuery(Stream) == CUDA_ERROR_NOT_READY;
  if (KernelMayBeReleased && HostMayBeHeld)
    becomeOpen("it queues a host function or an asynchronous copy on a busy "
               "stream, while a kernel that is left alone may be waiting for "
               "another stream");
}

cudaError_t Job::beginCapture(const RealCall &Real) {
  turnOpen("it captures a stream into a graph");
  Hold Held(Lock);
  // Setting up is not allowed during a capture, nor are the writer's calls.
  refusing([&] { enter(Held, {}); });
  repayLoans();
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

void Job::destroyStream(CUstream Stream) {
  const Hold Held(Lock);
  for (const auto &Each : Devices) {
    Each->Pace.forget(Stream);
    Each->Pool.forget(Stream);
    Each->Pending.forget(Stream);
  }
}

cudaError_t Job::createEvent(const CUevent *Event, const RealCall &Real) {
  const cudaError_t Result = Real();
  if (Result == cudaSuccess && programHasMarks())
    if (const Hold Held(Lock); Loop.Count == 0)
      Events.createdInSetUp(*Event);
  return Result;
}

cudaError_t Job::recordEvent(CUevent Event, CUstream Stream,
                             const RealCall &Real) {
  Hold Held(Lock);
  if (OutsideProgram::depth() <= 1)
    Changed.wait(Held, [&] { return !Board.Brake; });
  // A full queue makes this block, which must not keep other threads out.
  const cudaError_t Result = forward(Held, Real);
  if (Result != cudaSuccess || (!isClosed() && Devices.size() == 0))
    return Result;
  for (const auto &Each : Devices)
    if (Each->Flying)
      Each->Flying->unfollow(Event);
  try {
    auto *const Context = Captures == 0 ? contextOf(Stream) : nullptr;
    Events.recorded(Event, Context);
    if (DeviceState *const Owner = Devices.of(Context); Owner && Owner->Flying)
      Owner->Flying->follow(Event);
  } catch (const Failure &Error) {
    debug(Error.what());
  }
  return Result;
}

void Job::destroyEvent(CUevent Event) {
  const Hold Held(Lock);
  Events.destroyed(Event);
  for (const auto &Each : Devices)
    if (Each->Flying)
      Each->Flying->unfollow(Event);
}

cudaError_t Job::waitAside(Hold &Held, const RealCall &Real) {
  Held.unlock();
  const cudaError_t Result = Real();
  Held.lock();
  HasWaited = true;
  arriveIfDue(false);
  return Result;
}

cudaError_t Job::synchronise(CUevent Event, CUstream Stream,
                             const RealCall &Real) {
  Hold Held(Lock);
  return refusing([&] {
    waitWhile(Held, [&] {
      if (!Event)
        return isFlying(Stream ? Devices.of(Stream) : Devices.current());
      return std::any_of(Devices.begin(), Devices.end(), [&](const auto &Each) {
        return Each->Flying && Each->Flying->isFollowedBy(Event) &&
               isFlying(Each.get());
      });
    });
    return waitAside(Held, Real);
  });
}

cudaError_t Job::query(CUevent Event, CUstream Stream, const RealCall &Real) {
  Hold Held(Lock);
  return refusing([&] {
    waitWhile(Held, [] { return false; });
    HostInputs &Readings = Keep.senses();
    const bool IsJournaled =
        isClosed() && Reached.Calls != 0 && Readings.isOwner();
    // A redo's work takes its time again, so old answers would be wrong.
    const std::optional<uint64_t> Before =
        IsJournaled && Readings.continuesJournal() ? Readings.recall(Readiness)
                                                   : std::nullopt;
    if (Before == cudaErrorNotReady)
      return cudaErrorNotReady;
    if (Before == cudaSuccess) {
      // Callbacks may still be running this time.
      if (!Play || !Devices.hasBlockingWork())
        return cudaSuccess;
      return waitAside(Held, [&] {
        return Event ? real::cudaEventSynchronize(Event)
                     : real::cudaStreamSynchronize(Stream);
      });
    }
    // An event moves along with a relaunch, but a stream knows nothing of that.
    DeviceState *const Owner = Event ? nullptr : Devices.of(Stream);
    const cudaError_t Result =
        Owner && Owner->Flying && !Owner->Flying->isAwaited() && isFlying(Owner)
            ? cudaErrorNotReady
            : Real();
    if (IsJournaled && !Before)
      Readings.remember(Readiness, Result);
    return Result;
  });
}

// A set-up is not fast-forwarded, but may size its arrays by the answer.
Reply Job::keepIfInSetUp(Reply Given) {
  constexpr size_t MaxNumbers = 1 << 13;
  std::vector<uint64_t> &Ours = Loop.Last.SetUp.Replies;
  if (!programHasMarks() || Loop.Count != 0 || Given.Error != cudaSuccess ||
      Ours.size() == MaxNumbers)
    return Given;
  if (const Checkpoint *Saved = Keep.rerun().awaited(); Saved && Saved->Mark)
    if (const std::vector<uint64_t> &Theirs = Saved->Mark->SetUp.Replies;
        Ours.size() + 2 <= Theirs.size())
      Given.Values = {Theirs[Ours.size()], Theirs[Ours.size() + 1]};
  Ours.insert(Ours.end(), Given.Values.begin(), Given.Values.end());
  return Given;
}

Reply Job::ask(CallKind Question, const std::function<Reply()> &Real) {
  Hold Held(Lock);
  return refusing([&] {
    waitWhile(Held, [&] {
      arriveIfDue(true);
      return false;
    });
    // A thread that only watches is not in the sequence.
    if (!Protecting || !Keep.senses().isOwner()) {
      HostInputs::noteUnjournaledSeed();
      return Real();
    }
    openStore();
    claimSequence();
    count(nullptr, Question);
    Reply Given;
    if (Play) {
      whileClosed([&] { Given = Play->reply(Reached); });
      // A later checkpoint may be at a mark, and then needs it.
      keepIfInSetUp(Given);
      // Only CUDA can set the error that cudaGetLastError() will return.
      if (Given.Error != cudaSuccess && Given.Error != cudaErrorNotReady)
        Real();
      arriveIfDue(false);
    } else {
      Given = keepIfInSetUp(Real());
      whileClosed([&] { Record->reply(Reached, Given); });
    }
    return Given;
  });
}

cudaError_t Job::elapsedTime(float *Time, CUevent Start, CUevent End,
                             const RealCall &Real) {
  if (!Time)
    return Real();
  const Reply Given = ask(CallKind::ElapsedTime, [&] {
    Reply Now{Real(), {}};
    if (Now.Error != cudaSuccess)
      return Now;
    if (const std::optional<Duration> Across = Events.between(Start, End))
      *Time = std::chrono::duration<float, std::milli>(*Across).count();
    std::memcpy(Now.Values.data(), Time, sizeof *Time);
    return Now;
  });
  if (Given.Error == cudaSuccess)
    std::memcpy(Time, Given.Values.data(), sizeof *Time);
  return static_cast<cudaError_t>(Given.Error);
}

cudaError_t Job::memoryInfo(size_t *Free, size_t *Total, const RealCall &Real) {
  const Reply Given = ask(CallKind::MemoryInfo, [&] {
    cudaError_t Result = cudaSuccess;
    const auto Ask = [&] { Result = Real(); };
    // The program can have what has been borrowed.
    uint64_t Borrowed = 0;
    if (DeviceState *const Here = hasLoans() ? Devices.current() : nullptr)
      Borrowed = Here->Gpu.spare().borrowedDuring(Ask);
    else
      Ask();
    const bool Gave = Result == cudaSuccess;
    return Reply{
        Result,
        {Gave && Free ? *Free + Borrowed : 0, Gave && Total ? *Total : 0}};
  });
  if (Given.Error == cudaSuccess && Free)
    *Free = Given.Values[0];
  if (Given.Error == cudaSuccess && Total)
    *Total = Given.Values[1];
  return static_cast<cudaError_t>(Given.Error);
}

} // namespace cuint
