#include "job/PauseControl.h"

#include "cuda/LoadedObjects.h"
#include "cuda/Parking.h"
#include "host/ClosedStreams.h"
#include "host/StopRequest.h"

namespace cuint {

bool quiesce(Session &Run, Duration Time, const CallBarrier::Test &IsNeeded) {
  return Run.Barrier.quiesce(Time, IsNeeded, [&]() CUINT_LOCKED {
    return Run.Devices.captures() != 0 || Run.Devices.hasBlockingWork();
  });
}

void publishStatus(Session &Run, StatusBoard &Board, bool Always) {
  if (!Board.WantsStatus && !Always)
    return;
  JobStatus Now{Run.Calls.position().Launches, {}};
  if (!Run.State.isExiting())
    Run.Launches.forEach([&](InterruptibleLaunch &Launch) {
      if (Launch.isOnGpu() ||
          Launch.stage() == InterruptibleLaunch::Stage::Resting)
        Now.Running.push_back(Launch.gate().status(
            Launch.device().Tools, Launch.description().Progress));
    });
  // A redo's launch is counted only when it has ended.
  Now.Launches -= isRedoing(Run) ? 0 : Now.Running.size();
  Board.Status.set(std::move(Now));
  Board.WantsStatus = false;
}

void PauseControl::pause() {
  Run.State.enter(RunState::Quiescing);
  const CallBarrier::Lock Held(Run.Barrier);
  // A fast-forward leaves the GPU idle, and is paused once it has arrived.
  const auto CanPause = [&] {
    return !Run.State.isExiting() && !Ways.forward().isCatchingUp();
  };
  const bool IsStill = quiesce(Run, Attempts.begin(), CanPause) && CanPause();
  Attempts.end(IsStill, true);
  if (!IsStill)
    return Run.State.enter(RunState::Running);
  Run.Launches.drain([&]() CUINT_LOCKED { publishStatus(Run, Board); });
  // This status stands until the job goes on, since CUDA may not answer.
  publishStatus(Run, Board, true);
  if (const std::string Route = unseenRouteToGpu(); !Route.empty())
    Board.Remark.set(
        "but " + Route +
        ", and that goes on until the program's next CUDA call of its own");
  info("paused");
  PausedAt = Clock::now();
  BeforeParking = RunState::Running;
  Run.State.enter(RunState::Paused);
}

void PauseControl::resume() {
  const CallBarrier::Lock Held(Run.Barrier);
  // A pause is no part of any trip or launch.
  const Duration Time = Clock::now() - PausedAt;
  Run.Work.Paused += Time;
  Run.Work.AtRiskSince = Clock::now();
  Run.Work.Began = std::min(Clock::now(), Run.Work.Began + Time);
  Ways.marks().discountPause(Time);
  Run.Launches.relaunch();
  Run.State.enter(RunState::Running);
}

void PauseControl::refuse(RunState Asked, RunState Instead,
                          const std::string &Reason) {
  warn(Reason);
  Board.Remark.set(Reason);
  Board.Wanted.compare_exchange_strong(Asked, Instead);
}

void PauseControl::follow() {
  JobState &State = Run.State;
  const RunState Asked = Board.Wanted;
  RunState Wanted = Asked;
  // A stop needs the GPU, and may need the program to reach a mark.
  if (pendingStop())
    Wanted = State.run() == RunState::Running ||
                     (Ways.marks().isServing() && !canFastForward(Run))
                 ? RunState::Running
                 : std::min(Asked, RunState::Paused);

  if (State.run() == RunState::Parked && Wanted != RunState::Parked) {
    try {
      const ClosedStreamGuard Streams;
      unparkProcess();
    } catch (const Failure &Error) {
      return refuse(Asked, RunState::Parked, Error.what());
    }
    State.enter(RunState::Paused);
  }
  if (State.run() == RunState::Running && Wanted != RunState::Running)
    pause();
  if (State.run() != RunState::Paused)
    return;
  if (Wanted == RunState::Running) {
    resume();
    info("continuing");
  } else if (Wanted == RunState::Paused) {
    BeforeParking = RunState::Paused;
  } else if (!Run.Writer.isWriting()) {
    // The writer reads device memory, so parking has had to wait for it.
    try {
      requireHostRoom(Arena::totalBytes());
      {
        const CallBarrier::Lock Held(Run.Barrier);
        for (const auto &Each : Run.Devices) {
          const ContextScope Scope(Each->Gpu.context());
          Each->Gpu.arena().largeMappings().withdrawExports(Each->Gpu.side());
        }
      }
      const ClosedStreamGuard Streams;
      parkProcess();
      info("parked");
      Board.Remark.set("");
      State.enter(RunState::Parked);
    } catch (const Failure &Error) {
      if (BeforeParking == RunState::Running)
        resume();
      refuse(Asked, BeforeParking,
             std::string("the job cannot be parked: ") + Error.what());
    }
  }
}

} // namespace cuint
