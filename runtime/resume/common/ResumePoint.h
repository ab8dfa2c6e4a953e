// The checkpoint that this run resumes from, until the run has arrived there.
#ifndef CUINT_RESUME_COMMON_RESUMEPOINT_H
#define CUINT_RESUME_COMMON_RESUMEPOINT_H

#include "checkpoint/CheckpointWriter.h"
#include "resume/common/DivergenceChecker.h"
#include "state/CallBarrier.h"

namespace cuint {

struct Session;

class ResumePoint {
public:
  explicit ResumePoint(Session &Owner) : Run(Owner) {}

  /// Starts to replay the host inputs of the newest generation in From, before
  /// the directory is claimed: programs read their seed from the clock before
  /// they use the GPU. Returns false if there is none.
  bool peek(const Store &From);
  /// The directory has been claimed, and its checkpoint is about to be read.
  void beginLoading() { LoadingBegan = Clock::now(); }
  /// Resumes from that generation, or with none starts over. Throws Failure.
  void takeUp(std::optional<Generation> Newest) CUINT_LOCKED;

  /// Returns the checkpoint whose position this run has yet to pass, or null.
  const Checkpoint *awaited() const { return Steps.awaited(); }
  const Generation &data() const { return *Data; }
  /// The number of the snapshot that was loaded, or 0.
  uint64_t serial() const { return Loaded.Serial; }
  /// The process has been restored from the image of that snapshot.
  void noteImage(uint64_t Serial) { Loaded.Serial = Serial; }
  DivergenceChecker &steps() { return Steps; }

  /// The run has made its set-up, and goes on from the checkpoint's mark.
  void jump();
  /// The run has reached the checkpoint's position, and has been restored.
  void arrive();
  /// The run has reached a redo's launch that fits but cannot be restored.
  void startLaunchOver(const std::string &Reason);
  /// Runs Check, which may throw Refusal before it has changed anything. After
  /// a jump, a redo that does not fit only starts over, since the mark is good
  /// and the work since then is real; this then returns false.
  bool fitsRedo(const std::function<void()> &Check);

private:
  bool isRedoAfterJump() const {
    return Loaded.Mark && Loaded.Mark->Gpus && !Steps.awaitsJump();
  }
  void pass();

  Session &Run;
  Checkpoint Loaded;
  std::unique_ptr<Generation> Data;
  DivergenceChecker Steps;
  /// The generation whose host inputs are being replayed.
  uint64_t Peeked = 0;
  Clock::time_point LoadingBegan;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_RESUMEPOINT_H
