// Device memory in pieces of one blob each, and their way to and from the
// store.
#ifndef CUINT_SNAPSHOT_CHUNKS_H
#define CUINT_SNAPSHOT_CHUNKS_H

#include "memory/Device.h"
#include "snapshot/Survey.h"
#include "store/Store.h"

namespace cuint {

constexpr uint64_t ChunkSize = MaxBlobSize;

void appendChunks(const Range &Bytes, std::vector<Range> &Chunks);
/// The allocations in address order, the variables in name order, then perhaps
/// the regions in the order of their keys.
std::vector<Range> chunksOf(Device &Gpu, bool WithRegions = false);
/// Covers what those are, but no address that moves.
Digest layoutOf(Device &Gpu, bool WithRegions = false);
Digest withRegions(Digest Layout, const Regions &Held);
bool isAllZeros(std::string_view Bytes);

/// What snapshots need on one device, from launch to launch.
class SnapshotTools {
public:
  explicit SnapshotTools(const SideStream &Stream)
      : Side(Stream), Scanner(Stream), Buffer(allocatePinned(ChunkSize)) {}

  Surveyor &scanner() { return Scanner; }
  char *buffer() { return static_cast<char *>(Buffer.get()); }
  /// Copies a chunk to the buffer.
  std::string_view fetch(const Range &Chunk);
  /// The reverse.
  void put(const Range &Chunk) {
    Side.upload(Chunk.Start, buffer(), Chunk.Size);
  }
  /// Adds a blob for each chunk of Bytes.
  void save(const Range &Bytes, BlobWriter &Out);
  /// The reverse, from the blob Next on. Advances Next.
  void restore(const Range &Bytes, const Generation &From, size_t &Next);

private:
  const SideStream &Side;
  Surveyor Scanner;
  Owned<void *> Buffer;
};

} // namespace cuint

#endif // CUINT_SNAPSHOT_CHUNKS_H
