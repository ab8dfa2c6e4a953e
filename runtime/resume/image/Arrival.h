// What a new run hands over to the process that it restores.
#ifndef CUINT_RESUME_IMAGE_ARRIVAL_H
#define CUINT_RESUME_IMAGE_ARRIVAL_H

#include "process/Descriptors.h"

namespace cuint {

/// Tells a process that takes the place of a restored one why that could not go
/// on.
inline constexpr const char *ImageFailureName = "INTERRUPTIFY_IMAGE_FAILURE";

struct Arrival {
  /// How the new run was started.
  std::string Executable;
  std::vector<std::string> Arguments;
  std::vector<std::string> Environment;
  uint64_t SignalMask = 0;
  /// The signals that it ignores, as under nohup.
  uint64_t Ignored = 0;
  std::vector<InheritedDescriptor> Inherited;
  /// One more than the number of a duplicate of its standard output, and error.
  uint64_t Output = 0;
  uint64_t Errors = 0;
  /// The job's directory, as the user would name it and in full.
  std::string Name;
  std::string Path;
  uint64_t Generation = 0;
  /// For unparkProcess().
  std::string GpuMoves;
  /// When the new run began to load the image, by the system's monotonic clock.
  uint64_t Began = 0;
  CUINT_STORED(Executable, Arguments, Environment, SignalMask, Ignored,
               Inherited, Output, Errors, Name, Path, Generation, GpuMoves,
               Began)
};

} // namespace cuint

#endif // CUINT_RESUME_IMAGE_ARRIVAL_H
