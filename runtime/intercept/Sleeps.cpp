// The calls that wait for a time. After a resume the program's clocks are not
// the system's, so a deadline that it has worked out from them must be
// translated.
#include "intercept/HostCall.h"
#include "resume/common/HostInputs.h"

#include <unistd.h>

namespace cuint {
namespace {

bool maySkip() {
  return HostInputs::active() != nullptr &&
         HostInputs::active()->maySkipSleep();
}

/// Returns Deadline on the true clock, in Room; or null if it is null.
const timespec *translate(const timespec *Deadline, timespec &&Room = {}) {
  if (!Deadline || !HostInputs::active())
    return Deadline;
  Room = HostInputs::active()->trueDeadline(*Deadline);
  return &Room;
}

} // namespace

extern const bool WrapsSleeps asm("cuint_wraps_sleeps");
const bool WrapsSleeps = true;

CUINT_WRAP_HOST(int, usleep, "usleep", (useconds_t Time)) {
  return maySkip() ? 0 : real::usleep(Time);
}

CUINT_WRAP_HOST(int, nanosleep, "nanosleep",
                (const timespec *Time, timespec *Left)) {
  return maySkip() ? 0 : real::nanosleep(Time, Left);
}

CUINT_WRAP_HOST(int, clockNanosleep, "clock_nanosleep",
                (clockid_t Which, int Flags, const timespec *Time,
                 timespec *Left)) {
  return maySkip()
             ? 0
             : real::clockNanosleep(
                   Which, Flags,
                   (Flags & TIMER_ABSTIME) != 0 ? translate(Time) : Time, Left);
}

// Older libraries lack some of the functions below, and then no program calls
// them. But a static link takes nothing for a weak name.
#if __GLIBC_PREREQ(2, 34) && _GLIBCXX_RELEASE >= 11
#define CUINT_IF_PRESENT(Symbol)
#else
#define CUINT_IF_PRESENT(Symbol) asm(".weak __real_" Symbol);
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): these are lists
// Count is the number of parameters before the deadline. Each fits a word.
#define CUINT_BEFORE_1(Each) Each A
#define CUINT_BEFORE_2(Each) Each A, Each B
#define CUINT_BEFORE_3(Each) Each A, Each B, Each C
#define CUINT_BEFORE_4(Each) Each A, Each B, Each C, Each D
#define CUINT_WRAP_DEADLINE(Name, Symbol, Count)                               \
  CUINT_IF_PRESENT(Symbol)                                                     \
  CUINT_WRAP_HOST(                                                             \
      long, Name, Symbol,                                                      \
      (CUINT_BEFORE_##Count(uintptr_t), const timespec *Deadline)) {           \
    return real::Name(CUINT_BEFORE_##Count(), translate(Deadline));            \
  }

#define CUINT_WRAP_FUTURE(Name, Member)                                        \
  CUINT_IF_PRESENT(CUINT_FUTEX_WAIT(Member))                                   \
  CUINT_WRAP_HOST(bool, Name, CUINT_FUTEX_WAIT(Member),                        \
                  (void *Self, unsigned *Word, unsigned Value, bool IsTimed,   \
                   int64_t Seconds, int64_t Nanos)) {                          \
    const timespec Given{Seconds, Nanos};                                      \
    const timespec True = *translate(&Given);                                  \
    return real::Name(Self, Word, Value, IsTimed, True.tv_sec, True.tv_nsec);  \
  }
#define CUINT_WRAP_TIMER(Name, Symbol, Handle)                                 \
  CUINT_IF_PRESENT(Symbol)                                                     \
  CUINT_WRAP_HOST(                                                             \
      int, Name, Symbol,                                                       \
      (Handle Timer, int Flags, const itimerspec *New, itimerspec *Old)) {     \
    if (!New || (Flags & TIMER_ABSTIME) == 0)                                  \
      return real::Name(Timer, Flags, New, Old);                               \
    const itimerspec True{New->it_interval, *translate(&New->it_value)};       \
    return real::Name(Timer, Flags, &True, Old);                               \
  }

#define CUINT_FUTEX_WAIT(Member)                                               \
  "_ZNSt28__atomic_futex_unsigned_base" Member                                 \
  "EPjjbNSt6chrono8durationIlSt5ratioILl1ELl1EEEENS2_IlS3_"                    \
  "ILl1ELl1000000000EEEE"
// NOLINTEND(bugprone-macro-parentheses)

CUINT_WRAP_DEADLINE(condTimedwait, "pthread_cond_timedwait", 2)
CUINT_WRAP_DEADLINE(condClockwait, "pthread_cond_clockwait", 3)
CUINT_WRAP_DEADLINE(mutexTimedlock, "pthread_mutex_timedlock", 1)
CUINT_WRAP_DEADLINE(mutexClocklock, "pthread_mutex_clocklock", 2)
CUINT_WRAP_DEADLINE(timedReadLock, "pthread_rwlock_timedrdlock", 1)
CUINT_WRAP_DEADLINE(timedWriteLock, "pthread_rwlock_timedwrlock", 1)
CUINT_WRAP_DEADLINE(clockReadLock, "pthread_rwlock_clockrdlock", 2)
CUINT_WRAP_DEADLINE(clockWriteLock, "pthread_rwlock_clockwrlock", 2)
CUINT_WRAP_DEADLINE(timedJoin, "pthread_timedjoin_np", 2)
CUINT_WRAP_DEADLINE(clockJoin, "pthread_clockjoin_np", 3)
CUINT_WRAP_DEADLINE(semTimedwait, "sem_timedwait", 1)
CUINT_WRAP_DEADLINE(semClockwait, "sem_clockwait", 2)
CUINT_WRAP_DEADLINE(cndTimedwait, "cnd_timedwait", 2)
CUINT_WRAP_DEADLINE(mtxTimedlock, "mtx_timedlock", 1)
CUINT_WRAP_DEADLINE(queueSend, "mq_timedsend", 4)
CUINT_WRAP_DEADLINE(queueReceive, "mq_timedreceive", 4)
CUINT_WRAP_TIMER(setTimer, "timer_settime", timer_t)
CUINT_WRAP_TIMER(setTimerFile, "timerfd_settime", int)
CUINT_WRAP_FUTURE(futureWait, "19_M_futex_wait_until")
CUINT_WRAP_FUTURE(futureWaitSteady, "26_M_futex_wait_until_steady")

} // namespace cuint
