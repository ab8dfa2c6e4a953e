// The snapshot loop of one launch of an open program: launch, wait, raise the
// flag, drain, save, and relaunch until no block is refused.
#ifndef CUINT_RESUME_REDO_SUPERVISOR_H
#define CUINT_RESUME_REDO_SUPERVISOR_H

#include "checkpoint/Keeper.h"
#include "host/Threads.h"
#include "job/JobStatus.h"
#include "job/Steering.h"
#include "launch/GateControl.h"
#include "launch/Kernel.h"
#include "resume/redo/LaunchDelta.h"

namespace cuint {

/// For a launch that a mark is expected to follow, where a checkpoint holds
/// more.
struct MarkAhead {
  /// The work before the launch that a checkpoint within it would not keep.
  Duration AtRisk;
  /// How long a stop may wait for the mark.
  Duration Patience;
};

/// Nothing else may use the device while this object exists.
class Supervisor {
public:
  /// The device must be idle. Description names the launch, and is completed
  /// at each save. Throws Failure if the launch cannot be protected; it can
  /// then still run as usual.
  Supervisor(const LaunchCall &Launch, const Kernel &Code,
             std::vector<CUdeviceptr> Addresses, RedoState Description,
             LaunchDelta Before, GateControl &Control, Keeper &Checkpoints,
             Dashboard &Panel);
  Supervisor(const Supervisor &) = delete;
  Supervisor &operator=(const Supervisor &) = delete;
  ~Supervisor() { Gate.disarm(); }

  /// Takes up the awaited checkpoint, which is of this launch, if device memory
  /// allows. Throws Refusal if it shows other inputs.
  void resume();

  /// Returns what the program's call would have. Does not return after a stop.
  cudaError_t run(Steering &Requests, std::optional<MarkAhead> Outlook,
                  uint64_t EarlierLaunches);

  /// The time that the kernel has run in this process.
  Duration work() const { return Work; }
  Duration pausedTime() const { return Paused; }
  /// Whether all of the launch has run in this process.
  bool ranWhole() const { return Inherited == Duration::zero() && !Cancelled; }
  Duration totalWork() const { return Inherited + Work; }

private:
  /// False if the launch has been started over. Throws Refusal.
  bool canRestore(const Checkpoint &Awaited);
  void runRounds(Steering &Requests);
  void waitForRound(Clock::time_point Began, Steering &Requests);
  /// Ran is the launch's time so far, in all runs.
  bool isSnapshotDue(Duration Ran) const;
  bool isStopDue(const StopRequest &Request, Duration Ran) const;
  void postStatus();
  /// Between two rounds, for as long as the job is paused.
  void rest();
  void prepareToSave();
  void save();
  void savePeriodically();
  /// Returns only if the request has been dropped.
  void stop(const StopRequest &Request, Duration Drain);

  const LaunchCall &Call;
  Checkpoint Whole;
  LaunchProgress &Saved = Whole.Redo.Progress;
  LaunchDelta Memory;
  GateControl &Gate;
  Keeper &Keep;
  Dashboard &Board;
  uint64_t LaunchesBefore = 0;
  /// If the snapshot holds memory that they can write.
  std::optional<ThreadWatch> Others;
  std::optional<MarkAhead> Ahead;
  /// For the save that is due.
  std::unique_ptr<BlobWriter> Prepared;
  bool Cancelled = false;
  cudaError_t LaunchResult = cudaSuccess;
  /// Some blocks have run, here or in an earlier process.
  bool Begun = false;
  bool HasOwnCheckpoint = false;
  /// In the current round.
  bool FlagRaised = false;
  bool IsOnlyPausing = false;
  Clock::time_point RaisedAt;
  /// Until its first save, this tells what one would cost.
  std::optional<Duration> RestoreTime;
  Duration Inherited{0};
  Duration Work{0};
  Duration Paused{0};
  std::vector<CUdeviceptr> Gates;
};

} // namespace cuint

#endif // CUINT_RESUME_REDO_SUPERVISOR_H
