// Waits at a mark for the program's other threads to write what they have been
// handed. A jump to the mark would lose a frame that is still on its way.
//
// At a mark, the runtime waits until the program's other threads are waiting
// for work, so that a writer thread's frame is not lost. A thread that sleeps
// and polls counts as done after a second without a write. If one is still
// writing after 10 s, the mark is passed over.
#ifndef CUINT_FILES_WRITERTHREADS_H
#define CUINT_FILES_WRITERTHREADS_H

#include "files/FileWatch.h"

#include <set>

namespace cuint {

class WriterThreads {
public:
  /// Returns false if they are still writing after ten seconds.
  bool await(const FileWatch &Watch);
  /// Any thread may ask.
  bool isWaiting() const { return IsWaiting; }

private:
  /// The threads that keep a log by the clock.
  std::set<unsigned long> Unrelated;
  std::atomic<bool> IsWaiting{false};
};

} // namespace cuint

#endif // CUINT_FILES_WRITERTHREADS_H
