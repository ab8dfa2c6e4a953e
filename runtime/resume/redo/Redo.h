// Resumes a program that is not replayable: the rerun does all the GPU's work
// again, from its start or from a mark, but for what one interrupted launch had
// done. So such a program can be saved only within a launch, and at a mark.
//
// In a program that is not replayable, a supervised launch returns only when it
// has ended. All device memory is digested before it, and a checkpoint stores
// the chunks that the launch has changed. If its middle was saved, so is its
// end, unless that takes longer than redoing the rest.
//
// A launch's result depends on its code, shape and arguments, and on the memory
// that it can reach. A resume compares the first three, and the digest of every
// chunk of memory before the launch. It does not matter which calls produced
// that memory, so calls that the runtime does not see cannot mislead it. The
// comparison of earlier steps only tells other inputs (refuse) from
// unrepeatable work (start over).
//
// If the launch can reach any managed or pinned memory, all of it counts as
// that memory. It moves between runs, so each piece has a key that depends only
// on the order of the calls.
#ifndef CUINT_RESUME_REDO_REDO_H
#define CUINT_RESUME_REDO_REDO_H

#include "host/Threads.h"
#include "resume/common/ResumeStrategy.h"
#include "resume/marks/MarkedLoop.h"
#include "resume/redo/LaunchDelta.h"

namespace cuint {

class Redo final : public ResumeStrategy {
public:
  Redo(Session &Owner, MarkedLoop &Loop) : Run(Owner), Marks(Loop) {}

  Action beforeCall(Call & /*Next*/) override CUINT_LOCKED {
    return Action::Run;
  }
  void afterCall(Call &Made, cudaError_t Result) override CUINT_LOCKED {
    Run.Calls.count(Made, Result);
  }
  std::optional<Obstacle> whyNotNow(Occasion Why) const override;
  std::optional<Obstacle> prepare(BlobWriter *Out) override CUINT_LOCKED;
  std::optional<Obstacle> capture(Checkpoint &Saved,
                                  BlobWriter &Out) override CUINT_LOCKED;
  void restore(const Checkpoint &Saved) override CUINT_LOCKED;

  /// Runs a launch on an idle GPU to its end, or resumes it if the checkpoint
  /// is of this launch. Throws Failure, before it has begun, if it cannot be
  /// saved.
  cudaError_t supervise(DeviceState &Here,
                        const ExaminedLaunch &Next) CUINT_LOCKED;
  /// Waits while the coordinator saves the mark that has just been taken.
  void saveAtMark() CUINT_LOCKED;
  /// Has a checkpoint that holds only an image keep the last mark that was
  /// saved.
  void keepBase(Checkpoint &Saved, BlobWriter &Out) const;

  /// Whether a redo would follow a jump to a saved mark.
  bool hasBase() const { return Base.has_value(); }

  /// Why the last mark that was due could not be saved, or "".
  const std::string &markFault() const { return MarkFault; }

private:
  /// Tells of the mark that is expected after a launch, where a checkpoint
  /// holds more than one within the launch.
  struct MarkAhead {
    /// The work before the launch that a checkpoint within it would not keep.
    Duration AtRisk;
    /// How long a stop may wait for the mark.
    Duration Patience;
  };
  /// The launch that supervise() is running.
  struct Supervised {
    DeviceState &Here;
    LaunchDelta Memory;
    Digest RegionArguments;
    /// Set if the checkpoint holds memory that other threads can write.
    std::optional<ThreadWatch> Others{};
    std::optional<MarkAhead> Ahead{};
    /// The launch's time in earlier runs.
    Duration Inherited{0};
    /// Until the first save, this tells what one would cost.
    std::optional<Duration> RestoreTime{};
    bool HasCheckpoint = false;
    bool IsEndSaved = false;
  };

  const char *whySuspended() const;
  std::optional<Obstacle> whyNotInLaunch(const Supervised &Now,
                                         Occasion Why) const CUINT_LOCKED;
  void requireKnownReach(const Kernel &Code) CUINT_LOCKED;
  std::string whyNotRestorable(Supervised &Now,
                               const InterruptibleLaunch &Launch,
                               const RedoState &Saved);
  bool resume(Supervised &Now, InterruptibleLaunch &Launch) CUINT_LOCKED;
  bool isEndWorthSaving(const Supervised &Now) CUINT_LOCKED;
  void awaitSave() CUINT_LOCKED;
  void captureLaunch(Supervised &Now, Checkpoint &Saved,
                     BlobWriter &Out) CUINT_LOCKED;

  Session &Run;
  MarkedLoop &Marks;
  Supervised *Current CUINT_GUARDED = nullptr;
  std::atomic<bool> IsAtMark{false};
  /// The last mark that was saved. Its blobs lead those of each later
  /// generation.
  std::optional<MarkState> Base;
  std::string MarkFault;
};

} // namespace cuint

#endif // CUINT_RESUME_REDO_REDO_H
