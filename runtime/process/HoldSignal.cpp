#include "process/HoldSignal.h"

#include "host/KernelAction.h"
#include "process/Identity.h"
#include "process/ProcFiles.h"
#include "support/Log.h"

#include <filesystem>
#include <fstream>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

namespace cuint {
namespace {

constexpr int HoldSignal = __SIGRTMIN + 1;

HoldHandler OnHold = nullptr;
/// glibc's handler, by which all threads change their user.
void (*ForGlibc)(int, siginfo_t *, void *) = nullptr;

void onHoldSignal(int Signal, siginfo_t *Info, void *Context) {
  const int SavedErrno = errno;
  if (Info->si_code == SI_QUEUE)
    OnHold(Info->si_value.sival_int, *static_cast<ucontext_t *>(Context));
  else if (ForGlibc)
    ForGlibc(Signal, Info, Context);
  errno = SavedErrno;
}

} // namespace

void takeHoldSignal(HoldHandler Handler) {
  OnHold = Handler;
  KernelAction Action{};
  exchangeKernelAction(HoldSignal, nullptr, &Action);
  if (Action.Handler == onHoldSignal)
    return;
  if (!Action.Restorer)
    throw Failure("the C library has not set up its signals");
  ForGlibc = std::exchange(Action.Handler, onHoldSignal);
  Action.Flags = SA_SIGINFO | SA_RESTART | HasRestorer;
  Action.Mask = UINT64_MAX;
  exchangeKernelAction(HoldSignal, &Action, nullptr);
}

bool signalThread(pid_t Thread, int Value) {
  siginfo_t Info{};
  Info.si_code = SI_QUEUE;
  Info.si_value.sival_int = Value;
  return syscall(SYS_rt_tgsigqueueinfo, trueProcessId(), Thread, HoldSignal,
                 &Info) == 0;
}

std::vector<pid_t> otherThreads() {
  std::vector<pid_t> Found;
  std::error_code Error;
  for (std::filesystem::directory_iterator Task("/proc/self/task", Error), End;
       !Error && Task != End; Task.increment(Error))
    if (const pid_t Id = std::stoi(Task->path().filename());
        Id != trueThreadId())
      Found.push_back(Id);
  if (Error)
    throw Failure("its threads cannot be listed: " + Error.message());
  return Found;
}

std::string nameOfThread(pid_t Thread) {
  std::string Name;
  std::getline(
      std::ifstream("/proc/self/task/" + std::to_string(Thread) + "/comm"),
      Name);
  return Name;
}

uint64_t signalsPendingFor(pid_t Thread) {
  return numberAfter(contentsOfFile("/proc/self/task/" +
                                    std::to_string(Thread) + "/status"),
                     "SigPnd:", 16) &
         ~bitOf(HoldSignal);
}

// The directory has a link for each thread.
size_t threadCount() {
  struct stat Tasks{};
  return stat("/proc/self/task", &Tasks) == 0 ? Tasks.st_nlink - 2 : 0;
}

uint64_t blockAllSignals() {
  const uint64_t All = UINT64_MAX;
  uint64_t Before = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &All, &Before, sizeof All);
  return Before;
}

void setSignalMask(uint64_t Mask) {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &Mask, nullptr, sizeof Mask);
}

} // namespace cuint
