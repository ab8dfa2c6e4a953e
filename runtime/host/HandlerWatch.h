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

/// For one thread. Such a signal is blocked while its handler runs.
class HandlerWatch {
public:
  bool isInHandler();
  /// The thread is in no handler now.
  void noteOrdinaryMask();

private:
  /// A bit for each signal.
  static unsigned blockedSignals();

  unsigned Handled = 0;
  /// Until it is known, only the stack can tell.
  std::optional<unsigned> AlwaysBlocked;
  Clock::time_point Expires;
};

} // namespace cuint

#endif // CUINT_HOST_HANDLERWATCH_H
