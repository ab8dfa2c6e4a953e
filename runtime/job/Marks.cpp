#include "job/Calls.h"

#include "cuda/LoadedObjects.h"
#include "process/InputDigests.h"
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
  // A wait for other threads on each trip would slow a loop whose marks are
  // being passed over anyway.
  IsNeeded &= TheJob.ways().marks().whyPassedOver().empty() || pendingStop();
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
  const bool IsNeeded =
      Log.size(Tape::Answers) >=
      std::min(8 * LargeJournal, Run.Settings.JournalLimit / 2);
  if (!IsNeeded && !Marks.unnamed().isCheap())
    return;
  // A save meanwhile may hold a thread that still has output to write.
  const uint32_t Before = Run.State.changes().ticket();
  // The first mark has flushed with the set-up.
  if ((Marks.count() != 1 && !flushOutput(TheJob, IsNeeded)) ||
      Before != Run.State.changes().ticket() || !Run.State.isReplayable())
    return;
  Record = TheJob.ways().forward().recorder();
  auto Changes = Record->isSettled() && !Log.isLost() ? Marks.findChanges(true)
                                                      : std::nullopt;
  if (!Changes)
    return;
  TheJob.allocator().emptyPools();
  const bool IsCostly =
      Marks.journalRate().isTooHigh(Log.size(Tape::Answers), Now);
  Marks.state().copy();
  Marks.take(std::move(*Changes), Record->lateInputs(), Run.Files.takeMark());
  // Without replay, a program with several GPUs is not protected.
  if (IsCostly && Run.Devices.size() == 1)
    throw NotReplayable(
        "its loop downloads so much that a journal would slow it");
}

/// Lets the GPU catch up, and looks for what would keep a rerun from jumping
/// here. Returns the changed allocations if nothing does.
std::optional<std::vector<ChangedAllocation>>
examineMark(Job &TheJob, const std::function<bool()> &IsDueNow) CUINT_LOCKED {
  Session &Run = TheJob.session();
  MarkedLoop &Marks = TheJob.ways().marks();
  drain(Run);
  Marks.trips().caughtUp(latencyOf(Run));
  const bool IsDue = IsDueNow();
  // The user learns of an obstacle long before a checkpoint is due.
  if (Marks.count() <= 2 || IsDue) {
    Marks.lookForUnsavedState();
    TheJob.ways().endLeasesIfBlind();
  }
  if (Run.Resume.awaited() || !Marks.checkUsable())
    return std::nullopt;
  if (IsDue && !flushOutput(TheJob, true)) {
    Run.Timing.postponeMark();
    return std::nullopt;
  }
  auto Changes = Marks.findChanges(IsDue);
  // The look at the state that is not named is too costly for each trip.
  if (IsDue && !Changes && !pendingStop() && !Marks.unnamed().isCheap()) {
    Run.Timing.postponeMark();
    Run.Timing.takeRequest();
  }
  return IsDue && !Run.Barrier.hasCallsInProgress() ? Changes : std::nullopt;
}

/// Returns false if the mark has to be passed over. That is common to all
/// ranks.
bool takeForSave(Job &TheJob,
                 std::optional<std::vector<ChangedAllocation>> Changes)
    CUINT_LOCKED {
  Session &Run = TheJob.session();
  MarkedLoop &Marks = TheJob.ways().marks();
  RankGroup &Group = TheJob.group();
  try {
    Group.requireNothingInFlight();
    if (Group.poll<int64_t>(Changes ? 0 : 1) != 0 || !Changes)
      return false;
    MarkedOutput Output =
        Run.Launcher.IsRank
            ? Run.Files.takeMark(Group, Group.lastResult().IsDurable)
            : Run.Files.takeMark();
    TheJob.allocator().emptyPools();
    Marks.take(std::move(*Changes), {}, std::move(Output));
    return true;
  } catch (const Failure &Obstacle) {
    if (Group.rank() == 0)
      Marks.passOver(Obstacle.what());
    return false;
  }
}

void awaitSave(Job &TheJob) CUINT_LOCKED {
  TheJob.ways().redo().saveAtMark();
  TheJob.session().Timing.postponeMark();
  TheJob.ways().endLeasesIfBlind();
}

/// Saves the mark of a program that is not replayable, if that is due.
void saveIfDue(Job &TheJob) CUINT_LOCKED {
  Session &Run = TheJob.session();
  MarkedLoop &Marks = TheJob.ways().marks();
  // The interval gives way to a slow disk, but a request does not.
  const auto IsDue = [&] {
    return pendingStop() || Run.Timing.isRequested() ||
           (Clock::now() >= Run.Timing.nextDueAtMark() &&
            !Run.Writer.isWriting());
  };
  if (!Marks.trips().pass(Clock::now(), latencyOf(Run)) && !IsDue())
    return;
  if (auto Changes = examineMark(TheJob, IsDue);
      Changes && takeForSave(TheJob, std::move(Changes)))
    awaitSave(TheJob);
}

/// Does the same for a rank, if the ranks have chosen this mark.
void saveIfMet(Job &TheJob) CUINT_LOCKED {
  Session &Run = TheJob.session();
  MarkedLoop &Marks = TheJob.ways().marks();
  RankGroup &Group = TheJob.group();
  const bool IsAhead = Marks.trips().pass(Clock::now(), latencyOf(Run));
  const uint64_t Number = Marks.count();
  const bool HasMet =
      Run.Barrier.unlocked([&] { return Group.meeting().pass(Number); });
  if (!HasMet && !IsAhead)
    return;
  auto Changes = examineMark(TheJob, [&] { return HasMet; });
  if (!HasMet)
    return;
  const bool IsTaken = takeForSave(TheJob, std::move(Changes));
  Group.meeting().leave(IsTaken);
  if (IsTaken)
    awaitSave(TheJob);
}

void jumpFiles(Job &TheJob, const Checkpoint &Saved,
               const MarkState &Mark) CUINT_LOCKED {
  Session &Run = TheJob.session();
  RankGroup &Group = TheJob.group();
  if (!Group.hasJoined())
    return Run.Files.jump(Mark.Output, Saved.Output, Group);
  Run.Barrier.unlocked([&] { Group.meeting().awaitJump(); });
  try {
    Run.Files.jump(Mark.Output, Saved.Output, Group);
  } catch (...) {
    Group.meeting().leave(false);
    throw;
  }
  Group.meeting().leave(false);
}

void takeUpInputs(Session &Run, std::optional<MarkInputs> Saved) {
  InputLog *const Inputs = InputLog::active();
  if (!Saved || !Inputs)
    return;
  Inputs->relocate(*Saved);
  // A rank takes the other ranks' output for input.
  const std::set<std::string> Outputs = Run.Files.changedByRanks();
  eraseIf(Saved->Read, [&](const InputFile &Each) {
    return Outputs.count(withoutLinks(Each.Path)) != 0;
  });
  if (Run.Settings.Resume != ResumeMode::Force)
    Inputs->requireSame(*Saved, Run.Launcher.IsRank ? std::optional(Outputs)
                                                    : std::nullopt);
  Inputs->inherit(*Saved);
}

void jump(Job &TheJob, const Checkpoint &Saved,
          const MarkState &Mark) CUINT_LOCKED {
  Strategies &Ways = TheJob.ways();
  Ways.marks().checkSetUp(Mark.SetUp);
  takeUpInputs(TheJob.session(), Mark.Inputs);
  if (!wayOf<ForwardState>(Saved))
    Ways.endReplay(Mark.WhyNotReplayable);
  else if (!TheJob.session().State.isReplayable())
    throw unlikeSavedRun(TheJob.session().State.whyNotReplayable());
  try {
    Ways.marks().jump(Saved, Mark, [&]() CUINT_LOCKED {
      jumpFiles(TheJob, Saved, Mark);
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
  // A save may have fallen within this mark, and then that call has arrived.
  if (Ways.forward().isCatchingUp())
    Ways.marks().end("the run that was saved did not use them");
  if (!Ways.marks().checkUsable())
    return;
  if (!drain(Run))
    throw Failure("the GPU has faulted");
  if (const char *const Obstacle =
          Run.Barrier.unlocked([&] { return Run.Files.flushForMark(true); }))
    throw Failure(Obstacle);
  Run.Files.endSetUp();
  if (InputLog *const Inputs = InputLog::active())
    Inputs->endSetUp(Run.Directory.root());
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
  RankGroup &Group = TheJob.group();
  if (const std::string Library = libraryThatJoinsProcesses();
      !Library.empty() && !Group.hasJoined() && !Group.isOnlyRank())
    Marks.end("it has loaded " + Library +
              ", and is not a rank that saves with the others, so its "
              "processes would not all jump to the same mark");
  if (Run.Launcher.IsRank && Run.Devices.size() > 1)
    Marks.end("it is a rank with several GPUs");
  Group.noteFirstMark();
  if (Run.State.whySuspended())
    Marks.end("it has cancelled a kernel in its set-up, which a rerun could "
              "not repeat");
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
  // No meeting is proposed before the marks serve, so this only notes the
  // number.
  Group.meeting().pass(Marks.count());
  Marks.beginServing();
  if (Jumps || !Marks.mayBeUsed())
    return Jumps;
  if (Run.Launcher.IsRank)
    Ways.endReplay("its ranks save at a common mark");
  else if (Run.Devices.size() == 1 && Marks.hasLoosePinnedMemory())
    Ways.endReplay("it has pinned memory that is not named");
  if (!Saved && Run.State.isReplayable())
    Ways.orEndReplay([&]() CUINT_LOCKED { restartJournal(TheJob, Now); });
  return false;
}

} // namespace

bool passMark(Job &TheJob, const MarkSite &Site) {
  Session &Run = TheJob.session();
  Strategies &Ways = TheJob.ways();
  if (!Run.State.isProtected() || Run.Devices.captures() != 0 ||
      !Ways.marks().pass(Site))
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
  if (TheJob.group().hasJoined())
    saveIfMet(TheJob);
  else if (!Run.State.isReplayable())
    saveIfDue(TheJob);
  else if (!Run.Resume.awaited())
    Ways.orEndReplay(
        [&]() CUINT_LOCKED { restartJournal(TheJob, Clock::now()); });
  return false;
}

} // namespace cuint
