// The runtime's own view of time. The program's view is another: its clocks are
// replayed and shifted, and the linker sends the runtime's calls there too.
#ifndef CUINT_SUPPORT_CLOCK_H
#define CUINT_SUPPORT_CLOCK_H

#include <chrono>
#include <cstdint>
#include <ctime>

namespace cuint {

using Duration = std::chrono::nanoseconds;

constexpr int64_t NanosPerSecond = 1000000000;

inline int64_t nanosOf(const timespec &Time) {
  return Time.tv_sec * NanosPerSecond + Time.tv_nsec;
}

inline timespec timespecOf(int64_t Nanos) {
  return {Nanos / NanosPerSecond, Nanos % NanosPerSecond};
}

/// Calls the real clock_gettime, whether or not the link wraps it.
int readSystemClock(clockid_t Which, timespec *Time);

/// How far the system's clocks have jumped in all, each time that the process
/// was restored from an image.
struct ClockJumps {
  int64_t Date = 0;
  int64_t Uptime = 0;
};

inline int64_t jumpOf(const ClockJumps &Jumps, clockid_t Which) {
  return Which == CLOCK_REALTIME || Which == CLOCK_TAI ? Jumps.Date
                                                       : Jumps.Uptime;
}

/// They change only while all other threads are held.
ClockJumps &clockJumps();

/// The system's own reading of a clock.
int64_t systemTime(clockid_t Which);

/// It leaves out the time between an image's save and its restore.
struct Clock {
  using time_point = std::chrono::time_point<Clock, Duration>;
  using duration = Duration;
  static time_point now();
};

/// While one exists, its thread runs the runtime's code or CUDA's, whose reads
/// of clocks are not the program's.
class OutsideProgram {
public:
  OutsideProgram() { ++Depth; }
  OutsideProgram(const OutsideProgram &) = delete;
  OutsideProgram &operator=(const OutsideProgram &) = delete;
  ~OutsideProgram() { --Depth; }

  static unsigned depth() { return Depth; }

private:
  static inline thread_local unsigned Depth = 0;
};

} // namespace cuint

#endif // CUINT_SUPPORT_CLOCK_H
