#include "control/StopRequest.h"

#include "control/Options.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <semaphore.h>
#include <thread>

namespace cuint {
namespace {

// All constant-initialised and trivially destroyed: they are in use before
// the program's constructors and after its destructors.
std::atomic<Clock::rep> ReceivedAt{0};
std::atomic<int> ReceivedSignal{0};
sem_t Wake;
std::recursive_mutex Deferral;
std::array<std::optional<struct sigaction>, NSIG> Displaced;

void onSignal(int Signal) {
  const int SavedErrno = errno;
  Clock::rep Never = 0;
  if (ReceivedAt.compare_exchange_strong(
          Never, Clock::now().time_since_epoch().count())) {
    ReceivedSignal = Signal;
    sem_post(&Wake);
  }
  errno = SavedErrno;
}

} // namespace

void listenForStop(const std::set<int> &Signals,
                   void (*Serve)(const StopRequest &)) {
  sem_init(&Wake, 0, 0);

  // The new thread must not take signals that are meant for the program.
  sigset_t Others;
  sigset_t Before;
  sigfillset(&Others);
  pthread_sigmask(SIG_SETMASK, &Others, &Before);
  std::thread([Serve] {
    pthread_setname_np(pthread_self(), "cuint-stop");
    while (sem_wait(&Wake) != 0) {
    }
    const StopDeferral Turn;
    if (const auto Request = pendingStop())
      Serve(*Request);
  }).detach();
  pthread_sigmask(SIG_SETMASK, &Before, nullptr);

  struct sigaction Action{};
  Action.sa_handler = onSignal;
  Action.sa_flags = SA_RESTART;
  for (const int Signal : Signals)
    sigaction(Signal, &Action, &Displaced[Signal].emplace());
}

void stopListening() {
  for (int Signal = 1; Signal < NSIG; ++Signal) {
    const auto &Earlier = Displaced[Signal];
    struct sigaction Current{};
    if (Earlier && sigaction(Signal, nullptr, &Current) == 0 &&
        Current.sa_handler == onSignal)
      sigaction(Signal, &*Earlier, nullptr);
  }
}

void checkStopHandlers() {
  for (int Signal = 1; Signal < NSIG; ++Signal) {
    struct sigaction Current{};
    if (Displaced[Signal] && sigaction(Signal, nullptr, &Current) == 0 &&
        Current.sa_handler != onSignal)
      warnOnce("the program handles " + signalName(Signal) +
               " itself, so that signal will not save a checkpoint; name "
               "another in CUINT_SIGNALS");
  }
}

std::optional<StopRequest> pendingStop() {
  const int Signal = ReceivedSignal;
  if (Signal == 0)
    return std::nullopt;
  return StopRequest{Signal, Clock::time_point(Clock::duration(ReceivedAt))};
}

StopDeferral::StopDeferral() { Deferral.lock(); }

StopDeferral::~StopDeferral() { Deferral.unlock(); }

} // namespace cuint
