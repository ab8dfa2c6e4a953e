// The job's one mutex, and the barrier that admits the program's calls or holds
// them all. The mutex is recursive, since a signal handler may call exit(), and
// so CUDA. Such a call is known by its depth, and never waits in the barrier.
//
// These threads run:
//
// - The program's threads make its calls, and restore. They never save.
// - cuint-watch is the coordinator. It interrupts launches, captures, votes
//   with the other ranks and ends a stopped job.
// - cuint-write and seven cuint-help threads own a Capture until it is durable.
// - cuint-control posts cuint's requests, and answers from the StatusBoard.
// - cuint-files makes the rollback before main, and then syncs its records.
//
// Only the first two kinds take the job's mutex. A signal handler only sets an
// atomic and wakes the coordinator, or calls the program's handler. The rules
// are these:
//
// 1. One mutex, in CallBarrier, guards the job. Its fields are marked
//    CUINT_GUARDED, and functions that need it CUINT_LOCKED.
// 2. The program's threads release it for a CUDA call that may block, and while
//    they wait for a launch. Across such a call they keep values and shared
//    owners.
// 3. The coordinator holds it from quiescence until the capture is handed over,
//    which includes the snapshot's callbacks. At a stop, or with a
//    cuint_on_durable callback, it also writes the checkpoint itself. The
//    program is held then anyway.
// 4. Whoever changes something that the barrier waits for calls
//    State.changes().wakeAll(). Only GPUs, MPI and the calls in progress are
//    polled.
// 5. Locks are taken in the order job, host inputs, journal, store, files, log.
// 6. A call from a signal handler that has interrupted the runtime is known by
//    OutsideProgram::depth(), and never waits.
// 7. For an image, the coordinator holds every other thread but the driver's
//    and the store's. It cannot hold one that is inside the runtime, unless
//    that waits in a Holdable scope.
// 8. Failure means that an operation has failed, and Refusal that the
//    checkpoint does not fit. Job::enter lets neither reach the program.
#ifndef CUINT_STATE_CALLBARRIER_H
#define CUINT_STATE_CALLBARRIER_H

#include "state/JobState.h"

#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace cuint {

#ifdef __clang__
#define CUINT_LOCKING(...) __attribute__((__VA_ARGS__))
#else
#define CUINT_LOCKING(...)
#endif
/// Stands for the barrier's mutex in Clang's thread-safety analysis.
inline struct CUINT_LOCKING(capability("mutex")) JobMutexName {
} JobMutex;
/// Marks a function whose caller must hold the job's mutex.
#define CUINT_LOCKED CUINT_LOCKING(requires_capability(::cuint::JobMutex))
/// Marks a field that the job's mutex guards.
#define CUINT_GUARDED CUINT_LOCKING(guarded_by(::cuint::JobMutex))

class CallBarrier {
public:
  using Test = std::function<bool()>;

  /// Holds the job's mutex for the length of a scope.
  class CUINT_LOCKING(scoped_lockable) Lock {
  public:
    explicit Lock(CallBarrier &Barrier)
        CUINT_LOCKING(acquire_capability(JobMutex))
        : Held(Barrier.acquire(), std::adopt_lock) {}
    // NOLINTNEXTLINE(modernize-use-equals-default): it carries the attribute
    ~Lock() CUINT_LOCKING(release_capability()) {}

  private:
    std::lock_guard<std::recursive_mutex> Held;
  };

  /// While one exists, admit() lets in no thread but this one. The others sleep
  /// through changes of state, so that they are seen not to have run.
  class Reservation {
  public:
    explicit Reservation(CallBarrier &Owner) : Barrier(Owner) {
      Barrier.Holder = std::this_thread::get_id();
    }
    ~Reservation() {
      Barrier.Holder = std::thread::id();
      Barrier.ReservationEnded.wakeAll();
    }

  private:
    CallBarrier &Barrier;
  };

  /// HoldsCaller tells whether the calling thread must wait although the job is
  /// Running. PrefersSleep tells whether waits for the GPU should not spin.
  CallBarrier(JobState &Job, Test HoldsCaller, Test PrefersSleep)
      : State(Job), MustWait(std::move(HoldsCaller)),
        WantsSleep(std::move(PrefersSleep)) {}

  /// Waits until the job is Running, and nothing else holds the caller.
  void admit() CUINT_LOCKED { sleepWhile(MustWait); }
  /// Waits until the job is Running.
  void awaitRunning() CUINT_LOCKED { sleepWhile(nullptr); }
  /// Returns once the caller is admitted and IsBusy is false. It polls, and
  /// lets other threads and the coordinator in meanwhile.
  template <typename Callable> void pollWhile(Callable IsBusy) CUINT_LOCKED {
    for (std::optional<bool> Sleeps; admit(), IsBusy();)
      pause(Sleeps ? *Sleeps : Sleeps.emplace(WantsSleep()));
  }

  /// Runs Action without the mutex.
  template <typename Callable>
  auto unlocked(const Callable &Action) CUINT_LOCKED {
    const Release Released(*this, 0);
    return Action();
  }
  /// Runs a CUDA call without the mutex. A save waits for the call to return.
  template <typename Callable> auto forward(const Callable &Real) CUINT_LOCKED {
    const Release Released(*this, 1);
    return Real();
  }
  /// Any thread may ask.
  bool isReserved() const { return Holder.load() != std::thread::id(); }
  bool hasCallsInProgress() const CUINT_LOCKED { return InProgress != 0; }

  /// Whether any thread has released the mutex in the middle of its call.
  bool hasWaiters() const CUINT_LOCKED { return Waiting != 0; }
  /// Waits for the calls in progress, for as long as IsNeeded. While
  /// MayBeStuck, the GPU may be waiting for the program; if that lasts for that
  /// Time, this returns false.
  bool quiesce(Duration Time, const Test &IsNeeded,
               const Test &MayBeStuck) CUINT_LOCKED;
  /// Runs Action with the mutex, unless others keep that for so much Time.
  void tryLocked(Duration Time, const std::function<void()> &Action);

private:
  class Release {
  public:
    Release(CallBarrier &Owner, unsigned Count) : Barrier(Owner), Calls(Count) {
      Barrier.InProgress += Calls;
      ++Barrier.Waiting;
      Barrier.Mutex.unlock();
    }
    ~Release() {
      Barrier.acquire();
      Barrier.InProgress -= Calls;
      --Barrier.Waiting;
    }

  private:
    CallBarrier &Barrier;
    unsigned Calls;
  };

  std::recursive_mutex &acquire();
  void sleepWhile(const Test &IsHeld) CUINT_LOCKED;
  void pause(bool Sleeps) CUINT_LOCKED;

  JobState &State;
  Test MustWait;
  Test WantsSleep;
  std::recursive_mutex Mutex;
  /// The threads that want the mutex. One that polls lets them go first.
  std::atomic<unsigned> Contenders{0};
  unsigned InProgress = 0;
  unsigned Waiting = 0;
  std::atomic<std::thread::id> Holder{};
  Wakeup ReservationEnded;
};

} // namespace cuint

#endif // CUINT_STATE_CALLBARRIER_H
