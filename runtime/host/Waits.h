// Linux ends poll(), sleeps and their kin with EINTR after any signal's
// handler. The program must not notice the signals that only the runtime takes,
// so these waits go on after one.
#ifndef CUINT_HOST_WAITS_H
#define CUINT_HOST_WAITS_H

#include "host/LibcHooks.h"
#include "support/Clock.h"

#include <cerrno>
#include <optional>
#include <ucontext.h>

namespace cuint {

/// Replaces the C library's waits. Throws Failure.
void hookWaits();

/// Whether the signal with that Context found its thread waiting in the kernel.
bool wasWaiting(const ucontext_t &Context);

/// Has the wait that a signal of the runtime's has cut short go on, once its
/// handler returns. Since the handler began, the system's clocks have jumped
/// from where Before had them.
void continueWait(ucontext_t &Context, const ClockJumps &Before = clockJumps());

/// Makes a call that waits, and returns nothing if it should be made again.
std::optional<long> attemptWait(const SystemCall &Call);

/// Makes the call that Describe returns for the time that is left of Limit,
/// until the call ends by itself. A null Limit stands for none.
template <typename Callable>
long waitThrough(const timespec *Limit, const Callable &Describe) {
  const bool IsTimed = Limit && (Limit->tv_sec != 0 || Limit->tv_nsec != 0);
  const Clock::time_point Began = IsTimed ? Clock::now() : Clock::time_point();
  for (timespec Left = Limit ? *Limit : timespec{};;) {
    if (const std::optional<long> Result =
            attemptWait(Describe(Limit ? &Left : nullptr)))
      return *Result;
    // Longer limits stand for none, and would overflow.
    if (IsTimed && Limit->tv_sec < INT32_MAX)
      Left = timespecOf(std::max<int64_t>(
          0, nanosOf(*Limit) - (Clock::now() - Began).count()));
  }
}

} // namespace cuint

#endif // CUINT_HOST_WAITS_H
