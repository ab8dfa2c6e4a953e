#include "process/Revival.h"

#include "host/KernelAction.h"
#include "process/Identity.h"
#include "process/Placement.h"
#include "process/ProcFiles.h"
#include "support/Log.h"

#include <asm/prctl.h>
#include <dlfcn.h>
#include <filesystem>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>

namespace cuint {
namespace {

constexpr int GetRegisterPermissions = 0x1022;
constexpr int RequestRegisterPermission = 0x1023;
/// AMX's registers, which a process must ask for.
constexpr int TileData = 18;

struct ProcessRecord {
  ThreadRecord *Threads;
  std::array<KernelAction, NSIG> Actions;
  std::array<itimerval, 3> Timers;
  uint64_t Pending;
  uint64_t RegisterPermissions;
  std::pair<int64_t, unsigned> Rseq;
  mode_t Umask;
  ClockJumps Clocks;
  /// The cores of all threads at the save, and those of the new run.
  cpu_set_t OldCores;
  cpu_set_t NewCores;
  const void *Handover;
  std::atomic<size_t> Absent;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is a constant
ProcessRecord Kept{};

/// Returns a stack below all that the thread's context needs.
uint64_t spareStackOf(const ThreadRecord &Thread) {
  return (Thread.Context.uc_mcontext.gregs[REG_RSP] - 512) / 16 * 16;
}

int become(void *Record) {
  ThreadRecord &Own = *static_cast<ThreadRecord *>(Record);
  syscall(SYS_set_robust_list, Own.RobustList, Own.RobustSize);
  syscall(SYS_set_tid_address, Own.ShownId);
  if (const auto [Offset, Size] = Kept.Rseq; Size != 0)
    syscall(SYS_rseq, Own.Pointer + Offset, Size, 0, RseqSignature);
  prctl(PR_SET_NAME, Own.Name.data());
  const cpu_set_t Cores = moveCores(Own.Cores, Kept.OldCores, Kept.NewCores);
  syscall(SYS_sched_setaffinity, 0, sizeof Cores, &Cores);
  noteNewThread(Own.ShownId);
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if ((Own.Pending & bitOf(Signal)) != 0)
      syscall(SYS_tgkill, trueProcessId(), trueThreadId(), Signal);
  --Kept.Absent;
  return setcontext(&Own.Context);
}

/// glibc signals a thread by its old ID, which must not reach another.
bool isIdOfOther(const ThreadRecord &Own, pid_t Id) {
  for (const ThreadRecord *Each = Kept.Threads; Each; Each = Each->Next)
    if (Each != &Own && *Each->ShownId == Id)
      return true;
  return false;
}

int becomeIfIdIsFree(void *Record) {
  return isIdOfOther(*static_cast<ThreadRecord *>(Record), trueThreadId())
             ? 0
             : become(Record);
}

bool startAgain(ThreadRecord &Thread) {
  for (;;) {
    const pid_t Id = clone(becomeIfIdIsFree, pointerTo(spareStackOf(Thread)),
                           CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                               CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS,
                           &Thread, nullptr, Thread.Pointer);
    if (Id < 0 || !isIdOfOther(Thread, Id))
      return Id > 0;
    while (syscall(SYS_tgkill, trueProcessId(), Id, 0) == 0)
      sched_yield();
  }
}

void revive(const void *Handover) {
  Kept.Handover = Handover;
  noteNewProcess();
  clockJumps().Date += systemTime(CLOCK_REALTIME) - Kept.Clocks.Date;
  clockJumps().Uptime += systemTime(CLOCK_MONOTONIC) - Kept.Clocks.Uptime;
  umask(Kept.Umask);
  restoreChangedLimits();
  Kept.NewCores = {};
  syscall(SYS_sched_getaffinity, 0, sizeof Kept.NewCores, &Kept.NewCores);
  if ((Kept.RegisterPermissions >> TileData & 1) != 0)
    syscall(SYS_arch_prctl, RequestRegisterPermission, TileData);
  for (int Signal = 1; Signal < NSIG; ++Signal)
    exchangeKernelAction(Signal, &Kept.Actions[Signal], nullptr);
  ThreadRecord *Main = nullptr;
  for (ThreadRecord *Each = Kept.Threads; Each; Each = Each->Next)
    if (Each->IsMain) {
      Main = Each;
    } else if (!startAgain(*Each)) {
      constexpr std::string_view Text =
          "cuint: error: the system has too few threads for the job's image, "
          "which is kept\n";
      syscall(SYS_write, STDERR_FILENO, Text.data(), Text.size());
      syscall(SYS_exit_group, ExitStatus::Refused);
    }
  become(Main);
}

std::vector<uint64_t> readLayout() {
  const OwnStatus Status;
  // 0 stands for the break.
  std::vector<uint64_t> Layout;
  for (const size_t Field : {26, 27, 45, 46, 47, 0, 28, 48, 49, 50, 51})
    Layout.push_back(Field == 0 ? syscall(SYS_brk, 0) : Status.field(Field));
  return Layout;
}

} // namespace

std::pair<int64_t, unsigned> rseqArea() {
  const auto *const Offset =
      static_cast<ptrdiff_t *>(dlsym(RTLD_DEFAULT, "__rseq_offset"));
  const auto *const Size =
      static_cast<unsigned *>(dlsym(RTLD_DEFAULT, "__rseq_size"));
  dlerror();
  if (!Offset || !Size || *Size == 0)
    return {};
  return {*Offset, std::max(*Size, 32U)};
}

void describeThread(ThreadRecord &Own) {
  syscall(SYS_arch_prctl, ARCH_GET_FS, &Own.Pointer);
  syscall(SYS_get_robust_list, 0, &Own.RobustList, &Own.RobustSize);

  prctl(PR_GET_TID_ADDRESS, &Own.ShownId);
  prctl(PR_GET_NAME, Own.Name.data());
  syscall(SYS_sched_getaffinity, 0, sizeof Own.Cores, &Own.Cores);
  Own.IsMain = trueThreadId() == trueProcessId();
}

void prepareRevival(ProcessState &Saved) {
  if (!contentsOfFile("/proc/self/timers").empty())
    throw Failure("it has a timer of timer_create()");
  std::error_code Error;
  Saved.WorkingDirectory = std::filesystem::current_path(Error);
  if (Error)
    throw Failure("its working directory is gone");
  Saved.Layout = readLayout();
  // A timer that expires in between then comes twice, and is not lost.
  for (const int Which : {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF})
    syscall(SYS_getitimer, Which, &Kept.Timers[Which]);
  const std::string Status = contentsOfFile("/proc/self/status");
  Kept.Pending = numberAfter(Status, "ShdPnd:", 16);
  Kept.Umask = numberAfter(Status, "Umask:", 8);
  Kept.Rseq = rseqArea();
  noteChangedLimits();
  syscall(SYS_arch_prctl, GetRegisterPermissions, &Kept.RegisterPermissions);
}

void setRevivalPoint(ProcessState &Saved, ThreadRecord *First) {
  Kept.Threads = First;
  Kept.Absent = 0;
  Kept.OldCores = {};
  for (const ThreadRecord *Each = First; Each; Each = Each->Next) {
    ++Kept.Absent;
    CPU_OR(&Kept.OldCores, &Kept.OldCores, &Each->Cores);
    if (Each->IsMain) {
      Saved.Stack = spareStackOf(*Each);
      Saved.ThreadPointer = Each->Pointer;
    }
  }
  Saved.Entry = addressOf(reinterpret_cast<void *>(revive));
  // The runtime's and the driver's threads may have moved the break.
  Saved.Layout[5] = syscall(SYS_brk, 0);
  for (int Signal = 1; Signal < NSIG; ++Signal)
    exchangeKernelAction(Signal, nullptr, &Kept.Actions[Signal]);
  Kept.Clocks = {systemTime(CLOCK_REALTIME), systemTime(CLOCK_MONOTONIC)};
}

const void *takeHandover() {
  if (!Kept.Handover)
    return nullptr;
  while (Kept.Absent != 0)
    sched_yield();
  // Any other signal was only waiting for the hold's end, and was meant for the
  // process that has gone.
  uint64_t Lasting = UINT64_MAX;
  for (const ThreadRecord *Each = Kept.Threads; Each; Each = Each->Next)
    Lasting &= Each->Blocked;
  const uint64_t RealTime = ~(bitOf(SIGRTMIN) - 1);
  Kept.Pending &=
      Lasting | RealTime | bitOf(SIGALRM) | bitOf(SIGVTALRM) | bitOf(SIGPROF);
  return std::exchange(Kept.Handover, nullptr);
}

void resumeSignals() {
  for (const int Which : {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF}) {
    // An interval timer waits for its pending signal to be taken.
    itimerval &Timer = Kept.Timers[Which];
    if (!timerisset(&Timer.it_value))
      Timer.it_value = Timer.it_interval;
    syscall(SYS_setitimer, Which, &Timer, nullptr);
  }
  for (int Signal = 1; Signal < NSIG; ++Signal)
    if ((Kept.Pending & bitOf(Signal)) != 0)
      syscall(SYS_kill, trueProcessId(), Signal);
}

} // namespace cuint
