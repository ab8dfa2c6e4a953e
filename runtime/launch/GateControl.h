// The host's end of the gate: the flags, the mask and the frames in device
// memory.
#ifndef CUINT_LAUNCH_GATECONTROL_H
#define CUINT_LAUNCH_GATECONTROL_H

#include "launch/FramePools.h"
#include "launch/SlowBlocks.h"

namespace cuint {

struct LaunchStatus {
  std::string Kernel;
  std::string Site;
  uint64_t Blocks = 0;
  uint64_t Started = 0;
  /// Until the last block starts. None if the mask cannot tell.
  std::optional<Duration> Left;
};

class GateControl {
public:
  static constexpr uint64_t MaxBlocks = uint64_t{1} << 32;

  explicit GateControl(Device &Gpu);

  /// For a launch with no block done. Throws if there is no room for its mask.
  void prepare(const Kernel &Code, const LaunchShape &Launch);
  void arm(const std::vector<CUdeviceptr> &Gates);
  /// Does nothing on a device that has faulted, where no kernel runs again.
  void disarm() noexcept;

  /// Lowers the flags. Some block must be left to do. With KeepFlag, new blocks
  /// are turned away from the start, and raiseFlag() must follow the launch.
  void beginRound(bool KeepFlag = false);
  /// No more blocks start. This takes effect while the kernel runs. With Hurry,
  /// attend() soon has those that are running suspend themselves.
  void raiseFlag(bool Hurry);
  /// Call it now and then while the kernel runs, and often once the flag is up.
  void attend(SnapshotTools &Tools);
  /// Whether the round that has just ended went through a gate at all.
  bool gateWasPassed();
  /// After a round in which the flag was raised. Gives the blocks that are
  /// done.
  uint64_t endRound(SnapshotTools &Tools);
  /// After that: whether the suspended blocks hold an address that a resume
  /// could not put right. They must then go on before a save, and get longer
  /// each time.
  bool mustGoOn(SnapshotTools &Tools,
                const std::function<ForeignAddresses()> &MakeFinder);
  /// This one may be called while the kernel runs. It only informs the user, so
  /// a read that fails gives too low a count, and does not throw.
  uint64_t countStarted(SnapshotTools &Tools) const;
  /// And this one.
  LaunchStatus status(SnapshotTools &Tools, const LaunchProgress &Launch) const;

  /// Adds the mask and the suspended blocks to Out, and describes them.
  void save(SnapshotTools &Tools, BlobWriter &Out, LaunchProgress &Saved) const;
  /// Throws if restore() could not make Saved right.
  void check(const LaunchProgress &Saved) const {
    Frames.check(Saved.Suspended);
  }
  /// Takes blobs from Next on. Gives the blocks that are done.
  uint64_t restore(SnapshotTools &Tools, const Generation &From, size_t &Next,
                   const LaunchProgress &Saved);

private:
  /// Reads the mask, and marks the suspended blocks in it.
  uint64_t countDone(SnapshotTools &Tools);

  const SideStream &Side;
  /// Pinned, since a copy from pageable memory may wait for the kernel.
  Owned<void *> One;
  Scratch Standing;
  Scratch Larger;
  /// In one of those: a Control, then the mask.
  CUdeviceptr Start = 0;
  Range Mask{};
  uint64_t FirstToDo = 0;
  bool FirstIsSuspended = false;
  uint64_t Done = 0;
  /// For the time left: what an earlier process had done, and this one's time.
  uint64_t DoneBefore = 0;
  Duration EarlierRounds{0};
  std::optional<Clock::time_point> RoundBegan;
  std::vector<CUdeviceptr> Armed;
  FramePools Frames;
  /// From the flag to the request to suspend.
  Duration Respite{0};
  std::optional<Clock::time_point> SuspendAt;
  bool Suspending = false;
  SlowBlocks Lookout;
};

} // namespace cuint

#endif // CUINT_LAUNCH_GATECONTROL_H
