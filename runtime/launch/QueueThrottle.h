// Keeps a device's queue short. A checkpoint has to wait for all that is
// queued, and a program can queue a thousand launches in no time.
#ifndef CUINT_LAUNCH_QUEUETHROTTLE_H
#define CUINT_LAUNCH_QUEUETHROTTLE_H

#include "cuda/Driver.h"

#include <deque>
#include <vector>

namespace cuint {

class QueueThrottle {
public:
  explicit QueueThrottle(Duration Latency) : BatchTime(Latency / 4) {}

  /// Notes work queued on Stream. Expected is zero if its time is not known.
  void queued(CUstream Stream, Duration Expected);
  /// Whether the program should wait before it queues more. With MayBeBlocked,
  /// the queue may be waiting for the program, so this is not true for long.
  bool isAhead(bool MayBeBlocked);
  /// Whether all that was queued on other streams is done.
  bool isIdleBut(CUstream Stream) const;
  /// Forgets a stream that is being destroyed.
  void forget(CUstream Stream);

private:
  struct End {
    CUstream Stream;
    Owned<CUevent> Event;
  };

  void closeBatch();

  Duration BatchTime;
  /// How many calls take about BatchTime.
  unsigned BatchSize = 8;
  unsigned Calls = 0;
  Duration Load{0};
  std::vector<CUstream> Streams;
  Clock::time_point BatchStart = Clock::now();
  /// For each batch that is not done, an event at the end of each of its
  /// streams.
  std::deque<std::vector<End>> Batches;
  bool IsBlocked = false;
};

} // namespace cuint

#endif // CUINT_LAUNCH_QUEUETHROTTLE_H
