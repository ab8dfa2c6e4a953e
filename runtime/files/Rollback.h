// Puts the files back as they were at the beginning of an epoch.
#ifndef CUINT_FILES_ROLLBACK_H
#define CUINT_FILES_ROLLBACK_H

#include "files/FileTracker.h"

namespace cuint {

struct RollbackResult {
  /// The paths that have been changed, in no order.
  std::set<std::string> Changed;
  /// Those that someone else has changed or removed, or whose earlier contents
  /// were not kept.
  std::set<std::string> Left;
};

/// Returns a path that the job has overwritten in part since that epoch,
/// without a copy being kept; or "".
std::string findPatchedFile(FileHistory &History, uint64_t Epoch);

/// Lists the paths that the job has changed since the beginning of that epoch.
std::set<std::string> pathsChangedSince(FileHistory &History, uint64_t Epoch);

/// Leaves the paths in Spared as they are. Its changes are recorded in the
/// current epoch, which must be a later one. Throws Failure.
RollbackResult rollBack(FileTracker &Tracker, uint64_t Epoch,
                        const std::set<std::string> &Spared = {});

} // namespace cuint

#endif // CUINT_FILES_ROLLBACK_H
