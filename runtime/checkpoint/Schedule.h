// When the next checkpoint is due. Any thread may call any member.
#ifndef CUINT_CHECKPOINT_SCHEDULE_H
#define CUINT_CHECKPOINT_SCHEDULE_H

#include "support/Clock.h"

#include <algorithm>
#include <atomic>
#include <optional>

namespace cuint {

class Schedule {
public:
  explicit Schedule(std::optional<Duration> Every) {
    setDefaultInterval(Every);
  }

  /// The program's own choice outlasts the settings of a later run.
  void setInterval(std::optional<Duration> Every) {
    IsChosen = true;
    Interval = Every.value_or(Duration::zero());
  }
  void setDefaultInterval(std::optional<Duration> Every) {
    if (!IsChosen)
      Interval = Every.value_or(Duration::zero());
  }
  std::optional<Duration> interval() const {
    const Duration Every = Interval;
    return Every == Duration::zero() ? std::nullopt : std::optional(Every);
  }

  /// Keeps periodic saves at least that far apart, whatever the interval.
  void setLeastGap(Duration Gap) { LeastGap = Gap; }

  void request() { Requested = true; }
  bool isRequested() const { return Requested; }
  /// Clears the request, and returns whether there was one.
  bool takeRequest() { return Requested.exchange(false); }

  /// A save point is a place where a thread of the program waits to be saved: a
  /// mark, or the end of a launch.
  void setAtSavePoint(bool Value) { AtSavePoint = Value; }
  bool isAtSavePoint() const { return AtSavePoint; }

  /// A stop is blocked while work on the GPU may be waiting for the program.
  void setStopBlocked(bool Value) { StopIsBlocked = Value; }
  bool isStopBlocked() const { return StopIsBlocked; }

  Clock::time_point nextDue() const { return after(LastSave); }
  /// Starts the interval again.
  void postpone() { LastSave = Clock::now(); }

  /// A checkpoint within a launch does not put off the one at a mark, on which
  /// it builds.
  Clock::time_point nextDueAtMark() const { return after(LastAtMark); }
  void postponeMark() { LastSave = LastAtMark = Clock::now(); }
  /// Makes the next mark due, unless the interval is off.
  void hastenMark() {
    LastAtMark = Clock::now() - std::max(Interval.load(), LeastGap.load());
  }

private:
  Clock::time_point after(Clock::time_point Last) const {
    const std::optional<Duration> Every = interval();
    return Requested || AtSavePoint ? Clock::time_point()
           : Every                  ? Last + std::max(*Every, LeastGap.load())
                                    : Clock::time_point::max();
  }

  std::atomic<Duration> Interval{};
  std::atomic<bool> IsChosen{false};
  std::atomic<Duration> LeastGap{};
  std::atomic<bool> Requested{false};
  std::atomic<bool> AtSavePoint{false};
  std::atomic<bool> StopIsBlocked{false};
  std::atomic<Clock::time_point> LastSave{Clock::now()};
  std::atomic<Clock::time_point> LastAtMark{Clock::now()};
};

} // namespace cuint

#endif // CUINT_CHECKPOINT_SCHEDULE_H
