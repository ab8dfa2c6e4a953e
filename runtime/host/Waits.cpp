#include "host/Waits.h"

#include "support/Algorithms.h"
#include "support/Range.h"

#include <csignal>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace cuint {

// The runtime's own system call instruction, so that a handler knows it.
asm(R"(
  .pushsection .text
  .hidden cuint_wait, cuint_wait_returns
  .globl cuint_wait, cuint_wait_returns
cuint_wait:
  .cfi_startproc
  mov %rdi, %rax
  mov %rsi, %r11
  mov (%r11), %rdi
  mov 8(%r11), %rsi
  mov 16(%r11), %rdx
  mov 24(%r11), %r10
  mov 32(%r11), %r8
  mov 40(%r11), %r9
  syscall
cuint_wait_returns:
  ret
  .cfi_endproc
  .popsection
)");
long enterKernel(long Number, const long *Arguments) asm("cuint_wait");
extern const char AfterKernel asm("cuint_wait_returns");

namespace {

/// A result that the kernel never gives.
constexpr long CutShort = -4000;
constexpr int InstructionSize = 2;
constexpr size_t MaskSize = sizeof(uint64_t);

// The instruction leaves its own end in RCX.
bool hasFailedWithEintr(const greg_t *Registers) {
  return Registers[REG_RCX] == Registers[REG_RIP] &&
         Registers[REG_RAX] == -EINTR;
}

bool willRestart(const greg_t *Registers) {
  return Registers[REG_RCX] == Registers[REG_RIP] + InstructionSize;
}

int futexCommand(const greg_t *Registers) {
  return static_cast<int>(Registers[REG_RSI]) & FUTEX_CMD_MASK;
}

/// glibc's timed waits for locks, conditions and semaphores are all this call.
bool isFutexWithDeadline(const greg_t *Registers) {
  return futexCommand(Registers) == FUTEX_WAIT_BITSET &&
         Registers[REG_R10] != 0 &&
         static_cast<uint32_t>(Registers[REG_R9]) == FUTEX_BITSET_MATCH_ANY;
}

bool hasOtherSignal(const ucontext_t &Context) {
  sigset_t Pending;
  sigpending(&Pending);
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if (struct sigaction Action{};
        sigismember(&Pending, Signal) == 1 &&
        sigismember(&Context.uc_sigmask, Signal) == 0 &&
        sigaction(Signal, nullptr, &Action) == 0 &&
        Action.sa_handler != SIG_DFL && Action.sa_handler != SIG_IGN)
      return true;
  return false;
}

timespec shifted(const timespec &Deadline, int64_t Nanos) {
  return Nanos == 0 || Deadline.tv_sec > UINT32_MAX
             ? Deadline
             : timespecOf(std::max<int64_t>(0, nanosOf(Deadline) + Nanos));
}

/// Returns null for a negative time, which stands for no limit.
const timespec *limitOf(int Milliseconds, timespec &&Room = {}) {
  Room = timespecOf(int64_t{Milliseconds} * 1000000);
  return Milliseconds < 0 ? nullptr : &Room;
}

long onPpoll(pollfd *Watched, nfds_t Count, const timespec *Limit,
             const sigset_t *Mask) {
  return waitThrough(Limit, [&](timespec *Left) {
    return SystemCall(SYS_ppoll, Watched, Count, Left, Mask, MaskSize);
  });
}

long onPoll(pollfd *Watched, nfds_t Count, int Milliseconds) {
  return onPpoll(Watched, Count, limitOf(Milliseconds), nullptr);
}

long onPselect(int Count, fd_set *In, fd_set *Out, fd_set *Urgent,
               const timespec *Limit, const sigset_t *Mask) {
  const std::array<uint64_t, 2> Signals{addressOf(Mask), MaskSize};
  return waitThrough(Limit, [&](timespec *Left) {
    return SystemCall(SYS_pselect6, Count, In, Out, Urgent, Left,
                      Signals.data());
  });
}

// The kernel keeps the time that is left in Limit.
long onSelect(int Count, fd_set *In, fd_set *Out, fd_set *Urgent,
              timeval *Limit) {
  return waitThrough(nullptr, [&](timespec *) {
    return SystemCall(SYS_select, Count, In, Out, Urgent, Limit);
  });
}

long onEpollPwait(int Set, void *Events, int Most, int Milliseconds,
                  const sigset_t *Mask) {
  return waitThrough(limitOf(Milliseconds), [&](timespec *Left) {
    return SystemCall(SYS_epoll_pwait, Set, Events, Most,
                      Left ? (nanosOf(*Left) + 999999) / 1000000 : -1, Mask,
                      MaskSize);
  });
}

long onEpollWait(int Set, void *Events, int Most, int Milliseconds) {
  return onEpollPwait(Set, Events, Most, Milliseconds, nullptr);
}

long sleepOn(clockid_t Which, int Flags, const timespec *Time, timespec *Left) {
  if (!Time || (Flags & TIMER_ABSTIME) == 0)
    return waitThrough(Time, [&](timespec *Rest) {
      return SystemCall(SYS_clock_nanosleep, Which, Flags, Rest, Left);
    });
  const int64_t Before = jumpOf(clockJumps(), Which);
  timespec Deadline{};
  return waitThrough(nullptr, [&](timespec *) {
    Deadline = shifted(*Time, jumpOf(clockJumps(), Which) - Before);
    return SystemCall(SYS_clock_nanosleep, Which, Flags, &Deadline, nullptr);
  });
}

int onClockNanosleep(clockid_t Which, int Flags, const timespec *Time,
                     timespec *Left) {
  if (Which == CLOCK_THREAD_CPUTIME_ID)
    return EINVAL;
  const int Before = errno;
  return sleepOn(Which, Flags, Time, Left) == 0 ? 0
                                                : std::exchange(errno, Before);
}

long onNanosleep(const timespec *Time, timespec *Left) {
  return sleepOn(CLOCK_MONOTONIC, 0, Time, Left);
}

long onPause() {
  return waitThrough(nullptr, [](timespec *) { return SystemCall(SYS_pause); });
}

long onSigsuspend(const sigset_t *Mask) {
  return waitThrough(nullptr, [&](timespec *) {
    return SystemCall(SYS_rt_sigsuspend, Mask, MaskSize);
  });
}

} // namespace

void hookWaits() {
  hookLibc({{"poll", onPoll},
            {"ppoll", onPpoll},
            {"select", onSelect},
            {"pselect", onPselect},
            {"epoll_wait", onEpollWait},
            {"epoll_pwait", onEpollPwait},
            {"clock_nanosleep", onClockNanosleep},
            {"nanosleep", onNanosleep},
            {"pause", onPause},
            {"sigsuspend", onSigsuspend}});
}

bool wasWaiting(const ucontext_t &Context) {
  const greg_t *const Registers = Context.uc_mcontext.gregs;
  if (!willRestart(Registers))
    return hasFailedWithEintr(Registers) ||
           (Registers[REG_RCX] == Registers[REG_RIP] &&
            Registers[REG_RAX] == CutShort);
  if (Registers[REG_RAX] == SYS_futex)
    return futexCommand(Registers) == FUTEX_WAIT ||
           futexCommand(Registers) == FUTEX_WAIT_BITSET;
  return isAmong(Registers[REG_RAX],
                 std::array<greg_t, 10>{SYS_read, SYS_readv, SYS_write,
                                        SYS_writev, SYS_accept, SYS_accept4,
                                        SYS_openat, SYS_flock, SYS_fcntl,
                                        SYS_recvmsg});
}

void continueWait(ucontext_t &Context, const ClockJumps &Before) {
  greg_t *const Registers = Context.uc_mcontext.gregs;
  const bool IsOwn =
      static_cast<uint64_t>(Registers[REG_RIP]) == addressOf(&AfterKernel);
  const bool HasFailed = hasFailedWithEintr(Registers);
  if (IsOwn) {
    if (HasFailed && !hasOtherSignal(Context))
      Registers[REG_RAX] = CutShort;
    return;
  }
  const bool RestartsFutex =
      willRestart(Registers) && Registers[REG_RAX] == SYS_futex;
  if ((!HasFailed && !RestartsFutex) || !isFutexWithDeadline(Registers))
    return;
  const clockid_t Which = (Registers[REG_RSI] & FUTEX_CLOCK_REALTIME) != 0
                              ? CLOCK_REALTIME
                              : CLOCK_MONOTONIC;
  // glibc uses the deadline again after a wake that was not meant for it.
  auto *const Deadline = pointerTo<timespec>(Registers[REG_R10]);
  if (const timespec Later = shifted(*Deadline, jumpOf(clockJumps(), Which) -
                                                    jumpOf(Before, Which));
      Later.tv_sec != Deadline->tv_sec || Later.tv_nsec != Deadline->tv_nsec)
    *Deadline = Later;
  if (HasFailed && !hasOtherSignal(Context)) {
    Registers[REG_RIP] -= InstructionSize;
    Registers[REG_RAX] = SYS_futex;
  }
}

// A cancellation unwinds through this frame, which must have nothing to clean
// up.
__attribute__((noinline, no_sanitize("address", "thread"))) std::optional<long>
attemptWait(const SystemCall &Call) {
  int Before = 0;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &Before);
  const long Result = enterKernel(Call.Number, Call.Arguments.data());
  pthread_setcanceltype(Before, nullptr);
  if (Result == CutShort)
    return std::nullopt;
  if (Result < 0)
    errno = static_cast<int>(-Result);
  return std::max(Result, -1L);
}

} // namespace cuint
