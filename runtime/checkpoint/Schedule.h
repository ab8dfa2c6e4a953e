// When the next checkpoint is due. Any thread may call any member.
#ifndef CUINT_CHECKPOINT_SCHEDULE_H
#define CUINT_CHECKPOINT_SCHEDULE_H

#include "support/Clock.h"

#include <atomic>
#include <optional>

namespace cuint {

class Schedule {
public:
  explicit Schedule(std::optional<Duration> Every) { setInterval(Every); }

  void setInterval(std::optional<Duration> Every) {
    Interval = Every.value_or(Duration::zero());
  }
  std::optional<Duration> interval() const {
    const Duration Every = Interval;
    return Every == Duration::zero() ? std::nullopt : std::optional(Every);
  }

  void request() { Requested = true; }
  bool isRequested() const { return Requested; }
  /// An attempt to save begins. Gives whether it was requested.
  bool takeRequest() {
    Prompted = false;
    return Requested.exchange(false);
  }

  /// For a rank. The ranks watch the interval together, and then prompt().
  void followRanks() { FollowsRanks = true; }
  /// A save is due, but the program need not wait for it.
  void prompt() { Prompted = true; }
  bool isCalledFor() const { return Requested || Prompted; }
  bool hasIntervalPassed() const {
    const std::optional<Duration> Every = interval();
    return Every && Clock::now() >= LastSave.load() + *Every;
  }

  Clock::time_point nextDue() const { return after(LastSave); }
  /// There is nothing to save until another interval has passed.
  void postpone() { LastSave = Clock::now(); }

  /// A checkpoint within a launch does not put off the one at a mark, on which
  /// it builds.
  Clock::time_point nextDueAtMark() const { return after(LastAtMark); }
  void postponeMark() { LastSave = LastAtMark = Clock::now(); }
  /// The next mark is due, unless the interval is off.
  void hastenMark() {
    LastAtMark = Clock::now() - interval().value_or(Duration::zero());
  }

private:
  Clock::time_point after(Clock::time_point Last) const {
    const std::optional<Duration> Every = interval();
    return isCalledFor()            ? Clock::time_point()
           : Every && !FollowsRanks ? Last + *Every
                                    : Clock::time_point::max();
  }

  std::atomic<Duration> Interval{};
  std::atomic<bool> Requested{false};
  std::atomic<bool> Prompted{false};
  std::atomic<bool> FollowsRanks{false};
  std::atomic<Clock::time_point> LastSave{Clock::now()};
  std::atomic<Clock::time_point> LastAtMark{Clock::now()};
};

} // namespace cuint

#endif // CUINT_CHECKPOINT_SCHEDULE_H
