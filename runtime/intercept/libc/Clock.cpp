// Replaces the C library's clock(), as Clocks.h explains.
#include "intercept/Clocks.h"

namespace cuint {

clock_t libcClock() asm("clock") __attribute__((weak));
clock_t libcClock() {
  return programClock(CLOCK_PROCESS_CPUTIME_ID) / (1000000000 / CLOCKS_PER_SEC);
}

} // namespace cuint
