// How long a stop would take, going by the last save.
#ifndef CUINT_CHECKPOINT_STOPFORECAST_H
#define CUINT_CHECKPOINT_STOPFORECAST_H

#include "support/Clock.h"

#include <mutex>
#include <optional>
#include <string>

namespace cuint {

/// Any thread may call any member.
class StopForecast {
public:
  /// What Slurm and Kubernetes allow between SIGTERM and SIGKILL by default.
  static constexpr Duration UsualGrace = std::chrono::seconds(30);

  /// How long the GPU has taken to come to rest.
  void noteDrain(Duration Time);
  /// Allocated is the job's device memory at that save.
  void noteSave(uint64_t Written, Duration Time, uint64_t Allocated);
  /// Memory that is new since then counts in full. None before the first save.
  std::optional<Duration> predict(uint64_t Allocated) const;
  /// Empty if a stop would fit the usual grace, even behind a periodic save.
  std::string warning(uint64_t Allocated) const;

private:
  mutable std::recursive_mutex Lock;
  Duration Drain{0};
  std::optional<Duration> SaveTime;
  uint64_t AllocatedThen = 0;
  double NanosPerByte = 0;
};

} // namespace cuint

#endif // CUINT_CHECKPOINT_STOPFORECAST_H
