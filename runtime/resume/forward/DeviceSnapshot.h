// All the memory of one device of a closed program. A rerun repeats the copies
// before the first launch, and can repeat large uploads, so a chunk that is
// still as they left it is not stored.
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
    /// It holds no moving address, so a rerun will have the very same bytes.
    bool Repeats;
    /// As in ChunkImage.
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
    /// Here, so that it too is freed after the GPU has gone on.
    ChunkScan Found;
  };

  DeviceSnapshot(Device &Target, SnapshotTools &Shared,
                 PointerScanner &Pointers)
      : Gpu(Target), Tools(Shared), Scanner(Pointers) {}

  /// The addresses in it may move without changing this.
  Digest digestOfVariable(const Variable &Which);
  /// The program is about to make its first launch.
  void takeBaseline();
  /// That call has just uploaded Bytes, within one allocation. A rerun repeats
  /// it if the checkpoint needs it.
  void noteUpload(const Range &Bytes, const Range &Allocation, uint64_t Call);
  /// False if Bytes surely hold no address that differs from run to run.
  bool mayHoldAddresses(const Range &Bytes);
  /// Those bytes have been freed, so a rerun will not keep what they held.
  void forget(const Range &Bytes);

  Plan plan() const;
  /// Sets HasStrays if a stored chunk holds an address that a rerun cannot put
  /// right.
  DeviceImage save(Plan &Made, BlobWriter &Out, bool &HasStrays);
  /// Takes blobs from Next on. Throws Refusal if the image does not fit.
  void restore(const DeviceImage &Image, const Generation &From, size_t &Next,
               bool Force);

private:
  bool hasMovingWords(const Range &Chunk) const;
  /// Its suspects are the chunks that may hold a stray.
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
