#include "resume/redo/Supervisor.h"

#include "device/PointerScanner.h"
#include "launch/PointerRebaser.h"
#include "support/Trace.h"

#include <algorithm>
#include <thread>

namespace cuint {
namespace {

constexpr const char *SetarchAdvice =
    "run the job under 'setarch -R' from its start to keep addresses still";

constexpr const char *SharedWithThreads =
    "another thread has run during the launch, and may have written managed or "
    "pinned memory";

constexpr Duration Negligible = std::chrono::milliseconds(100);

} // namespace

Supervisor::Supervisor(const LaunchCall &Launch, const Kernel &Code,
                       std::vector<CUdeviceptr> Addresses,
                       RedoState Description, LaunchDelta Before,
                       GateControl &Control, Keeper &Checkpoints,
                       Dashboard &Panel)
    : Call(Launch), Memory(std::move(Before)), Gate(Control), Keep(Checkpoints),
      Board(Panel), Gates(std::move(Addresses)) {
  Whole.Redo = std::move(Description);
  Gate.prepare(Code, shapeOf(Launch));
  if (Memory.holdsRegions())
    Others.emplace();
}

bool Supervisor::canRestore(const Checkpoint &Awaited) {
  MemoryMatch Match = MemoryMatch::OtherLayout;
  try {
    Match = Memory.compare(Awaited.Redo);
  } catch (const Failure &Error) {
    throw Refusal{Error.what()};
  }
  const bool Forced = Keep.options().Resume == ResumeMode::Force;
  if (Match == MemoryMatch::OtherLayout ||
      Awaited.Redo.Progress.Blocks != Saved.Blocks)
    throw Refusal{"the program has other allocations or device variables"};
  if (!Forced && Awaited.Redo.RegionArguments != Whole.Redo.RegionArguments)
    throw Refusal{"the launch has other pointers to managed or pinned memory",
                  true};
  if (Forced && Match == MemoryMatch::LargeInputsDiffer)
    throw Refusal{"a large array that the launch does not change, and that the "
                  "checkpoint therefore does not hold, has other contents"};
  if (!Forced && Match != MemoryMatch::Same) {
    if (Awaited.Past.Hints != Keep.rerun().history().Hints)
      throw Refusal{"device memory has other contents before the launch, after "
                    "an upload or a library's kernel with other inputs",
                    Match == MemoryMatch::Differs};
    Keep.startLaunchOver(
        std::string("device memory has other contents before the launch. ") +
        (Memory.holdsRegions() ? "The host may have written other inputs to "
                                 "managed or pinned memory. "
                               : "") +
        "Earlier work may not be repeatable (floating-point "
        "atomics, say), or memory holds addresses of device "
        "variables: then " +
        SetarchAdvice);
    return false;
  }
  if (Memory.addressesMoved(Awaited.Redo)) {
    Keep.startLaunchOver(
        std::string("the launch stored addresses that have moved since; ") +
        SetarchAdvice);
    return false;
  }
  try {
    Gate.check(Awaited.Redo.Progress);
  } catch (const MovedMemory &Error) {
    Keep.startLaunchOver(Error.what());
    return false;
  } catch (const Failure &Error) {
    throw Refusal{Error.what()};
  }
  if (Memory.holdsRegions() && !Others)
    Others.emplace();
  if (Memory.storesRegions(Awaited.Redo) && Others && Others->anyHasRun()) {
    Keep.startLaunchOver(SharedWithThreads);
    return false;
  }
  return true;
}

void Supervisor::resume() {
  const Checkpoint &Awaited = *Keep.rerun().awaited();
  bool Fits = false;
  Keep.fitsRedo([&] { Fits = canRestore(Awaited); });
  if (!Fits)
    return;

  try {
    const Clock::time_point Began = Clock::now();
    size_t Next = blobsBeforeRedo(Awaited);
    Memory.restore(Awaited.Redo, Keep.awaitedData(), Next);
    Saved.BlocksDone = Gate.restore(Memory.tools(), Keep.awaitedData(), Next,
                                    Awaited.Redo.Progress);
    RestoreTime = Clock::now() - Began;
  } catch (const Failure &Error) {
    throw Refusal{std::string("restoring it failed: ") + Error.what()};
  }

  Inherited = Duration(Awaited.WorkNanoseconds);
  Begun = HasOwnCheckpoint = true;
  Keep.pass(true);
}

cudaError_t Supervisor::run(Steering &Requests,
                            std::optional<MarkAhead> Outlook,
                            uint64_t EarlierLaunches) {
  Ahead = Outlook;
  LaunchesBefore = EarlierLaunches;
  if (Saved.BlocksDone == Saved.Blocks)
    return cudaSuccess;
  const Traced Scope("supervise");
  const StopDeferral Watching;
  checkStopHandlers();
  try {
    runRounds(Requests);
  } catch (const Failure &Error) {
    // A fault is the program's to find, at its next call.
    if (driver().CtxSynchronize() == CUDA_SUCCESS)
      fatal(ExitStatus::Failed, "cannot go on with " + inQuotes(Saved.Kernel) +
                                    ": " + Error.what());
    Keep.keepAtExit();
  }
  Prepared.reset();
  Board.RedoDrains = Board.RedoRests = false;
  return LaunchResult;
}

void Supervisor::runRounds(Steering &Requests) {
  Gate.arm(Gates);
  for (bool GoesOn = false;;) {
    Board.RedoDrains = FlagRaised = GoesOn;
    Gate.beginRound(GoesOn);
    LaunchResult = Call.Start();
    if (LaunchResult != cudaSuccess && Begun)
      throw Failure(cudaGetErrorString(LaunchResult));
    if (LaunchResult != cudaSuccess)
      return;
    const Clock::time_point Began = Clock::now();
    if (GoesOn)
      Gate.raiseFlag(true);
    waitForRound(Began, Requests);
    const Clock::time_point Idle = Clock::now();
    Work += Idle - Began;
    if (FlagRaised)
      Keep.forecast().noteDrain(Idle - RaisedAt);

    if (!Gate.gateWasPassed()) {
      // The whole grid ran, and the mask shows nothing of it.
      if (Begun)
        throw Failure("it was compiled without its gate");
      warnOnce(inQuotes(Saved.Kernel) +
               " runs unprotected: it was compiled without its gate");
      return;
    }
    if (Cancelled)
      return;
    Begun = true;
    Saved.BlocksDone =
        FlagRaised ? Gate.endRound(Memory.tools()) : Saved.Blocks;
    GoesOn =
        Saved.BlocksDone != Saved.Blocks &&
        Gate.mustGoOn(Memory.tools(), [&] { return Memory.addressFinder(); });
    if (GoesOn)
      continue;
    if (const auto Request = pendingStop();
        Request && (!Ahead || Saved.BlocksDone != Saved.Blocks) &&
        isStopDue(*Request, totalWork()))
      stop(*Request, Idle - std::min(Idle, Request->Received));
    else if (Saved.BlocksDone != Saved.Blocks && !IsOnlyPausing)
      savePeriodically();
    if (Saved.BlocksDone == Saved.Blocks)
      break;
    rest();
  }
  // The end of a launch is saved too if its middle was, unless that would take
  // longer than redoing it. Otherwise a job that is stopped just after the
  // launch could repeat its last part again and again.
  if (!HasOwnCheckpoint || (Ahead && pendingStop()))
    return;
  Keep.awaitWriting();
  const Duration Cost = RestoreTime.value_or(Keep.saveTime());
  if (!Keep.whySuspended() &&
      (Cost < Negligible || Cost < totalWork() - Keep.keptWork()))
    savePeriodically();
}

bool Supervisor::isSnapshotDue(Duration Ran) const {
  const Schedule &Timing = Keep.schedule();
  const Duration Latency = Keep.options().Latency;
  const Duration Interval = Timing.interval().value_or(Latency);
  // Do not break into a launch that is about to prove short, or before it has
  // more to save than the checkpoint that it would replace.
  Duration Least = std::max(std::min(Latency, Interval), Keep.keptWork());
  if (Ahead)
    Least = std::max(Least, Timing.isRequested() ? Ahead->AtRisk : Interval);
  return Ran >= Least && Clock::now() >= Timing.nextDue() &&
         !Keep.isWriting() && !Keep.whySuspended();
}

bool Supervisor::isStopDue(const StopRequest &Request, Duration Ran) const {
  return !Ahead || Clock::now() - Request.Received > Ahead->Patience ||
         (!Keep.whySuspended() &&
          Ran >= std::max({Ahead->AtRisk, Keep.keptWork(), Negligible}) &&
          !(Others && Others->anyHasRun()));
}

void Supervisor::waitForRound(Clock::time_point Began, Steering &Requests) {
  // Spin unless asked not to, as CUDA does: programs time kernels by clock().
  const bool Sleep = programWantsToSleep();
  CUresult State = CUDA_SUCCESS;
  while ((State = driver().StreamQuery(Call.Stream)) == CUDA_ERROR_NOT_READY) {
    const Clock::time_point Now = Clock::now();
    const std::optional<StopRequest> Request = pendingStop();
    // A block that has begun must end, even in a launch that is cancelled.
    if (!FlagRaised || Cancelled)
      Requests.serve([&](Steer Question) {
        if (Question == Steer::Cancel) {
          Keep.suspend(KernelCancelled);
          Cancelled = true;
        }
        return BlockCount{Gate.countStarted(Memory.tools()), Saved.Blocks};
      });
    const Duration Ran = totalWork() + (Now - Began);
    const bool IsDue =
        !FlagRaised && (Cancelled || (Request ? isStopDue(*Request, Ran)
                                              : isSnapshotDue(Ran)));
    if (IsDue || (!FlagRaised && Board.Brake)) {
      IsOnlyPausing = !IsDue;
      Board.RedoDrains = true;
      if (IsDue && !Cancelled && !Request)
        prepareToSave();
      Gate.raiseFlag(!Cancelled);
      FlagRaised = true;
      RaisedAt = Clock::now();
    }
    if (Board.WantsStatus)
      postStatus();
    Gate.attend(Memory.tools());
    if (Sleep)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  check(State, "wait for the kernel");
}

void Supervisor::postStatus() {
  post(Board, {LaunchesBefore, {Gate.status(Memory.tools(), Saved)}});
}

void Supervisor::rest() {
  Board.RedoDrains = false;
  if (!Board.Brake)
    return;
  postStatus();
  const Clock::time_point Began = Clock::now();
  for (Board.RedoRests = true; Board.Brake;
       std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    const std::optional<StopRequest> Request = pendingStop();
    const std::lock_guard<std::mutex> Held(Board.RestingGpu);
    if (Board.Current == Gear::Parked)
      continue;
    if (Request && isStopDue(*Request, totalWork()))
      stop(*Request, Duration::zero());
    else if (Keep.schedule().isCalledFor() && !Keep.whySuspended() &&
             totalWork() >= Keep.keptWork())
      savePeriodically();
  }
  Paused += Clock::now() - Began;
  Board.RedoRests = false;
}

void Supervisor::prepareToSave() {
  Prepared.reset();
  Prepared = Keep.prepareToSave();
  if (Prepared)
    Memory.prepareToSave(*Prepared);
}

void Supervisor::save() {
  Whole.WorkNanoseconds = totalWork().count();
  Keep.save(
      Whole,
      [&](BlobWriter &Out) {
        Memory.save(Out, Whole.Redo);
        Gate.save(Memory.tools(), Out, Saved);
        if (!Memory.storesRegions(Whole.Redo) || !Others)
          return;
        // They must not have run before the last byte is copied, either.
        if (!Others->anyHasRun())
          Out.detach();
        if (Others->anyHasRun())
          throw NotReplayable(SharedWithThreads);
      },
      [] {}, std::move(Prepared));
  RestoreTime.reset();
  HasOwnCheckpoint = true;
}

void Supervisor::savePeriodically() {
  try {
    save();
  } catch (const NotReplayable &Reason) {
    Keep.reportLoss(inQuotes(Saved.Kernel) +
                    " runs unprotected: " + Reason.what());
    return;
  } catch (const Failure &Error) {
    warn(std::string("no checkpoint was saved: ") + Error.what());
    return;
  }
  if (const auto Request = pendingStop();
      Request && isStopDue(*Request, totalWork()))
    Keep.stopAfterSaving(*Request, std::nullopt);
}

void Supervisor::stop(const StopRequest &Request, Duration Drain) {
  Keep.awaitWriting();
  const char *Reason = Keep.whySuspended();
  if (!Reason && totalWork() < Keep.keptWork())
    Reason = "this launch has run for less time than the checkpoint saves";
  try {
    if (Reason)
      throw NotReplayable(Reason);
    save();
    Keep.stopAfterSaving(Request, Drain);
  } catch (const NotReplayable &Obstacle) {
    Keep.missStop(Request, Obstacle.what());
  } catch (const Failure &Error) {
    Keep.stopAfterFailure(Request, Error.what());
  }
}

} // namespace cuint
