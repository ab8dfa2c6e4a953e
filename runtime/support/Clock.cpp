#include "support/Clock.h"
#include "support/Holding.h"

namespace cuint {

int unwrappedClock(clockid_t, timespec *) asm("__real_clock_gettime")
    __attribute__((weak));

int readSystemClock(clockid_t Which, timespec *Time) {
  return unwrappedClock ? unwrappedClock(Which, Time)
                        : clock_gettime(Which, Time);
}

ClockJumps &clockJumps() {
  static ClockJumps Total;
  return Total;
}

int64_t systemTime(clockid_t Which) {
  timespec Time{};
  readSystemClock(Which, &Time);
  return nanosOf(Time);
}

Clock::time_point Clock::now() {
  const Unholdable Scope;
  return time_point(
      Duration(systemTime(CLOCK_MONOTONIC) - clockJumps().Uptime));
}

} // namespace cuint
