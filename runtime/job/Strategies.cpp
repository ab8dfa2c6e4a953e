#include "job/Strategies.h"

#include "cuda/LoadedObjects.h"
#include "host/Signals.h"
#include "host/StopRequest.h"
#include "support/Report.h"
#include "support/Trace.h"

namespace cuint {

Refusal unlikeSavedRun(const std::string &Reason) {
  return {"the program differs from the run that was saved, in that " + Reason};
}

void Strategies::begin() {
  const Checkpoint *const Saved = Run.Resume.awaited();
  if (Saved && Saved->Mark && !programHasMarks())
    throw Refusal{"it is at a mark, and the program has none"};
  if (!Run.Kernels.hasKernels())
    Advice.explainRedo();
  if (!Saved || Saved->Mark || !wayOf<ForwardState>(*Saved)) {
    if (Run.State.isReplayable())
      Forward.startRecording({});
    return;
  }
  if (!Run.State.isReplayable())
    throw unlikeSavedRun(Run.State.whyNotReplayable());
  try {
    Forward.restore(*Saved);
  } catch (const Failure &Error) {
    throw Refusal{Error.what()};
  }
}

std::optional<Obstacle> Strategies::whyNotNow(Occasion Why) {
  std::optional<Obstacle> Found = whyNoRerun(Why);
  if (!Found || !Image.isDue())
    return Found;
  const bool AwaitsMark =
      Marks.isServing() && Run.State.settled() == RunState::Running &&
      (Why == Occasion::Stop ? Found->Outlook == Obstacle::Passes
                             : Why == Occasion::Interval &&
                                   Clock::now() - Marks.trips().patience() <
                                       Run.Timing.nextDue());
  return AwaitsMark ? Found : std::nullopt;
}

void Strategies::loseImages(const std::string &Reason, bool IsForGood) {
  ImageStatus &Status = Run.State.images();
  if (!Status.areTried())
    return;
  IsForGood ? Status.ruleOut(Reason) : Status.noteFault(Reason);
  report("no-image " + Reason);
  const std::string Text =
      "the job's checkpoints hold no image, since " + Reason;
  Run.Settings.Way == ResumeWay::Image || !IsForGood ? warn(Text) : debug(Text);
  if (pendingStop())
    return;
  if (!Run.State.isProtected())
    reportLoss(Run, "the program runs unprotected from here on: " +
                        Run.State.whyUnprotected());
  else if (Run.Work.HasBegun)
    Advice.explainRedo();
}

bool Strategies::isJournalCostly() const {
  return Run.State.isReplayable() && Marks.origin() == 0 &&
         Run.Directory.journal().size(Tape::Answers) >
             std::max<uint64_t>(256 << 20, Arena::totalBytes());
}

void Strategies::weighJournal() {
  if (Image.isDue() && Run.Timing.interval() && isJournalCostly() &&
      !std::exchange(HasAskedForImage, true))
    Run.Timing.request();
}

void Strategies::noteImage() {
  if (isJournalCostly())
    endReplay("its journal has outgrown its device memory");
}

std::optional<Obstacle> Strategies::whyNoRerun(Occasion Why) {
  std::optional<Obstacle> Found = current().whyNotNow(Why);
  if (!Found || Found->Outlook != Obstacle::Lasts)
    return Found;
  const bool IsMarkAhead =
      Marks.isServing() && Run.State.phase() == Phase::Running;
  if (Why == Occasion::Stop && IsMarkAhead && !Found->IsOfLaunch) {
    const Duration Waited = timeSinceStop();
    return Obstacle{
        Waited < Marks.trips().patience() || Run.Files.isWaitingForWriters()
            ? Obstacle::Passes
            : Obstacle::Lasts,
        "no mark that could be saved came within " + describeTime(Waited)};
  }
  if (Found->Reason.empty() && Run.State.images().areTried() &&
      mayBeEndingOnSignal())
    Found->Reason =
        "the program has just been given a signal, and may be ending";
  if (Found->Reason.empty())
    Found->Reason = Why != Occasion::Stop && !Run.Work.HasBegun
                        ? "the job has not launched a kernel yet"
                    : Why != Occasion::Stop && IsMarkAhead
                        ? "no mark that could be saved has come"
                        : "no protected launch was running";
  return Found;
}

void Strategies::lower(Replay Level, const std::string &Reason) {
  Forward.arriveIfDue(true);
  if (Forward.isCatchingUp())
    throw unlikeSavedRun(Reason);
  const bool WasReplayable = Run.State.isReplayable();
  Run.State.lower(Level, Reason);
  Forward.stopRecording();
  endLeasesIfBlind();
  // The journal has lost its answers, so only a mark that is saved leads on.
  if (WasReplayable && Marks.origin() != 0)
    Run.Timing.hastenMark();
  Marks.state().dropCopy();
}

void Strategies::endReplay(const std::string &Reason) {
  if (!Run.State.isReplayable())
    return;
  lower(Replay::RedoOnly, Reason);
  if (Run.Devices.size() > 1)
    giveUp("it uses a second GPU, and " + Reason);
  Advice.noteEndOfReplay();
}

void Strategies::giveUp(const std::string &Reason) {
  if (!Run.State.isProtected())
    return;
  lower(Replay::None, Reason);
  if ((Run.Settings.Resume == ResumeMode::Must && Run.Resume.awaited()) ||
      Run.Resume.steps().awaitsJump())
    throw Refusal{Reason};
  Run.Files.arrive(nullptr);
  reportLoss(Run, "the program runs unprotected from here on: " + Reason);
}

void Strategies::noteUnsavedState(const std::string &Reason) {
  note(Run.Unsaved, Reason);
  endLeasesIfBlind();
}

void Strategies::endLeases() {
  if (!Run.Devices.hasLeases())
    return;
  const Traced Scope("give memory back");
  debug("giving spare device memory back to the program");
  for (const auto &Each : Run.Devices)
    Each->Tools.loader().release();
  if (Recorder *const Record = Forward.recorder())
    orEndReplay([&] { Record->writeHeld(); });
  while (Run.Devices.hasLeases() && Run.Writer.isWriting())
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void Strategies::endLeasesIfBlind() {
  if (!Run.State.isReplayable() && Run.Devices.hasLeases() &&
      (!Run.State.isProtected() || Run.Unsaved.UsesGraphs ||
       !Run.Unsaved.Reason.empty() || !unseenRouteToGpu().empty()))
    endLeases();
}

} // namespace cuint
