#include "job/Coordinator.h"
#include "host/Signals.h"

#include <utility>

namespace cuint {
namespace {

using namespace std::chrono_literals;

/// Makes the vote for any stop positive. The greatest vote counts, so any other
/// request overrules the program's own.
constexpr int VoteOffset = 1 - OwnRequest;

/// Such a program may be on its way out, where a rerun would not follow it. So
/// for TimeToObeySignal nothing is saved, but at marks.
constexpr const char *ProgramHasSignal =
    "the program has been given a stop signal, and may be ending";

/// A directory that cannot be read counts as news, and the save tells why.
bool hasNews(const ResumeStrategy &Way) CUINT_LOCKED {
  try {
    return Way.hasNews();
  } catch (const Failure &) {
    return true;
  }
}

} // namespace

/// Each field of the ranks' result is the greatest of theirs.
struct Coordinator::Vote {
  int64_t Stop;
  /// The rank has yet to learn of the stop, and to unpark for it.
  int64_t LacksStop;
  int64_t IsAble;
  int64_t IsDue;
  int64_t IsRequested;
  /// A stop should wait: for a mark, or for the program's exit handlers.
  int64_t ExpectsChance;
  /// The rank is catching up, parked or exiting, so no save could count.
  int64_t IsBehind;
  int64_t IsParked;
  int64_t IsWriting;
  /// The rank has not come to MPI_Finalize.
  int64_t Stays;
  int64_t HasWorked;
  int64_t Refuses;
  /// The program does not take the stop's signal itself.
  int64_t LacksHandler;
  int64_t KeepsNothing;
  /// The rank is not running a marked loop with the others.
  int64_t LacksMarks;
  int64_t IsMarkDue;
  int64_t IsAwayFromJump;
};

StopOutcome Coordinator::run() {
  for (;;) {
    const uint32_t Ticket = CoordinatorAlarm.ticket();
    if (std::optional<StopOutcome> Outcome = turn())
      return *Outcome;
    CoordinatorAlarm.sleep(Ticket, Nap);
  }
}

void Coordinator::handOver() {
  HandedOver = Clock::now();
  if (!Run.State.whySuspended())
    Run.State.suspend(ProgramHasSignal);
  Run.Timing.setStopBlocked(false);
  Run.Timing.setAtSavePoint(false);
  Board.Wanted = RunState::Running;
  if (Run.State.run() == Run.State.settled()) {
    handSignalsToProgram();
  } else {
    // The signal must find the program asleep, and so outside the driver. If
    // its handler exits, the mutex keeps CUDA from shutting down under the
    // launch.
    const CallBarrier::Lock Held(Run.Barrier);
    handSignalsToProgram();
    if (Run.State.settled() == RunState::Running)
      Run.Launches.relaunch();
    Run.State.enter(Run.State.settled());
  }
  Run.State.changes().wakeAll();
}

Occasion Coordinator::occasion(const MaybeStop &Stop) const {
  return Stop                       ? Occasion::Stop
         : Run.Timing.isRequested() ? Occasion::Request
                                    : Occasion::Interval;
}

// The program's thread releases the mutex only for moments while it waits.
void Coordinator::attend(Duration Patience) {
  Run.Writer.checkForecast();
  if (HandedOver && Clock::now() - *HandedOver > TimeToObeySignal) {
    HandedOver.reset();
    receiveStopSignals();
    if (Run.State.whySuspended() == ProgramHasSignal)
      Run.State.suspend(nullptr);
  }
  if (Run.State.run() == RunState::Running)
    Run.Barrier.tryLocked(Patience, [&]() CUINT_LOCKED {
      judgeProgress();
      publishStatus(Run, Board);
      if (Run.State.isExiting())
        return;
      Run.Launches.attend();
      Ways.weighJournal();
      // A library's work goes on unseen. After a long launch, the time may be
      // the host's, at the end of the job.
      if (!isRedoing(Run) && Run.Work.LongestLaunch < 1s)
        Ways.advisor().checkLoss();
    });
}

Coordinator::Vote Coordinator::vote(const MaybeStop &Stop,
                                    const std::optional<Obstacle> &Why) const {
  const RunState State = Run.State.run();
  Vote Own{};
  Own.Stop = Stop ? Stop->Signal + VoteOffset : 0;
  Own.LacksStop = !Stop;
  Own.IsAble = !Why;
  Own.IsDue =
      !Why && (State == RunState::Running ? Clock::now() >= Run.Timing.nextDue()
                                          : Run.Timing.isAtSavePoint());
  Own.IsRequested = Run.Timing.isRequested() || IsRequestDeferred;
  // Exit handlers may be writing the results out.
  Own.ExpectsChance = Run.State.isExiting()
                          ? !Group.isTogether() && timeSinceStop() < 20s
                          : Why && Why->Outlook == Obstacle::Passes;
  Own.IsParked = State == RunState::Parked;
  Own.IsBehind = Run.State.phase() == Phase::CatchingUp ||
                 Run.State.isExiting() || Own.IsParked != 0;
  Own.IsWriting = Run.Writer.isWriting();
  Own.Stays = !Group.isLeaving();
  Own.HasWorked = Run.Work.HasBegun;
  Own.Refuses = Group.isRefusing();
  Own.LacksHandler =
      !Stop || !programTakes(Stop->Signal) || Run.State.isExiting();
  Own.KeepsNothing = Stop && !Board.WhyNotKept.get().empty();
  Own.LacksMarks = !canMeet();
  Own.IsMarkDue = Clock::now() >= Run.Timing.nextDueAtMark();
  Own.IsAwayFromJump = !Group.meeting().awaitsJump();
  return Own;
}

std::optional<StopOutcome> Coordinator::turn() {
  Group.beginTurn();
  const MaybeStop Stop = pendingStop();
  Pauses.follow();
  const bool WasAtSavePoint = Run.Timing.isAtSavePoint();
  const std::optional<Obstacle> Why = Ways.whyNotNow(occasion(Stop));
  // A stop that will save nothing must learn whether any run would, even if the
  // program is in the middle of a slow call.
  if (Stop && Why && Why->Outlook == Obstacle::Lasts &&
      Run.State.phase() == Phase::Running)
    attend(500ms);
  else if (!Stop || Why)
    attend();
  // A rank that has died must not make the others ignore their signal for good.
  const std::optional<Vote> All =
      Group.poll(vote(Stop, Why), [this, Began = Clock::now()] {
        if (Board.WantsStatus)
          attend();
        return std::min(timeSinceStop(), Clock::now() - Began) < 2min;
      });
  if (!All)
    return StopOutcome{pendingStop().value_or(StopRequest{}),
                       StopOutcome::Failed,
                       "some rank does not answer",
                       {},
                       false};

  if (All->Refuses != 0)
    return StopOutcome{{}, StopOutcome::Refused};
  const bool AwaitsMark =
      Run.State.run() == RunState::Running && Ways.marks().isServing();
  Board.Outlook.set(
      {All->IsAble != 0 || All->IsWriting != 0 || Uncommitted,
       std::max<Duration>(AwaitsMark ? Ways.marks().trips().patience() : 0s,
                          1s) +
           Run.Settings.Latency,
       Why ? Why->Reason : ""});
  if (WasAtSavePoint && (Why || All->IsBehind != 0)) {
    Run.Timing.setAtSavePoint(false);
    Run.State.changes().wakeAll();
  }
  std::optional<StopOutcome> Outcome = act(*All, Why);
  Nap = napAfter(*All, Why);
  if (Outcome)
    concludeStop(*All, *Outcome);
  return Outcome;
}

// Ranks must end alike, so they go by their vote. One process takes a fresh
// look.
void Coordinator::concludeStop(const Vote &All, StopOutcome &Outcome) {
  const bool IsAlone = !Group.isTogether();
  const bool HasSavedMark =
      All.LacksMarks == 0 && Outcome.Result == StopOutcome::Saved;
  Outcome.GoesToProgram =
      IsAlone ? programTakes(Outcome.Request.Signal) && !Run.State.isExiting()
              : All.LacksHandler == 0;
  if (IsAlone)
    Run.Barrier.tryLocked(1ms, [&]() CUINT_LOCKED { judgeProgress(); });
  if (const std::string Own = Board.WhyNotKept.get();
      Outcome.Result != StopOutcome::Failed &&
      (IsAlone || (All.KeepsNothing != 0 && !HasSavedMark)))
    Outcome.WhyFutile =
        Own.empty() && !IsAlone ? "another rank keeps none" : Own;
}

void Coordinator::judgeProgress() {
  if (!Run.State.isExiting())
    Board.WhyNotKept.set(Ways.advisor().whyNothingIsKept());
}

// Each branch depends on the ranks' common vote alone, so all take the same.
std::optional<StopOutcome>
Coordinator::act(const Vote &All, const std::optional<Obstacle> &Why) {
  const int Signal = static_cast<int>(All.Stop) - VoteOffset;
  if (All.Stop != 0)
    requestStop(Signal);
  const bool WaitsForMark = All.LacksMarks == 0 && All.IsAble == 0;
  if (All.IsAwayFromJump == 0) {
    Group.meeting().lend();
  } else if (Uncommitted) {
    if (All.IsWriting == 0) {
      commit(*Uncommitted);
      Uncommitted.reset();
    }
  } else if (All.Stop != 0) {
    const StopRequest Request{Signal, Clock::now() - timeSinceStop()};
    if (All.LacksStop != 0)
      return std::nullopt;
    if (All.ExpectsChance != 0 && All.IsParked == 0 &&
        (All.LacksMarks != 0 || All.IsAble == 0))
      return WaitsForMark && meet() == Meeting::Taken
                 ? save(Request, All.IsRequested != 0)
                 : std::nullopt;
    if (All.IsAble != 0 && All.IsBehind == 0)
      return save(Request, All.IsRequested != 0);
    return missStop(
        Request, Group.isTogether() && All.IsBehind != 0
                     ? "some rank had not caught up, was parked or was exiting"
                 : All.IsParked != 0 ? Board.Remark.get()
                                     : Why.value_or(Obstacle{}).Reason);
  } else if (All.Stays == 0) {
    Group.disconnect(All.HasWorked != 0);
  } else if (All.IsBehind != 0) {
    // The program waits for its request, and another rank may need it.
    if (All.IsRequested != 0 && Group.isTogether() && Run.Timing.takeRequest())
      IsRequestDeferred = true;
    Run.State.changes().wakeAll();
    if (All.IsParked != 0 && std::exchange(IsRequestDeferred, false))
      Group.noteResult(
          {Clock::now(), false, "a rank is parked; continue it first"});
  } else if (WaitsForMark && All.IsWriting == 0 &&
             (All.IsMarkDue != 0 || All.IsRequested != 0)) {
    return saveAtNextMark();
  } else if (All.IsWriting == 0 &&
             (All.IsDue != 0 || (All.IsRequested != 0 && All.IsAble != 0))) {
    // A disk that is slower than the interval has delayed this snapshot.
    return save(std::nullopt, All.IsRequested != 0);
  }
  return std::nullopt;
}

bool Coordinator::canMeet() const {
  return Group.isTogether() && !Group.isLeaving() && !Group.isRefusing() &&
         Ways.marks().isServing() && Run.State.phase() == Phase::Running &&
         Run.State.run() == RunState::Running;
}

// The ranks choose the first mark that none has passed.
Coordinator::Meeting Coordinator::meet() {
  struct Attendance {
    int64_t IsAway;
    int64_t IsOverdue;
    int64_t HasOtherPlans;
  };
  MarkMeeting &Own = Group.meeting();
  Own.aim(Group.poll(static_cast<int64_t>(Own.propose())));
  const Clock::time_point Began = Clock::now();
  for (;; std::this_thread::sleep_for(1ms)) {
    const Attendance All = Group.poll(
        Attendance{!Own.hasArrived(),
                   Clock::now() - Began > Ways.marks().trips().patience(),
                   !canMeet() || Board.Wanted != RunState::Running ||
                       !Ways.whyNotNow(occasion(pendingStop()))});
    if (All.IsAway == 0)
      return Own.lend() ? Meeting::Taken : Meeting::PassedOver;
    if (All.IsOverdue != 0 || All.HasOtherPlans != 0) {
      Own.cancel();
      return All.IsOverdue != 0 ? Meeting::Missed : Meeting::CalledOff;
    }
    attend();
  }
}

std::optional<StopOutcome> Coordinator::saveAtNextMark() {
  constexpr int MostTries = 8;
  Meeting Result = Meeting::PassedOver;
  for (int Tries = 0; Tries < MostTries && Result == Meeting::PassedOver;
       ++Tries)
    Result = meet();
  if (Result == Meeting::Taken)
    return save(std::nullopt, true);
  if (Result == Meeting::CalledOff)
    return std::nullopt;
  const std::string Reason =
      Result == Meeting::Missed
          ? "the ranks have not all come to the same mark; each must pass "
            "every mark without waiting for one that has"
          : "the marks have been passed over";
  if (Result == Meeting::Missed && Group.rank() == 0)
    warn("no checkpoint was saved: " + Reason);
  Run.Timing.takeRequest();
  IsRequestDeferred = false;
  Run.Timing.postponeMark();
  Group.noteResult({Clock::now(), false, Reason});
  return std::nullopt;
}

Duration Coordinator::napAfter(const Vote &All,
                               const std::optional<Obstacle> &Why) const {
  const Duration UntilDue = Run.Timing.nextDue() - Clock::now();
  const bool IsHeld =
      Run.State.run() != RunState::Running && !Run.Timing.isRequested();
  const Duration Shortest =
      Run.Writer.isWriting() || Why || Run.Timing.isStopBlocked() ? 1ms : 200us;
  Duration Time = IsHeld ? 1s
                  : UntilDue <= 0s && Why && Why->Outlook == Obstacle::Lasts
                      ? Run.Timing.interval().value_or(1s)
                      : UntilDue;
  if (All.Stop != 0 || Uncommitted || (Board.WantsStatus && !IsHeld) ||
      Board.Wanted != Run.State.run())
    Time = 1ms;
  return std::clamp<Duration>(Time, Shortest,
                              Group.isTogether() ? 50ms : 1000ms);
}

std::optional<StopOutcome> Coordinator::save(const MaybeStop &Stop,
                                             bool IsRequested) {
  const RunState Before = Run.State.run();
  if (Before == RunState::Running)
    Run.State.enter(RunState::Quiescing);
  const CallBarrier::Lock Held(Run.Barrier);
  if (std::optional<StopOutcome> Outcome = saveQuiesced(Stop, IsRequested))
    return Outcome;
  if (Before == RunState::Running)
    Run.Launches.relaunch();
  Run.Timing.setAtSavePoint(false);
  if (Run.State.run() != Before)
    Run.State.enter(Before);
  return std::nullopt;
}

// A rerun sends all messages since its origin again, so none is saved. But no
// rank's position may depend on what another has learned and not journaled. So
// all are held before any saves.
std::optional<StopOutcome> Coordinator::saveQuiesced(const MaybeStop &Stop,
                                                     bool IsRequested) {
  struct Readiness {
    int64_t IsBusy;
    int64_t IsNew;
    int64_t HasMatches;
    int64_t HasRaces;
  };
  const Occasion Why = occasion(Stop);
  const auto IsAble = [&] { return !Ways.whyNotNow(Why); };
  const bool IsStill = quiesce(Run, Attempts.begin(), IsAble);
  const bool CanSave = IsStill && IsAble();
  // The program's own request must be on the journal.
  const bool IsForced = IsRequested || Run.Timing.isRequested() ||
                        isOwn(Stop) || (Stop && Group.isTogether());
  MessageOrderLog &Messages = Group.messages();
  const Readiness All = Group.poll(Readiness{
      !IsStill,
      CanSave && (IsForced || Ways.image().isDue() || hasNews(Ways.current())),
      Messages.hasMatches(), Messages.hasRaces()});
  Attempts.end(All.IsBusy == 0, Stop.has_value());
  Run.Timing.setStopBlocked(Stop && All.IsBusy != 0);
  if (All.IsBusy != 0 && timeSinceStop() > 2s)
    warn("stopping; a kernel that is left alone, or a host function, must "
         "end first");
  if (All.IsBusy != 0)
    return std::nullopt;
  if (All.IsNew == 0) {
    if (CanSave)
      Run.Timing.postpone();
    return Stop && CanSave
               ? std::optional(StopOutcome{*Stop, StopOutcome::Saved, "",
                                           timeSinceStop()})
               : std::nullopt;
  }

  Run.State.enter(RunState::Capturing);
  Cut Made = captureOwnPart(CanSave, Why);
  if (Made.IsRestored) {
    resumeFromImage();
    return std::nullopt;
  }
  // Nor may a rank journal the arrival of a message from beyond the cut.
  Made.HasRaces =
      (All.HasMatches != 0 ? Group.poll<int64_t>(Messages.hasRaces())
                           : All.HasRaces) != 0;
  if (Group.isTogether() && !Stop) {
    Uncommitted = Made;
    return std::nullopt;
  }
  if (Made.Obstruction && !Group.isTogether())
    return Stop && Made.Obstruction->Outlook == Obstacle::Lasts
               ? missStop(*Stop, Made.Obstruction->Reason)
               : std::nullopt;
  // A save also serves a stop that has come meanwhile, unless that is the
  // program's own and belongs on the journal.
  const MaybeStop Served = Stop ? Stop : pendingStop();
  const bool MayServeOwn = Run.Hooks.HasAskedToStop.exchange(false);
  if (!Stop && (!Served || (isOwn(Served) && !MayServeOwn) || !Made.HasSaved ||
                Ways.whyNotNow(Occasion::Stop)))
    return std::nullopt;
  const SaveResult Result = commit(Made);
  StopOutcome Outcome{
      Served.value_or(StopRequest{}),
      Result.IsDurable ? StopOutcome::Saved : StopOutcome::Failed, Result.Text};
  if (Stop && !Group.isTogether())
    Outcome.Drain =
        std::max(Snapshots.idleSince() - Stop->Received, Duration::zero());
  return Outcome;
}

Coordinator::Cut Coordinator::captureOwnPart(bool IsAble, Occasion Why) {
  Cut Made;
  const Clock::time_point TakenBefore = Snapshots.requestTaken();
  try {
    if (IsAble)
      Made.Obstruction = Snapshots.take(Why);
    Made.IsRestored = Snapshots.takeRestored();
    if (Made.IsRestored)
      return Made;
    Made.HasSaved = IsAble && !Made.Obstruction;
    // Other ranks' work may depend on the host inputs of one that keeps none.
    if (!Made.HasSaved && Group.isTogether() &&
        !Run.Writer.latest().KeepsWork) {
      Snapshots.takeHostInputs();
      Made.HasSaved = true;
    }
  } catch (const std::exception &Error) {
    Made.Error = Error.what();
  }
  if (Made.Obstruction && Made.Obstruction->Outlook == Obstacle::Passes &&
      !Group.isTogether())
    return Made;
  // An attempt that fails, too, answers the request and waits out the interval.
  IsRequestDeferred = false;
  if (Snapshots.requestTaken() == TakenBefore)
    Snapshots.takeRequest();
  if (IsAble)
    Run.Timing.postpone();
  if (!Made.HasSaved && !Group.isTogether())
    Run.Writer.noteFailure(Made.Obstruction ? Made.Obstruction->Reason
                                            : Made.Error);
  if (!Made.Error.empty() && Why != Occasion::Stop && !Group.isTogether())
    warn("no checkpoint was saved: " + Made.Error);
  return Made;
}

void Coordinator::resumeFromImage() {
  Run.Hooks.HasAskedToStop = false;
  Run.Timing.setStopBlocked(false);
  Run.Timing.postpone();
  IsRequestDeferred = false;
  Board.Wanted = RunState::Running;
  Board.WhyNotKept.set("");
  Server.open();
}

SaveResult Coordinator::commit(const Cut &Made) {
  const SaveResult Own = Run.Writer.await();
  return Group.commit(Made.HasSaved && !Own.IsDurable ? Own.Text : Made.Error,
                      Snapshots.requestTaken(), Made.HasRaces);
}

// The program's own request is dropped, since the next run would make it again
// at the same place.
std::optional<StopOutcome> Coordinator::missStop(const StopRequest &Request,
                                                 const std::string &Reason) {
  if (Run.Directory.journal().isLost() && !Group.isTogether())
    return StopOutcome{Request, StopOutcome::Failed,
                       "the disk would not take the journal"};
  if (!isOwn(Request))
    return StopOutcome{Request, StopOutcome::NothingNew, Reason};
  warn("cuint_request_stop is ignored, since nothing could be saved: " +
       Reason);
  withdrawOwnStop();
  Run.State.changes().wakeAll();
  return std::nullopt;
}

} // namespace cuint
