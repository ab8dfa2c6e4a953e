// What `cuint` can see and change of a running job. The thread that answers it
// must not wait for the job's lock, which a save or a redo may have for long.
#ifndef CUINT_JOB_JOBSTATUS_H
#define CUINT_JOB_JOBSTATUS_H

#include "launch/GateControl.h"
#include "support/Guarded.h"

#include <atomic>
#include <optional>
#include <string>
#include <vector>

namespace cuint {

enum class Gear : uint8_t { Running, Paused, Parked };

struct JobStatus {
  /// Those that have ended, or are too short to be supervised.
  uint64_t Launches = 0;
  std::vector<LaunchStatus> Running;
};

struct Dashboard {
  /// Whoever has the job's lock posts the status when it is asked for.
  std::atomic<bool> WantsStatus{false};
  Guarded<JobStatus> Status;

  std::atomic<Gear> Wanted{Gear::Running};
  /// Only the runtime's thread changes this and the next two.
  std::atomic<Gear> Current{Gear::Running};
  /// The program's calls wait, and interrupted launches are not made again.
  std::atomic<bool> Brake{false};
  /// Why Wanted has been set back; or else, what a pause does not hold.
  Guarded<std::string> Remark;

  /// A redo's launch waits for its running blocks; or, having none, for the
  /// brake.
  std::atomic<bool> RedoDrains{false};
  std::atomic<bool> RedoRests{false};
  /// A resting redo saves, or the runtime's thread parks.
  std::mutex RestingGpu;
};

inline void post(Dashboard &Board, JobStatus Status) {
  Board.Status.set(std::move(Status));
  Board.WantsStatus = false;
}

} // namespace cuint

#endif // CUINT_JOB_JOBSTATUS_H
