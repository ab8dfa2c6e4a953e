#include "Guarded.h"

#include "clang/Basic/Stack.h"
#include "llvm/Support/CrashRecoveryContext.h"

#include <csignal>
#include <cstring>
#include <mutex>
#include <pthread.h>
#include <sys/resource.h>
#include <vector>

namespace interruptify {
namespace {

/// Only the pages that are used cost memory.
constexpr size_t LargestStack = size_t{1} << 30;
constexpr size_t SmallestStack = 4 * clang::DesiredStackSize;
/// No frame is large enough to step over this.
constexpr size_t GuardSize = 1 << 20;
constexpr size_t SignalStackSize = 256 << 10;

struct GuardedJob {
  llvm::function_ref<void()> Work;
  bool Survived = false;
};

/// LLVM's handler would run on the stack that has just overflowed.
void enableRecovery() {
  llvm::CrashRecoveryContext::Enable();
  for (const int Signal : {SIGSEGV, SIGBUS}) {
    struct sigaction Action{};
    sigaction(Signal, nullptr, &Action);
    Action.sa_flags |= SA_ONSTACK;
    sigaction(Signal, &Action, nullptr);
  }
}

/// Clang moves to a new stack of 8 MiB when it has used about that much, and
/// deep code would overflow that one. Beyond 8 MiB it stays where it is.
LLVM_ATTRIBUTE_NOINLINE void runBelowClangsLimit(GuardedJob &Job) {
  [[maybe_unused]] void *volatile Skipped =
      __builtin_alloca(clang::DesiredStackSize);
  Job.Survived = llvm::CrashRecoveryContext().RunSafely(Job.Work);
}

void *runJob(void *Job) {
  std::vector<char> Room(SignalStackSize);
  stack_t ForSignals{};
  ForSignals.ss_sp = Room.data();
  ForSignals.ss_size = Room.size();
  stack_t Before{};
  sigaltstack(&ForSignals, &Before);
  clang::noteBottomOfStack();
  runBelowClangsLimit(*static_cast<GuardedJob *>(Job));
  sigaltstack(&Before, nullptr);
  return nullptr;
}

/// Returns 0, or the number of the error that kept the thread from starting.
int runOnStackOf(size_t Size, GuardedJob &Job) {
  pthread_attr_t Settings;
  pthread_attr_init(&Settings);
  pthread_attr_setstacksize(&Settings, Size);
  pthread_attr_setguardsize(&Settings, GuardSize);
  pthread_t Thread;
  const int Problem = pthread_create(&Thread, &Settings, runJob, &Job);
  pthread_attr_destroy(&Settings);
  return Problem != 0 ? Problem : pthread_join(Thread, nullptr);
}

/// Under `ulimit -v`, most of the address space is left for the heap.
size_t firstStackSize() {
  rlimit Limit{};
  return getrlimit(RLIMIT_AS, &Limit) == 0
             ? std::clamp<size_t>(Limit.rlim_cur / 32, SmallestStack,
                                  LargestStack)
             : LargestStack;
}

} // namespace

llvm::Error runGuarded(llvm::function_ref<void()> Work) {
  static std::once_flag Once;
  std::call_once(Once, enableRecovery);
  GuardedJob Job{Work};
  int Problem = 0;
  for (size_t Size = firstStackSize(); Size >= SmallestStack; Size /= 2)
    if (Problem = runOnStackOf(Size, Job); Problem == 0)
      return Job.Survived ? llvm::Error::success()
                          : llvm::createStringError(
                                "Clang crashed, perhaps on code that is "
                                "nested too deeply");
  return llvm::createStringError("cannot start a thread for Clang: " +
                                 llvm::Twine(std::strerror(Problem)));
}

} // namespace interruptify
