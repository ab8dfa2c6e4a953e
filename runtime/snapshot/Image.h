// All the memory of one device of a closed program. A rerun repeats the copies
// before the first launch, so a chunk that is still as they left it is not
// stored.
#ifndef CUINT_SNAPSHOT_IMAGE_H
#define CUINT_SNAPSHOT_IMAGE_H

#include "memory/PointerWatch.h"
#include "snapshot/Chunks.h"
#include "store/Checkpoint.h"

namespace cuint {

/// The device's context must be current, and its memory at rest.
class Imager {
public:
  Imager(Device &Target, SnapshotTools &Shared, PointerWatch &Pointers)
      : Gpu(Target), Tools(Shared), Watch(Pointers) {}

  /// The addresses in it may move without changing this.
  Digest digestOfVariable(const Variable &Which);
  /// The program is about to make its first launch.
  void takeBaseline();
  /// Those bytes have been freed, so a rerun will not keep what they held.
  void forget(const Range &Bytes);

  /// Sets HasStrays if a stored chunk holds an address that a rerun cannot put
  /// right.
  DeviceImage save(BlobWriter &Out, bool &HasStrays);
  /// Takes blobs from Next on. Throws Refusal if the image does not fit.
  void restore(const DeviceImage &Image, const Generation &From, size_t &Next,
               bool Force);

private:
  struct Start {
    Digest Content;
    /// It holds no moving address, so a rerun will have the very same bytes.
    bool Repeats;
  };

  bool hasMovingWords(const Range &Chunk) const;
  void compareStarts(const DeviceImage &Image, const std::vector<Range> &Chunks,
                     bool Force);
  void putMovingWords(const DeviceImage &Image);

  Device &Gpu;
  SnapshotTools &Tools;
  PointerWatch &Watch;
  /// The chunks before the first launch, by address.
  std::map<uint64_t, Start> Baseline;
};

} // namespace cuint

#endif // CUINT_SNAPSHOT_IMAGE_H
