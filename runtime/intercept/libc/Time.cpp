// Replaces the C library's time(), as Clocks.h explains.
#include "intercept/Clocks.h"

namespace cuint {

time_t libcTime(time_t *Copy) asm("time") __attribute__((weak));
time_t libcTime(time_t *Copy) {
  const time_t Seconds = programClock(CLOCK_REALTIME) / 1000000000;
  if (Copy)
    *Copy = Seconds;
  return Seconds;
}

} // namespace cuint
