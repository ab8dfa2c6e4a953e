#include "support/ThreadPool.h"

#include "support/Clock.h"
#include "support/Holding.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <sched.h>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace cuint {
namespace {

struct Helper {
  Worker Thread;
  std::atomic<bool> IsTaken{false};
};

std::array<Helper, ThreadPoolSize - 1> *Helpers = nullptr;

} // namespace

bool startThread(const char *Name, std::function<void()> Body) {
  const OutsideProgram Starting;
  sigset_t Others;
  sigset_t Before;
  sigfillset(&Others);
  pthread_sigmask(SIG_SETMASK, &Others, &Before);
  // Its name tells it from the program's threads, so it must be born with it.
  std::array<char, 16> OwnName{};
  pthread_getname_np(pthread_self(), OwnName.data(), OwnName.size());
  pthread_setname_np(pthread_self(), Name);
  bool Started = true;
  try {
    std::thread([Body = std::move(Body)] {
      const OutsideProgram Scope;
      Body();
    }).detach();
  } catch (const std::system_error &) {
    Started = false;
  }
  pthread_setname_np(pthread_self(), OwnName.data());
  pthread_sigmask(SIG_SETMASK, &Before, nullptr);
  return Started;
}

void Worker::start(const char *Name) {
  HasThread = startThread(Name, [this] { serve(); });
  // A thread's first allocation maps a heap for it.
  run([] {
    char *volatile const First = new char;
    delete First;
  });
  wait();
}

void Worker::serve() {
  for (std::unique_lock<std::mutex> Held(Lock);;) {
    for (const Holdable Scope; !Task;)
      Changed.wait(Held);
    std::function<void()> Next = std::exchange(Task, nullptr);
    Held.unlock();
    Next();
    Next = nullptr;
    Held.lock();
    Busy = false;
    Changed.notify_all();
  }
}

void Worker::run(std::function<void()> Next) {
  if (!HasThread)
    return Next();
  const std::lock_guard<std::mutex> Held(Lock);
  Task = std::move(Next);
  Busy = true;
  Changed.notify_all();
}

void Worker::wait() {
  if (!Busy)
    return;
  std::unique_lock<std::mutex> Held(Lock);
  Changed.wait(Held, [&] { return !Busy; });
}

void startThreadPool() {
  Helpers = new std::array<Helper, ThreadPoolSize - 1>;
  for (Helper &Each : *Helpers)
    Each.Thread.start("cuint-help");
}

unsigned usableCores() {
  cpu_set_t Allowed;
  return sched_getaffinity(0, sizeof Allowed, &Allowed) == 0
             ? std::clamp<unsigned>(CPU_COUNT(&Allowed), 1, ThreadPoolSize)
             : ThreadPoolSize;
}

void parallelFor(size_t Count, unsigned MaxThreads,
                 const std::function<void(size_t, unsigned)> &Work,
                 const std::function<void()> &First) {
  std::atomic<size_t> Next{0};
  std::atomic<bool> HasFailed{false};
  std::exception_ptr Error;
  const auto RunItems = [&](unsigned Slot) {
    try {
      if (Slot == 0 && First)
        First();
      for (size_t Item = 0; !HasFailed && (Item = Next++) < Count;)
        Work(Item, Slot);
    } catch (...) {
      if (!HasFailed.exchange(true))
        Error = std::current_exception();
    }
  };
  std::vector<Helper *> Taken;
  Taken.reserve(ThreadPoolSize);
  for (size_t Index = 0; Helpers && Index < Helpers->size(); ++Index) {
    Helper &Each = (*Helpers)[Index];
    const unsigned Slot = Taken.size() + 1;
    if (Slot >= std::min<size_t>(Count, MaxThreads) ||
        Each.IsTaken.exchange(true))
      continue;
    Taken.push_back(&Each);
    Each.Thread.run([&RunItems, Slot] { RunItems(Slot); });
  }
  RunItems(0);
  for (Helper *Each : Taken) {
    Each->Thread.wait();
    Each->IsTaken = false;
  }
  if (Error)
    std::rethrow_exception(Error);
}

} // namespace cuint
