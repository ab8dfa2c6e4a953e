// The device memory in which a launch's suspended blocks keep their state, and
// its way to and from the store. Members throw Failure.
#ifndef CUINT_LAUNCH_FRAMEPOOLS_H
#define CUINT_LAUNCH_FRAMEPOOLS_H

#include "cuint/frame.cuh"
#include "device/Chunks.h"
#include "launch/ForeignAddresses.h"
#include "launch/Kernel.h"
#include "store/Checkpoint.h"

#include <array>
#include <map>

namespace cuint {

class FramePools {
public:
  explicit FramePools(Device &Target) : Gpu(Target) {}

  /// Starts a launch of Code, with no block suspended.
  void prepare(const Kernel &Code, const LaunchShape &Launch);
  /// Gives large pools back to the program.
  void finish();

  /// Provides an empty pool, if there is room for one. The flags are down.
  Control beginRound();
  bool canSuspend() const { return Rounds.Suspended.Capacity != 0; }
  /// Notes that blocks were told to suspend, so the pool may not be empty.
  void noteAsked() { Pools[1 - Held].Clean = 0; }
  /// Collects a round's suspended blocks. WasAsked: they were told to suspend.
  void endRound(bool WasAsked);
  /// Lists the suspended blocks in rising order.
  std::vector<uint64_t> suspendedBlocks() const;

  bool hasSuspended() const { return !Owners.empty(); }
  /// Shows Finder all that the suspended blocks hold. It must precede save().
  void search(SnapshotTools &Tools, ForeignAddresses &Finder);
  const std::string &kernelName() const { return KernelName; }

  void save(SnapshotTools &Tools, BlobWriter &Out,
            SuspendedBlocks &Saved) const;
  /// Throws if restore() could not make the saved frames right.
  void check(const SuspendedBlocks &Saved) const;
  void restore(SnapshotTools &Tools, const Generation &From, size_t &Next,
               const SuspendedBlocks &Saved);

private:
  struct Pool {
    Scratch Memory;
    /// How many bytes from the pool's start are known to be zeros.
    uint64_t Clean = 0;
    uint64_t Size = 0;
  };
  /// The attributes of a kernel as this device has loaded it.
  struct Build {
    unsigned SharedBytes;
    unsigned Registers;
    unsigned Version;
  };

  const Build &buildOf(const Kernel &Code);
  uint64_t mostResident(const Build &Loaded) const;
  FramePool provide(Pool &Which, uint64_t Capacity);
  /// The parts of the resumed pool that are in use, each a blob.
  std::vector<Range> chunksInUse() const;
  /// Calls Visit on each pointer in Bytes, which are a copy of Chunk.
  template <typename Callable>
  void forEachPointer(const Range &Chunk, char *Bytes, Callable Visit) const;

  Device &Gpu;
  std::map<std::pair<const void *, uint64_t>, Build> Builds;
  std::array<Pool, 2> Pools;
  /// The index of the pool that holds the suspended blocks between rounds.
  size_t Held = 0;
  std::vector<uint32_t> Owners;
  /// The variables and regions that the suspended blocks' pointers are near.
  std::vector<Landmark> Nearby;

  std::string KernelName;
  /// The kernel's kind of frame, with a Layout that covers the launch too.
  std::optional<FrameKind> Kind;
  uint64_t Blocks = 0;
  unsigned Threads = 0;
  uint64_t Resident = 0;
  Control Rounds{};
};

} // namespace cuint

#endif // CUINT_LAUNCH_FRAMEPOOLS_H
