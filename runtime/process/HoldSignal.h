// The signal that reaches every thread, since glibc keeps it for itself and
// lets no program block it.
#ifndef CUINT_PROCESS_HOLDSIGNAL_H
#define CUINT_PROCESS_HOLDSIGNAL_H

#include <csignal>
#include <string>
#include <vector>

namespace cuint {

using HoldHandler = void (*)(int Value, ucontext_t &Context);

/// Has Handler called, with all signals blocked, on each thread that
/// signalThread() reaches. The process must have started a thread before.
void takeHoldSignal(HoldHandler Handler);

/// Returns false if the thread is gone.
bool signalThread(pid_t Thread, int Value);

/// Lists the threads but for the calling one. Throws Failure.
std::vector<pid_t> otherThreads();
std::string nameOfThread(pid_t Thread);
/// Returns those that have been sent to the thread, and not to the process.
uint64_t signalsPendingFor(pid_t Thread);

/// It is safe while other threads are stopped anywhere.
size_t threadCount();

/// Blocks all signals of the calling thread, and returns its earlier mask.
uint64_t blockAllSignals();
void setSignalMask(uint64_t Mask);

} // namespace cuint

#endif // CUINT_PROCESS_HOLDSIGNAL_H
