// The runtime's helper threads.
#ifndef CUINT_SUPPORT_THREADPOOL_H
#define CUINT_SUPPORT_THREADPOOL_H

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

namespace cuint {

/// Runs Body on a thread that takes none of the program's signals. False if the
/// system has no thread to give.
bool startThread(const char *Name, std::function<void()> Body);

/// A thread that runs one task at a time. Once started, it must last for good.
class Worker {
public:
  void start(const char *Name);
  /// Runs Next on the idle worker, or here if the worker has no thread.
  void run(std::function<void()> Next);
  bool hasThread() const { return HasThread; }
  bool isBusy() const { return Busy; }
  void wait();

private:
  [[noreturn]] void serve();

  std::mutex Lock;
  std::condition_variable Changed;
  std::function<void()> Task;
  std::atomic<bool> Busy{false};
  bool HasThread = false;
};

/// The threads of the pool, counting the one that calls parallelFor().
constexpr unsigned ThreadPoolSize = 8;

/// Starts the pool before the program starts. A later thread would move the
/// program's mappings, which 'setarch -R' is meant to keep still.
void startThreadPool();

/// Returns how many threads of the pool can compute at once.
unsigned usableCores();

/// Calls Work for each item below Count, on this thread and on helpers that are
/// idle. Slot is below MaxThreads, and tells the threads apart. The first
/// exception ends the work, and is thrown again. This thread runs First before
/// it joins in.
void parallelFor(size_t Count, unsigned MaxThreads,
                 const std::function<void(size_t Item, unsigned Slot)> &Work,
                 const std::function<void()> &First = nullptr);

} // namespace cuint

#endif // CUINT_SUPPORT_THREADPOOL_H
