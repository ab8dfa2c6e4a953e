// Describes the process's open descriptors for an image.
#ifndef CUINT_PROCESS_DESCRIPTORS_H
#define CUINT_PROCESS_DESCRIPTORS_H

#include "store/ProcessState.h"

namespace cuint {

/// A descriptor that the process was given when it started.
struct InheritedDescriptor {
  uint64_t Number = 0;
  uint64_t Device = 0;
  uint64_t Inode = 0;
  uint64_t Access = 0;
  CUINT_STORED(Number, Device, Inode, Access)
};

/// Lists the descriptors in rising order. Throws Failure.
std::vector<int> openDescriptors();

/// Lists those that have outlived an exec(), and so may have been given.
std::vector<InheritedDescriptor> inheritedDescriptors();

/// Stash is the directory that keeps what the job has removed. No thread may be
/// using a descriptor. Throws Failure, which names one that an image cannot
/// carry.
std::vector<SavedDescriptor>
describeDescriptors(const std::vector<InheritedDescriptor> &Inherited,
                    const std::string &Stash);

} // namespace cuint

#endif // CUINT_PROCESS_DESCRIPTORS_H
