#include "support/Clock.h"

namespace cuint {

int unwrappedClock(clockid_t, timespec *) asm("__real_clock_gettime")
    __attribute__((weak));

int readSystemClock(clockid_t Which, timespec *Time) {
  return unwrappedClock ? unwrappedClock(Which, Time)
                        : clock_gettime(Which, Time);
}

Clock::time_point Clock::now() {
  timespec Time{};
  readSystemClock(CLOCK_MONOTONIC, &Time);
  return time_point(Duration(nanosOf(Time)));
}

} // namespace cuint
