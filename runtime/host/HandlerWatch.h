// Tells when a thread is in the program's handler of a timer's or a user's
// signal, as for a progress report. That comes at another moment in each run,
// and may have interrupted malloc.
#ifndef CUINT_HOST_HANDLERWATCH_H
#define CUINT_HOST_HANDLERWATCH_H

#include "support/Clock.h"

#include <optional>

namespace cuint {

/// Whether the calling thread's stack shows a signal's handler. It is slow.
bool hasSignalFrame();

/// Watches one thread, by the signal that is blocked while its handler runs.
class HandlerWatch {
public:
  bool isInHandler();
  /// Notes the thread's signal mask, at a time when it is in no handler.
  void noteOrdinaryMask();

private:
  /// Returns a bit for each watched signal that is blocked.
  static unsigned blockedSignals();

  unsigned Handled = 0;
  /// The signals blocked outside handlers. While unknown, the stack is read.
  std::optional<unsigned> AlwaysBlocked;
  Clock::time_point Expires;
};

} // namespace cuint

#endif // CUINT_HOST_HANDLERWATCH_H
