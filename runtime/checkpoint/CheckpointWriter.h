// Makes a captured checkpoint durable, one at a time. It touches nothing of the
// job but the capture, so the job can go on meanwhile.
#ifndef CUINT_CHECKPOINT_CHECKPOINTWRITER_H
#define CUINT_CHECKPOINT_CHECKPOINTWRITER_H

#include "checkpoint/CheckpointDirectory.h"
#include "checkpoint/StopForecast.h"
#include "files/ProgramFiles.h"
#include "store/Checkpoint.h"
#include "support/Guarded.h"
#include "support/ThreadPool.h"

namespace cuint {

/// A checkpoint on its way to the disk.
struct Capture {
  Clock::time_point Began = Clock::now();
  Checkpoint Saved;
  Journal::Cut Tapes;
  /// Completes the image, and adds its last blobs. It runs on the writer's
  /// thread.
  std::function<void(Checkpoint &, BlobWriter &)> FinishImage;
  std::unique_ptr<BlobWriter> Blobs;
  /// The job's device memory at the time, for the forecast.
  uint64_t Allocated = 0;
  /// How long the job has waited, if it has gone on.
  std::optional<Duration> Pause;
};

/// How an attempt to save has ended.
struct SaveResult {
  Clock::time_point Began;
  bool IsDurable = true;
  std::string Text;
};

/// The generation that was last loaded or written.
struct LatestGeneration {
  RankPart Part;
  uint64_t BytesWritten = 0;
  /// How long it took to become durable, if this process has written it.
  Duration SaveTime{0};
  bool KeepsWork = false;
  std::string WayAndWork;
  /// The number of the mark whose GPUs it holds, or 0. A redo builds on that.
  uint64_t BaseMark = 0;
  /// The time that resuming saves, beyond such a mark.
  Duration WorkBeyondBase{0};
};

/// Any thread may call the const members.
class CheckpointWriter {
public:
  /// Starts the writer's threads, which must come before the program's own.
  CheckpointWriter(CheckpointDirectory &Target, ProgramFiles &Output);

  void noteLoaded(const Generation &Loaded, const Checkpoint &Saved);
  /// Notes that the run could not use the work that the latest generation has.
  void noteStartOver();

  /// Does what it can of the next save before the GPU has to wait. Returns null
  /// if that fails; the save will tell why.
  std::unique_ptr<BlobWriter> prepare();
  /// Throws Failure.
  void write(Capture &Next);
  /// Next's blobs must be detached. A failure is warned of, and is the result.
  void writeInBackground(std::shared_ptr<Capture> Next);
  /// Sets the result of a save that has failed before it got here.
  void noteFailure(const std::string &Reason) {
    Result.set({Clock::now(), false, Reason});
  }

  bool isWriting() const { return Thread->isBusy(); }
  /// Waits for the write in progress, and returns the last result.
  SaveResult await() const;
  /// Waits for that Time, and then cancels the write in progress.
  void cancelAfter(Duration Time);
  /// Returns when the write in progress has ended, or after that Time.
  void awaitFor(Duration Time) const;
  SaveResult lastResult() const { return Result.get(); }
  LatestGeneration latest() const { return Latest.get(); }

  StopForecast &forecast() { return Outlook; }
  /// Warns, once, if a stop would take too long.
  void checkForecast();

private:
  static constexpr Duration ScrubInterval = std::chrono::seconds(10);

  CheckpointDirectory &Directory;
  ProgramFiles &Files;
  /// It is never destroyed, since its thread outlives all else.
  Worker *Thread = new Worker;
  Guarded<SaveResult> Result;
  Guarded<LatestGeneration> Latest;
  StopForecast Outlook;
  Clock::time_point NextScrub = Clock::now() + ScrubInterval;
  std::atomic<bool> IsCancelled{false};
  std::atomic<bool> HasWarnedOfStop{false};
};

} // namespace cuint

#endif // CUINT_CHECKPOINT_CHECKPOINTWRITER_H
