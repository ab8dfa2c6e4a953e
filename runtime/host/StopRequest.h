// The request to save and exit, which a signal, `cuint` or the program makes.
#ifndef CUINT_HOST_STOPREQUEST_H
#define CUINT_HOST_STOPREQUEST_H

#include "support/Log.h"
#include "support/Wakeup.h"

#include <optional>

namespace cuint {

struct StopRequest {
  int Signal;
  Clock::time_point Received;
};

/// Asks for a stop in the name of that signal. Requests after the first change
/// nothing. It is safe in a signal handler.
void requestStop(int Signal);
/// Whether the program has made the request. A signal replaces such a request.
bool isOwn(const std::optional<StopRequest> &Request);
/// Returns false unless the program's own request was pending.
bool withdrawOwnStop();
void withdrawStop();

/// The coordinator sleeps on this. A stop request wakes it, and so must all
/// else that it should attend to.
inline Wakeup CoordinatorAlarm;

std::optional<StopRequest> pendingStop();
/// Returns zero if no stop is pending.
Duration timeSinceStop();

} // namespace cuint

#endif // CUINT_HOST_STOPREQUEST_H
