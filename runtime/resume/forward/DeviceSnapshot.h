// All the memory of one device of a replayable program. A rerun repeats the
// copies before the first launch, and can repeat large uploads, so a chunk that
// is still as they left it is not stored.
#ifndef CUINT_RESUME_FORWARD_DEVICESNAPSHOT_H
#define CUINT_RESUME_FORWARD_DEVICESNAPSHOT_H

#include "device/Chunks.h"
#include "device/PointerScanner.h"
#include "store/Checkpoint.h"

namespace cuint {

/// The device's context must be current, and its memory at rest.
class DeviceSnapshot {
public:
  struct Start {
    Digest Content;
    /// The chunk holds no moving address, so a rerun will have the same bytes.
    bool Repeats;
    /// The call that uploaded the chunk, as in ChunkImage::Upload.
    uint64_t Upload = 0;
  };

  /// All of a save that does not depend on the contents, and so can be done
  /// while a kernel runs. It lasts until the program's next call.
  struct Plan {
    struct Prior {
      std::optional<Start> Known;
      bool HasMovingWords;
      bool IsLeftOut;
    };
    std::vector<Range> Chunks;
    DeviceImage Image;
    std::vector<Prior> Priors;
    /// The scan's result, kept here to be freed after the GPU has gone on.
    ChunkScan Found;
  };

  DeviceSnapshot(Device &Target, SnapshotTools &Shared,
                 PointerScanner &Pointers)
      : Gpu(Target), Tools(Shared), Scanner(Pointers) {}

  /// Returns a digest of a variable that moving addresses in it do not change.
  Digest digestOfVariable(const Variable &Which);
  /// Digests all memory, just before the program's first launch.
  void takeBaseline();
  /// Notes that Call has just uploaded Bytes, within one allocation. A rerun
  /// repeats it if the checkpoint needs it.
  void noteUpload(const Range &Bytes, const Range &Allocation, uint64_t Call);
  /// False if Bytes surely hold no address that differs from run to run.
  bool mayHoldAddresses(const Range &Bytes);
  /// Forgets bytes that have been freed, since a rerun will not keep them.
  void forget(const Range &Bytes);

  Plan plan() const;
  /// Adds the device's blobs to Out. Sets HasStrays if a stored chunk holds an
  /// address that a rerun cannot put right.
  DeviceImage save(Plan &Made, BlobWriter &Out, bool &HasStrays);
  /// Loads Image from the blob Next on. Throws Refusal if it does not fit.
  void restore(const DeviceImage &Image, const Generation &From, size_t &Next,
               bool Force);

private:
  /// Scans Chunks, and marks as suspects those that may hold a stray.
  ChunkScan look(const std::vector<Range> &Chunks);
  void compareStarts(const DeviceImage &Image, const std::vector<Range> &Chunks,
                     bool Force);
  void putMovingWords(const DeviceImage &Image);

  Device &Gpu;
  SnapshotTools &Tools;
  PointerScanner &Scanner;
  /// The chunks that a rerun would make, by address.
  std::map<uint64_t, Start> Baseline;
};

} // namespace cuint

#endif // CUINT_RESUME_FORWARD_DEVICESNAPSHOT_H
