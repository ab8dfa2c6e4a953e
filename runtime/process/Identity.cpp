#include "process/Identity.h"

#include "host/ObjectFile.h"
#include "host/OwnImports.h"
#include "host/ProgramThreads.h"
#include "support/Algorithms.h"
#include "support/Holding.h"
#include "support/Range.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <map>
#include <pthread.h>

namespace cuint {
namespace {

struct RestoredThread {
  pid_t Shown;
  pid_t True;
};

pid_t ShownProcess = 0;
/// The true ID of the restored process, or 0. A forked child has another.
pid_t RestoredProcess = 0;
std::array<RestoredThread, MostThreads + 1> Restored;
std::atomic<size_t> RestoredCount{0};
/// Where glibc has a thread's ID, from its pthread_t.
std::atomic<uint64_t> IdOffset{0};

bool isRestored() {
  return RestoredProcess != 0 && RestoredProcess == trueProcessId();
}

pid_t &shownIdOf(pthread_t Thread) {
  return *pointerTo<pid_t>(Thread + IdOffset);
}

template <typename Test> const RestoredThread *findRestored(Test Holds) {
  const auto *const End = Restored.cbegin() + RestoredCount;
  const auto *const Found = std::find_if(Restored.cbegin(), End, Holds);
  return Found == End ? nullptr : Found;
}

/// Returns 0 if glibc knows the thread's true ID, or if it has ended.
pid_t otherIdOf(pthread_t Thread) {
  if (!isRestored())
    return 0;
  const pid_t Shown = shownIdOf(Thread);
  const RestoredThread *const Found = findRestored(
      [&](const RestoredThread &Each) { return Each.Shown == Shown; });
  return Found && Found->True != Shown ? Found->True : 0;
}

/// A forked child, too, may have its parent's old ID.
pid_t truly(pid_t Process) {
  return RestoredProcess != 0 && Process == ShownProcess &&
                 Process != trueProcessId()
             ? RestoredProcess
             : Process;
}

pid_t shown(long Process) {
  return Process == RestoredProcess && Process != 0
             ? ShownProcess
             : static_cast<pid_t>(Process);
}

int errorOf(long Result) { return Result < 0 ? errno : 0; }

// The address of an import could lead back to its replacement.
#define CUINT_ORIGINAL(Function)                                               \
  [] {                                                                         \
    static auto *const Next =                                                  \
        reinterpret_cast<decltype(&(Function))>(dlsym(RTLD_NEXT, #Function));  \
    return Next;                                                               \
  }()

pid_t onGetpid() {
  const Unholdable Scope;
  return shown(trueProcessId());
}
pid_t onGetppid() {
  const Unholdable Scope;
  return shown(syscall(SYS_getppid));
}
long onKill(pid_t Process, int Signal) {
  const Unholdable Scope;
  return syscall(SYS_kill, truly(Process), Signal);
}
long onTgkill(pid_t Process, pid_t Thread, int Signal) {
  const Unholdable Scope;
  return syscall(SYS_tgkill, truly(Process), Thread, Signal);
}
int onSigqueue(pid_t Process, int Signal, sigval Value) {
  const Unholdable Scope;
  return CUINT_ORIGINAL(sigqueue)(truly(Process), Signal, Value);
}
int onSchedGetaffinity(pid_t Process, size_t Size, cpu_set_t *Set) {
  const Unholdable Scope;
  return CUINT_ORIGINAL(sched_getaffinity)(truly(Process), Size, Set);
}
long onSchedSetaffinity(pid_t Process, size_t Size, const cpu_set_t *Set) {
  const Unholdable Scope;
  return syscall(SYS_sched_setaffinity, truly(Process), Size, Set);
}

int onPthreadKill(pthread_t Thread, int Signal) {
  const Unholdable Scope;
  if (const pid_t Id = otherIdOf(Thread))
    return errorOf(syscall(SYS_tgkill, RestoredProcess, Id, Signal));
  return CUINT_ORIGINAL(pthread_kill)(Thread, Signal);
}

// glibc marks the thread, and then signals the old ID, which no thread has.
int onPthreadCancel(pthread_t Thread) {
  const Unholdable Scope;
  const pid_t Id = otherIdOf(Thread);
  const int Error = CUINT_ORIGINAL(pthread_cancel)(Thread);
  if (Id == 0 || Error != ESRCH)
    return Error;
  syscall(SYS_tgkill, RestoredProcess, Id, __SIGRTMIN);
  return 0;
}

int onPthreadGetaffinity(pthread_t Thread, size_t Size, cpu_set_t *Set) {
  const Unholdable Scope;
  if (const pid_t Id = otherIdOf(Thread))
    return errorOf(CUINT_ORIGINAL(sched_getaffinity)(Id, Size, Set));
  return CUINT_ORIGINAL(pthread_getaffinity_np)(Thread, Size, Set);
}

int onPthreadSetaffinity(pthread_t Thread, size_t Size, const cpu_set_t *Set) {
  const Unholdable Scope;
  if (const pid_t Id = otherIdOf(Thread))
    return errorOf(syscall(SYS_sched_setaffinity, Id, Size, Set));
  return CUINT_ORIGINAL(pthread_setaffinity_np)(Thread, Size, Set);
}

int onPthreadGetcpuclockid(pthread_t Thread, clockid_t *Which) {
  const Unholdable Scope;
  const pid_t Id = otherIdOf(Thread);
  if (Id == 0)
    return CUINT_ORIGINAL(pthread_getcpuclockid)(Thread, Which);
  // This is how Linux names a thread's clock.
  *Which = static_cast<clockid_t>(~static_cast<unsigned>(Id) << 3 | 6);
  return 0;
}

int onPthreadSetname(pthread_t Thread, const char *Name) {
  const Unholdable Scope;
  const pid_t Id = otherIdOf(Thread);
  if (Id == 0 || Thread == pthread_self() || std::strlen(Name) > 15)
    return CUINT_ORIGINAL(pthread_setname_np)(Thread, Name);
  std::ofstream File("/proc/self/task/" + std::to_string(Id) + "/comm");
  File << Name;
  return File ? 0 : ESRCH;
}

// A thread may show its true ID for as long as it takes no lock.
int onPthreadGetattr(pthread_t Thread, pthread_attr_t *Attributes) {
  const Unholdable Scope;
  const pid_t Id = Thread == pthread_self() ? otherIdOf(Thread) : 0;
  const pid_t Shown = Id != 0 ? std::exchange(shownIdOf(Thread), Id) : 0;
  const int Error = CUINT_ORIGINAL(pthread_getattr_np)(Thread, Attributes);
  if (Id != 0)
    shownIdOf(Thread) = Shown;
  return Error;
}

struct ThreadStart {
  /// It is null if the thread is to end at once.
  void *(*Body)(void *);
  void *Argument;
  std::atomic<bool> IsDecided{false};
};

void *beginThread(void *Argument) {
  auto *const Start = static_cast<ThreadStart *>(Argument);
  while (!Start->IsDecided)
    sched_yield();
  const auto [Body, Own] = std::pair(Start->Body, Start->Argument);
  delete Start;
  return Body ? Body(Own) : nullptr;
}

// A thread with an old one's ID would pass for the owner of its locks.
int createWithNewId(pthread_t *Thread, const pthread_attr_t *Attributes,
                    ThreadBody *Body, void *Argument) {
  const Unholdable Scope;
  auto *const Create = CUINT_ORIGINAL(pthread_create);
  if (!isRestored())
    return Create(Thread, Attributes, Body, Argument);
  for (;;) {
    auto *const Start = new ThreadStart{Body, Argument};
    if (const int Error = Create(Thread, Attributes, beginThread, Start)) {
      delete Start;
      return Error;
    }
    const bool IsTaken =
        findRestored([Id = shownIdOf(*Thread)](const RestoredThread &Each) {
          return Each.Shown == Id;
        }) != nullptr;
    int State = PTHREAD_CREATE_JOINABLE;
    if (Attributes)
      pthread_attr_getdetachstate(Attributes, &State);
    Start->Body = IsTaken ? nullptr : Body;
    Start->IsDecided = true;
    if (!IsTaken)
      return 0;
    if (State == PTHREAD_CREATE_JOINABLE)
      pthread_join(*Thread, nullptr);
  }
}

int onPthreadCreate(pthread_t *Thread, const pthread_attr_t *Attributes,
                    ThreadBody *Body, void *Argument) {
  return createCountedThread(createWithNewId, Thread, Attributes, Body,
                             Argument);
}

template <typename Function> void *erased(Function *Body) {
  return reinterpret_cast<void *>(Body);
}

} // namespace

void redirectIdentityCalls() {
  const std::map<std::string_view, void *> Replacements{
      {"getpid", erased(onGetpid)},
      {"getppid", erased(onGetppid)},
      {"kill", erased(onKill)},
      {"tgkill", erased(onTgkill)},
      {"sigqueue", erased(onSigqueue)},
      {"sched_getaffinity", erased(onSchedGetaffinity)},
      {"sched_setaffinity", erased(onSchedSetaffinity)},
      {"pthread_create", erased(onPthreadCreate)},
      {"pthread_kill", erased(onPthreadKill)},
      {"pthread_cancel", erased(onPthreadCancel)},
      {"pthread_getaffinity_np", erased(onPthreadGetaffinity)},
      {"pthread_setaffinity_np", erased(onPthreadSetaffinity)},
      {"pthread_getcpuclockid", erased(onPthreadGetcpuclockid)},
      {"pthread_setname_np", erased(onPthreadSetname)},
      {"pthread_getattr_np", erased(onPthreadGetattr)}};
  if (RestoredProcess == 0)
    ShownProcess = trueProcessId();
  redirectAllImports(
      [&](const char *Name) { return valueOr(Replacements, Name); });
}

std::string pathInOwnProcess(const char *Path) {
  constexpr std::string_view Root = "/proc/";
  char *Rest = nullptr;
  if (RestoredProcess == 0 || !Path || !startsWithAny(Path, {Root}) ||
      std::strtol(Path + Root.size(), &Rest, 10) != ShownProcess ||
      !isRestored())
    return "";
  return std::string("/proc/self") + Rest;
}

void noteNewProcess() {
  RestoredProcess = trueProcessId();
  RestoredCount = 0;
}

void noteNewThread(const pid_t *ShownId) {
  IdOffset = addressOf(ShownId) - pthread_self();
  Restored[RestoredCount++] = {*ShownId, trueThreadId()};
}

} // namespace cuint
