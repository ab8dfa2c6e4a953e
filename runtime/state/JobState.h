// The job's state, as three values. Any thread may read them. Each has one
// setter, which checks the transition and wakes all waiters.
//
//   Phase      Starting -> CatchingUp -> Running -> Exiting -> Ended
//
//   Replay     Replayable -> RedoOnly -> None   (it only falls)
//
//   RunState   Running <-> Quiescing -> Capturing -> Running
//                              `------> Paused ----> Running
//                                       Paused <-> Capturing
//                                       Paused <-> Parked
//
// Phase is how far the program has come; any may be skipped. Of the threads
// that want to end the job, only the one that makes it Ended does. Replay
// chooses the strategy, and keeps the reason for its first fall. ImageStatus
// says beside it whether images are kept, have last failed, or are ruled out.
// Only the coordinator changes RunState, and the program's calls wait in all
// but Running. Whether the job can be saved is not stored: the coordinator asks
// whyNotNow() in each turn. That also looks at a suspension, which JobState
// keeps from a cancelled kernel or MPI_Finalize until the next mark. Schedule
// tells whether a thread waits at a save point, and whether blocking work holds
// up a stop.
#ifndef CUINT_STATE_JOBSTATE_H
#define CUINT_STATE_JOBSTATE_H

#include "support/Guarded.h"
#include "support/Wakeup.h"

#include <string>

namespace cuint {

/// How far the program has come.
enum class Phase : uint8_t { Starting, CatchingUp, Running, Exiting, Ended };

/// What the coordinator does with the program, whose calls wait in all states
/// but Running.
enum class RunState : uint8_t { Running, Quiescing, Capturing, Paused, Parked };

/// What a rerun of the program can do. It only ever falls.
enum class Replay : uint8_t { Replayable, RedoOnly, None };

const char *nameOf(RunState State);

/// Whether the job's saves hold an image of the process. That does not depend
/// on Replay.
class ImageStatus {
public:
  /// Whether a save tries for one.
  bool areTried() const { return Current != Level::RuledOut; }
  /// Whether the last try, if any, has succeeded.
  bool areKept() const { return Current == Level::Kept; }
  /// Returns "" if they are kept, or have never been allowed.
  std::string whyNot() const { return Reason.get(); }

  void keep() { set(Level::Kept, ""); }
  void noteFault(const std::string &Why) { set(Level::Failing, Why); }
  void ruleOut(const std::string &Why) { set(Level::RuledOut, Why); }

private:
  enum class Level : uint8_t { Kept, Failing, RuledOut };

  void set(Level Next, const std::string &Why) {
    Reason.set(Why);
    Current = Next;
  }

  std::atomic<Level> Current{Level::RuledOut};
  Guarded<std::string> Reason;
};

class JobState {
public:
  Phase phase() const { return CurrentPhase; }
  bool isExiting() const { return CurrentPhase >= Phase::Exiting; }
  /// Returns false, and changes nothing, if the job is at Next or beyond. So of
  /// the threads that want to end the job, only one does.
  bool advance(Phase Next);

  RunState run() const { return CurrentRun; }
  /// The last state that a user can ask for: Running, Paused or Parked.
  RunState settled() const { return SettledRun; }
  /// Only the coordinator calls this. It aborts on a transition that is wrong.
  void enter(RunState Next);

  Replay replay() const { return CurrentReplay; }
  bool isReplayable() const { return CurrentReplay == Replay::Replayable; }
  bool isProtected() const { return CurrentReplay != Replay::None; }
  /// Returns "" while the program is replayable.
  std::string whyNotReplayable() const { return Reason.get(); }
  /// Returns "" while the program is protected.
  std::string whyUnprotected() const { return LastReason.get(); }
  /// The caller holds the job's mutex. It aborts unless Next is lower.
  void lower(Replay Next, const std::string &Why);

  /// Why a rerun could not come here unless it starts from a later mark; null
  /// if it could.
  const char *whySuspended() const { return Suspension; }
  void suspend(const char *Why) {
    Suspension = Why;
    Changed.wakeAll();
  }

  ImageStatus &images() { return Images; }
  const ImageStatus &images() const { return Images; }

  /// Threads in the call barrier sleep on this. Whoever changes anything else
  /// that they wait for must wake them too.
  Wakeup &changes() { return Changed; }

private:
  std::atomic<Phase> CurrentPhase{Phase::Starting};
  std::atomic<RunState> CurrentRun{RunState::Running};
  std::atomic<RunState> SettledRun{RunState::Running};
  std::atomic<Replay> CurrentReplay{Replay::Replayable};
  Guarded<std::string> Reason;
  Guarded<std::string> LastReason;
  std::atomic<const char *> Suspension{nullptr};
  ImageStatus Images;
  Wakeup Changed;
};

inline constexpr const char *KernelCancelled =
    "a kernel has been cancelled, which a rerun could not repeat";
inline constexpr const char *MpiHasEnded = "MPI_Finalize has been called";

} // namespace cuint

#endif // CUINT_STATE_JOBSTATE_H
