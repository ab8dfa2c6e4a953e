// Work that may be waiting for the program is not waited for with the program
// held, but for ever longer, and ever more rarely.
#ifndef CUINT_SUPPORT_BACKOFF_H
#define CUINT_SUPPORT_BACKOFF_H

#include "support/Clock.h"

#include <algorithm>

namespace cuint {

class Backoff {
public:
  /// How long the attempt that begins now may hold the program.
  Duration begin() {
    MayHold = Clock::now() >= NextHold;
    return MayHold ? Length : Duration::zero();
  }
  void end(bool HasSucceeded, bool IsUrgent) {
    if (HasSucceeded) {
      *this = {};
    } else if (MayHold) {
      NextHold = Clock::now() + Length * (IsUrgent ? 1 : 20);
      Length *= 2;
    } else if (IsUrgent) {
      NextHold = std::min(NextHold, Clock::now() + Length / 2);
    }
  }

private:
  Duration Length = std::chrono::milliseconds(100);
  Clock::time_point NextHold;
  bool MayHold = false;
};

} // namespace cuint

#endif // CUINT_SUPPORT_BACKOFF_H
