// Job's members that serve `cuint`: its status, and pausing and parking it.
#include "job/Job.h"

#include "cuda/LoadedObjects.h"
#include "cuda/Parking.h"

namespace cuint {

using namespace std::chrono_literals;

void Job::postStatus() {
  JobStatus Now{Reached.Launches, {}};
  forEachFlight([&](DeviceState &Here) {
    const InterruptibleLaunch &Launch = *Here.Flying;
    if (Exiting || Launch.isAwaited() ||
        !(Launch.isResting() || Launch.isRunning()))
      return;
    const ContextScope Scope(Here.Gpu.context());
    Now.Running.push_back(
        Here.Gate.status(Here.Tools, Launch.description().Progress));
    --Now.Launches;
  });
  post(Board, std::move(Now));
}

JobStatus Job::status() {
  const Clock::time_point Deadline = Clock::now() + 200ms;
  // The status of a paused job has been posted, and CUDA may not answer.
  for (Board.WantsStatus = true;
       Board.WantsStatus && Board.Current == Gear::Running &&
       Clock::now() < Deadline;
       std::this_thread::yield())
    if (const Hold Held(Lock, std::try_to_lock);
        Held && Board.Current == Gear::Running)
      postStatus();
  return Board.Status.get();
}

SaveNews Job::lastSave() const {
  return Keep.rankCount() != 0 ? LastCut.get() : Keep.lastSave();
}

bool Job::isSaveComing() const {
  return IsTogether || Saveable || Board.RedoDrains || Keep.isSaving();
}

std::string Job::whyNoSave(Duration Wait) const {
  const bool MayMove = Board.Current == Gear::Running;
  const Duration Longest =
      MayMove && Loop.IsServing ? Loop.Pace.patience() : Duration::zero();
  if (Wait < std::max<Duration>(Longest, 1s) + Keep.options().Latency)
    return "";
  if (const char *Reason = Keep.whySuspended())
    return Reason;
  return Supervising      ? "this launch has run for less time than the "
                            "checkpoint saves"
         : !HasWorked     ? "the job has not launched a kernel yet"
         : Loop.IsServing ? "no mark that could be saved has come"
                          : "no protected launch was running";
}

bool Job::tryPause(Duration Time) {
  Board.Brake = true;
  Stillness Still(*this);
  const bool IsStill = Still.reach(Time, [&] { return !Exiting && !Play; });
  if (IsStill && !Still.hasLock())
    return Board.RedoRests;
  // A fast-forward leaves the GPU idle, and is paused once it has arrived.
  if (!IsStill || Exiting || Play) {
    Board.Brake = false;
    return false;
  }
  bringToRest();
  postStatus();
  if (const std::string Route = unseenRouteToGpu(); !Route.empty())
    Board.Remark.set("but " + Route +
                     ", and that goes on until the program's next CUDA call "
                     "of its own");
  return true;
}

void Job::discountPause(Duration Time) {
  ContinuedAt = Clock::now();
  WorkBegan = std::min(ContinuedAt, WorkBegan + Time);
  Loop.LastTaken = std::min(ContinuedAt, Loop.LastTaken + Time);
  Loop.Pace.discount(Time);
}

void Job::releaseBrake() {
  // A redo that rests has the lock, and discounts the pause itself.
  Stillness Still(*this);
  Still.reach({}, [] { return false; });
  Board.Brake = false;
  while (Board.RedoRests && !Keep.hasHalted())
    std::this_thread::sleep_for(200us);
  if (!Still.hasLock())
    return;
  if (Board.Current == Gear::Paused)
    discountPause(Clock::now() - PausedAt);
  relaunchFlights();
}

void Job::refuseGear(Gear Wanted, Gear Instead, const std::string &Reason) {
  warn(Reason);
  Board.Remark.set(Reason);
  Board.Wanted.compare_exchange_strong(Wanted, Instead);
}

void Job::shiftGear() {
  const Gear Asked = Board.Wanted;
  Gear Wanted = Asked;
  // A stop needs the GPU, and may need the program to reach a mark.
  if (pendingStop())
    Wanted = Board.Current == Gear::Running || (Loop.IsServing && !Saveable)
                 ? Gear::Running
                 : std::min(Asked, Gear::Paused);

  if (Board.Current == Gear::Parked && Wanted != Gear::Parked) {
    try {
      unparkProcess();
    } catch (const Failure &Error) {
      return refuseGear(Asked, Gear::Parked, Error.what());
    }
    Board.Current = Gear::Paused;
  }
  if (Board.Current == Gear::Running && Wanted != Gear::Running) {
    const bool IsPaused = tryPause(ToPause.begin());
    ToPause.end(IsPaused || Board.Brake, true);
    if (!IsPaused)
      return;
    info("paused");
    PausedAt = Clock::now();
    GearBeforeParking = Gear::Running;
    Board.Current = Gear::Paused;
  }
  if (Wanted == Gear::Paused)
    GearBeforeParking = Gear::Paused;
  // The writer reads device memory.
  if (std::unique_lock<std::mutex> Turn(Board.RestingGpu, std::defer_lock);
      Board.Current == Gear::Paused && Wanted == Gear::Parked &&
      Turn.try_lock() && !Keep.isSaving()) {
    try {
      parkProcess(Arena::totalBytes());
      info("parked");
      Board.Remark.set("");
      Board.Current = Gear::Parked;
    } catch (const Failure &Error) {
      Turn.unlock();
      if (GearBeforeParking == Gear::Running) {
        releaseBrake();
        Board.Current = Gear::Running;
      }
      refuseGear(Asked, GearBeforeParking,
                 std::string("the job cannot be parked: ") + Error.what());
    }
  }
  if (Wanted == Gear::Running && Board.Brake) {
    releaseBrake();
    if (Board.Current.exchange(Gear::Running) == Gear::Paused)
      info("continuing");
  }
}

} // namespace cuint
