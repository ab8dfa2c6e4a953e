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
  bool gateWasPassed() { return Mask.isFirstDone(); }
  /// After a round in which the flag was raised. Gives the blocks that are
  /// done.
  uint64_t endRound(SnapshotTools &Tools);
  /// After that: whether the suspended blocks hold an address that a resume
  /// could not put right. They must then go on before a save, and get longer
  /// each time.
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
  /// Takes blobs from Next on. Gives the blocks that are done.
  uint64_t restore(SnapshotTools &Tools, const Generation &From, size_t &Next,
                   const LaunchProgress &Saved);

private:
  const SideStream &Side;
  /// Pinned, since a copy from pageable memory may wait for the kernel.
  Owned<void *> One;
  Scratch Standing;
  Scratch Larger;
  /// In one of those: a Control, then the mask.
  CUdeviceptr Start = 0;
  BlockMask Mask{Side};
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
