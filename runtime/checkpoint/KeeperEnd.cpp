// Keeper's members that end the job: by a stop, or because it is done.
#include "checkpoint/Keeper.h"

#include "store/RankStores.h"
#include "support/Report.h"

#include <cstdio>
#include <iostream>

namespace cuint {

void Keeper::yieldToRanks() const {
  while (IsLed && Leader.load() != std::this_thread::get_id()) {
    HasHalted = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void Keeper::end(int Status, bool HasSaved, const std::string &Text) const {
  Events.Ends(HasSaved, Text);
  endProcess(Status);
}

void Keeper::stopAfterSaving(const StopRequest &Request,
                             std::optional<Duration> Drain) const {
  awaitWriting();
  if (!LateFailure.empty())
    stopAfterFailure(Request, LateFailure);
  yieldToRanks();
  const std::string Text =
      "stopped by " + signalName(Request.Signal) +
      (Drain ? " (the GPU was idle after " + describeTime(*Drain) + ")" : "") +
      "; run the same command to resume";
  info(Text);
  report("stopped");
  end(Settings.ExitCode, true, Text);
}

void Keeper::stopAfterFailure(const StopRequest &Request,
                              const std::string &Reason) const {
  awaitWriting();
  HaltFailure.set(Reason);
  yieldToRanks();
  const std::string Text = "stopped by " + signalName(Request.Signal) +
                           ", but could not save: " + Reason;
  logError(Text);
  end(static_cast<int>(ExitStatus::Failed), false, Text);
}

void Keeper::stopWithoutSaving(const StopRequest &Request,
                               const std::string &Reason) const {
  awaitWriting();
  yieldToRanks();
  const std::string Text = "stopped by " + signalName(Request.Signal) +
                           " with no new progress saved: " + Reason + "; " +
                           (HasCheckpoint ? "the earlier checkpoint is kept"
                                          : "the next run starts over");
  report("unsaved " + Reason);
  if (const char *Advice = CatchingUp ? nullptr : AdviceIfOpen.load())
    reportLoss(Text +
               ". If every run is stopped like this, the job never "
               "finishes" +
               Advice);
  else
    warn(Text);
  end(Settings.ExitCode, false, Text);
}

void Keeper::missStop(const StopRequest &Request,
                      const std::string &Reason) const {
  if (!withdrawOwnStop() && pendingStop())
    stopWithoutSaving(pendingStop().value_or(Request), Reason);
  warnOnce("cuint_request_stop is ignored, since nothing could be saved: " +
           Reason);
}

void Keeper::finish() {
  // Only a job that is cut short leaves a write unfinished.
  if (IsCutShort && isWriting())
    return;
  awaitWriting();
  if (!IsOpen || IsAside || !isKeeping() || (Settings.Keep && HasCheckpoint))
    return;
  if (IsCutShort && HasCheckpoint) {
    info("the program may not have finished its work, so the checkpoint in " +
         inQuotes(Settings.Directory) + " is kept");
    return;
  }
  if (Replay.awaited()) {
    warn("the program ended before it reached the checkpoint in " +
         inQuotes(Settings.Directory) + ", which is kept");
    Log.discard();
    return;
  }
  // In glibc this flushes all streams as exit() is about to, without waiting
  // for a lock that a thread blocked on input holds. While cout is synchronised
  // with stdout, its own state only tells that the program has muted it.
  if ((fcloseall() != 0 || std::ferror(stdout) != 0 ||
       (std::cout.bad() && std::cout.rdbuf() &&
        !std::ios::sync_with_stdio())) &&
      HasCheckpoint) {
    warn(
        "the program's output could not be written, so the checkpoint is kept");
    return;
  }
  // Never released: a stop must not report a checkpoint that is being removed.
  static const StopDeferral *volatile const Final = new StopDeferral;
  static_cast<void>(Final);
  try {
    if ((HasCheckpoint || Log.hasFile()) && Generations.isDiskFull()) {
      warn("the disk that holds " + inQuotes(Settings.Directory) +
           " is full, so what the program wrote there may be cut short" +
           (HasCheckpoint ? "; the checkpoint is kept" : ""));
      if (HasCheckpoint)
        return;
    }
    Place ? noteRankEnded(Root, Place->Number, Place->Size)
          : Generations.clear();
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

} // namespace cuint
