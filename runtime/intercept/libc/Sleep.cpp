// Replaces the C library's sleep(), as Clocks.h explains.
#include "intercept/Clocks.h"

namespace cuint {

unsigned libcSleep(unsigned Seconds) asm("sleep") __attribute__((weak));
unsigned libcSleep(unsigned Seconds) {
  timespec Left{Seconds, 0};
  return nanosleep(&Left, &Left) == 0 ? 0 : Left.tv_sec;
}

} // namespace cuint
