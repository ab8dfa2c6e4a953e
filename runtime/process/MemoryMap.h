// The process's mappings, as an image describes them.
#ifndef CUINT_PROCESS_MEMORYMAP_H
#define CUINT_PROCESS_MEMORYMAP_H

#include "store/ProcessState.h"

namespace cuint {

struct FoundMapping {
  SavedMapping Saved;
  /// No file will hold its contents, so all its pages are to be stored.
  bool IsWhole = false;
  /// It has had no page of its own so far.
  bool IsUntouched = false;
  /// It is memory of a device or of the kernel.
  bool IsSpecial = false;
  /// It shows a file of the runtime's, which a restored process maps anew.
  bool IsScratch = false;
  uint64_t Inode = 0;
};

/// Reads a process's "maps" or "smaps" in /proc. Only the latter tells the
/// Advice, and whether a mapping GrowsDown or IsUntouched. Throws Failure.
std::vector<FoundMapping> readMappings(const std::string &Path);

/// Throws Failure if an image cannot carry one of the Mappings.
void requireCarriable(const std::vector<FoundMapping> &Mappings);

} // namespace cuint

#endif // CUINT_PROCESS_MEMORYMAP_H
