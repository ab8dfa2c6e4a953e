// Joins the logs of the ranks of an MPI job, which have only the first epoch,
// and adds them to the job's.
#ifndef CUINT_FILES_MERGELOGS_H
#define CUINT_FILES_MERGELOGS_H

#include "files/ChangeLog.h"

namespace cuint {

/// Returns one log, as if a single process had made all changes. Its paths are
/// absolute, since ranks may work in different directories. Throws Failure.
LogContents mergeLogs(std::vector<LogContents> Logs);

/// Adds what mergeLogs() has returned to the job's History, as its last epoch.
void appendEpoch(LogContents &History, LogContents Later);

} // namespace cuint

#endif // CUINT_FILES_MERGELOGS_H
