// Turns a signal into a request to save and exit.
#ifndef CUINT_CONTROL_STOPREQUEST_H
#define CUINT_CONTROL_STOPREQUEST_H

#include "support/Log.h"

#include <optional>
#include <set>

namespace cuint {

struct StopRequest {
  int Signal;
  Clock::time_point Received;
};

/// Installs the handlers, and starts a thread that calls Serve on the first
/// signal, once no StopDeferral exists. Later signals change nothing.
void listenForStop(const std::set<int> &Signals,
                   void (*Serve)(const StopRequest &));

/// Gives the signals back their earlier meaning, in a forked child.
void stopListening();

/// Warns if the program has replaced one of the handlers.
void checkStopHandlers();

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

#endif // CUINT_CONTROL_STOPREQUEST_H
