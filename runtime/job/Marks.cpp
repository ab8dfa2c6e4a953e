#include "job/Calls.h"

#include "cuda/LoadedObjects.h"
#include "process/InputCheck.h"
#include "support/Algorithms.h"

namespace cuint {
namespace {

/// How much work may be queued between two marks that wait for it.
Duration latencyOf(const Session &Run) {
  return std::max<Duration>(Run.Settings.Latency,
                            std::chrono::milliseconds(10));
}

void count(Job &TheJob) CUINT_LOCKED {
  Call Mark{CallKind::Mark};
  TheJob.run(Mark, [] { return cudaSuccess; });
}

/// Returns false if a GPU has faulted, which is the program's to find at its
/// next call.
bool drain(Session &Run) CUINT_LOCKED {
  // Another thread may add a GPU once the mutex is released.
  std::vector<CUcontext> Contexts;
  for (const auto &Each : Run.Devices)
    Contexts.push_back(Each->Gpu.context());
  const bool IsSound =
      Run.Barrier.forward([&] { return allOf(Contexts, drainContext); });
  if (!IsSound)
    Run.Devices.noteFault();
  return IsSound;
}

/// Has the program's output written, so that a jump to this mark loses none of
/// it. Unless IsNeeded, that may be too costly just now.
bool flushOutput(Job &TheJob, bool IsNeeded) CUINT_LOCKED {
  Session &Run = TheJob.session();
  const char *const Obstacle =
      Run.Barrier.unlocked([&] { return Run.Files.flushForMark(IsNeeded); });
  if (Obstacle && *Obstacle != '\0')
    TheJob.ways().marks().passOver(Obstacle);
  return !Obstacle;
}

/// Makes the mark of a replayable program the origin of later checkpoints.
void restartJournal(Job &TheJob, Clock::time_point Now) CUINT_LOCKED {
  constexpr uint64_t LargeJournal = 32 << 20;
  Session &Run = TheJob.session();
  MarkedLoop &Marks = TheJob.ways().marks();
  Journal &Log = Run.Directory.journal();
  Recorder *Record = TheJob.ways().forward().recorder();
  Marks.trips().note(Now);
  Record->harvest();
  // Work that is queued for the host would end in the next trip. Waiting for it
  // at every mark would cost the overlap that the program is after.
  if (!Record->isSettled() || Run.Devices.hasBlockingWork() ||
      Run.Devices.find(
          [](DeviceState &Each) { return Each.Pool.hasFreed(); })) {
    if (Now - Marks.lastTaken() < latencyOf(Run) &&
        Log.size(Tape::Answers) + Record->pendingBytes() < LargeJournal)
      return;
    if (!drain(Run) || !Run.State.isReplayable())
      return;
    Record->harvest();
  }
  // A save meanwhile may hold a thread that still has output to write.
  const uint32_t Before = Run.State.changes().ticket();
  const bool IsNeeded =
      Log.size(Tape::Answers) >=
      std::min(8 * LargeJournal, Run.Settings.JournalLimit / 2);
  // The first mark has flushed with the set-up.
  if ((Marks.count() != 1 && !flushOutput(TheJob, IsNeeded)) ||
      Before != Run.State.changes().ticket() || !Run.State.isReplayable())
    return;
  Record = TheJob.ways().forward().recorder();
  auto Changes =
      Record->isSettled() && !Log.isLost() ? Marks.findChanges() : std::nullopt;
  if (!Changes)
    return;
  TheJob.allocator().emptyPools();
  const bool IsCostly =
      Marks.journalRate().isTooHigh(Log.size(Tape::Answers), Now);
  Marks.state().copy();
  Marks.take(std::move(*Changes), Record->lateInputs(), Now);
  // Without replay, a program with several GPUs is not protected.
  if (IsCostly && Run.Devices.size() == 1)
    throw NotReplayable(
        "its loop downloads so much that a journal would slow it");
}

/// Saves the mark of a program that is not replayable, if that is due.
void saveIfDue(Job &TheJob) CUINT_LOCKED {
  Session &Run = TheJob.session();
  Strategies &Ways = TheJob.ways();
  MarkedLoop &Marks = Ways.marks();
  // The interval gives way to a slow disk, but a request does not.
  const auto IsDueAt = [&](Clock::time_point Time) {
    return pendingStop() || Run.Timing.isRequested() ||
           (Time >= Run.Timing.nextDueAtMark() && !Run.Writer.isWriting());
  };
  if (const Clock::time_point Now = Clock::now();
      !Marks.trips().pass(Now, latencyOf(Run)) && !IsDueAt(Now))
    return;
  drain(Run);
  Marks.trips().caughtUp(latencyOf(Run));
  const bool IsDue = IsDueAt(Clock::now());
  // The user learns of an obstacle long before a checkpoint is due.
  if (Marks.count() <= 2 || IsDue) {
    Marks.lookForUnsavedState();
    Ways.endLeasesIfBlind();
  }
  const bool MayBeUsed = !Run.Resume.awaited() && Marks.checkUsable();
  if (MayBeUsed && IsDue && !flushOutput(TheJob, true))
    return Run.Timing.postponeMark();
  auto Changes = MayBeUsed ? Marks.findChanges() : std::nullopt;
  if (!Changes || !IsDue || Run.Barrier.hasCallsInProgress())
    return;
  TheJob.allocator().emptyPools();
  Marks.take(std::move(*Changes), {}, Clock::now());
  Ways.redo().saveAtMark();
  Run.Timing.postponeMark();
  Ways.endLeasesIfBlind();
}

void jump(Job &TheJob, const Checkpoint &Saved,
          const MarkState &Mark) CUINT_LOCKED {
  Strategies &Ways = TheJob.ways();
  Ways.marks().checkSetUp(Mark.SetUp);
  if (TheJob.session().Settings.Resume != ResumeMode::Force)
    requireSameFiles(Mark.Read);
  if (InputLog *const Inputs = InputLog::active())
    Inputs->inherit(Mark.Read);
  if (!wayOf<ForwardState>(Saved))
    Ways.endReplay(Mark.WhyNotReplayable);
  else if (!TheJob.session().State.isReplayable())
    throw unlikeSavedRun(TheJob.session().State.whyNotReplayable());
  try {
    Ways.marks().jump(Saved, Mark, [&]() CUINT_LOCKED {
      TheJob.allocator().reallocate(Mark.Allocations);
    });
    Ways.current().restore(Saved);
  } catch (const Failure &Error) {
    throw Refusal{std::string("restoring it failed: ") + Error.what()};
  }
}

void takeSetUp(Job &TheJob) CUINT_LOCKED {
  Session &Run = TheJob.session();
  Strategies &Ways = TheJob.ways();
  Ways.marks().lookForUnsavedState();
  Ways.endLeasesIfBlind();
  count(TheJob);
  if (!Ways.marks().checkUsable())
    return;
  if (!drain(Run))
    throw Failure("the GPU has faulted");
  if (const char *const Obstacle =
          Run.Barrier.unlocked([&] { return Run.Files.flushForMark(true); }))
    throw Failure(Obstacle);
  Run.Files.endSetUp();
  TheJob.allocator().emptyPools();
  Recorder *const Record = Ways.forward().recorder();
  if (Record)
    Record->harvest();
  Ways.marks().takeSetUp(Record ? std::optional(Record->lateInputs())
                                : std::nullopt);
}

bool passFirstMark(Job &TheJob) CUINT_LOCKED {
  Session &Run = TheJob.session();
  Strategies &Ways = TheJob.ways();
  MarkedLoop &Marks = Ways.marks();
  if (!TheJob.admit({}))
    Marks.end("there is no GPU that it can protect");
  if (const std::string Library = libraryThatJoinsProcesses(); !Library.empty())
    Marks.end("it has loaded " + Library +
              ", and its processes would not all jump to the same mark");
  if (Run.State.whySuspended())
    Marks.end("it has cancelled a kernel in its set-up, which a rerun could "
              "not repeat");
  if (Ways.forward().isCatchingUp())
    Marks.end("the run that was saved did not use them");
  try {
    takeSetUp(TheJob);
  } catch (const Failure &Error) {
    Marks.end(Error.what());
  }
  if (!Marks.mayBeUsed())
    return false;

  Ways.advisor().noteWork();

  const Clock::time_point Now = Clock::now();
  Marks.trips().pass(Now, latencyOf(Run));
  const Checkpoint *const Saved = Run.Resume.awaited();
  const bool Jumps = Saved && Saved->Mark;
  if (Jumps)
    jump(TheJob, *Saved, *Saved->Mark);
  else if (Run.Devices.size() == 1 && Marks.hasLoosePinnedMemory())
    Ways.endReplay("it has pinned memory that is not named");
  if (!Saved && Run.State.isReplayable())
    Ways.orEndReplay([&]() CUINT_LOCKED { restartJournal(TheJob, Now); });

  Marks.beginServing();
  return Jumps;
}

} // namespace

bool passMark(Job &TheJob, const char *File, unsigned Line, const void *Frame) {
  Session &Run = TheJob.session();
  Strategies &Ways = TheJob.ways();
  if (!Run.State.isProtected() || Run.Devices.captures() != 0 ||
      !Ways.marks().pass(File, Line, Frame))
    return false;
  // A rerun that jumps here could not resume a launch from before.
  Ways.forward().arriveIfDue(true);
  TheJob.awaitLaunches(true);
  if (Ways.marks().count() == 1)
    return passFirstMark(TheJob);
  if (!Run.Inputs.isOwner())
    TheJob.claimSequence();
  const bool WasCatchingUp = Ways.forward().isCatchingUp();
  count(TheJob);
  if (WasCatchingUp || !Ways.marks().checkUsable())
    return false;
  if (!Run.State.isReplayable())
    saveIfDue(TheJob);
  else if (!Run.Resume.awaited())
    Ways.orEndReplay(
        [&]() CUINT_LOCKED { restartJournal(TheJob, Clock::now()); });
  return false;
}

} // namespace cuint
