#include "host/StopRequest.h"

#include "host/HandlerWatch.h"
#include "support/Options.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <unistd.h>

namespace cuint {
namespace {

// All constant-initialised and trivially destroyed: they are in use before
// the program's constructors and after its destructors.
std::atomic<Duration::rep> ReceivedAt{0};
std::atomic<int> ReceivedSignal{0};

std::array<std::optional<struct sigaction>, NSIG> Earlier;
pid_t Listener = 0;

void onSignal(int Signal) {
  const int SavedErrno = errno;
  if (const auto &Action = Earlier[Signal]; Action && getpid() != Listener) {
    // A child can be signalled before its fork handlers have run.
    sigaction(Signal, &*Action, nullptr);
    raise(Signal);
  } else {
    requestStop(Signal);
  }
  errno = SavedErrno;
}

bool isDisplaced(int Signal) {
  struct sigaction Current{};
  return sigaction(Signal, nullptr, &Current) == 0 &&
         Current.sa_handler != onSignal;
}

} // namespace

void listenForStop(const std::set<int> &Signals) {
  Listener = getpid();
  struct sigaction Action{};
  Action.sa_handler = onSignal;
  Action.sa_flags = SA_RESTART;
  for (const int Signal : Signals)
    sigaction(Signal, &Action, &Earlier[Signal].emplace());
}

void requestStop(int Signal) {
  for (int Old = ReceivedSignal;
       Old == 0 || (Old == OwnRequest && Signal != OwnRequest);) {
    ReceivedAt = Clock::now().time_since_epoch().count();
    if (ReceivedSignal.compare_exchange_strong(Old, Signal)) {
      CoordinatorAlarm.wakeAll();
      return;
    }
  }
}

bool isOwn(const std::optional<StopRequest> &Request) {
  return Request && Request->Signal == OwnRequest;
}

bool withdrawOwnStop() {
  int Own = OwnRequest;
  return ReceivedSignal.compare_exchange_strong(Own, 0);
}

bool isInSignalHandler() {
  if (hasSignalFrame())
    return true;
  // The handler may have no unwind tables.
  sigset_t Blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &Blocked);
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (Earlier[Signal] && isDisplaced(Signal) &&
        sigismember(&Blocked, Signal) == 1)
      return true;
  return false;
}

void stopListening() {
  for (int Signal = 1; Signal < NSIG; ++Signal) {
    const auto &Action = Earlier[Signal];
    if (Action && !isDisplaced(Signal))
      sigaction(Signal, &*Action, nullptr);
  }
}

void checkStopHandlers() {
  for (int Signal = 1; Signal < NSIG; ++Signal) {
    if (Earlier[Signal] && isDisplaced(Signal))
      warnOnce("the program handles " + signalName(Signal) +
               " itself, so that signal will not save a checkpoint; name "
               "another in CUINT_SIGNALS");
  }
}

void checkStopMask() {
  sigset_t Blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &Blocked);
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (Earlier[Signal] && sigismember(&Blocked, Signal) == 1)
      warnOnce(
          "the program blocks " + signalName(Signal) +
          "; if it does so in all threads, or takes the signal itself, that "
          "will not save a checkpoint; name another in CUINT_SIGNALS");
}

Duration timeSinceStop() {
  const std::optional<StopRequest> Stop = pendingStop();
  return Stop ? Clock::now() - Stop->Received : Duration::zero();
}

std::optional<StopRequest> pendingStop() {
  const int Signal = ReceivedSignal;
  if (Signal == 0)
    return std::nullopt;
  return StopRequest{Signal, Clock::time_point(Clock::duration(ReceivedAt))};
}

} // namespace cuint
