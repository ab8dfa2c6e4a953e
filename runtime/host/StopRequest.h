// Turns a signal into a request to save and exit.
#ifndef CUINT_HOST_STOPREQUEST_H
#define CUINT_HOST_STOPREQUEST_H

#include "support/Log.h"

#include <optional>
#include <set>

namespace cuint {

struct StopRequest {
  int Signal;
  Clock::time_point Received;
};

/// Installs the handlers, and runs Watch on a thread of the runtime's own.
/// Signals after the first change nothing.
void listenForStop(const std::set<int> &Signals, void (*Watch)());

/// As if that signal had come.
void requestStop(int Signal);
/// Whether the program has made it. A signal replaces such a request.
bool isOwn(const std::optional<StopRequest> &Request);
/// False if no such request is pending.
bool withdrawOwnStop();
/// Cuts the current or the next sleepUnlessStopped() short.
void wakeCoordinator();

/// Returns early when the first signal comes, and at once after that.
void sleepUnlessStopped(Duration Time);

/// Whether the calling thread is in a handler of any signal. It is slow.
bool isInSignalHandler();

/// Gives the signals back their earlier meaning, in a forked child.
void stopListening();

/// Warns if the program has replaced one of the handlers.
void checkStopHandlers();

/// Warns if the calling thread blocks one of the signals.
void checkStopMask();

std::optional<StopRequest> pendingStop();

/// While one exists, its thread has promised to watch pendingStop().
class StopDeferral {
public:
  StopDeferral();
  StopDeferral(const StopDeferral &) = delete;
  StopDeferral &operator=(const StopDeferral &) = delete;
  ~StopDeferral();
};

} // namespace cuint

#endif // CUINT_HOST_STOPREQUEST_H
