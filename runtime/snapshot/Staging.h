// A device's memory as a source of blobs. What must be written is copied to
// spare memory, and fetched from there while the job goes on.
#ifndef CUINT_SNAPSHOT_STAGING_H
#define CUINT_SNAPSHOT_STAGING_H

#include "memory/Device.h"
#include "snapshot/Carrier.h"
#include "snapshot/Survey.h"
#include "store/BlobWriter.h"

namespace cuint {

class Staging final : public BlobSource {
public:
  Staging(Device &Target, Surveyor &Kernels, Carrier &Link)
      : Gpu(Target), Scanner(Kernels), Copies(Link) {}

  void fetch(const std::vector<Range> &Pieces, char *Slot) override;
  Digest contentOf(std::string_view Bytes) const override;
  std::vector<uint64_t> setAside(const std::vector<Range> &Pieces) override;
  void release() noexcept override { Stage.reset(); }

private:
  Device &Gpu;
  Surveyor &Scanner;
  Carrier &Copies;
  SpareMemory::Loan Stage;
};

} // namespace cuint

#endif // CUINT_SNAPSHOT_STAGING_H
