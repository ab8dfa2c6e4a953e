// Tells when a thread is in the program's handler of a timer's or a user's
// signal, as for a progress report. That comes at another moment in each run,
// and may have interrupted malloc.
#ifndef CUINT_REPLAY_HANDLERWATCH_H
#define CUINT_REPLAY_HANDLERWATCH_H

#include "support/Clock.h"

namespace cuint {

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
  /// Until it is known, no reading is taken for a handler's, lest it be a seed.
  unsigned AlwaysBlocked = ~0U;
  Clock::time_point Expires;
};

} // namespace cuint

#endif // CUINT_REPLAY_HANDLERWATCH_H
