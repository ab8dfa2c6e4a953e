// Brings blobs back to a device. A checkpoint is verified before the rerun
// starts, when its memory has yet to be allocated. So that the disk is read
// only once, the blobs wait in spare memory until then.
#ifndef CUINT_DEVICE_LOADER_H
#define CUINT_DEVICE_LOADER_H

#include "device/ChunkScan.h"
#include "device/CopyStream.h"
#include "device/Device.h"
#include "store/Generation.h"

namespace cuint {

struct Placement {
  Range Chunk;
  /// Among the generation's blobs.
  size_t Index;
};

/// The device's context must be current.
class Loader {
public:
  Loader(Device &Target, ChunkScanner &Kernels, CopyStream &Link)
      : Gpu(Target), Scanner(Kernels), Copies(Link) {}

  /// Serves as the store's Preloader.
  size_t preload(const Generation &From, BlobTaker &Take);
  /// Frees the preloaded blobs, which the disk still has.
  void release() { Preloaded.reset(); }

  /// Puts blobs in their chunks. Throws Failure on a misfit, or on damage.
  void load(const Generation &From, const std::vector<Placement> &Wanted);

private:
  void requireContents(const Generation &From,
                       const std::vector<Placement> &Loaded);

  Device &Gpu;
  ChunkScanner &Scanner;
  CopyStream &Copies;
  SpareMemory::ScratchLease Preloaded;
  /// Where the first blobs of generation PreloadedNumber lie in Preloaded.
  std::vector<uint64_t> Offsets;
  uint64_t PreloadedNumber = 0;
  std::atomic<bool> IsSpoilt{false};
};

} // namespace cuint

#endif // CUINT_DEVICE_LOADER_H
