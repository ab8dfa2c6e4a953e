// Pauses, parks and continues the job, as `cuint` asks. It runs on the
// coordinator's thread.
#ifndef CUINT_JOB_PAUSECONTROL_H
#define CUINT_JOB_PAUSECONTROL_H

#include "job/StatusBoard.h"
#include "job/Strategies.h"
#include "support/Backoff.h"

namespace cuint {

/// Waits for the program's calls in progress, for as long as IsNeeded. Returns
/// false if, after that Time, the GPU may still be waiting for the program.
bool quiesce(Session &Run, Duration Time,
             const CallBarrier::Test &IsNeeded) CUINT_LOCKED;

/// Publishes the job's status, if `cuint` is waiting for it or Always.
void publishStatus(Session &Run, StatusBoard &Board,
                   bool Always = false) CUINT_LOCKED;

class PauseControl {
public:
  PauseControl(Session &Owner, Strategies &All, StatusBoard &Shared)
      : Run(Owner), Ways(All), Board(Shared) {}

  /// Takes the job as far towards the wanted state as it can go now.
  void follow();

private:
  void pause();
  void resume();
  /// Sets the wanted state back, unless it has changed since it was Asked.
  void refuse(RunState Asked, RunState Instead, const std::string &Reason);

  Session &Run;
  Strategies &Ways;
  StatusBoard &Board;
  Backoff Attempts;
  Clock::time_point PausedAt;
  /// Where the job goes back to if it cannot be parked.
  RunState BeforeParking = RunState::Running;
};

} // namespace cuint

#endif // CUINT_JOB_PAUSECONTROL_H
