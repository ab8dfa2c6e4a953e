// A checkpoint's origin at a mark: the named state, the check of a rerun's
// set-up, and what a jump restores.
#ifndef CUINT_RESUME_MARKS_MARKEDLOOP_H
#define CUINT_RESUME_MARKS_MARKEDLOOP_H

#include "host/CallChain.h"
#include "resume/common/Session.h"
#include "resume/marks/Trips.h"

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
  /// Frame is that of the function that the program has called. Returns false,
  /// and does not count it, if it is in another thread.
  bool pass(const char *File, unsigned Line, const void *Frame);
  /// Takes the first mark as the check of a rerun's set-up. LateInputs are the
  /// fast-forward's, if one is being recorded. Throws Failure.
  void takeSetUp(std::optional<Digest> LateInputs) CUINT_LOCKED;
  /// The first mark has been dealt with, and later ones can be used.
  void beginServing() {
    Stage Expected = Stage::SettingUp;
    Current.compare_exchange_strong(Expected, Stage::Serving);
  }
  /// Keeps a reply from the set-up, which is not fast-forwarded but may size
  /// its arrays by it. Returns the reply that the saved run got in its place.
  Reply keepIfInSetUp(Reply Given);

  /// Returns the allocations that have changed since the first mark, or nothing
  /// if a rerun could not jump here.
  std::optional<std::vector<ChangedAllocation>> findChanges() CUINT_LOCKED;
  /// Warns that this mark cannot be used, for that reason.
  void passOver(const char *Obstacle);
  /// Returns that reason until a mark is taken, and else null.
  const char *whyPassedOver() const { return LastObstacle; }
  /// Makes this mark the origin, and restarts the journal.
  void take(std::vector<ChangedAllocation> Changes, const Digest &LateInputs,
            Clock::time_point Now) CUINT_LOCKED;
  /// Adds the named state and the GPUs' memory to Out, and returns the mark
  /// that goes with them. Throws NotReplayable if a rerun could not use them.
  MarkState capture(ForwardState &Gpus, BlobWriter &Out) CUINT_LOCKED;

  /// Throws Refusal unless the saved run's set-up was this one's.
  void checkSetUp(const SetUpState &Then) const;
  /// Restores the named state and the position of the checkpoint's mark.
  /// Reallocate is to make the allocations as they were there.
  void jump(const Checkpoint &Saved, const MarkState &Mark,
            const std::function<void()> &Reallocate) CUINT_LOCKED;
  /// Restores the GPUs after a jump. Returns the number of the next blob.
  size_t restoreGpus(const Checkpoint &Saved) CUINT_LOCKED;

private:
  enum class Stage : uint8_t { SettingUp, Serving, Ended };

  /// Where the program's mark is.
  struct Site {
    std::string File;
    unsigned Line = 0;
    pthread_t Thread{};
    CallChain Callers;
  };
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
  Site Place;
  /// Null before the first mark, and if that could not be used.
  std::unique_ptr<FirstMark> First;
  TripTimes Trips;
  JournalRate Rate;
  MarkState Last;
  Clock::time_point LastTaken;
  std::atomic<Stage> Current{Stage::SettingUp};
  std::atomic<uint64_t> Origin{0};
  uint64_t Count = 0;
  const char *LastObstacle = nullptr;
  const char *Unrepeatable = nullptr;
  std::atomic<bool> IsAssumedStateless{false};
};

} // namespace cuint

#endif // CUINT_RESUME_MARKS_MARKEDLOOP_H
