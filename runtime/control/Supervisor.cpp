#include "control/Supervisor.h"

#include <algorithm>
#include <thread>

namespace cuint {
namespace {

constexpr const char *SetarchAdvice =
    "run the job under 'setarch -R' from its start to keep addresses still";

constexpr Duration Negligible = std::chrono::milliseconds(100);

} // namespace

Supervisor::Supervisor(const LaunchCall &Launch,
                       std::vector<CUdeviceptr> Addresses,
                       LaunchProgress Description, Snapshot Before,
                       GateControl &Control, Keeper &Checkpoints)
    : Call(Launch), Memory(std::move(Before)), Gate(Control), Keep(Checkpoints),
      Mask(Control.prepareMask(blockCount(Launch))),
      Gates(std::move(Addresses)) {
  Saved = std::move(Description);
  Saved.Blocks = Mask.Size;
}

void Supervisor::resume() {
  const Checkpoint &Awaited = *Keep.rerun().awaited();
  MemoryMatch Match = MemoryMatch::OtherLayout;
  try {
    Match = Memory.compare(Awaited.Redo);
  } catch (const Failure &Error) {
    throw Refusal{Error.what()};
  }
  const bool Forced = Keep.options().Resume == ResumeMode::Force;
  if (Match == MemoryMatch::OtherLayout ||
      Awaited.Redo.Progress.Blocks != Mask.Size)
    throw Refusal{"the program has other allocations or device variables"};
  if (Forced && Match == MemoryMatch::LargeInputsDiffer)
    throw Refusal{"a large array that the launch does not change, and that the "
                  "checkpoint therefore does not hold, has other contents"};
  if (!Forced && Match != MemoryMatch::Same) {
    if (Awaited.Past.Hints != Keep.rerun().history().Hints)
      throw Refusal{"device memory has other contents before the launch, after "
                    "an upload or a library's kernel with other inputs",
                    Match == MemoryMatch::Differs};
    Keep.startLaunchOver(
        std::string("device memory has other contents before the launch. "
                    "Earlier work may not be repeatable (floating-point "
                    "atomics, say), or memory holds addresses of device "
                    "variables: then ") +
        SetarchAdvice);
    return;
  }
  if (Memory.addressesMoved(Awaited.Redo)) {
    Keep.startLaunchOver(
        std::string("the launch stored addresses that have moved since; ") +
        SetarchAdvice);
    return;
  }

  try {
    const Clock::time_point Began = Clock::now();
    Memory.restore(Awaited.Redo, Keep.awaitedData(), Mask);
    Saved.BlocksDone = Gate.countDone();
    SaveCost = Clock::now() - Began;
  } catch (const Failure &Error) {
    throw Refusal{std::string("restoring it failed: ") + Error.what()};
  }

  Inherited = Duration(Awaited.WorkNanoseconds);
  Begun = HasOwnCheckpoint = true;
  Keep.pass(true);
}

cudaError_t Supervisor::run() {
  if (Saved.BlocksDone == Mask.Size)
    return cudaSuccess;
  const StopDeferral Watching;
  checkStopHandlers();
  try {
    runRounds();
  } catch (const Failure &Error) {
    // A fault is the program's to find, at its next call.
    if (driver().CtxSynchronize() == CUDA_SUCCESS)
      fatal(ExitStatus::Failed, "cannot go on with " + inQuotes(Saved.Kernel) +
                                    ": " + Error.what());
    Keep.keepAtExit();
  }
  return LaunchResult;
}

void Supervisor::runRounds() {
  Gate.arm(Gates);
  for (;;) {
    Gate.beginRound();
    LaunchResult = Call.Start();
    if (LaunchResult != cudaSuccess && Begun)
      throw Failure(cudaGetErrorString(LaunchResult));
    if (LaunchResult != cudaSuccess)
      return;
    const Clock::time_point Began = Clock::now();
    waitForRound(Began);
    const Clock::time_point Idle = Clock::now();
    Work += Idle - Began;

    if (!Gate.gateWasPassed()) {
      // The whole grid ran, and the mask shows nothing of it.
      if (Begun)
        throw Failure("it was compiled without its gate");
      warnOnce(inQuotes(Saved.Kernel) +
               " runs unprotected: it was compiled without its gate");
      return;
    }
    Begun = true;
    Saved.BlocksDone = FlagRaised ? Gate.countDone() : Saved.Blocks;
    if (const auto Request = pendingStop())
      stop(*Request, Idle - std::min(Idle, Request->Received));
    if (Saved.BlocksDone == Saved.Blocks)
      break;
    savePeriodically();
  }
  // The end of a launch is saved too if its middle was, unless that would take
  // longer than redoing it. Otherwise a job that is stopped just after the
  // launch could repeat its last part again and again.
  if (HasOwnCheckpoint &&
      (SaveCost < Negligible || SaveCost < Inherited + Work - Keep.keptWork()))
    savePeriodically();
}

Clock::time_point Supervisor::snapshotDue(Clock::time_point Began) const {
  const Options &Settings = Keep.options();
  // Do not break into a launch that is about to prove short, or before it has
  // more to save than the checkpoint that it would replace.
  const Duration Short =
      std::min(Settings.Latency, Settings.Interval.value_or(Settings.Latency));
  return std::max(Keep.nextDue(),
                  Began + std::max(Short, Keep.keptWork()) - Inherited - Work);
}

void Supervisor::waitForRound(Clock::time_point Began) {
  const Clock::time_point Due = snapshotDue(Began);
  // Spin unless asked not to, as CUDA does: programs time kernels by clock().
  const bool Sleep = programWantsToSleep();
  FlagRaised = false;
  bool Explained = false;
  CUresult State = CUDA_SUCCESS;
  while ((State = driver().StreamQuery(Call.Stream)) == CUDA_ERROR_NOT_READY) {
    const Clock::time_point Now = Clock::now();
    const std::optional<StopRequest> Request = pendingStop();
    if (!FlagRaised && (Request || Now >= Due)) {
      Gate.raiseFlag();
      FlagRaised = true;
    }
    if (!Explained && Request &&
        Now - Request->Received > std::chrono::seconds(2)) {
      info("stopping; the blocks of " + inQuotes(Saved.Kernel) +
           " that are running must end first");
      Explained = true;
    }
    if (Sleep)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  check(State, "wait for the kernel");
}

void Supervisor::save() {

  const Clock::time_point Began = Clock::now();
  Whole.WorkNanoseconds = (Inherited + Work).count();
  Keep.save(Whole,
            [&](BlobWriter &Out) { Memory.save(Mask, Out, Whole.Redo); });
  SaveCost = Clock::now() - Began;
  HasOwnCheckpoint = true;
}

void Supervisor::savePeriodically() {
  try {
    save();
  } catch (const Failure &Error) {
    warn(std::string("no checkpoint was saved: ") + Error.what());
    return;
  }
  if (const auto Request = pendingStop())
    Keep.stopAfterSaving(*Request, std::nullopt);
}

void Supervisor::stop(const StopRequest &Request, Duration Drain) {
  if (Inherited + Work < Keep.keptWork())
    Keep.stopWithoutSaving(
        Request, "this launch has run for less time than the checkpoint saves");
  try {
    save();
  } catch (const Failure &Error) {
    Keeper::stopAfterFailure(Request, Error.what());
  }
  Keep.stopAfterSaving(Request, Drain);
}

} // namespace cuint
