// Holds the process's other threads in a signal handler, from which they go on
// either in this process or in one that is restored from its image.
//
// The program's threads are held for all of a save or a restore, each at a
// place where it keeps nobody from using the C library or the driver. The
// helpers, which are the driver's threads and the store's, stop only for the
// instant of the copy.
#ifndef CUINT_PROCESS_THREADHOLD_H
#define CUINT_PROCESS_THREADHOLD_H

#include "store/ProcessState.h"
#include "support/Clock.h"

#include <functional>

namespace cuint {

/// Only one may exist at a time.
class ThreadHold {
public:
  /// Holds the program's threads. Throws Failure if that takes longer.
  explicit ThreadHold(Duration Patience);
  ThreadHold(const ThreadHold &) = delete;
  ~ThreadHold() { release(); }

  /// Stops the helpers too, and calls Copy, which must copy the process's
  /// memory. It then returns null. In a process that is restored from that
  /// copy, it calls Revived and returns again, with what has been handed over.
  /// Neither function may allocate or take a lock. Throws Failure.
  const void *freeze(ProcessState &Saved, const std::function<void()> &Copy,
                     const std::function<void()> &Revived);

  /// Leaves the threads held until the process ends.
  void keepForGood() { IsForGood = true; }

private:
  /// Returns the thread that would not be held, or 0.
  pid_t holdProgram(Clock::time_point Deadline);
  bool stopHelpers(Clock::time_point Deadline);
  void release();

  /// The program's threads have the first slots, and the helpers the next.
  size_t ProgramSlots = 0;
  size_t UsedSlots = 0;

  bool IsForGood = false;
};

} // namespace cuint

#endif // CUINT_PROCESS_THREADHOLD_H
