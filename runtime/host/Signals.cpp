#include "host/Signals.h"

#include "host/HandlerWatch.h"
#include "host/KernelAction.h"
#include "host/LibcHooks.h"
#include "host/MappedFile.h"
#include "host/StopRequest.h"
#include "host/Waits.h"
#include "support/Algorithms.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <utility>

namespace cuint {
namespace {

/// By these, users and schedulers tell a program to end.
constexpr std::array EndingSignals{SIGHUP,  SIGINT,  SIGTERM,
                                   SIGUSR1, SIGUSR2, SIGXCPU};

struct WatchedSignal {
  bool IsWatched;
  bool IsStop;
  struct sigaction Program;
  /// The program takes it by sigwait() or from a signalfd.
  std::atomic<bool> IsAwaited;
  /// It has come during a stop, and the program has yet to get it.
  std::atomic<bool> IsHeldBack;
  /// A stop has saved, and the program gets this signal at once.
  std::atomic<bool> IsHandedOver;
  /// One more than the program's signalfd for it, and that one's whole mask.
  int Queue;
  uint64_t QueueMask;
};

// All constant-initialised and trivially destroyed: they are in use before
// the program's constructors and after its destructors.
std::array<WatchedSignal, NSIG> Watched;
pid_t Listener = 0;
/// glibc's code that returns from a handler.
void (*Restorer)() = nullptr;

std::atomic<int> LastTaken{0};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is a constant
std::atomic<Clock::time_point> LastTakenAt{Clock::time_point()};
std::atomic<bool> HadChildAtStop{false};
/// The depth of OutsideProgram at which the program's handler runs.
thread_local unsigned ProgramDepth = 0;

uint64_t bitsOf(const sigset_t &Set) {
  uint64_t Bits = 0;
  std::memcpy(&Bits, &Set, sizeof Bits);
  return Bits;
}

bool stopsJob(int Signal) {
  return Watched[Signal].IsStop && !Watched[Signal].IsHandedOver;
}

uint64_t stopSignalBits() {
  uint64_t Bits = 0;
  for (int Signal = 1; Signal < NSIG; ++Signal)
    Bits |= stopsJob(Signal) ? bitOf(Signal) : 0;
  return Bits;
}

bool isHandler(const struct sigaction &Action) {
  return Action.sa_handler != SIG_DFL && Action.sa_handler != SIG_IGN;
}

int setKernelAction(int Signal, const struct sigaction *New,
                    struct sigaction *Old) {
  KernelAction Given{};
  KernelAction Found{};
  if (New)
    Given = {New->sa_sigaction,
             static_cast<unsigned>(New->sa_flags) | HasRestorer, Restorer,
             bitsOf(New->sa_mask)};
  if (!exchangeKernelAction(Signal, New ? &Given : nullptr, &Found))
    return -1;
  if (Old) {
    *Old = {};
    Old->sa_sigaction = Found.Handler;
    Old->sa_flags = static_cast<int>(Found.Flags);
    Old->sa_restorer = Found.Restorer;
    std::memcpy(&Old->sa_mask, &Found.Mask, sizeof Found.Mask);
  }
  return 0;
}

void onSignal(int Signal, siginfo_t *Info, void *Context);

/// Tells the kernel how to call onSignal(), going by the program's action.
void install(int Signal) {
  struct sigaction Action = Watched[Signal].Program;
  const bool Stops = stopsJob(Signal);
  // A child inherits a signal that is ignored.
  if (Stops || Action.sa_handler != SIG_IGN) {
    if (Stops || !isHandler(Action))
      Action.sa_flags |= SA_RESTART;
    Action.sa_flags = (Action.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    Action.sa_sigaction = onSignal;
  }
  setKernelAction(Signal, &Action, nullptr);
}

void noteTaken(int Signal) {
  if (Watched[Signal].IsStop || isAmong(Signal, EndingSignals)) {
    LastTakenAt = Clock::now();
    LastTaken = Signal;
  }
}

/// Does what the kernel would have done without the runtime.
void deliver(int Signal, siginfo_t *Info, void *Context) {
  const struct sigaction Action = Watched[Signal].Program;
  if (!isHandler(Action)) {
    setKernelAction(Signal, &Action, nullptr);
    raise(Signal);
    return;
  }
  noteTaken(Signal);
  if ((Action.sa_flags & SA_RESETHAND) != 0)
    Watched[Signal].Program.sa_handler = SIG_DFL;
  const unsigned Before = std::exchange(ProgramDepth, OutsideProgram::depth());
  if ((Action.sa_flags & SA_SIGINFO) != 0)
    Action.sa_sigaction(Signal, Info, Context);
  else
    Action.sa_handler(Signal);
  ProgramDepth = Before;
}

/// Returns true if the signal is the runtime's for now.
bool holdBack(int Signal) {
  if (Watched[Signal].IsHandedOver || getpid() != Listener)
    return false;
  // A scheduler signals "sim | tee" as a whole, and tee may be the first to go.
  for (int Waits = Signal == SIGPIPE && !isHandler(Watched[Signal].Program) ? 25
                                                                            : 0;
       Waits != 0 && !pendingStop(); --Waits)
    poll(nullptr, 0, 10);
  if (!Watched[Signal].IsStop && (!pendingStop() || isOwn(pendingStop())))
    return false;
  Watched[Signal].IsHeldBack = Signal != SIGPIPE;
  if (Watched[Signal].IsStop) {
    siginfo_t Unused;
    HadChildAtStop =
        HadChildAtStop || syscall(SYS_waitid, P_ALL, 0, &Unused,
                                  WEXITED | WNOHANG | WNOWAIT, nullptr) == 0;
    requestStop(Signal);
  }
  return true;
}

void onSignal(int Signal, siginfo_t *Info, void *Context) {
  const int SavedErrno = errno;
  const bool IsServed =
      Signal == SIGBUS
          ? Info->si_code > 0 && MappedFile::absorbFault(Info->si_addr)
          : holdBack(Signal);
  if (IsServed && Signal != SIGBUS)
    continueWait(*static_cast<ucontext_t *>(Context));
  errno = SavedErrno;
  if (!IsServed)
    deliver(Signal, Info, Context);
}

int replacedSigaction(int Signal, const struct sigaction *New,
                      struct sigaction *Old) {
  // glibc keeps the signals between the classic and the real-time ones.
  if (Signal <= 0 || Signal >= NSIG ||
      (Signal > SIGSYS && Signal < __SIGRTMIN + 2)) {
    errno = EINVAL;
    return -1;
  }
  WatchedSignal &Entry = Watched[Signal];
  // A child of vfork() shares this memory.
  if (!Entry.IsWatched || getpid() != Listener)
    return setKernelAction(Signal, New, Old);
  const struct sigaction Before = Entry.Program;
  if (New) {
    Entry.Program = *New;
    install(Signal);
  }
  if (Old)
    *Old = Before;
  return 0;
}

int replacedSigtimedwait(const sigset_t *Set, siginfo_t *Info,
                         const timespec *Limit) {
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (Watched[Signal].IsWatched && (bitsOf(*Set) & bitOf(Signal)) != 0)
      Watched[Signal].IsAwaited = true;
  for (;;) {
    const int Signal = static_cast<int>(waitThrough(Limit, [&](timespec *Left) {
      return SystemCall(SYS_rt_sigtimedwait, Set, Info, Left, sizeof(uint64_t));
    }));
    if (Signal > 0 && Watched[Signal].IsWatched && holdBack(Signal))
      continue;
    if (Signal > 0)
      noteTaken(Signal);
    // glibc hides that raise() uses tkill.
    if (Signal > 0 && Info && Info->si_code == SI_TKILL)
      Info->si_code = SI_USER;
    return Signal;
  }
}

// The program's reader would race with the runtime for a stop signal, so its
// queue gets those only once they are handed over.
int replacedSignalfd(int Queue, const sigset_t *Set, int Flags) {
  const uint64_t Wanted = bitsOf(*Set);
  const uint64_t Withheld =
      getpid() != Listener ? 0 : Wanted & stopSignalBits();
  const uint64_t Mask = Wanted & ~Withheld;
  const int Made = static_cast<int>(
      syscall(SYS_signalfd4, Queue, &Mask, sizeof Mask, Flags));
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (WatchedSignal &Entry = Watched[Signal];
        Made >= 0 && (Withheld & bitOf(Signal)) != 0) {
      Entry.Queue = Made + 1;
      Entry.QueueMask = Wanted;
      Entry.IsAwaited = true;
    }
  return Made;
}

void setHandedOver(bool Value) {
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (Watched[Signal].IsStop) {
      Watched[Signal].IsHandedOver = Value && programTakes(Signal);
      install(Signal);
    }
  const uint64_t Stops = stopSignalBits();
  for (const WatchedSignal &Entry : Watched)
    if (const uint64_t Mask = Entry.QueueMask & ~Stops; Entry.Queue != 0)
      syscall(SYS_signalfd4, Entry.Queue - 1, &Mask, sizeof Mask, 0);
  sigset_t Others;
  sigfillset(&Others);
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (stopsJob(Signal))
      sigdelset(&Others, Signal);
  pthread_sigmask(SIG_SETMASK, &Others, nullptr);
}

} // namespace

/// Notes the program's actions for the signals that are not watched yet.
static void chooseSignals(const std::set<int> &StopSignals) {
  for (int Signal = 1; Signal < NSIG; ++Signal) {
    WatchedSignal &Entry = Watched[Signal];
    Entry.IsStop = StopSignals.count(Signal) != 0;
    if ((Entry.IsStop || isAmong(Signal, EndingSignals) || Signal == SIGPIPE ||
         Signal == SIGBUS) &&
        !std::exchange(Entry.IsWatched, true))
      setKernelAction(Signal, nullptr, &Entry.Program);
  }
}

static void installAll() {
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (Watched[Signal].IsWatched)
      install(Signal);
}

void forgetStop() {
  withdrawStop();
  HadChildAtStop = false;
  for (WatchedSignal &Entry : Watched)
    Entry.IsHeldBack = false;
}

void changeStopSignals(const std::set<int> &StopSignals) {
  chooseSignals(StopSignals);
  installAll();
  receiveStopSignals();
}

uint64_t ignoredSignals() {
  uint64_t Bits = 0;
  for (int Signal = 1; Signal <= SIGSYS; ++Signal)
    if (struct sigaction Action{};
        replacedSigaction(Signal, nullptr, &Action) == 0 &&
        Action.sa_handler == SIG_IGN)
      Bits |= bitOf(Signal);
  return Bits;
}

void ignoreByDefault(uint64_t Signals) {
  for (int Signal = 1; Signal <= SIGSYS; ++Signal)
    if (struct sigaction Action{};
        (Signals & bitOf(Signal)) != 0 && Signal != SIGCHLD &&
        replacedSigaction(Signal, nullptr, &Action) == 0 &&
        Action.sa_handler == SIG_DFL) {
      Action.sa_handler = SIG_IGN;
      replacedSigaction(Signal, &Action, nullptr);
    }
}

bool stopHasFoundChild() { return HadChildAtStop; }

bool mayBeEndingOnSignal() {
  return LastTaken != 0 &&
         (Watched[LastTaken].IsStop ||
          Clock::now() - LastTakenAt.load() <
              (pendingStop() ? std::chrono::seconds(10) : TimeToObeySignal));
}

void watchSignals(const std::set<int> &StopSignals) {
  Listener = getpid();
  chooseSignals(StopSignals);
  // Only an action that glibc has set shows its restorer.
  struct sigaction Sample{};
  Sample.sa_sigaction = onSignal;
  Sample.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(*StopSignals.begin(), &Sample, nullptr);
  setKernelAction(*StopSignals.begin(), nullptr, &Sample);
  Restorer = Sample.sa_restorer;
  installAll();
  try {
    hookLibc({{"sigaction", replacedSigaction},
              {"sigtimedwait", replacedSigtimedwait},
              {"signalfd", replacedSignalfd}});
  } catch (const Failure &Error) {
    warn(std::string("a stop signal saves nothing if the program handles it "
                     "itself, since ") +
         Error.what());
  }
}

void stopWatchingSignals() {
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (struct sigaction Current{};
        std::exchange(Watched[Signal].IsWatched, false) &&
        setKernelAction(Signal, nullptr, &Current) == 0 &&
        Current.sa_sigaction == onSignal)
      setKernelAction(Signal, &Watched[Signal].Program, nullptr);
}

void receiveStopSignals() { setHandedOver(false); }

bool programTakes(int Signal) {
  return Signal > 0 &&
         (isHandler(Watched[Signal].Program) || Watched[Signal].IsAwaited);
}

void handSignalsToProgram() {
  setHandedOver(true);
  noteTaken(pendingStop().value_or(StopRequest{}).Signal);
  withdrawStop();
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (Watched[Signal].IsHeldBack.exchange(false))
      kill(getpid(), Signal);
}

int signalTakenByProgram() { return LastTaken; }

bool isInSignalHandler() { return hasSignalFrame(); }

bool isInProgram() { return OutsideProgram::depth() == ProgramDepth; }

} // namespace cuint
