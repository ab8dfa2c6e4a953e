// Holds an earlier run's records against the disk, before a rollback.
#ifndef CUINT_FILES_RECONCILE_H
#define CUINT_FILES_RECONCILE_H

#include "files/FileTracker.h"

namespace cuint {

struct ForeignChanges {
  /// Paths that the job has changed, and someone else too. They are left as
  /// they are.
  std::vector<std::string> LeftAlone;
  /// Files whose last change may have been anyone's, since the log's end is
  /// lost. They count as the job's.
  std::vector<std::string> InDoubt;
};

/// Returns the directory from which the relative paths in Earlier count, for a
/// run in Base whose records are in Directory. Throws Failure.
std::string chooseBase(const LogContents &Earlier, const std::string &Base,
                       const std::string &Directory);

/// Loads Earlier into Tracker, which then says of each path what is there.
/// Throws Failure.
ForeignChanges reconcile(FileTracker &Tracker, LogContents Earlier);

} // namespace cuint

#endif // CUINT_FILES_RECONCILE_H
