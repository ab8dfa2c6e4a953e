#include "host/HandlerWatch.h"

#include <array>
#include <csignal>
#include <unwind.h>

namespace cuint {
namespace {

constexpr std::array ReportSignals{SIGALRM, SIGVTALRM, SIGPROF, SIGUSR1,
                                   SIGUSR2};

} // namespace

bool hasSignalFrame() {
  int WasInterrupted = 0;
  _Unwind_Backtrace(
      [](_Unwind_Context *Frame, void *Result) {
        _Unwind_GetIPInfo(Frame, static_cast<int *>(Result));
        return *static_cast<int *>(Result) != 0 ? _URC_END_OF_STACK
                                                : _URC_NO_REASON;
      },
      &WasInterrupted);
  return WasInterrupted != 0;
}

unsigned HandlerWatch::blockedSignals() {
  sigset_t Mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &Mask);
  unsigned Blocked = 0;
  for (const int Signal : ReportSignals)
    Blocked |= sigismember(&Mask, Signal) == 1 ? 1U << Signal : 0;
  return Blocked;
}

void HandlerWatch::noteOrdinaryMask() { AlwaysBlocked = blockedSignals(); }

bool HandlerWatch::isInHandler() {
  // Most programs have no such handler, and should not pay a system call for
  // each reading.
  if (const Clock::time_point Now = Clock::now(); Now >= Expires) {
    Expires = Now + std::chrono::microseconds(500);
    Handled = 0;
    for (const int Signal : ReportSignals)
      if (struct sigaction Action{}; sigaction(Signal, nullptr, &Action) == 0 &&
                                     Action.sa_handler != SIG_DFL &&
                                     Action.sa_handler != SIG_IGN)
        Handled |= 1U << Signal;
  }
  const unsigned Suspects = Handled == 0 ? 0 : blockedSignals() & Handled;
  if (Suspects == 0)
    return false;
  return AlwaysBlocked ? (Suspects & ~*AlwaysBlocked) != 0 : hasSignalFrame();
}

} // namespace cuint
