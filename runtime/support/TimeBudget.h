// Limits a chore to a hundredth of the job's time.
#ifndef CUINT_SUPPORT_TIMEBUDGET_H
#define CUINT_SUPPORT_TIMEBUDGET_H

#include "support/Clock.h"

#include <algorithm>

namespace cuint {

class TimeBudget {
public:
  /// Savings is the time that may be spent at once, after a spell without the
  /// chore.
  explicit TimeBudget(Duration Savings) : Window(Share * Savings) {}

  bool allows(Clock::time_point Now) const { return Now >= PaidUntil; }
  /// Counts the time from Began until now.
  void spend(Clock::time_point Began) {
    const Clock::time_point Now = Clock::now();
    PaidUntil = std::max(PaidUntil, Now - Window) + Share * (Now - Began);
  }

private:
  static constexpr int Share = 100;
  Duration Window;
  Clock::time_point PaidUntil = Clock::time_point::min();
};

} // namespace cuint

#endif // CUINT_SUPPORT_TIMEBUDGET_H
