// Job's members that save and stop the ranks of an MPI job as one.
//
// A rerun sends all messages again, so none is saved. But no rank's position
// may depend on what another has learned and not journaled. So all are held
// before any saves.
#include "job/Job.h"

#include "cuda/LoadedObjects.h"

namespace cuint {

using namespace std::chrono_literals;

namespace {

constexpr Duration PulseInterval = 50ms;

/// The greatest counts, and a signal overrules the program's own request.
int64_t voteFor(const std::optional<StopRequest> &Request) {
  return !Request              ? 0
         : Request->Signal < 0 ? -Request->Signal
                               : Request->Signal + 2;
}

int signalOf(int64_t Vote) {
  return static_cast<int>(Vote <= 2 ? -Vote : Vote - 2);
}

} // namespace

struct Job::Pulse {
  int64_t Stop;
  int64_t IsDue;
  int64_t IsRequested;
  /// A redo has saved by itself.
  int64_t HasNews;
  /// It cannot save: it is catching up, parked or exiting.
  int64_t IsBehind;
  int64_t IsParked;
  /// It is saving, or its redo is about to.
  int64_t IsSaving;
  /// It has not come to MPI_Finalize.
  int64_t Stays;
  int64_t HasWorked;
};

struct Job::Cut {
  Clock::time_point Began;
  /// Otherwise no rank has anything new, and none has saved.
  bool IsNew = false;
  bool HasRaces = false;
  /// These are this rank's own.
  bool HasSaved = false;
  bool HasTurnedOpen = false;
  std::string Obstacle{};
};

void Job::startMpi(const std::function<bool()> &Initialise) {
  const Hold Held(Lock);
  bool HasThreads = false;
  RankDiscovery Present(Keep.root(), launchersRank());
  attributeToMpi([&] { HasThreads = Initialise(); });
  const Clock::time_point Began = Clock::now();
  Team = std::make_unique<Ranks>(Keep);
  const Ranks::Company Company = Team->join(Present, HasThreads);
  if (Company == Ranks::Company::Apart)
    return;
  if (Company != Ranks::Company::Together) {
    const char *const Reason =
        Company == Ranks::Company::TooLate ? NotJoined
        : Company == Ranks::Company::NotAll
            ? "only some of its ranks are seen in CUINT_DIR. All must be built "
              "with cuda-interruptify, and share a file system with locks; "
              "'mpirun -x CUINT_DIR' passes the setting on"
            : "its ranks share CUINT_DIR, and this MPI, or a profiler, does "
              "not offer "
              "MPI_THREAD_MULTIPLE; give each rank a directory";
    Keep.standAside(Reason);
    return giveUp(Reason);
  }
  Messages.follow(Keep.senses(), !Team->hadRaces(), Clock::now() - Began);
  Team->link().beforeFinalize([this] { leaveRanks(); });
  Keep.setLed(true);
  IsTogether = true;
  wakeCoordinator();
}

void Job::leaveRanks() {
  const OutsideProgram Scope;
  // A library's destructor may call MPI_Finalize.
  if (IsTogether)
    Team->link().endSilence();
  IsLeaving = true;
  wakeCoordinator();
  while (IsTogether)
    std::this_thread::sleep_for(1ms);
}

void Job::silenceMpi() {
  if (!IsTogether)
    return;
  Team->link().silence();
  Keep.setLed(false);
}

void Job::noteMessageBuffer(uint64_t Address, bool Lasts) {
  if (!HasStartedCuda || Messages.knowsAllOf(Lasts))
    return;
  const MemoryKind Kind =
      Arena::contains(Address) ? MemoryKind::Arena : askDriver(Address);
  if (Kind == MemoryKind::Unknown)
    return;
  if (Lasts)
    Messages.noteLastingOnGpu();
  if (Kind == MemoryKind::Pinned)
    return;
  turnOpen("it hands device memory to MPI");
  Messages.noteOpen();
}

Job::Pulse Job::takePulse(bool IsIdle, Clock::time_point Prompted) {
  const Schedule &Timing = Keep.schedule();
  const bool RedoWillSave =
      Supervising && Timing.isCalledFor() && !Keep.whySuspended() &&
      Clock::now() < Prompted + Keep.options().Latency + 1s;
  Pulse Own{};
  // In this order, since a redo's save ends with its news.
  Own.IsSaving = !Keep.hasHalted() &&
                 (RedoWillSave || Board.RedoDrains || Keep.isSaving());
  Own.HasNews = Team->hasNews();
  Own.Stop = voteFor(pendingStop());
  Own.IsDue = IsIdle && !Board.Brake && Timing.hasIntervalPassed();
  Own.IsRequested = IsIdle && WantsCut.exchange(false);
  Own.IsParked = Board.Current == Gear::Parked;
  Own.IsBehind = Keep.isCatchingUp() || Exiting || Own.IsParked != 0;
  Own.Stays = !IsLeaving;
  Own.HasWorked = HasWorked;
  // A rank that has died must not make the others ignore their signal for good.
  const std::optional<Pulse> All = Team->poll(Own, [Began = Clock::now()] {
    return !pendingStop() ||
           Clock::now() - std::max(Began, pendingStop()->Received) < 2min;
  });
  if (!All)
    Keep.stopAfterFailure(pendingStop().value_or(StopRequest{}),
                          "some rank does not answer");
  return *All;
}

void Job::saveForCut(Cut &Begun) {
  try {
    if (Saveable) {
      interruptAndSave(true);
    } else if (!Keep.latest().KeepsWork) {
      Checkpoint Readings;
      Readings.Resumes = Way::Start;
      Keep.save(Readings, [](BlobWriter &) {}, [] {});
    } else {
      return;
    }
    Begun.HasSaved = true;
  } catch (const NotReplayable &Reason) {
    Begun.HasTurnedOpen = true;
    becomeOpen(Reason.what());
  } catch (const Failure &Error) {
    Begun.Obstacle = Error.what();
  }
  if (!pendingStop() || !Begun.HasSaved)
    relaunchFlights();
}

std::optional<Job::Cut> Job::beginCut(bool IsForced) {
  struct Readiness {
    int64_t IsBusy;
    int64_t IsNew;
    int64_t HasMatches;
    int64_t HasRaces;
  };
  Cut Begun{Clock::now()};
  Stillness Still(*this);
  const bool IsStill =
      Still.reach(ToSave.begin(), [&] { return Saveable.load(); });
  const bool HasWork =
      Still.hasLock() && Saveable && (IsForced || SavedCalls != Reached.Calls);
  const Readiness All =
      Team->poll(Readiness{!IsStill, HasWork || Team->hasNews(),
                           Messages.hasMatches(), Messages.hasRaces()});
  ToSave.end(All.IsBusy == 0, pendingStop().has_value());
  if (All.IsBusy != 0)
    return std::nullopt;
  Begun.IsNew = All.IsNew != 0;
  if (Begun.IsNew && Still.hasLock())
    saveForCut(Begun);
  // Nor may a rank journal the arrival of a message from beyond the cut.
  Begun.HasRaces =
      (All.HasMatches != 0 ? Team->poll<int64_t>(Messages.hasRaces())
                           : All.HasRaces) != 0;
  return Begun;
}

std::optional<SaveNews> Job::commitCut(const Cut &Begun) {
  if (Team->poll<int64_t>(Begun.HasTurnedOpen) != 0)
    return std::nullopt;
  std::string Obstacle =
      Begun.Obstacle.empty() ? Keep.haltFailure() : Begun.Obstacle;
  Keep.awaitWriting();
  if (const SaveNews Own = Keep.lastSave(); Begun.HasSaved && !Own.IsDurable)
    Obstacle = Own.Text;
  SaveNews News = Team->commit(Obstacle, Begun.Began, Begun.HasRaces);
  if (Team->link().rank() == 0 && News.IsDurable)
    info(News.Text);
  else if (Team->link().rank() == 0 && !pendingStop())
    warn("no checkpoint was saved: " + News.Text);
  LastCut.set(News);
  return News;
}

void Job::stopWithRanks(const StopRequest &Request, bool IsAnyBehind) {
  std::string Reason = "some rank had not caught up, was parked or was exiting";
  std::optional<SaveNews> News;
  if (!IsAnyBehind) {
    // A redo saves by itself.
    while (Supervising && !Keep.hasHalted() && pendingStop())
      std::this_thread::sleep_for(200us);
    const std::optional<Cut> Begun = beginCut(true);
    StopMustWait = !Begun;
    wakeWaiters();
    if (!Begun && Clock::now() - Request.Received > 2s)
      warnOnce(StopWaits);
    if (Begun && Begun->IsNew)
      News = commitCut(*Begun);
    if (!Begun || (Begun->IsNew && !News))
      return;
    Reason = "no protected launch was running";
  }
  if (!News && isOwn(Request)) {
    withdrawOwnStop();
    wakeWaiters();
    return warnOnce("cuint_request_stop is ignored, since nothing could be "
                    "saved: " +
                    Reason);
  }
  IsParting = true;
  if (Team->link().rank() != 0 && !debugging())
    setLogLevel(LogLevel::Quiet);
  if (!News)
    Keep.stopWithoutSaving(Request, Reason);
  if (!News->IsDurable)
    Keep.stopAfterFailure(Request, News->Text);
  Keep.stopAfterSaving(Request, std::nullopt);
}

// All ranks take the same branches, since each depends only on the pulses.
void Job::watchWithRanks() {
  Keep.leadFromThisThread();
  Schedule &Timing = Keep.schedule();
  std::optional<Cut> Underway;
  bool IsWanted = false;
  bool IsForced = false;
  bool IsStopping = false;
  Clock::time_point Prompted;
  Clock::time_point LastPulse;
  for (Duration Rest{0};;) {
    if (pendingStop() || Board.Wanted != Board.Current)
      std::this_thread::sleep_for(Rest / 25);
    else
      sleepUnlessStopped(Rest);
    doChores();
    // No rank's part of this pulse is older than that.
    const Clock::time_point AsOf = std::exchange(LastPulse, Clock::now());
    const Pulse All = takePulse(!IsWanted && !Underway, Prompted);
    Rest = PulseInterval;
    const bool WasStopping = std::exchange(IsStopping, All.Stop != 0);
    if (IsStopping)
      requestStop(signalOf(All.Stop));
    if (All.IsDue != 0 || All.IsRequested != 0) {
      IsWanted = true;
      IsForced |= All.IsRequested != 0;
      Timing.postpone();
      Timing.prompt();
      Prompted = Clock::now();
      Rest = {};
    } else if (Underway) {
      Rest /= 10;
      if (All.IsSaving == 0)
        IsWanted = !commitCut(*std::exchange(Underway, std::nullopt));
    } else if (IsStopping && !WasStopping) {
      // A rank that is parked first takes its GPU again.
      Rest = {};
    } else if (IsStopping) {
      const Clock::time_point Received =
          pendingStop().value_or(StopRequest{}).Received;
      stopWithRanks({signalOf(All.Stop), Received}, All.IsBehind != 0);
    } else if (All.Stays == 0) {
      if (All.HasWorked == 0)
        Keep.keepAtExit();
      break;
    } else if (All.IsBehind != 0) {
      if (IsWanted && All.IsParked != 0)
        LastCut.set({AsOf, false, "a rank is parked; continue it first"});
      // The program waits for its request, and another rank may need it.
      if (Saveable && Timing.isRequested()) {
        Timing.takeRequest();
        wakeWaiters();
      }
    } else if (All.IsSaving != 0) {
      Rest /= 10;
    } else if (IsWanted || All.HasNews != 0) {
      const std::optional<Cut> Begun = beginCut(IsForced);
      if (Begun && Begun->IsNew)
        Underway = Begun;
      else if (Begun && IsForced)
        LastCut.set({Begun->Began, false, "no protected launch was running"});
      IsWanted = !Begun;
      IsForced = IsForced && !Begun;
      Rest /= 10;
    }
  }
  Team->link().disconnect();
  {
    const Hold Held(Lock);
    Keep.suspend(MpiHasEnded);
    updateSaveable();
    Timing.takeRequest();
    Timing.postpone();
    Changed.notify_all();
  }
  Keep.setLed(false);
  IsTogether = false;
}

} // namespace cuint
