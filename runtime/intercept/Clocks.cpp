// The program's reads of clocks, and of std::random_device.
#include "intercept/Clocks.h"

#include "intercept/HostCall.h"
#include "resume/common/HostInputs.h"
#include "support/Holding.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

namespace cuint {
namespace {

int64_t shown(Source Which, int64_t True) {
  HostInputs *const Active = HostInputs::active();
  return Active ? Active->clock(Which, True) : True;
}

timeval timevalOf(int64_t Nanos) {
  return {Nanos / NanosPerSecond, Nanos % NanosPerSecond / 1000};
}

timeval shown(Source Which, const timeval &True) {
  return timevalOf(shown(Which, nanosOf({True.tv_sec, True.tv_usec * 1000})));
}

using Stopwatch = double (*)();

/// OpenMP's and MPI's clocks count seconds from any fixed moment, so the
/// monotonic clock can serve for them.
Stopwatch libraryClock(Stopwatch Linked, const char *Name) {
  if (HostInputs::active())
    return nullptr;
  return Linked ? Linked
                : reinterpret_cast<Stopwatch>(dlsym(RTLD_DEFAULT, Name));
}

double seconds(int64_t Nanos) {
  return static_cast<double>(Nanos) / NanosPerSecond;
}

} // namespace

extern const bool WrapsClocks asm("cuint_wraps_clocks");
const bool WrapsClocks = true;

int64_t programClock(clockid_t Which) {
  const Unholdable Scope;
  timespec Time{};
  readSystemClock(Which, &Time);
  return shown(static_cast<Source>(Which), nanosOf(Time));
}

// The libraries' own clocks; null if the link has dropped them as unused.
double linkedOmpClock() asm("__real_omp_get_wtime") __attribute__((weak));
double linkedMpiClock() asm("__real_MPI_Wtime") __attribute__((weak));

CUINT_WRAP_HOST(int, clockGettime, "clock_gettime",
                (clockid_t Which, timespec *Time)) {
  const Unholdable Scope;
  const int Result = real::clockGettime(Which, Time);
  if (Result == 0 && Which >= 0 && Which < UserTime && HostInputs::active())
    *Time = timespecOf(shown(static_cast<Source>(Which), nanosOf(*Time)));
  return Result;
}

CUINT_WRAP_HOST(int, gettimeofday, "gettimeofday",
                (timeval * Time, void *Zone)) {
  if (!Time || !HostInputs::active())
    return real::gettimeofday(Time, Zone);
  const int Result = Zone ? real::gettimeofday(Time, Zone) : 0;
  *Time = timevalOf(programClock(CLOCK_REALTIME));
  return Result;
}

CUINT_WRAP_HOST(int, timespecGet, "timespec_get", (timespec * Time, int Base)) {
  if (Base != TIME_UTC || !HostInputs::active())
    return real::timespecGet(Time, Base);
  *Time = timespecOf(programClock(CLOCK_REALTIME));
  return Base;
}

clock_t programTimes(tms *Used) {
  const Unholdable Scope;
  const clock_t Elapsed = syscall(SYS_times, Used);
  if (Elapsed == -1 || !HostInputs::active())
    return Elapsed;
  const int64_t Tick = NanosPerSecond / sysconf(_SC_CLK_TCK);
  if (Used) {
    Used->tms_utime =
        shown(UserTime, readTrueClock(UserTime).value_or(0)) / Tick;
    Used->tms_stime =
        shown(SystemTime, readTrueClock(SystemTime).value_or(0)) / Tick;
  }
  return shown(Ticks, Elapsed * Tick) / Tick;
}

CUINT_WRAP_HOST(int, getrusage, "getrusage", (int Who, rusage *Used)) {
  const Unholdable Scope;
  const int Result = real::getrusage(Who, Used);
  if (Result == 0 && Who == RUSAGE_SELF) {
    Used->ru_utime = shown(UserTime, Used->ru_utime);
    Used->ru_stime = shown(SystemTime, Used->ru_stime);
  }
  return Result;
}

CUINT_HOST_WRAPPER(double, ompGetWtime, "omp_get_wtime", ()) {
  static const Stopwatch Library =
      libraryClock(linkedOmpClock, "omp_get_wtime");
  return Library ? Library() : seconds(programClock(CLOCK_MONOTONIC));
}

// If a linked library calls MPI_Wtime, GNU ld takes that for a use of the
// wrapper, and refuses a hidden one.
namespace wrap {
__attribute__((visibility("default"))) double
mpiWtime() asm("__wrap_MPI_Wtime");
} // namespace wrap

CUINT_HOST_WRAPPER(double, mpiWtime, "MPI_Wtime", ()) {
  static const Stopwatch Library = libraryClock(linkedMpiClock, "MPI_Wtime");
  return Library ? Library() : seconds(programClock(CLOCK_MONOTONIC));
}

// A time_point is returned as its count of nanoseconds is.
CUINT_HOST_WRAPPER(int64_t, steadyNow, "_ZNSt6chrono3_V212steady_clock3nowEv",
                   ()) {
  return programClock(CLOCK_MONOTONIC);
}

CUINT_HOST_WRAPPER(int64_t, systemNow, "_ZNSt6chrono3_V212system_clock3nowEv",
                   ()) {
  return programClock(CLOCK_REALTIME);
}

CUINT_WRAP_HOST(unsigned, randomValue, "_ZNSt13random_device9_M_getvalEv",
                (void *Device)) {
  HostInputs *const Active = HostInputs::active();
  if (!Active || !Active->isJournaled()) {
    HostInputs::noteUnjournaledSeed();
    return real::randomValue(Device);
  }
  const OutsideProgram Scope;
  if (const std::optional<uint64_t> Before = Active->recall(RandomDevice))
    return *Before;
  const unsigned Value = real::randomValue(Device);
  Active->remember(RandomDevice, Value);
  return Value;
}

} // namespace cuint
