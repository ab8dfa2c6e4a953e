// What `cuint` can see and change of a running job. The coordinator publishes
// here, so that the control server never waits for the job's mutex.
#ifndef CUINT_JOB_STATUSBOARD_H
#define CUINT_JOB_STATUSBOARD_H

#include "launch/GateControl.h"
#include "state/JobState.h"

namespace cuint {

struct JobStatus {
  /// The launches that have ended, or are too short to be supervised.
  uint64_t Launches = 0;
  std::vector<LaunchStatus> Running;
};

/// Whether a request for a snapshot is going to be served.
struct SaveOutlook {
  bool IsComing = false;
  /// How long to wait for a chance if none is coming, and the reason to give
  /// then.
  Duration Patience{0};
  std::string Reason;
};

struct StatusBoard {
  /// The coordinator clears this once it has published a fresh status.
  std::atomic<bool> WantsStatus{false};
  Guarded<JobStatus> Status;
  Guarded<SaveOutlook> Outlook;
  /// Why the job keeps no progress, or "".
  Guarded<std::string> WhyNotKept;
  /// Running, Paused or Parked.
  std::atomic<RunState> Wanted{RunState::Running};
  /// Why Wanted has been set back; or else, what a pause does not hold.
  Guarded<std::string> Remark;
};

} // namespace cuint

#endif // CUINT_JOB_STATUSBOARD_H
