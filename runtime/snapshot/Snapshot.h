// Device memory over the course of one launch. A rerun rebuilds the memory
// from before the launch by itself, so a snapshot holds what the launch has
// changed, and digests that prove the rest to be the same.
#ifndef CUINT_SNAPSHOT_SNAPSHOT_H
#define CUINT_SNAPSHOT_SNAPSHOT_H

#include "memory/Device.h"
#include "snapshot/Survey.h"
#include "store/Checkpoint.h"
#include "store/Store.h"

namespace cuint {

/// What snapshots need on one device, from launch to launch.
class SnapshotTools {
public:
  explicit SnapshotTools(const SideStream &Stream)
      : Scanner(Stream), Buffer(allocatePinned(MaxBlobSize)) {}

private:
  friend class Snapshot;
  Surveyor Scanner;
  Owned<void *> Buffer;
};

/// How a launch can come by addresses, other than by following its arguments.
struct PointerTraffic {
  /// The kernel may load pointers from memory, or store them there.
  bool ThroughMemory = false;
  /// The kernel may subtract or compare pointers.
  bool Measured = false;
  /// Arguments that point at host memory; Snapshot adds uploaded addresses.
  std::vector<uint64_t> HostPointers;
};

enum class MemoryMatch : uint8_t {
  Same,
  OtherLayout,
  Differs,
  /// In a whole chunk that the launch had not changed.
  LargeInputsDiffer,
};

/// The device must be idle during every call.
class Snapshot {
public:
  /// Surveys memory before the launch. Throws if the kernel could reach memory
  /// that snapshots do not hold.
  Snapshot(Device &Target, SnapshotTools &Shared, PointerTraffic Pointers);

  /// Adds memory and then the mask to Out, and describes the memory in Saved.
  void save(const Range &Mask, BlobWriter &Out, Checkpoint &Saved);

  /// Compares memory before this launch with that before the saved one. A word
  /// that is the same kind of moving address in both runs is no difference.
  MemoryMatch compare(const Checkpoint &Saved);
  /// Whether the saved memory points at things that are elsewhere in this run.
  bool addressesMoved(const Checkpoint &Saved) const;
  void restore(const Checkpoint &Saved, const Generation &Data,
               const Range &Mask);

private:
  struct LiveWord {
    uint64_t At;
    MovingWord Word;
  };

  void findMovingWords();
  /// Where both runs have one, writes the saved run's word, or ours back.
  void exchangeMovingWords(const Checkpoint &Saved, bool ToSaved);
  void requireNoOutsidePointers(const Survey &Found,
                                const std::vector<ProcessMapping> &Maps) const;
  bool pointsAtMovingMemory(const std::vector<Range> &Changed);
  Digest movingAddresses() const;

  Device &Gpu;
  SnapshotTools &Tools;
  PointerTraffic Traffic;
  std::vector<Range> Chunks;
  Digest Layout;
  std::vector<Digest> Before;
  /// By Place.
  std::map<uint64_t, LiveWord> Moving;
};

} // namespace cuint

#endif // CUINT_SNAPSHOT_SNAPSHOT_H
