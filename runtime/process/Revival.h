// What the kernel knows of the process and its threads, kept in the process's
// own memory, and the first code that runs once that memory has been restored.
#ifndef CUINT_PROCESS_REVIVAL_H
#define CUINT_PROCESS_REVIVAL_H

#include "store/ProcessState.h"
#include "support/Wakeup.h"

#include <array>
#include <sched.h>
#include <ucontext.h>

namespace cuint {

/// It lies on its thread's stack.
struct ThreadRecord {
  /// Where the thread goes on in a restored process.
  ucontext_t Context;
  uint64_t Pointer;
  uint64_t RobustList;
  size_t RobustSize;
  pid_t *ShownId;
  uint64_t Pending;
  /// The signals that the program has the thread block.
  uint64_t Blocked;
  cpu_set_t Cores;
  std::array<char, 16> Name;
  bool IsMain;
  ThreadRecord *Next;
};

/// Fills in all of the calling thread's record but Context, Blocked and Next.
void describeThread(ThreadRecord &Own);

/// Notes the rest, while the program's threads are held. Throws Failure if the
/// process has what an image cannot carry.
void prepareRevival(ProcessState &Saved);

/// Completes that, while no other thread runs. First is the list of all
/// threads.
void setRevivalPoint(ProcessState &Saved, ThreadRecord *First);

/// In a restored process, waits until all threads are back, and returns what
/// replaceProcess() has handed over. It returns null in the saved process, and
/// the next time.
const void *takeHandover();

/// Sends the signals again that were pending at the save, and sets the timers.
void resumeSignals();

/// Returns the place of a thread's rseq area from its FS, and its size; 0 for
/// the size if the C library registers none.
std::pair<int64_t, unsigned> rseqArea();
constexpr unsigned RseqSignature = 0x53053053;

} // namespace cuint

#endif // CUINT_PROCESS_REVIVAL_H
