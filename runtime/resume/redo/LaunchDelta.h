// Device memory over the course of one launch of a program that is not
// replayable. A rerun rebuilds the memory from before the launch by itself, so
// a snapshot holds what the launch has changed, and digests that prove the rest
// to be the same.
#ifndef CUINT_RESUME_REDO_LAUNCHDELTA_H
#define CUINT_RESUME_REDO_LAUNCHDELTA_H

#include "device/Chunks.h"
#include "launch/ForeignAddresses.h"
#include "store/Checkpoint.h"

namespace cuint {

/// How a launch can come by addresses, other than by following its arguments.
struct PointerTraffic {
  /// The kernel may load pointers from memory, or store them there.
  bool ThroughMemory = false;
  /// The kernel may subtract or compare pointers.
  bool Measured = false;
  /// Arguments that point at host memory; LaunchDelta adds uploaded addresses.
  std::vector<uint64_t> HostPointers;
  /// An argument or a variable leads the kernel to managed or pinned memory.
  bool ReachesRegions = false;
  /// Code that the runtime does not see may have device memory of its own. Any
  /// value among the driver's addresses then counts as a pointer to it.
  bool HasUnseenMemory = false;
  /// Arguments that may be numbers, or addresses that the driver does not know.
  std::vector<uint64_t> UnknownWords;
};

enum class MemoryMatch : uint8_t {
  Same,
  OtherLayout,
  Differs,
  /// The difference is in a whole chunk that the launch had not changed.
  LargeInputsDiffer,
};

/// The device must be idle during every call.
class LaunchDelta {
public:
  /// Scans memory before the launch. Throws if the kernel could reach memory
  /// that snapshots do not hold. If it can reach any region, all are held,
  /// since a biased pointer may lead from one to the next. FollowsJump: a rerun
  /// comes here from a mark.
  LaunchDelta(Device &Target, SnapshotTools &Shared, PointerTraffic Pointers,
              bool FollowsJump);

  bool holdsRegions() const { return HoldsRegions; }
  /// Returns a search for foreign addresses in the launch's suspended blocks.
  ForeignAddresses addressFinder() const;
  /// Whether Saved stores memory that the host can write directly.
  bool storesRegions(const RedoState &Saved) const {
    return !Saved.StoredChunks.empty() &&
           Saved.StoredChunks.back() >= FirstRegionChunk;
  }

  /// Gets ready for save(). The launch may still be running.
  void prepareToSave(BlobWriter &Out) { Tools.prepareToSave(Chunks, Out); }
  /// Adds memory to Out, and describes it in Saved.
  void save(BlobWriter &Out, RedoState &Saved);

  /// Compares memory before this launch with that before the saved one. A word
  /// that is the same kind of moving address in both runs is no difference.
  MemoryMatch compare(const RedoState &Saved);
  /// Whether the saved memory points at things that are elsewhere in this run.
  bool addressesMoved(const RedoState &Saved) const;
  /// Loads the saved chunks from the blob Next on.
  void restore(const RedoState &Saved, const Generation &Data, size_t &Next);

private:
  struct LiveWord {
    uint64_t At;
    MovingWord Word;
  };

  ChunkScan look(std::vector<ProcessMapping> &Maps);
  uint64_t stableValue(uint64_t Address) const;
  Exclusion exclusionOf(size_t Chunk) const;
  void addMovingWord(uint64_t At, uint64_t Value);
  void findUploadedWords();
  void findWordsInRegions(const std::vector<ProcessMapping> &Maps);
  /// Where both runs have a moving word, writes the saved run's, or ours back.
  void exchangeMovingWords(const RedoState &Saved, bool ToSaved);
  void requireNoOutsidePointers(const ChunkScan &Found,
                                const std::vector<ProcessMapping> &Maps) const;
  bool pointsAtMovingMemory(const std::vector<Range> &Changed);
  Digest movingAddresses() const;
  Digest layout() const;

  Device &Gpu;
  SnapshotTools &Tools;
  PointerTraffic Traffic;
  bool AfterJump;
  bool HoldsRegions;
  std::vector<Range> Chunks;
  size_t FirstRegionChunk = 0;

  std::vector<Digest> Before;
  /// How many of Traffic.HostPointers are not arguments.
  size_t UploadedPointers = 0;
  /// The moving words in memory before the launch, by their Place.
  std::map<uint64_t, LiveWord> Moving;
};

} // namespace cuint

#endif // CUINT_RESUME_REDO_LAUNCHDELTA_H
