// How long a stop would take, going by the last save.
#ifndef CUINT_CHECKPOINT_STOPFORECAST_H
#define CUINT_CHECKPOINT_STOPFORECAST_H

#include "support/Clock.h"

#include <atomic>
#include <optional>
#include <string>

namespace cuint {

/// Any thread may call any member.
class StopForecast {
public:
  /// What Slurm and Kubernetes allow between SIGTERM and SIGKILL by default.
  static constexpr Duration UsualGrace = std::chrono::seconds(30);

  /// Notes how long the GPU has taken to drain.
  void noteDrain(Duration Time) { Drain = Time; }
  /// Notes a save, at which the job had Allocated bytes of device memory.
  void noteSave(uint64_t Written, Duration Time, uint64_t Allocated);
  /// Predicts a stop's time, with memory allocated since the last save counted
  /// in full. Returns nothing before the first save.
  std::optional<Duration> predict(uint64_t Allocated) const;
  /// Returns "" if a stop would fit the usual grace, even behind a save.
  std::string warning(uint64_t Allocated) const;

private:
  std::atomic<Duration> Drain{Duration::zero()};
  /// It is zero before the first save.
  std::atomic<Duration> SaveTime{Duration::zero()};
  std::atomic<uint64_t> AllocatedThen{0};
  std::atomic<double> NanosPerByte{0};
};

} // namespace cuint

#endif // CUINT_CHECKPOINT_STOPFORECAST_H
