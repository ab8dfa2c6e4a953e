// What the program sees of clocks, of std::random_device and of its work's
// progress. The reads of one thread, which makes the GPU calls, are journaled.
// A rerun gets them again, and after the checkpoint all clocks carry on from
// where they were.
#ifndef CUINT_RESUME_COMMON_HOSTINPUTS_H
#define CUINT_RESUME_COMMON_HOSTINPUTS_H

#include "host/HandlerWatch.h"
#include "resume/common/HostInputLog.h"
#include "resume/common/PollSmoother.h"
#include "store/Checkpoint.h"

#include <pthread.h>

namespace cuint {

/// The true value of a clock, in nanoseconds; none if the system lacks it.
std::optional<int64_t> readTrueClock(Source Which);

/// Any thread may call any member, and none throws.
class HostInputs {
public:
  /// Null while the program is to see things as they are.
  static HostInputs *active() { return Active; }

  /// The calling thread is the journaled one. It stops recording at Limit
  /// bytes.
  HostInputs(Journal &Destination, uint64_t Limit);
  void activate() { Active = this; }
  /// True if this thread has already read something that may be a seed.
  bool handOverToThisThread() {
    Owner = pthread_self();
    Handlers.noteOrdinaryMask();
    return MayHaveSeed;
  }
  /// The calling thread, which is not the journaled one, has read such a thing.
  static void noteUnjournaledSeed() { MayHaveSeed = true; }
  /// In a forked child, which has no journal.
  void disown() { Owner = {}; }

  /// Answers from From's journal, or from the set-up's readings if it has a
  /// mark. Unless the job goes on with that journal, they are recorded anew.
  void replay(const Generation &From, const Checkpoint &Saved);
  /// The set-up is over, and From's journal begins after that many calls.
  void jump(const Generation &From, uint64_t Calls);
  void continueJournal();
  bool continuesJournal() const { return Continues; }
  /// The run is at the checkpoint.
  void arrive();
  /// The run starts over, so what replay() was given does not hold.
  void forget();
  /// The program has made that many GPU calls.
  void advance(uint64_t Calls);
  /// For a checkpoint. It puts all readings so far on the tape.
  std::vector<ClockSpan> cut();
  bool isFull() const { return Out.size(Tape::Readings) > MaxBytes; }

  int64_t clock(Source Which, int64_t True);
  /// For the other sources: what the recorded run got here, if anything.
  std::optional<uint64_t> recall(Source Which);
  void remember(Source Which, uint64_t Value);
  /// Whether this thread is the journaled one.
  bool isOwner() const { return Owner == pthread_self(); }

  /// Whether the caller is the program, on that thread, and in its ordinary
  /// course.
  bool isJournaled();

  /// The true time at which the calling thread's clocks will show Deadline.
  timespec trueDeadline(const timespec &Deadline) const;
  /// Whether a sleep would only pace a loop whose answers are known already.
  bool maySkipSleep();

private:
  struct Dial {
    /// Added to the true time.
    std::atomic<int64_t> Offset{0};
    /// The same for the journaled thread, whose time may run slower in a
    /// replay.
    std::atomic<int64_t> OwnOffset{0};
    /// The most that any other thread has seen.
    std::atomic<int64_t> SeenByOthers{0};
    int64_t Shown = 0;
    int64_t Origin = 0;
    /// Where it is to carry on from; 0 for the true time.
    int64_t Resumption = 0;
    bool Used = false;
    PollSmoother Smoother;
  };

  void record(Source Which, uint64_t Value);
  void advanceReader();
  std::optional<uint64_t> next(Source Which);

  static inline HostInputs *Active = nullptr;
  static inline thread_local bool MayHaveSeed = false;

  Journal &Out;
  uint64_t MaxBytes;
  std::atomic<pthread_t> Owner{pthread_self()};
  HandlerWatch Handlers;
  std::mutex Lock;
  HostInputLogWriter Writer;
  std::optional<HostInputLogReader> Reader;
  /// Replayed readings are on the tape already.
  std::atomic<bool> Continues{false};
  /// A checkpoint lies ahead.
  std::atomic<bool> Awaiting{false};
  bool Resumed = false;
  uint64_t Gap = 0;
  /// The readings before the first call, while replay() may yet get another
  /// generation.
  std::array<uint64_t, SourceCount> Early{};
  std::array<Dial, ClockCount> Dials;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_HOSTINPUTS_H
