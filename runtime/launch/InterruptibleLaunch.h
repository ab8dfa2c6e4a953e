// A supervised launch of a closed program. It runs while the program goes on,
// and nothing else may use its device until it is over. Only a checkpoint
// interrupts it.
#ifndef CUINT_LAUNCH_INTERRUPTIBLELAUNCH_H
#define CUINT_LAUNCH_INTERRUPTIBLELAUNCH_H

#include "launch/GateControl.h"
#include "launch/Kernel.h"

#include "device/Chunks.h"
#include "store/Checkpoint.h"

#include <set>

namespace cuint {

/// Members throw Failure.
class InterruptibleLaunch {
public:
  /// Takes a copy of the arguments. Starts nothing.
  InterruptibleLaunch(Device &Target, GateControl &Control,
                      const LaunchCall &Call, const Kernel &Code,
                      std::vector<CUdeviceptr> Addresses,
                      InterruptedLaunch Description);
  InterruptibleLaunch(const InterruptibleLaunch &) = delete;
  InterruptibleLaunch &operator=(const InterruptibleLaunch &) = delete;
  ~InterruptibleLaunch();

  /// Arms the gate of an idle device, for a launch on Stream. If this throws,
  /// the launch can run as usual.
  void arm(CUstream Stream);
  /// The program's call has just queued the kernel on Stream.
  void started(CUstream Stream);
  /// In place of arm(): takes up a saved mask, from the blob Next on.
  void restore(SnapshotTools &Tools, const Generation &From, size_t &Next,
               const LaunchProgress &Progress);
  /// Runs the blocks that are left. KeepFlag is as in GateControl, and
  /// interrupt() must then follow.
  void relaunch(bool KeepFlag = false);

  /// A rerun has made the launch, and has yet to reach the checkpoint.
  bool isAwaited() const { return !End; }
  bool isRunning() const { return isPending(End.get()); }
  void interrupt();
  /// As in GateControl.
  void attend(SnapshotTools &Tools);
  /// The blocks that have not started never will.
  void cancel();
  bool isInterrupted() const { return FlagRaised; }
  /// Once it is not running. False if blocks are left.
  bool isComplete(SnapshotTools &Tools);
  /// After that; as in GateControl.
  bool mustGoOn(SnapshotTools &Tools);
  /// It can be saved, and stays as it is until relaunch().
  void rest() { Resting = true; }
  bool isResting() const { return Resting; }
  /// Completes the description.
  void save(SnapshotTools &Tools, BlobWriter &Out);

  /// The program has recorded Event behind the launch. It moves behind each
  /// relaunch.
  void follow(CUevent Event) { Followers.insert(Event); }
  void unfollow(CUevent Event) { Followers.erase(Event); }
  bool isFollowedBy(CUevent Event) const { return Followers.count(Event) != 0; }
  const std::set<CUevent> &followers() const { return Followers; }

  const InterruptedLaunch &description() const { return Saved; }
  /// The time that it took, if it has run in one go.
  std::optional<Duration> work() const;

private:
  Device &Gpu;
  GateControl &Gate;
  /// The registry forgets its own when a library is loaded.
  Kernel Launched;
  LaunchShape Shape;
  std::vector<std::string> Values;
  std::vector<CUdeviceptr> Gates;
  InterruptedLaunch Saved;
  /// For relaunches. The program's own stream may be gone, or be one thread's.
  Owned<CUstream> Own{nullptr, nullptr};
  Owned<CUevent> Begin{nullptr, nullptr};
  Owned<CUevent> End{nullptr, nullptr};
  std::set<CUevent> Followers;
  /// Some blocks have run in an earlier round.
  bool Begun = false;
  bool FlagRaised = false;
  bool Resting = false;
  bool Cancelled = false;
};

} // namespace cuint

#endif // CUINT_LAUNCH_INTERRUPTIBLELAUNCH_H
