// Replaces the C library's ftime(), as Clocks.h explains.
#include "intercept/Clocks.h"

#include <sys/timeb.h>

namespace cuint {

int libcFtime(timeb *Time) asm("ftime") __attribute__((weak));
int libcFtime(timeb *Time) {
  const int64_t Milliseconds = programClock(CLOCK_REALTIME) / 1000000;
  *Time = {Milliseconds / 1000,
           static_cast<unsigned short>(Milliseconds % 1000), 0, 0};
  return 0;
}

} // namespace cuint
