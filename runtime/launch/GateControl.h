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
  /// The time until the last block starts; none if the mask cannot tell.
  std::optional<Duration> Left;
};

/// A launch's BlockStates in device memory, a byte for each block.
class BlockMask {
public:
  explicit BlockMask(const SideStream &Stream) : Side(Stream) {}

  /// Starts a launch, whose mask is at Place, with no block done.
  void reset(const Range &Place);
  const Range &bytes() const { return Bytes; }
  /// The blocks that were done at the last recount().
  uint64_t done() const { return Done; }

  /// Has the first unfinished block ignore the flag, so that a round advances.
  void forceFirst() const;
  bool isFirstDone() const;
  /// May be called while the kernel runs. It only informs the user, so a read
  /// that fails gives too low a count, and does not throw.
  uint64_t countStarted(SnapshotTools &Tools) const;
  /// Marks the Suspended blocks, which are in rising order, and updates done().
  uint64_t recount(SnapshotTools &Tools,
                   const std::vector<uint64_t> &Suspended);

private:
  /// The chunks of the mask from the first unfinished block on.
  std::vector<Range> rest() const;

  const SideStream &Side;
  Range Bytes{};
  uint64_t FirstToDo = 0;
  bool FirstIsSuspended = false;
  uint64_t Done = 0;
};

class GateControl {
public:
  explicit GateControl(Device &Gpu);

  /// Starts a launch, with no block done. Throws if its mask has no room.
  void prepare(const Kernel &Code, const LaunchShape &Launch);
  void arm(const std::vector<CUdeviceptr> &Gates);
  /// Clears the gates, unless the device has faulted and runs no more kernels.
  void disarm() noexcept;

  /// Lowers the flags. Some block must be left to do. With KeepFlag, new blocks
  /// are turned away from the start, and raiseFlag() must follow the launch.
  void beginRound(bool KeepFlag = false);
  /// Keeps more blocks from starting, even while the kernel runs. With Hurry,
  /// attend() soon has the running blocks suspend themselves.
  void raiseFlag(bool Hurry);
  /// Passes on a due request to suspend, and watches for slow blocks. Call it
  /// now and then while the kernel runs, and often once the flag is up.
  void attend(SnapshotTools &Tools);
  /// Whether the round that has just ended went through a gate at all.
  bool gateWasPassed() { return Mask.isFirstDone(); }
  /// Ends a round in which the flag was raised, and counts the blocks that are
  /// done.
  uint64_t endRound(SnapshotTools &Tools);
  /// After endRound(), returns whether the suspended blocks hold an address
  /// that a resume could not put right. They must then run on before a save,
  /// for longer each time.
  bool mustGoOn(SnapshotTools &Tools,
                const std::function<ForeignAddresses()> &MakeFinder);
  /// See BlockMask::countStarted().
  uint64_t countStarted(SnapshotTools &Tools) const {
    return Mask.countStarted(Tools);
  }
  /// Describes the launch for 'cuint status'. The kernel may be running.
  LaunchStatus status(SnapshotTools &Tools, const LaunchProgress &Launch) const;

  /// Adds the mask and the suspended blocks to Out, and describes them.
  void save(SnapshotTools &Tools, BlobWriter &Out, LaunchProgress &Saved) const;
  /// Throws if restore() could not make Saved right.
  void check(const LaunchProgress &Saved) const {
    Frames.check(Saved.Suspended);
  }
  /// Loads the mask and the frames from blob Next on. Returns the blocks done.
  uint64_t restore(SnapshotTools &Tools, const Generation &From, size_t &Next,
                   const LaunchProgress &Saved);

private:
  const SideStream &Side;
  /// A pinned 1, since a copy from pageable memory may wait for the kernel.
  Owned<void *> One;
  Scratch Standing;
  Scratch Larger;
  /// The address, in Standing or Larger, of a Control that the mask follows.
  /// The address of the Control.
  CUdeviceptr Start = 0;
  BlockMask Mask{Side};
  /// The blocks that an earlier process had done, and this one's time.
  uint64_t DoneBefore = 0;
  Duration EarlierRounds{0};
  std::optional<Clock::time_point> RoundBegan;
  std::vector<CUdeviceptr> Armed;
  FramePools Frames;
  /// The time from raising the flag to asking the blocks to suspend.
  Duration Respite{0};
  std::optional<Clock::time_point> SuspendAt;
  bool Suspending = false;
  SlowBlocks Lookout;
};

} // namespace cuint

#endif // CUINT_LAUNCH_GATECONTROL_H
