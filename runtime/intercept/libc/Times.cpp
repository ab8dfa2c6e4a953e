// Replaces the C library's times(), as Clocks.h explains.
#include "intercept/Clocks.h"

namespace cuint {

clock_t libcTimes(tms *Used) asm("times") __attribute__((weak));
clock_t libcTimes(tms *Used) { return programTimes(Used); }

} // namespace cuint
