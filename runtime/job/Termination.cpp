#include "job/Termination.h"

#include "host/Signals.h"
#include "support/Report.h"

#include <cstdio>
#include <iostream>

namespace cuint {

using namespace std::chrono_literals;

// A stop must not report a checkpoint that is being removed, so of the two only
// the first goes on.
void Termination::claim() {
  while (!Run.State.advance(Phase::Ended))
    std::this_thread::sleep_for(1s);
}

void Termination::stop(const StopOutcome &Outcome) {
  const bool IsAtRisk = Run.State.phase() == Phase::Running &&
                        !Run.State.isReplayable() && Run.Work.HasBegun;
  if (!Outcome.GoesToProgram) {
    claim();
    IsStopping = true;
  }
  if (Outcome.Result == StopOutcome::Refused)
    Group.refuse();
  Run.Writer.await();
  const bool IsTogether = Outcome.IsAgreed && Group.isTogether();
  const bool Speaks = !IsTogether || Group.rank() == 0 || debugging();
  if (!Speaks && !Outcome.GoesToProgram)
    setLogLevel(LogLevel::Quiet);
  std::string Text = "stopped by " + signalName(Outcome.Request.Signal);
  if (Outcome.Result == StopOutcome::Saved) {
    if (Outcome.Drain)
      Text += " (the GPU was idle after " + describeTime(*Outcome.Drain) + ")";
    if (Outcome.WhyFutile.empty())
      info(Text += "; run the same command to resume");
    report("stopped");
  } else if (Outcome.Result == StopOutcome::Failed) {
    logError(Text += ", but could not save: " + Outcome.Reason);
  } else {
    Text += " with no new progress saved: " + Outcome.Reason +
            (Run.Directory.hasCheckpoint() ? "; the earlier checkpoint is kept"
                                           : "; the next run starts over");
    report("unsaved " + Outcome.Reason);
    if (Outcome.WhyFutile.empty())
      warn(IsAtRisk
               ? Text +
                     ". If every run is stopped like this, the job never "
                     "finishes" +
                     ifMarksWouldHelp(
                         "; mark its main loop with cuint_state and cuint_mark")
               : Text);
  }
  if (!Outcome.WhyFutile.empty())
    reportLoss(Run, Text +
                        ". This job does not keep its progress, so another run "
                        "would get no further: " +
                        Outcome.WhyFutile);
  if (Outcome.GoesToProgram) {
    if (Speaks)
      info("the program handles " + signalName(Outcome.Request.Signal) +
           " itself, and now gets it");
    return;
  }
  Server.close(Outcome.Result == StopOutcome::Saved, Text);
  if (IsTogether)
    Group.part();
  endProcess(Outcome.Result == StopOutcome::Failed || !Outcome.WhyFutile.empty()
                 ? static_cast<int>(ExitStatus::Failed)
                 : Run.Settings.ExitCode);
}

void Termination::refuse(const Refusal &Why) {
  Run.Directory.journal().discard();
  // Ranks stop together, which is their coordinators' business.
  while (pendingStop() && Group.isTogether() && !Run.State.isExiting())
    std::this_thread::sleep_for(10ms);
  if (const int Taken = signalTakenByProgram(); pendingStop() || Taken != 0)
    stop({pendingStop().value_or(StopRequest{Taken, Clock::now()}),
          StopOutcome::NothingNew,
          "the resume had not caught up",
          {},
          false});
  logError(Run.Directory.describeRefusal(Why));
  // The files can be put back only once all ranks have ceased to change them.
  // Another rank's refusal may have set the coordinator to that already.
  const bool IsAnnounced = !Run.State.isExiting() && Group.announceRefusal();
  for (const Clock::time_point Deadline = Clock::now() + 10s;
       (IsAnnounced && Clock::now() < Deadline) ||
       (Group.isTogether() && Run.State.phase() == Phase::Ended);)
    std::this_thread::sleep_for(10ms);
  endProcess(static_cast<int>(ExitStatus::Refused));
}

void Termination::beginExit(int Status) {
  // The stop's signal may have cut a system call short, and that be the reason
  // for the exit. Another thread's redo is not waited for.
  isRedoing(Run) ? Run.Barrier.awaitRunning() : Run.Barrier.admit();
  // An exit in a signal's handler, by another thread or after a fault is not
  // the job's end.
  const bool IsInRuntime = OutsideProgram::depth() != 1;
  HasFaulted =
      Run.Devices.hasFaulted() ||
      Run.Devices.find([](DeviceState &Each) { return Each.Gpu.hasFaulted(); });
  IsCutShort |=
      HasFaulted || signalTakenByProgram() != 0 || IsInRuntime ||
      isInSignalHandler() || isRedoing(Run) ||
      (std::this_thread::get_id() != Run.Calls.threads().Main &&
       !Run.Inputs.isOwner()) ||
      Run.Devices.find([&](DeviceState &Each) CUINT_LOCKED {
        const InterruptibleLaunch *const Launch = Run.Launches.on(&Each);
        return Launch &&
               (Launch->stage() == InterruptibleLaunch::Stage::Prepared ||
                Launch->isOnGpu());
      });
  if (!Run.State.isReplayable() && Ways.marks().isServing())
    report("tail " + std::to_string(Ways.advisor().workAtRisk().count()));
  StopBeforeExit = pendingStop();
  Run.State.advance(Phase::Exiting);
  Ways.forward().arriveIfDue(false);
  // A signal's handler may have interrupted what the writer is waiting for.
  if (IsInRuntime) {
    Run.Writer.cancelAfter(10s);
    return Run.Writer.awaitFor(2s);
  }
  // A checkpoint that is about to be removed is not worth replacing.
  if (Status == 0 && !StopBeforeExit && Run.Directory.hasCheckpoint() &&
      !Run.Settings.Keep && !IsCutShort)
    Run.Writer.cancelAfter(100ms);
  Run.Writer.await();
}

void Termination::finish(int Status) {
  // A program that has not used the GPU has had no call of beginExit().
  if (const auto Request =
          Run.State.phase() == Phase::Exiting ? StopBeforeExit : pendingStop();
      Request && !isOwn(Request)) {
    std::fflush(nullptr);
    stop({*Request,
          StopOutcome::NothingNew,
          "the program ended first, perhaps because of the signal",
          {},
          false});
  }
  Server.close(false, "the job has ended by itself");
  if (Status != 0)
    return;
  if (Ways.forward().isShortOfPosition() && Run.Calls.hasBegun()) {
    std::fflush(nullptr);
    refuse({"the program has ended before it, and " +
            describeLaunches(Run.Calls.position().Launches) + " did not run"});
  }
  IsCutShort |= Group.mayBeUnfinished() || signalTakenByProgram() != 0;
  // Only a job that is cut short leaves a write unfinished.
  if (IsCutShort && Run.Writer.isWriting())
    return;
  Run.Writer.await();
  if (Run.Directory.claim() == CheckpointDirectory::Claim::Held)
    removeCheckpoint();
}

void Termination::exit(int Status) {
  // The stop's signal may be the reason, and a stop saves first.
  while (pendingStop() && !isOwn(pendingStop()) && !Run.State.isExiting() &&
         timeSinceStop() < 20s)
    std::this_thread::sleep_for(10ms);
  if (IsStopping)
    claim();
  // A handler may have interrupted malloc. The records allow for a kill at any
  // moment.
  if (isInSignalHandler())
    return;
  using End = ProgramFiles::End;
  if (const int Signal = signalTakenByProgram(); HasFaulted || Signal != 0)
    leave(Status == 0 && !HasFaulted && Run.Settings.Signals.count(Signal) == 0
              ? End::Unclear
              : End::Interrupted);
  else
    leave(Status == 0 ? End::Succeeded : End::Failed);
}

void Termination::leave(ProgramFiles::End How) {
  Run.Directory.leave(Run.Files.close(How));
  // At a stop, the program's threads are still running.
  if (isProcessEnding())
    Run.Files.freezeOutput();
}

void Termination::removeCheckpoint() {
  const bool Exists = Run.Directory.hasCheckpoint();
  const std::string Place =
      "the checkpoint in " + inQuotes(Run.Directory.name());
  if (Exists && Run.Settings.Keep)
    return;
  if (Exists && IsCutShort)
    return info("the program may not have finished its work, so " + Place +
                " is kept");
  if (Run.Resume.awaited()) {
    warn("the program ended before it reached " + Place + ", which is kept");
    return Run.Directory.journal().discard();
  }
  // In glibc this flushes all streams as exit() is about to, without waiting
  // for a lock that a thread blocked on input holds. While cout is synchronised
  // with stdout, its own state only tells that the program has muted it.
  if ((fcloseall() != 0 || std::ferror(stdout) != 0 ||
       (std::cout.bad() && std::cout.rdbuf() &&
        !std::ios::sync_with_stdio())) &&
      Exists)
    return warn(
        "the program's output could not be written, so the checkpoint is kept");
  claim();
  Run.Directory.clear();
}

} // namespace cuint
