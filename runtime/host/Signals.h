// Stands between the program and the signals that can end it. The program sets
// and sees its own actions as usual, but the kernel calls the runtime first. So
// a stop signal always saves, and nothing ends the job while it does.
#ifndef CUINT_HOST_SIGNALS_H
#define CUINT_HOST_SIGNALS_H

#include <set>

#include "support/Clock.h"

namespace cuint {

/// Takes over the signals. Those in StopSignals become requests to stop.
void watchSignals(const std::set<int> &StopSignals);
/// In a restored process: drops the stop that the saved one was serving. It is
/// safe while other threads are stopped anywhere.
void forgetStop();
/// Takes over a new run's StopSignals, which the calling thread then receives.
void changeStopSignals(const std::set<int> &StopSignals);

/// Whether the process had a child when a stop signal came, which may have
/// ended that child too.
bool stopHasFoundChild();

/// Returns those that the program ignores, as bits.
uint64_t ignoredSignals();
/// Ignores each of those for which the program has set no action.
void ignoreByDefault(uint64_t Signals);

/// A program that has been given a signal to end may take this long over it.
constexpr Duration TimeToObeySignal = std::chrono::minutes(5);
/// Whether the program has taken a stop signal, or lately another that may have
/// told it to end. A stop has more to lose, and so allows it less time.
bool mayBeEndingOnSignal();

/// Gives the signals back to the program, in a forked child.
void stopWatchingSignals();
/// Has the calling thread, one of the runtime's, take the stop signals in case
/// all others block them.
void receiveStopSignals();

/// Whether the program has a handler for that signal, or waits for it.
bool programTakes(int Signal);
/// Withdraws the pending stop, and gives the program the signals that have been
/// held back. Until this thread calls receiveStopSignals() again, the stop
/// signals that the program takes go to it at once.
void handSignalsToProgram();
/// Returns the last signal that the program has taken and that may have told it
/// to end early, or 0.
int signalTakenByProgram();

/// Whether the calling thread is in a handler of any signal. It is slow.
bool isInSignalHandler();
/// Whether the calling thread runs the program's code: outside the runtime, or
/// in a handler that has interrupted it.
bool isInProgram();

} // namespace cuint

#endif // CUINT_HOST_SIGNALS_H
