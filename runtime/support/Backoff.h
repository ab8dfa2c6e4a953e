// Retries with exponential backoff. Each attempt may hold the program for twice
// as long as the last, and is followed by a time in which none holds it.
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
