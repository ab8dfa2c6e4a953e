// A device's memory as a source of blobs. What must be written is copied to
// spare memory, and fetched from there while the job goes on.
#ifndef CUINT_DEVICE_STAGING_H
#define CUINT_DEVICE_STAGING_H

#include "device/ChunkScan.h"
#include "device/CopyStream.h"
#include "device/Device.h"
#include "store/BlobWriter.h"

namespace cuint {

class Staging final : public BlobSource {
public:
  Staging(Device &Target, ChunkScanner &Kernels, CopyStream &Link)
      : Gpu(Target), Scanner(Kernels), Copies(Link) {
    Standing.reserve(StandingSize);
  }

  void fetch(const std::vector<Range> &Pieces, char *Slot) override;
  Digest contentOf(std::string_view Bytes) const override;
  void prepare(uint64_t Most) override;
  std::vector<uint64_t> setAside(const std::vector<Range> &Pieces) override;
  void release() noexcept override {
    Stage.reset();
    InUse = false;
  }
  /// Whether the writer may still use this object, or the device.
  bool isInUse() const { return InUse; }

private:
  /// The size of a stage that is kept, since a lease outlasts a small snapshot.
  static constexpr uint64_t StandingSize = 2 << 20;

  /// Returns a stage of Size bytes, or as many as can be had.
  Range findRoom(uint64_t Size);

  Device &Gpu;
  ChunkScanner &Scanner;
  CopyStream &Copies;
  Scratch Standing;
  SpareMemory::ScratchLease Stage;
  std::optional<uint64_t> LastSize;
  std::atomic<bool> InUse{false};
};

} // namespace cuint

#endif // CUINT_DEVICE_STAGING_H
