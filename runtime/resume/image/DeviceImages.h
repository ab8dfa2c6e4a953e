// An image's part on the GPUs. The driver copies all that it has there into the
// process's memory, but for the large allocations. Those are stored by chunks.
#ifndef CUINT_RESUME_IMAGE_DEVICEIMAGES_H
#define CUINT_RESUME_IMAGE_DEVICEIMAGES_H

#include "resume/common/Session.h"

namespace cuint {

/// It lies in the image's own memory. Members throw Failure, and all need the
/// job's mutex and idle GPUs.
class DeviceImages {
public:
  /// Adds the blobs of the large allocations.
  DeviceImages(DeviceSet &Gpus, BlobWriter &Out);

  /// Whether those blobs can wait in spare memory without starving allocations
  /// that the runtime does not see.
  bool haveAmpleRoom() const;

  /// If this throws, the process still has its GPUs and their memory.
  void park();
  /// Ends the process if it cannot have them again.
  void unpark();

  /// In a restored process: takes the new run's GPUs, and loads the blobs.
  void restore(const Generation &From, const std::string &GpuMoves);

private:
  struct Part {
    DeviceState &Owner;
    std::vector<Range> Chunks{};
    DeviceImage Sources{};
    uint64_t Bytes = 0;
  };

  void forEach(
      const std::function<void(const Part &, LargeMappings &)> &Action) const;
  void takeBack();

  const size_t FirstBlob;
  std::vector<Part> Parts;
};

} // namespace cuint

#endif // CUINT_RESUME_IMAGE_DEVICEIMAGES_H
