// Turns a signal into a request to save and exit.
#ifndef CUINT_HOST_STOPREQUEST_H
#define CUINT_HOST_STOPREQUEST_H

#include "support/Log.h"
#include "support/Wakeup.h"

#include <optional>
#include <set>

namespace cuint {

struct StopRequest {
  int Signal;
  Clock::time_point Received;
};

/// Installs the signals' handlers. Signals after the first change nothing.
void listenForStop(const std::set<int> &Signals);

/// Acts as if that signal had come.
void requestStop(int Signal);
/// Whether the program has made the request. A signal replaces such a request.
bool isOwn(const std::optional<StopRequest> &Request);
/// Returns false unless the program's own request was pending.
bool withdrawOwnStop();

/// The coordinator sleeps on this. A stop request wakes it, and so must all
/// else that it should attend to.
inline Wakeup CoordinatorAlarm;

/// Whether the calling thread is in a handler of any signal. It is slow.
bool isInSignalHandler();

/// Gives the signals back their earlier meaning, in a forked child.
void stopListening();

/// Warns if the program has replaced one of the handlers.
void checkStopHandlers();

/// Warns if the calling thread blocks one of the signals.
void checkStopMask();

std::optional<StopRequest> pendingStop();
/// Returns zero if no stop is pending.
Duration timeSinceStop();

} // namespace cuint

#endif // CUINT_HOST_STOPREQUEST_H
