#include "resume/redo/Redo.h"

#include "cuda/LoadedObjects.h"
#include "host/StopRequest.h"
#include "launch/PointerRebaser.h"
#include "support/Trace.h"

namespace cuint {
namespace {

constexpr const char *SetarchAdvice =
    "run the job under 'setarch -R' from its start to keep addresses still";
constexpr const char *SharedWithThreads =
    "another thread has run during the launch, and may have written managed or "
    "pinned memory";
constexpr Duration Negligible = std::chrono::milliseconds(100);

} // namespace

const char *Redo::whySuspended() const {
  if (const char *Reason = Run.State.whySuspended())
    return Reason;
  // The journal leads on from the origin, so a rerun must be able to jump
  // there.
  return Run.Writer.isWriting() ||
                 Run.Writer.latest().BaseMark == Marks.origin()
             ? nullptr
             : "a rerun could come here only from a mark that has not been "
               "saved";
}

std::optional<Obstacle> Redo::whyNotNow(Occasion Why) const {
  if (Run.State.phase() != Phase::Running)
    return Obstacle{};
  if (IsAtMark)
    return std::nullopt;
  if (isRedoing(Run))
    if (const CallBarrier::Lock Held(Run.Barrier);
        Current && Run.Launches.on(&Current->Here))
      return whyNotInLaunch(*Current, Why);
  const char *const Suspension = whySuspended();
  return Obstacle{Obstacle::Lasts, Suspension ? Suspension : ""};
}

std::optional<Obstacle> Redo::whyNotInLaunch(const Supervised &Now,
                                             Occasion Why) const {
  const InterruptibleLaunch &Launch = *Run.Launches.on(&Now.Here);
  const bool IsOver = Launch.stage() == InterruptibleLaunch::Stage::Finished;
  const Duration Ran = Now.Inherited + Launch.runTime();
  const char *const Suspension = whySuspended();
  // A checkpoint is not replaced by one that saves less.
  Duration Least = Run.Writer.latest().WorkBeyondBase;
  if (Why == Occasion::Stop && Now.Ahead) {
    const bool IsPoor =
        Suspension || Ran < std::max({Now.Ahead->AtRisk, Least, Negligible}) ||
        (Now.Others && Now.Others->anyHasRun());
    if (IsOver || (IsPoor && timeSinceStop() <= Now.Ahead->Patience))
      return Obstacle{Obstacle::Passes};
  }
  if (Suspension || !Launch.canBeSaved())
    return Obstacle{Obstacle::Lasts, Suspension ? Suspension : "", true};
  // Nor is a launch broken into that is about to prove short.
  if (Why != Occasion::Stop && Run.State.settled() == RunState::Running &&
      !Run.Timing.isAtSavePoint()) {
    const Duration Interval =
        Run.Timing.interval().value_or(Run.Settings.Latency);
    Least = std::max(Least, std::min(Run.Settings.Latency, Interval));
    if (Now.Ahead)
      Least = std::max(Least,
                       Why == Occasion::Request ? Now.Ahead->AtRisk : Interval);
    if (IsOver)
      return Obstacle{Obstacle::Passes, "no protected launch was running"};
  }
  if (Ran >= Least)
    return std::nullopt;
  return Obstacle{Why == Occasion::Stop ? Obstacle::Lasts : Obstacle::Passes,
                  "this launch has run for less time than the checkpoint saves",
                  true};
}

std::optional<Obstacle> Redo::prepare(BlobWriter *Out) {
  if (Current && Out)
    Current->Memory.prepareToSave(*Out);
  return std::nullopt;
}

void Redo::captureLaunch(Supervised &Now, Checkpoint &Saved, BlobWriter &Out) {
  InterruptibleLaunch &Launch = *Run.Launches.on(&Now.Here);
  Saved.WorkNanoseconds = (Now.Inherited + Launch.runTime()).count();
  Saved.Mark = Base;
  try {
    Out.keep(blobsBeforeRedo(Saved));
  } catch (const Failure &) {
    // Only a save at a mark can replace what is lost.
    Run.Timing.hastenMark();
    throw;
  }
  RedoState &Way = Saved.CatchUp.emplace<RedoState>();
  Way.RegionArguments = Now.RegionArguments;
  Now.Memory.save(Out, Way);
  Way.Progress = Launch.save(Out).Progress;
  if (Now.Others && Now.Memory.storesRegions(Way)) {
    // The other threads must not have run before the last byte is copied.
    if (!Now.Others->anyHasRun())
      Out.detach();
    if (Now.Others->anyHasRun())
      throw NotReplayable(SharedWithThreads);
  }
  Now.RestoreTime.reset();
  Now.HasCheckpoint = true;
  Now.IsEndSaved = Launch.stage() == InterruptibleLaunch::Stage::Finished;
}

std::optional<Obstacle> Redo::capture(Checkpoint &Saved, BlobWriter &Out) {
  try {
    if (Current) {
      captureLaunch(*Current, Saved, Out);
      return std::nullopt;
    }
    Saved.WorkNanoseconds = Marks.last().WorkNanoseconds;
    ForwardState Gpus = describeGpus(Run);
    MarkState &Mark = Saved.Mark.emplace(Marks.capture(Gpus, Out));
    Mark.Gpus = std::move(Gpus);
    Base = Mark;
    MarkFault.clear();
    return std::nullopt;
  } catch (const NotReplayable &Why) {
    if (!Current)
      MarkFault = Why.what();
    // A stop tells the reason as it ends the job.
    if (const auto Stop = pendingStop(); !Stop || isOwn(Stop))
      reportLoss(Run, (Current ? inQuotes(Run.Launches.on(&Current->Here)
                                              ->description()
                                              .Progress.Kernel) +
                                     " runs unprotected: "
                               : "no checkpoint was saved: ") +
                          Why.what());
    return Obstacle{Obstacle::Lasts, Why.what()};
  }
}

void Redo::restore(const Checkpoint &Saved) {
  const Traced Span("restore");
  Marks.restoreGpus(Saved);
  Base = Saved.Mark;
  if (!wayOf<RedoState>(Saved))
    Run.Resume.arrive();
}

void Redo::keepBase(Checkpoint &Saved, BlobWriter &Out) const {
  if (!Base || Run.Writer.latest().BaseMark != Base->Number)
    return;
  Saved.Mark = Base;
  Saved.WorkNanoseconds = Base->WorkNanoseconds;
  Out.keep(blobsBeforeRedo(Saved));
}

void Redo::awaitSave() {
  Run.Timing.setAtSavePoint(true);
  CoordinatorAlarm.wakeAll();
  Run.Barrier.admit();
  Run.Timing.setAtSavePoint(false);
}

void Redo::saveAtMark() {
  IsAtMark = true;
  awaitSave();
  IsAtMark = false;
}

// The driver does not know the addresses of the device heap, so no search of
// memory could rule them out.
void Redo::requireKnownReach(const Kernel &Code) {
  if (const std::string Risk = unseenUseDuringLaunch(); !Risk.empty())
    throw Failure(Risk);
  if ((Code.Uses & UsesStoredPointers) == 0)
    return;
  std::shared_ptr<const Kernel> Source = Run.Unsaved.Publisher;
  if (!Source && Run.Unsaved.UsesGraphs)
    Source = Run.Kernels.findOwn(
        [](const Kernel &Each) { return Each.MayPublishHiddenState; });
  if (Source)
    throw Failure("it follows pointers in memory, and the kernel " +
                  nameOf(*Source) +
                  (Run.Unsaved.Publisher ? "" : ", which a graph may run,") +
                  " may have put one there that leads out of the checkpoint: " +
                  Source->HiddenState);
}

// Returns "" if the launch can be restored, and a reason if it can only start
// over. Throws Refusal if the run has other inputs.
std::string Redo::whyNotRestorable(Supervised &Now,
                                   const InterruptibleLaunch &Launch,
                                   const RedoState &Saved) {
  const MemoryMatch Match = Now.Memory.compare(Saved);
  const bool Forced = Run.Settings.Resume == ResumeMode::Force;
  if (Match == MemoryMatch::OtherLayout ||
      Saved.Progress.Blocks != Launch.description().Progress.Blocks)
    throw Refusal{"the program has other allocations or device variables"};
  if (!Forced && Saved.RegionArguments != Now.RegionArguments)
    throw Refusal{"the launch has other pointers to managed or pinned memory",
                  true};
  if (Forced && Match == MemoryMatch::LargeInputsDiffer)
    throw Refusal{"a large array that the launch does not change, and that the "
                  "checkpoint therefore does not hold, has other contents"};
  if (!Forced && Match != MemoryMatch::Same) {
    if (Run.Resume.awaited()->Past.Hints != Run.Resume.steps().history().Hints)
      throw Refusal{"device memory has other contents before the launch, after "
                    "an upload or a library's kernel with other inputs",
                    Match == MemoryMatch::Differs};
    return std::string("device memory has other contents before the launch. ") +
           (Now.Memory.holdsRegions() ? "The host may have written other "
                                        "inputs to managed or pinned memory. "
                                      : "") +
           "Earlier work may not be repeatable (floating-point atomics, say), "
           "or memory holds addresses of device variables: then " +
           SetarchAdvice;
  }
  if (Now.Memory.addressesMoved(Saved))
    return std::string("the launch stored addresses that have moved since; ") +
           SetarchAdvice;
  Launch.gate().check(Saved.Progress);
  if (Now.Memory.holdsRegions() && !Now.Others)
    Now.Others.emplace();
  return Now.Memory.storesRegions(Saved) && Now.Others &&
                 Now.Others->anyHasRun()
             ? SharedWithThreads
             : "";
}

// Returns false if the launch has to start over.
bool Redo::resume(Supervised &Now, InterruptibleLaunch &Launch) {
  const Checkpoint &Saved = *Run.Resume.awaited();
  const RedoState &Way = *wayOf<RedoState>(Saved);
  std::string Reason;
  if (!Run.Resume.fitsRedo([&] {
        try {
          Reason = whyNotRestorable(Now, Launch, Way);
        } catch (const MovedMemory &Error) {
          Reason = Error.what();
        } catch (const Failure &Error) {
          throw Refusal{Error.what()};
        }
      }))
    return false;
  if (!Reason.empty()) {
    Run.Resume.startLaunchOver(Reason);
    return false;
  }
  const Clock::time_point Began = Clock::now();
  try {
    size_t Next = blobsBeforeRedo(Saved);
    Now.Memory.restore(Way, Run.Resume.data(), Next);
    Launch.restore(Run.Resume.data(), Next, Way.Progress);
  } catch (const Failure &Error) {
    throw Refusal{std::string("restoring it failed: ") + Error.what()};
  }
  Now.RestoreTime = Clock::now() - Began;
  Now.Inherited = Duration(Saved.WorkNanoseconds);
  Now.HasCheckpoint = true;
  Now.IsEndSaved = Launch.stage() == InterruptibleLaunch::Stage::Finished;
  Run.Resume.arrive();
  Run.Launches.relaunch();
  logSupervision(Way.Progress, *Now.RestoreTime);
  return true;
}

// The end of a launch is saved too if its middle was, unless that would take
// longer than redoing it. Otherwise a job that is stopped just after the launch
// could repeat its last part again and again. An image can be saved then too.
bool Redo::isEndWorthSaving(const Supervised &Now) {
  if (Run.State.images().areKept() && !pendingStop())
    return false;
  if (Now.HasCheckpoint && !pendingStop())
    Run.Barrier.unlocked([&] { Run.Writer.await(); });
  const InterruptibleLaunch *const Launch = Run.Launches.on(&Now.Here);
  if (!Launch || Now.IsEndSaved)
    return false;
  if (pendingStop())
    return !Now.Ahead;
  const LatestGeneration Latest = Run.Writer.latest();
  const Duration Cost = Now.RestoreTime.value_or(Latest.SaveTime);
  return Now.HasCheckpoint &&
         Cost < std::max(Negligible, Now.Inherited + Launch->runTime() -
                                         Latest.WorkBeyondBase);
}

cudaError_t Redo::supervise(DeviceState &Here, const ExaminedLaunch &Next) {
  const Traced Scope("supervise");
  const Kernel &Code = *Next.Code;
  requireKnownReach(Code);
  const Clock::time_point Began = Clock::now();
  const Duration PausedBefore = Run.Work.Paused;
  const CallBarrier::Reservation Alone(Run.Barrier);
  Supervised Now{
      Here,
      LaunchDelta(Here.Gpu, Here.Tools,
                  {(Code.Uses & UsesStoredPointers) != 0,
                   (Code.Uses & UsesPointerDistances) != 0,
                   Next.Values.HostPointers,
                   Code.ReachesRegions || Next.Values.InRegions != Digest{},
                   !Run.Unsaved.Reason.empty() || !unseenStateOnGpu().empty(),
                   Next.Values.UnknownWords},
                  hasBase()),
      Next.Values.InRegions};
  if (Now.Memory.holdsRegions())
    Now.Others.emplace();
  if (Marks.isServing())
    Now.Ahead = {Began - Marks.lastTaken(), Marks.trips().patience()};
  InterruptibleLaunch &Launch =
      Run.Launches.add(Here, Next, 0, Ownership::Blocking);
  Launch.setAddressFinder([&] { return Now.Memory.addressFinder(); });
  if (!Run.Resume.steps().atPosition() || !resume(Now, Launch))
    if (const cudaError_t Result = Run.Launches.start(Here, Next.Call, Began))
      return Result;

  Current = &Now;
  if (Clock::now() >= Run.Timing.nextDue())
    CoordinatorAlarm.wakeAll();
  Run.Barrier.pollWhile([&]()
                            CUINT_LOCKED { return Run.Launches.isBusy(Here); });
  const Duration Took = Clock::now() - Began - (Run.Work.Paused - PausedBefore);
  if (isEndWorthSaving(Now))
    awaitSave();
  Current = nullptr;
  Run.Launches.remove(Here);
  Run.Work.LongestLaunch = std::max(Run.Work.LongestLaunch, Took);
  return cudaSuccess;
}

} // namespace cuint
