// Device memory in pieces of one blob each, and their way to and from the
// store.
#ifndef CUINT_DEVICE_CHUNKS_H
#define CUINT_DEVICE_CHUNKS_H

#include "device/Loader.h"
#include "device/Staging.h"
#include "store/Checkpoint.h"

namespace cuint {

constexpr uint64_t ChunkSize = MaxBlobSize;

void appendChunks(const Range &Bytes, std::vector<Range> &Chunks);
std::vector<Range> chunksOf(const Range &Bytes);
/// Lists the chunks of the allocations in address order, of the variables in
/// name order, and then perhaps of the regions in the order of their keys.
std::vector<Range> chunksOf(Device &Gpu, bool WithRegions = false);
/// Returns a digest of what chunksOf() lists, with no address that moves.
Digest layoutOf(Device &Gpu, bool WithRegions = false);
Digest withRegions(Digest Layout, const Regions &Held);

/// What snapshots need on one device, from launch to launch.
class SnapshotTools {
public:
  explicit SnapshotTools(Device &Target) : Gpu(Target) {}

  ChunkScanner &scanner() { return Scanner; }
  Loader &loader() { return Inward; }
  bool isStaging() const { return Outward.isInUse(); }
  char *buffer() { return static_cast<char *>(Buffer.get()); }
  /// Copies a chunk to buffer().
  std::string_view fetch(const Range &Chunk);
  /// Copies buffer() to a chunk.
  void put(const Range &Chunk) {
    Gpu.side().upload(Chunk.Start, buffer(), Chunk.Size);
  }
  struct WordChange {
    uint64_t At;
    /// The value that the word must have, or else it is left alone.
    std::optional<uint64_t> From;
    uint64_t To;
  };
  /// Writes words of device memory. The device must be idle.
  void changeWords(std::vector<WordChange> Changes);
  /// Gets ready to save some of Chunks, before the GPU has to wait.
  void prepareToSave(const std::vector<Range> &Chunks, BlobWriter &Out);
  /// Adds a blob for a chunk, to which a scan has given that digest.
  void save(const Range &Chunk, const Digest &Content, BlobWriter &Out);
  /// Adds a blob for each chunk of Bytes, which are the runtime's own.
  void save(const Range &Bytes, BlobWriter &Out);
  /// Loads Bytes, the runtime's own, from the blob Next on. Advances Next.
  void restore(const Range &Bytes, const Generation &From, size_t &Next);
  /// Loads those of Chunks that Image has as blobs or as zeros. Advances Next.
  void restore(const DeviceImage &Image, const std::vector<Range> &Chunks,
               const Generation &From, size_t &Next);
  /// Returns a copy of Bytes in spare memory, or null if there is no room.
  SpareMemory::ScratchLease duplicate(const Range &Bytes);

private:
  Device &Gpu;
  ChunkScanner Scanner{Gpu.side()};
  Owned<void *> Buffer = allocatePinned(ChunkSize);
  CopyStream Link;
  Staging Outward{Gpu, Scanner, Link};
  Loader Inward{Gpu, Scanner, Link};
};

} // namespace cuint

#endif // CUINT_DEVICE_CHUNKS_H
