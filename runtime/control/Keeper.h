// The job's checkpoint over its life: found, awaited, replaced, removed.
#ifndef CUINT_CONTROL_KEEPER_H
#define CUINT_CONTROL_KEEPER_H

#include "control/Options.h"
#include "control/StopRequest.h"
#include "replay/Rerun.h"
#include "replay/Senses.h"
#include "store/Journal.h"

#include <atomic>

namespace cuint {

class Keeper {
public:
  /// Ends the process if the directory is unusable, or lacks a checkpoint that
  /// it must have.
  explicit Keeper(Options Chosen);

  const Options &options() const { return Settings; }
  Rerun &rerun() { return Replay; }
  Journal &journal() { return Log; }
  Senses &senses() { return Readings; }

  /// Claims the directory and loads its checkpoint, or ends the process. This
  /// waits for the first GPU call, so that "sim --help" can run beside the job.
  void open();
  bool isOpen() const { return IsOpen; }
  const Generation &awaitedData() const { return *Data; }
  /// The run has reached the checkpoint's position.
  void pass(bool Resumed);
  /// The same, for a redo that fits but cannot be restored.
  void startLaunchOver(const std::string &Reason);
  /// Any thread may call this. It serves a pending stop instead, whose signal
  /// may have caused the difference.
  [[noreturn]] void refuse(const Refusal &Why);

  /// The time that the checkpoint on disk saves.
  Duration keptWork() const { return KeptWork; }
  /// Throws Failure if it cannot tell.
  bool isCheckpointStillThere() const { return Generations.hasLastGood(); }
  /// When the next periodic checkpoint is due, if ever. Any thread may ask.
  Clock::time_point nextDue() const;
  /// There is nothing to save until another interval has passed.
  void postpone() { LastSave = Clock::now(); }
  /// Fill completes Saved and adds the blobs. Throws if that or the store
  /// fails.
  void save(Checkpoint &Saved, const std::function<void(BlobWriter &)> &Fill);

  /// Any thread may call these three. Drain is how long the GPU took to stop.
  [[noreturn]] void stopAfterSaving(const StopRequest &Request,
                                    std::optional<Duration> Drain) const;
  [[noreturn]] void stopWithoutSaving(const StopRequest &Request,
                                      const std::string &Reason) const;
  [[noreturn]] static void stopAfterFailure(const StopRequest &Request,
                                            const std::string &Reason);
  /// Saves must flush standard output, since a kernel may have printed.
  void noteDevicePrintf() { KernelsPrint = true; }
  /// Status 0 will not mean that the work is done, as after a fault.
  void keepAtExit() { IsCutShort = true; }
  /// The program has ended with status 0.
  void finish();

private:
  void peek();

  Options Settings;
  Store Generations;
  Journal Log{Generations};
  Senses Readings;
  bool IsOpen = false;

  bool KernelsPrint = false;
  std::atomic<bool> IsCutShort{false};
  std::atomic<bool> HasCheckpoint{false};
  /// The generation whose readings are being replayed.
  uint64_t Peeked = 0;
  Checkpoint Loaded;
  std::unique_ptr<Generation> Data;
  Rerun Replay;
  Duration KeptWork{0};
  Clock::time_point Opened;
  std::atomic<Clock::time_point> LastSave{Clock::now()};
};

} // namespace cuint

#endif // CUINT_CONTROL_KEEPER_H
