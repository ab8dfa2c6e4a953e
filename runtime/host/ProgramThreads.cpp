#include "host/ProgramThreads.h"

#include "host/OwnImports.h"
#include "host/ProgramLibraries.h"
#include "host/Signals.h"
#include "host/Threads.h"
#include "support/Clock.h"

#include <array>
#include <atomic>
#include <climits>
#include <memory>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int ompInParallel() asm("omp_in_parallel") __attribute__((weak));

namespace cuint {
namespace {

ThreadCreator *RealCreate = nullptr;
std::atomic<unsigned> LiveThreads{0};
int (*RealSetValue)(pthread_key_t, const void *) = nullptr;
/// Whether the program has set a thread-specific value outside its main thread.
std::atomic<bool> HasThreadValues{false};
/// By key: an address in the program's code that first set a value, or else 0
/// or NotProgram.
std::array<std::atomic<uint64_t>, PTHREAD_KEYS_MAX> KeyUsers{};

class CountedThread {
public:
  CountedThread(ThreadBody *Function, void *Data)
      : Body(Function), Argument(Data) {
    ++LiveThreads;
  }
  CountedThread(const CountedThread &) = delete;
  ~CountedThread() { --LiveThreads; }

  static void *run(void *Self) {
    const std::unique_ptr<CountedThread> Own(
        static_cast<CountedThread *>(Self));
    return Own->Body(Own->Argument);
  }

private:
  ThreadBody *Body;
  void *Argument;
};

/// Each std::thread begins in the C++ library. Its argument is an object whose
/// virtual table is in the code that has started it.
bool isProgramThread(ThreadBody *Body, void *Argument) {
  const OutsideProgram Scope;
  const auto Start = reinterpret_cast<uint64_t>(Body);
  return belongsToProgram(
      isInCppLibrary(Start) ? *static_cast<uint64_t *>(Argument) : Start);
}

int countedCreate(pthread_t *Thread, const pthread_attr_t *Attributes,
                  ThreadBody *Body, void *Argument) {
  return createCountedThread(RealCreate, Thread, Attributes, Body, Argument);
}

int notedSetValue(pthread_key_t Key, const void *Value) {
  if (Value && Key < KeyUsers.size() && isInProgram()) {
    if (KeyUsers[Key] <= NotProgram)
      KeyUsers[Key] = addressOf(__builtin_return_address(0));
    if (!HasThreadValues && syscall(SYS_gettid) != syscall(SYS_getpid))
      HasThreadValues = true;
  }
  return RealSetValue(Key, Value);
}

} // namespace

void *wrapperOfThreadCall(const char *Import) {
  if (std::string_view(Import) == "pthread_setspecific")
    return wrapImport(Import, RealSetValue, notedSetValue);
  return std::string_view(Import) == "pthread_create"
             ? wrapImport(Import, RealCreate, countedCreate)
             : nullptr;
}

int createCountedThread(ThreadCreator *Create, pthread_t *Thread,
                        const pthread_attr_t *Attributes, ThreadBody *Body,
                        void *Argument) {
  if (!RealCreate || !isInProgram() || !isProgramThread(Body, Argument))
    return Create(Thread, Attributes, Body, Argument);
  auto *const Counted = new CountedThread(Body, Argument);
  const int Error = Create(Thread, Attributes, CountedThread::run, Counted);
  if (Error != 0)
    delete Counted;
  return Error;
}

// glibc gives null for a key that does not exist.
void attributeThreadValues(uint64_t User) {
  for (pthread_key_t Key = 0; Key < KeyUsers.size(); ++Key)
    if (KeyUsers[Key] == 0 && pthread_getspecific(Key))
      KeyUsers[Key] = User;
}

std::vector<uint64_t> programThreadValues(bool WithLibraries) {
  std::vector<uint64_t> Values;
  for (pthread_key_t Key = 0; Key < KeyUsers.size(); ++Key)
    if (const void *const Value =
            KeyUsers[Key] <= NotProgram ? nullptr : pthread_getspecific(Key);
        Value && (WithLibraries || !isInProgramLibrary(KeyUsers[Key])))
      Values.insert(Values.end(), {Key, addressOf(Value)});
  return Values;
}

bool programRunsOtherThreads(bool HasThreadLocals) {
  // A library's constructor runs before its calls can be counted.
  static const bool UsesC11 = usesAny(readOwnImports(), {"thrd_create"});
  const bool AnyThreadCounts =
      HasThreadLocals || HasThreadValues || UsesC11 || librariesStartThreads();
  return LiveThreads != 0 || (ompInParallel && ompInParallel() != 0) ||
         (AnyThreadCounts && programHasSecondThread());
}

} // namespace cuint
