// The GPUs that a process can see, and which of a new run's replace an image's.
#ifndef CUINT_RESUME_IMAGE_VISIBLEGPUS_H
#define CUINT_RESUME_IMAGE_VISIBLEGPUS_H

#include "store/Checkpoint.h"

#include <sys/types.h>

namespace cuint {

/// Starts CUDA. Throws Failure.
std::vector<GpuIdentity> visibleGpus();

/// Asks a child process, since one that is to become an image must leave CUDA
/// alone.
class GpuQuery {
public:
  GpuQuery();
  GpuQuery(const GpuQuery &) = delete;
  ~GpuQuery();

  /// Waits for the answer. Throws Failure.
  std::vector<GpuIdentity> answer();

private:
  pid_t Child = -1;
  int Connection = -1;
};

/// Returns the moves for unparkProcess(). Throws Refusal if the GPUs do not
/// fit.
std::string pairGpus(const ImageState &Saved,
                     const std::vector<GpuIdentity> &Visible);

} // namespace cuint

#endif // CUINT_RESUME_IMAGE_VISIBLEGPUS_H
