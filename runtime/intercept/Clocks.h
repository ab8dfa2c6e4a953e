// For the functions in libc/, whose names a program may use for something else,
// such as "double time". --wrap would redirect that too. So each is an archive
// member of its own that stands in for the C library's, and is linked only if
// the program has no such name.
#ifndef CUINT_INTERCEPT_CLOCKS_H
#define CUINT_INTERCEPT_CLOCKS_H

#include <cstdint>
#include <ctime>
#include <sys/times.h>

namespace cuint {

/// Returns the time that the program is to see, in nanoseconds.
int64_t programClock(clockid_t Which);
clock_t programTimes(tms *Used);

} // namespace cuint

#endif // CUINT_INTERCEPT_CLOCKS_H
