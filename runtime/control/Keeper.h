// The job's checkpoint over its life: found, awaited, replaced, removed.
#ifndef CUINT_CONTROL_KEEPER_H
#define CUINT_CONTROL_KEEPER_H

#include "control/Options.h"
#include "control/StopRequest.h"
#include "replay/Rerun.h"
#include "store/Store.h"

#include <atomic>

namespace cuint {

class Keeper {
public:
  /// Ends the process if the directory is unusable, or lacks a checkpoint that
  /// it must have.
  explicit Keeper(Options Chosen);

  const Options &options() const { return Settings; }
  Rerun &rerun() { return Replay; }

  /// Claims the directory and loads its checkpoint, or ends the process. This
  /// waits for the first GPU call, so that "sim --help" can run beside the job.
  void open();
  const Generation &awaitedData() const { return *Data; }
  /// The run has reached the checkpoint's position.
  void pass(bool Resumed);
  /// The same, for a checkpoint that fits but cannot be restored.
  void startLaunchOver(const std::string &Reason);
  [[noreturn]] void refuse(const Refusal &Why) const;

  /// The GPU time that the checkpoint on disk saves.
  Duration keptWork() const { return KeptWork; }
  /// When the next periodic checkpoint is due, if ever.
  Clock::time_point nextDue() const;
  /// Fill completes Saved and adds the blobs. Throws if that or the store
  /// fails.
  void save(Checkpoint &Saved, const std::function<void(BlobWriter &)> &Fill);

  /// Any thread may call this.
  [[noreturn]] void stopWithoutSaving(const StopRequest &Request,
                                      const std::string &Reason) const;
  /// The device has faulted, so status 0 will not mean that the work is done.
  void noteFault() { Settings.Keep = true; }
  /// The program has ended with status 0.
  void finish();

private:
  Options Settings;
  Store Generations;
  bool IsOpen = false;
  std::atomic<bool> HasCheckpoint{false};
  Checkpoint Loaded;
  std::unique_ptr<Generation> Data;
  Rerun Replay;
  Duration KeptWork{0};
  Clock::time_point LastSave = Clock::now();
};

/// Such as "'step' (sim.cu:40), 12 of 100 blocks done".
std::string describe(const Checkpoint &Saved);

} // namespace cuint

#endif // CUINT_CONTROL_KEEPER_H
