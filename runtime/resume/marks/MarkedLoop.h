// A checkpoint's origin at a mark: the named state, the check of a rerun's
// set-up, and what a jump restores.
//
// Every run passes its first mark with the same memory, but for addresses. So
// that point is both the check of a rerun's set-up and a dictionary between
// runs: a saved word that was at some place then becomes the word that the
// rerun has at that place. A number that only looks like an address is the same
// in both runs, and stays.
//
// At a later mark, a replayable program copies its named state and empties its
// journal; a checkpoint is that copy and a fast-forward from there. A mark with
// asynchronous copies or pool memory outstanding would have to wait for the
// GPU, so it is taken only once in CUINT_LATENCY or 32 MiB of journal.
//
// In any other program a mark only looks at the clock, and waits for the GPU
// about once in CUINT_LATENCY, since a library can queue minutes of work
// unseen. A save within a launch holds the last saved mark too; its resume
// jumps there, and redoes the trips up to the launch.
//
// The rerun's set-up is checked: its kernels' code, GPU calls and allocations,
// and the named state's first contents. So are all memory in a program that is
// not replayable, and pinned memory that a jump will restore. So is each file
// that the job has read by the time of the save, and has not changed itself.
// That leaves out the files that it opens again and again. No file is checked
// in a job that has a snapshot's callback, or whose files are not rolled back
// at all. A variable of the environment that only the loop reads is not
// checked, unless you name its value too.
//
// A replayable program is saved at any time, and fast-forwards from the last
// mark; the journal starts again at each. One on a single GPU is treated as not
// replayable if it has pinned memory that is neither named nor left out, or
// once its loop downloads more than 256 MiB in a second. With several GPUs,
// such pinned memory ends marks.
#ifndef CUINT_RESUME_MARKS_MARKEDLOOP_H
#define CUINT_RESUME_MARKS_MARKEDLOOP_H

#include "resume/common/Session.h"
#include "resume/marks/StandardLibraries.h"
#include "resume/marks/Trips.h"
#include "resume/marks/UnnamedState.h"

namespace cuint {

/// Whether the program calls cuint_mark anywhere.
bool programHasMarks();

class MarkedLoop {
public:
  explicit MarkedLoop(Session &Owner) : Run(Owner) {}

  /// False once no later mark can be used. Any thread may ask.
  bool mayBeUsed() const {
    return programHasMarks() && Current != Stage::Ended;
  }
  /// Whether the first mark has been passed, and later ones can be used.
  bool isServing() const {
    return Current == Stage::Serving && Run.State.isProtected();
  }
  /// The number of the mark at which the journal begins, or 0 for the start.
  uint64_t origin() const { return Origin; }
  /// How many marks the program has passed, in all runs.
  uint64_t count() const { return Count; }
  NamedState &state() { return Named; }
  UnnamedState &unnamed() { return Unnamed; }
  TripTimes &trips() { return Trips; }
  JournalRate &journalRate() { return Rate; }
  /// The last mark that a rerun can jump to, and when it was taken.
  const MarkState &last() const { return Last; }
  Clock::time_point lastTaken() const { return LastTaken; }
  void discountPause(Duration Time);

  /// Later marks are not used. Throws Refusal if the run still needs one.
  void end(const std::string &Reason);
  void assumeStateless() { IsAssumedStateless = true; }
  /// The program has done something that a jump past it would lose. The next
  /// mark, if one comes, ends the marks.
  void noteUnrepeatable(const char *Reason);
  /// Whether some pinned memory is neither named nor left out. It may carry
  /// state from trip to trip, and a fast-forward's checkpoint does not hold it.
  bool hasLoosePinnedMemory() CUINT_LOCKED;
  /// Notes the ways to have unsaved state that no single call shows.
  void lookForUnsavedState() CUINT_LOCKED;
  /// Ends the marks if the program has given cause. Returns mayBeUsed().
  bool checkUsable() CUINT_LOCKED;

  /// Counts a mark, and ends the marks if it is not where the first one was.
  /// Returns false, and does not count it, if it is in another thread.
  bool pass(const MarkSite &Here);
  /// Takes the first mark as the check of a rerun's set-up. LateInputs are the
  /// fast-forward's, if one is being recorded. Throws Failure.
  void takeSetUp(std::optional<Digest> LateInputs) CUINT_LOCKED;
  /// The first mark has been dealt with. Later ones can be used, if they can be
  /// checked.
  void beginServing();
  /// Keeps a reply from the set-up, which is not fast-forwarded but may size
  /// its arrays by it. Returns the reply that the saved run got in its place.
  Reply keepIfInSetUp(Reply Given);

  /// Returns the allocations that have changed since the first mark, or nothing
  /// if a rerun could not jump here. Unless IsNeeded, it leaves out the look at
  /// the state that is not named, while that is costly.
  std::optional<std::vector<ChangedAllocation>>
  findChanges(bool IsNeeded) CUINT_LOCKED;
  /// Warns that this mark cannot be used, for that reason.
  void passOver(const std::string &Obstacle);
  /// Returns that reason until a mark is taken, and else "".
  const std::string &whyPassedOver() const { return LastObstacle; }
  /// Makes this mark the origin, and restarts the journal.
  void take(std::vector<ChangedAllocation> Changes, const Digest &LateInputs,
            MarkedOutput Output) CUINT_LOCKED;
  /// Adds the named state and the GPUs' memory to Out, and returns the mark
  /// that goes with them. Throws NotReplayable if a rerun could not use them.
  MarkState capture(ForwardState &Gpus, BlobWriter &Out) CUINT_LOCKED;

  /// Throws Refusal unless the saved run's set-up was this one's.
  void checkSetUp(const SetUpState &Then) const;
  /// Restores the named state and the position of the checkpoint's mark.
  /// PutBack is to make the files and allocations as they were there.
  void jump(const Checkpoint &Saved, const MarkState &Mark,
            const std::function<void()> &PutBack) CUINT_LOCKED;
  /// Restores the GPUs after a jump. Returns the number of the next blob.
  size_t restoreGpus(const Checkpoint &Saved) CUINT_LOCKED;

private:
  enum class Stage : uint8_t { SettingUp, Serving, Ended };

  /// The job as it was at the first mark.
  struct FirstMark {
    RelocationTable Addresses;
    AllocationsAtStart Allocations{};
    size_t DeviceCount = 0;
    uint64_t RegionPrint = 0;
    Digest Bindings{};
    Digest NamedBytes{};
  };

  Session &Run;
  NamedState Named;
  UnnamedState Unnamed;
  StandardLibraries Libraries;
  /// The mark that is being passed, and the thread of all marks.
  MarkSite Site{};
  pthread_t Thread{};
  /// Why the state that is not named cannot be checked, or "".
  std::string WhyUnchecked;
  /// Null before the first mark, and if that could not be used.
  std::unique_ptr<FirstMark> First;
  TripTimes Trips;
  JournalRate Rate;
  MarkState Last;
  Clock::time_point LastTaken;
  std::atomic<Stage> Current{Stage::SettingUp};
  std::atomic<uint64_t> Origin{0};
  uint64_t Count = 0;
  std::string LastObstacle;
  const char *Unrepeatable = nullptr;
  std::atomic<bool> IsAssumedStateless{false};
};

} // namespace cuint

#endif // CUINT_RESUME_MARKS_MARKEDLOOP_H
