// Lets threads sleep until something that they depend on has changed.
#ifndef CUINT_SUPPORT_WAKEUP_H
#define CUINT_SUPPORT_WAKEUP_H

#include "support/Clock.h"

#include <atomic>
#include <climits>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace cuint {

/// An event count: take a ticket, test the condition, and then sleep with that
/// ticket. No change after the ticket is missed. Unlike a condition variable,
/// it is safe in a signal handler, and needs no mutex.
class Wakeup {
public:
  uint32_t ticket() const { return Count; }
  /// Returns after wakeAll() or that Time, and sometimes earlier.
  void sleep(uint32_t Ticket, Duration Time = std::chrono::hours(1)) {
    const timespec Limit = timespecOf(Time.count());
    ++Sleepers;
    syscall(SYS_futex, &Count, FUTEX_WAIT_PRIVATE, Ticket, &Limit);
    --Sleepers;
  }
  void wakeAll() {
    ++Count;
    if (Sleepers != 0)
      syscall(SYS_futex, &Count, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

private:
  std::atomic<uint32_t> Count{0};
  std::atomic<unsigned> Sleepers{0};
};

} // namespace cuint

#endif // CUINT_SUPPORT_WAKEUP_H
