#include "job/Advisor.h"

#include "cuda/LoadedObjects.h"
#include "host/StopRequest.h"
#include "support/Report.h"

#include <utility>

namespace cuint {
namespace {

constexpr const char *MarkTheLoop =
    ". To keep all of it, mark the main loop with cuint_state and cuint_mark";

} // namespace

const char *ifMarksWouldHelp(const char *Advice) {
  return programHasMarks() ? "" : Advice;
}

void Advisor::noteWork() {
  if (Run.Work.HasBegun)
    return;
  Run.Work.HasBegun = true;
  Run.Work.Began = Clock::now();
  report("working");

  explainRedo();
}

void Advisor::noteEndOfReplay() {
  Run.Work.AtRiskSince = Clock::now();
  ReplayableLaunches = Run.Calls.position().Launches;
  if (Run.Work.HasBegun)
    explainRedo();
}

void Advisor::explainRedo() {
  if (Run.State.replay() != Replay::RedoOnly || Run.State.images().areKept() ||
      std::exchange(HasExplained, true))
    return;
  const std::string Reason = Run.State.whyNotReplayable();
  if (Marks.mayBeUsed())
    return (Run.Launcher.IsRank ? debug : info)(
        "checkpoints fall at marks and within long launches: " + Reason);
  const char *const Advice = ifMarksWouldHelp(MarkTheLoop);

  if (!Run.Kernels.hasKernels())
    reportLoss(
        Run, "no progress is kept: the program has no kernel of its own, and " +
                 Reason + Advice);
  else
    warn(
        "a resume cannot skip this program's launches from here on: " + Reason +
        ". Only a launch that is interrupted keeps its progress, and the GPU "
        "work before it runs again" +
        Advice);
}

Duration Advisor::workAtRisk() const {
  const Clock::time_point LastMark =
      Marks.mayBeUsed() ? Marks.trips().last() : Clock::time_point();
  return Clock::now() -
         std::max({Run.Work.Began, Run.Work.AtRiskSince, LastMark}) -
         Run.Work.LongestLaunch;
}

void Advisor::checkSuspension(const char *Reason) {
  if (Run.State.whySuspended() == Reason && Run.Directory.isSet() &&
      !Marks.mayBeUsed() && Clock::now() >= Run.Timing.nextDue())
    reportLoss(Run, std::string("no more checkpoints are saved: ") + Reason);
}

// The time after a single launch may be the host's, as for reading the input.
bool Advisor::hasWorked(uint64_t ManyLaunches) const {
  using namespace std::chrono_literals;
  const uint64_t Launches = Run.Calls.position().Launches - ReplayableLaunches;
  return Launches >= ManyLaunches ||
         (workAtRisk() >= std::clamp<Duration>(
                              Run.Timing.interval().value_or(10s), 2s, 10s) &&
          (Launches > 1 || SeenBusy > 1 || !unseenRouteToGpu().empty()));
}

std::string Advisor::whyNothingIsKept() {
  const ImageStatus &Images = Run.State.images();
  if (Images.areKept() &&
      Run.Directory.claim() == CheckpointDirectory::Claim::Held)
    return "";
  const std::string Reason = whyNoRerunGains();
  return Reason.empty() || Images.whyNot().empty()
             ? Reason
             : Reason + ". It has no image, since " + Images.whyNot();
}

std::string Advisor::whyNoRerunGains() {
  constexpr uint64_t SeveralLaunches = 10;
  if (!Run.State.isProtected())
    return "it runs unprotected: " + Run.State.whyUnprotected();
  if (Run.State.whySuspended() == KernelCancelled && !Marks.mayBeUsed() &&
      Clock::now() >= Run.Timing.nextDue())
    return KernelCancelled;
  if (Run.State.isReplayable() || Run.State.phase() != Phase::Running)
    return "";
  if (Marks.mayBeUsed())
    return Marks.whyPassedOver().empty()
               ? Again.markFault()
               : "its marks are passed over: " + Marks.whyPassedOver();
  const std::string Advice =
      ifMarksWouldHelp("; mark its main loop with cuint_state and cuint_mark");
  if (!Run.Kernels.hasKernels())
    return "it has no kernel of its own, and " + Run.State.whyNotReplayable() +
           Advice;
  // A redo keeps the progress of one launch, which may be most of the work. One
  // that outlasts those before it may yet prove to be.
  Duration Running{0};
  Run.Launches.forEach([&](const InterruptibleLaunch &Launch) {
    Running = std::max(Running, Launch.runTime());
  });
  SeenBusy += Run.Work.HasBegun && (Run.Barrier.hasWaiters() ||
                                    Run.Devices.hasBlockingWork())
                  ? 1
                  : 0;
  const bool IsRepetitive =
      isRedoing(Run) ? Run.Calls.position().Launches - ReplayableLaunches >=
                               SeveralLaunches &&
                           Running <= 2 * Run.Work.LongestLaunch
                     : hasWorked(SeveralLaunches);
  const Duration Longest = std::max(Running, Run.Work.LongestLaunch);
  if (!Run.Work.HasBegun || !IsRepetitive ||
      (Longest > std::chrono::milliseconds(100) &&
       workAtRisk() - Running <= 2 * Longest))
    return "";
  return "a resume would repeat its launches, since " +
         Run.State.whyNotReplayable() + Advice;
}

void Advisor::checkLoss() {
  using namespace std::chrono_literals;
  constexpr uint64_t ManyLaunches = 100;
  checkSuspension(KernelCancelled);
  if (Run.State.replay() != Replay::RedoOnly || !Run.Work.HasBegun ||
      HasReportedLoss || Run.State.images().areKept())
    return;
  const Duration Lost = workAtRisk();
  const uint64_t Launches = Run.Calls.position().Launches;
  if (Marks.mayBeUsed()) {
    // Not even a strict job is ended for this, since it may be nearly done.
    if ((Marks.count() != 0 || Launches >= ManyLaunches) &&
        Lost > Marks.trips().patience())
      warn(
          "marks are not coming, and without them only a long launch keeps its "
          "progress; a stop now would lose all work since the last checkpoint");
    return;
  }
  if (Again.hasBase() || !hasWorked(ManyLaunches))
    return;
  HasReportedLoss = true;
  reportLoss(Run,
             "this job is not keeping its progress: a resume would repeat " +
                 describeLaunches(Launches - ReplayableLaunches) + " and " +
                 describeTime(Lost) + " of work so far" +
                 ifMarksWouldHelp(MarkTheLoop));
}

// The launch may be a short one, so not even a strict job ends for it.
void Advisor::reportUninterruptible(const Kernel &Code, const char *Reason) {
  constexpr size_t MostNamed = 2;
  const bool HasImages = Run.State.images().areKept();
  if (!Uninterruptible.insert({Code.Stub, HasImages}).second)
    return;
  const std::string Text =
      nameOf(Code) +
      (HasImages ? " cannot be interrupted, so a save waits for it: "
                 : " runs unprotected: ") +
      Reason;
  warn(Uninterruptible.size() <= MostNamed || debugging()
           ? Text
           : "further kernels cannot be interrupted either; CUINT_LOG=debug "
             "names them");
}

void Advisor::reportUnprotected(const char *Text) {
  if (std::exchange(LastUnprotected, Text) == Text)
    return;
  // With replay or marks, checkpoints fall between such launches.
  Run.State.isReplayable() || Marks.mayBeUsed() ? warn(Text)
                                                : reportLoss(Run, Text);
}

} // namespace cuint
