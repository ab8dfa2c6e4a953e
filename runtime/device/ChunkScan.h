// The runtime's passes over device memory, on the GPU. A scan digests each
// chunk, and finds words that point out of the arena.
#ifndef CUINT_DEVICE_CHUNKSCAN_H
#define CUINT_DEVICE_CHUNKSCAN_H

#include "cuda/Driver.h"
#include "device/AddressSpace.h"
#include "device/ScanLane.h"

namespace cuint {

struct ChunkScan {
  /// Digests, HasData and HasSuspect have an entry for each chunk.
  std::vector<Digest> Digests;
  std::vector<bool> HasData;
  std::vector<bool> HasSuspect;
  /// Words that point into a watched range; one for each 4 KiB of addresses.
  std::vector<uint64_t> Suspects;
  /// There were too many suspects to list.
  bool Overflowed = false;
};

class ChunkScanner {
public:
  explicit ChunkScanner(const SideStream &Stream);

  /// Neither scan() nor copy() may read memory that other work is changing.
  ChunkScan scan(const std::vector<Range> &Chunks,
                 const std::vector<ProcessMapping> &Watched = {});
  void copy(const std::vector<Move> &Moves);

private:
  /// Queues a copy of Items to the start of the workspace, and then Kernel.
  template <typename T>
  void run(CUfunction Kernel, const T *Items, size_t Count, void *Argument);

  const SideStream &Side;
  Owned<CUmodule> Module;
  CUfunction ScanKernel = nullptr;
  CUfunction CopyKernel = nullptr;
  Scratch Workspace;
  /// Host memory for the lists that go to the GPU, and then for the findings.
  Owned<void *> Pinned;
};

} // namespace cuint

#endif // CUINT_DEVICE_CHUNKSCAN_H
