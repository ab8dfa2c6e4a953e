// The job's checkpoint over its life: found, awaited, replaced, removed.
#ifndef CUINT_CHECKPOINT_KEEPER_H
#define CUINT_CHECKPOINT_KEEPER_H

#include "checkpoint/Schedule.h"
#include "checkpoint/StopForecast.h"
#include "host/Callbacks.h"
#include "host/StopRequest.h"
#include "resume/common/DivergenceChecker.h"
#include "resume/common/HostInputs.h"
#include "store/Journal.h"
#include "support/Guarded.h"
#include "support/Options.h"
#include "support/ThreadPool.h"

#include <atomic>
#include <thread>

namespace cuint {

inline constexpr const char *AwaitsMark =
    "a rerun could come here only from a mark that has not been saved";

/// How an attempt to save has ended.
struct SaveNews {
  Clock::time_point Began;
  bool IsDurable = true;
  std::string Text;
};

/// The generation that was last loaded or written.
struct LatestGeneration {
  RankPart Part;
  uint64_t BytesWritten = 0;
  bool KeepsWork = false;
  /// As wayAndWork() gives them.
  std::string WayAndWork;
};

class Keeper {
public:
  struct Listeners {
    /// The process has claimed that directory.
    std::function<void(const std::string &)> Holds;
    /// A stop is about to end the process, with that message.
    std::function<void(bool HasSaved, const std::string &)> Ends;
  };

  /// Ends the process if the directory is unusable, or lacks a checkpoint that
  /// it must have.
  Keeper(Options Chosen, Listeners Told);

  const Options &options() const { return Settings; }
  /// False without a directory, when the job only steers kernels.
  bool isKeeping() const { return !Settings.Directory.empty(); }
  Schedule &schedule() { return Timing; }
  Callback &beforeSnapshot() { return BeforeSnapshot; }
  Callback &afterSnapshot() { return AfterSnapshot; }
  DivergenceChecker &rerun() { return Replay; }
  Journal &journal() { return Log; }
  HostInputs &senses() { return Readings; }

  /// Claims the directory and loads its checkpoint, or ends the process. This
  /// waits for the first GPU call, so that "sim --help" can run beside the job.
  /// With MayBeShared, it stands aside if the directory is taken, and gives
  /// false.
  bool open(const Preloader &Preload, bool MayBeShared);
  bool isOpen() const { return IsOpen; }
  /// In place of open(): this process leaves the directory alone, or ends if
  /// that has a checkpoint.
  void standAside(const std::string &Reason);
  /// The steps of open(), for ranks. Those agree on a generation in between.
  void becomeRank(uint64_t Number, uint64_t Size);
  bool tryHold();
  void beginLoading(const std::string &Directory);
  void takeUp(std::optional<Generation> Newest);
  std::string whyTaken() const;
  std::string describeRefusal(const Refusal &Why) const;
  /// The job's directory, as an absolute path.
  const std::string &root() const { return Root; }
  /// 0 unless this process is a rank.
  uint64_t rankCount() const { return Place ? Place->Size : 0; }
  Store &store() { return Generations; }
  void noteCheckpoint(bool Exists) { HasCheckpoint = Exists; }
  const Generation &awaitedData() const { return *Data; }
  /// Any thread may ask.
  bool isCatchingUp() const { return CatchingUp; }
  uint64_t resumedSerial() const { return Loaded.Serial; }
  /// The run has made its set-up, and goes on from the checkpoint's mark.
  void jump();
  /// The run has reached the checkpoint's position.
  void pass(bool Resumed);
  /// The same, for a redo that fits but cannot be restored.
  void startLaunchOver(const std::string &Reason);
  /// Runs Check, which may throw Refusal before it has changed anything. After
  /// a jump, a redo that does not fit only starts over, since the mark is good
  /// and the work since then is real. False if that has happened.
  bool fitsRedo(const std::function<void()> &Check);
  /// Any thread may call this. It serves a pending stop instead, whose signal
  /// may have caused the difference.
  [[noreturn]] void refuse(const Refusal &Why);

  /// The time that the checkpoint on disk saves, beyond a mark that it is
  /// based on.
  Duration keptWork() const { return KeptWork; }
  /// Whether the last save has reached the disk, and is still there. Throws
  /// Failure if it cannot tell.
  bool isCheckpointStillThere() const;
  /// Whether a redo would follow a jump to the last mark that was saved.
  bool hasBase() const { return Base.has_value(); }
  /// A rerun could not come here, until a mark gives it a new start. Reason
  /// must last. Any thread may call these.
  void suspend(const char *Reason) { WhySuspended = Reason; }
  const char *whySuspended() const { return WhySuspended; }
  /// Does what it can of the next save before the GPU has to wait. Null if that
  /// fails; the save will tell why.
  std::unique_ptr<BlobWriter> prepareToSave();
  /// Fill completes Saved and adds the blobs. GoOn is called once memory may
  /// change again, and the rest is written in the background. That is unless
  /// the job is about to stop, or has a callback for the end. Throws if
  /// anything fails before it returns; what fails later is a warning.
  void save(Checkpoint &Saved, const std::function<void(BlobWriter &)> &Fill,
            const std::function<void()> &GoOn,
            std::unique_ptr<BlobWriter> Prepared = nullptr);
  /// Any thread may call these three.
  bool isWriting() const { return Scribe->isBusy(); }
  void awaitWriting() const { Scribe->wait(); }
  /// CUDA is about to shut down. With IsSuccess the checkpoint is likely to be
  /// removed, so a write that only replaces one is not waited for long. Nor is
  /// any if MayBeStuck.
  void endWriting(bool IsSuccess, bool MayBeStuck);
  /// How long the last one took to become durable.
  Duration saveTime() const { return SaveTime; }
  /// Any thread may call these six.
  bool isSaving() const { return IsSaving || isWriting(); }
  SaveNews lastSave() const { return LastSave.get(); }
  LatestGeneration latest() const { return Latest.get(); }
  /// For a save that has failed before save().
  void noteFailure(const std::string &Reason) const;
  StopForecast &forecast() { return Outlook; }
  /// Warns, once, if a stop would take too long.
  void checkForecast();

  /// While ranks stop together, only the thread that talks to them ends the
  /// process. Any other that would halts instead.
  void setLed(bool Value) { IsLed = Value; }
  void leadFromThisThread() { Leader = std::this_thread::get_id(); }
  bool hasHalted() const { return HasHalted; }
  /// Empty unless it has halted for a failure.
  std::string haltFailure() const { return HaltFailure.get(); }

  /// Any thread may call these four. Drain is how long the GPU took to stop.
  [[noreturn]] void stopAfterSaving(const StopRequest &Request,
                                    std::optional<Duration> Drain) const;
  [[noreturn]] void stopWithoutSaving(const StopRequest &Request,
                                      const std::string &Reason) const;
  /// The same, but it drops a request of the program's own, which the next run
  /// would make again at the same place.
  void missStop(const StopRequest &Request, const std::string &Reason) const;
  [[noreturn]] void stopAfterFailure(const StopRequest &Request,
                                     const std::string &Reason) const;
  /// From now on, a stop that saves nothing will do so in every run.
  void noteOpen(const char *Advice) { AdviceIfOpen = Advice; }
  /// Warns that progress is not kept; under CUINT_STRICT, ends the process.
  void reportLoss(const std::string &Text) const;
  /// Saves must flush standard output, since a rerun will not print it all.
  void noteSkippedOutput() { SkipsOutput = true; }
  /// Status 0 will not mean that the work is done, as after a fault.
  void keepAtExit() { IsCutShort = true; }
  /// The program has ended with status 0.
  void finish();

private:
  /// A snapshot on its way to the disk.
  struct Parcel {
    Clock::time_point Began;
    uint64_t Allocated = 0;
    Checkpoint Saved;
    Journal::Cut Tapes;
    std::unique_ptr<BlobWriter> Blobs;
    /// How long the job has waited, if it has gone on.
    std::optional<Duration> Pause;
  };

  struct RankPlace {
    uint64_t Number;
    uint64_t Size;
  };

  bool peek(const Store &From);
  void takeSnapshot(Checkpoint &Saved,
                    const std::function<void(BlobWriter &)> &Fill,
                    const std::function<void()> &GoOn,
                    std::unique_ptr<BlobWriter> Prepared);
  void yieldToRanks() const;
  [[noreturn]] void end(int Status, bool HasSaved,
                        const std::string &Text) const;
  /// Adds what the job's history and settings contribute.
  void complete(Checkpoint &Saved);
  void write(Parcel &Next);
  void writeInBackground(Parcel &Next, Duration KeptBefore);

  Options Settings;
  Listeners Events;
  std::string Root;
  Store Generations;
  Journal Log{Generations};
  HostInputs Readings;
  bool IsOpen = false;
  bool IsAside = false;
  std::optional<RankPlace> Place;
  std::atomic<bool> IsLed{false};
  std::atomic<std::thread::id> Leader{};
  mutable std::atomic<bool> HasHalted{false};
  mutable Guarded<std::string> HaltFailure;

  Schedule Timing{Settings.Interval};
  Callback BeforeSnapshot;
  Callback AfterSnapshot;
  uint64_t Serial = 0;
  std::atomic<const char *> WhySuspended{nullptr};
  std::atomic<const char *> AdviceIfOpen{nullptr};
  std::atomic<bool> CatchingUp{false};
  /// The last checkpoint at a mark of an open program. Its blobs lead those of
  /// the last generation.
  std::optional<Checkpoint> Base;

  std::atomic<bool> SkipsOutput{false};
  std::atomic<bool> IsCutShort{false};
  std::atomic<bool> HasCheckpoint{false};
  /// The generation whose readings are being replayed.
  uint64_t Peeked = 0;
  Checkpoint Loaded;
  std::unique_ptr<Generation> Data;
  DivergenceChecker Replay;
  std::atomic<Duration> KeptWork{};

  /// Its thread outlives all else.
  Worker *Scribe = new Worker;
  static constexpr Duration ScrubInterval = std::chrono::seconds(10);
  Clock::time_point NextScrub = Clock::now() + ScrubInterval;
  std::atomic<bool> IsAbandoned{false};
  std::atomic<Duration> SaveTime{};
  std::atomic<bool> IsSaving{false};
  mutable Guarded<SaveNews> LastSave;
  Guarded<LatestGeneration> Latest;
  StopForecast Outlook;
  std::atomic<bool> HasWarnedOfStop{false};
  /// Why the last save has failed in the background; empty if none has.
  std::string LateFailure;
  Clock::time_point Opened;
};

[[noreturn]] void endStrictJob(const std::string &Warning);

} // namespace cuint

#endif // CUINT_CHECKPOINT_KEEPER_H
