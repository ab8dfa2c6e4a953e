// The program's other threads, as far as the system tells of them.
#ifndef CUINT_HOST_THREADS_H
#define CUINT_HOST_THREADS_H

#include "support/Digest.h"

#include <functional>
#include <optional>
#include <vector>

namespace cuint {

/// Runs Start. The threads that it leaves running are not the program's.
void attributeThreadsToMpi(const std::function<void()> &Start);

bool programHasSecondThread();

/// A thread of the program's that is not waiting for something to do.
struct AwakeThread {
  unsigned long Id;
  /// It is in a timed sleep, and not running or writing.
  bool IsAsleep;
};

/// Lists such threads other than the caller. It takes a microsecond while the
/// program has only one thread.
std::vector<AwakeThread> awakeThreads();

/// Tells whether a thread other than the one that made it could have written
/// memory.
class ThreadWatch {
public:
  /// Waits a little for the other threads to sleep, as idle workers soon do.
  ThreadWatch();
  bool anyHasRun() const;

private:
  unsigned long Own;
  /// The other threads' activity once they all slept; none if they did not.
  std::optional<Digest> AtRest;
};

} // namespace cuint

#endif // CUINT_HOST_THREADS_H
