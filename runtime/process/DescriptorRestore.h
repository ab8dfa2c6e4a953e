// Opens an image's descriptors beside this process's own, ready to take their
// places.
#ifndef CUINT_PROCESS_DESCRIPTORRESTORE_H
#define CUINT_PROCESS_DESCRIPTORRESTORE_H

#include "process/Descriptors.h"
#include "process/Restorer.h"

#include <map>
#include <unistd.h>

namespace cuint {

class StagedDescriptors {
public:
  /// Raises the limit of descriptors as far as the image needs, if it can.
  StagedDescriptors(const std::vector<SavedDescriptor> &Saved, Restorer &Calls);
  StagedDescriptors(const StagedDescriptors &) = delete;
  ~StagedDescriptors();

  /// Opens them, and adds the calls that give them their numbers and close all
  /// others but the Inherited. ChecksSizes: a file that is being written must
  /// be as long as it was. Throws Failure.
  void stage(const std::vector<InheritedDescriptor> &Inherited,
             bool ChecksSizes);

private:
  /// Takes a descriptor, or -1, and returns it with a number above all the
  /// image's.
  int adopt(int Made, const std::string &What);
  int openNamed(const SavedDescriptor &Saved, bool ChecksSize);
  int openPipe(const SavedDescriptor &Saved);
  int make(const SavedDescriptor &Saved, bool ChecksSize);
  void addSettings(const SavedDescriptor &Saved, int Staged);

  const std::vector<SavedDescriptor> &All;
  Restorer &Plan;
  int Lowest = STDERR_FILENO + 1;
  std::vector<int> Opened;
  /// By the inode that each had.
  std::map<uint64_t, std::array<int, 2>> Pipes;
};

} // namespace cuint

#endif // CUINT_PROCESS_DESCRIPTORRESTORE_H
