// What the program sees of clocks, of std::random_device and of its work's
// progress. The reads of one thread, which makes the GPU calls, are journaled.
// A rerun gets them again, and after the checkpoint all clocks carry on from
// where they were.
//
// Queries, clocks and random numbers are journaled for the thread that makes
// the GPU calls, in the code that was linked with the runtime. If that is not
// the main thread, they are journaled from its first GPU call on. Those in a
// handler of SIGALRM, SIGVTALRM, SIGPROF, SIGUSR1 or SIGUSR2 are not.
//
// Time carries on from the checkpoint. Clocks and events leave out the time
// that the job was stopped. If the program had read the date before the
// checkpoint, its date is behind by that much from then on. Deadlines for
// mutexes, condition variables, semaphores, futures, timers and sleeps are
// translated; times that pass to or from a shared library are not.
//
// Polling takes little room. A run of equal answers is one record. A loop that
// spins on a clock, with no GPU call between its reads, gets values that rise
// evenly and lag by at most 10 ms: after 16 reads if a trip takes under 10 us,
// and otherwise after 4,096. A resume repeats such loops trip for trip, but
// skips the sleep between two queries.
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
  /// Returns the job's inputs, or null while the program is to see true ones.
  static HostInputs *active() { return Active; }

  /// Journals the calling thread's readings, up to Limit bytes.
  HostInputs(Journal &Destination, uint64_t Limit);
  void activate() { Active = this; }
  /// Journals the calling thread from now on. Returns whether it has already
  /// read something that may be a seed.
  bool handOverToThisThread() {
    Owner = pthread_self();
    Handlers.noteOrdinaryMask();
    return MayHaveSeed;
  }
  /// Notes that a thread that is not journaled has read what may be a seed.
  static void noteUnjournaledSeed() { MayHaveSeed = true; }
  /// Stops journaling, as a forked child must.
  void disown() { Owner = {}; }

  /// Answers from From's journal, or from the set-up's readings if it has a
  /// mark. Unless the job goes on with that journal, they are recorded anew.
  void replay(const Generation &From, const Checkpoint &Saved);
  /// Ends the set-up, and replays From's journal, which begins after Calls.
  void jump(const Generation &From, uint64_t Calls);
  void continueJournal();
  bool continuesJournal() const { return Continues; }
  /// Notes that the run has reached the checkpoint, where the clocks resume.
  void arrive();
  /// In a restored process: has the clocks carry on from where cut() found them
  /// at CutAt. The time since then counts, as it does for the waits in
  /// progress.
  void carryOn(const std::vector<ClockSpan> &Saved, Clock::time_point CutAt);
  /// Undoes replay(), for a run that starts over.
  void forget();
  /// Notes that the program has made that many GPU calls.
  void advance(uint64_t Calls);
  /// Puts all readings so far on the tape, and returns the clocks to be saved.
  std::vector<ClockSpan> cut();
  bool isFull() const { return Out.size(Tape::Readings) > MaxBytes; }

  int64_t clock(Source Which, int64_t True);
  /// Returns what the recorded run read here from a source that is no clock.
  std::optional<uint64_t> recall(Source Which);
  void remember(Source Which, uint64_t Value);
  /// Whether this thread is the journaled one.
  bool isOwner() const { return Owner == pthread_self(); }

  /// Whether the caller is the program's code, on the journaled thread, and not
  /// in a signal handler.
  bool isJournaled();

  /// The true time at which the calling thread's clocks will show Deadline.
  timespec trueDeadline(const timespec &Deadline) const;
  /// Whether a sleep would only pace a loop whose answers are known already.
  bool maySkipSleep();

private:
  struct Dial {
    /// What is added to the true time.
    std::atomic<int64_t> Offset{0};
    /// The Offset of the journaled thread, whose time may run slower in a
    /// replay.
    std::atomic<int64_t> OwnOffset{0};
    /// The latest time that any other thread has seen.
    std::atomic<int64_t> SeenByOthers{0};
    int64_t Shown = 0;
    int64_t Origin = 0;
    /// The time that the clock is to carry on from; 0 for the true time.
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
  /// How many readings each source had before the first GPU call, when replay()
  /// may yet get another generation.
  std::array<uint64_t, SourceCount> Early{};
  std::array<Dial, ClockCount> Dials;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_HOSTINPUTS_H
