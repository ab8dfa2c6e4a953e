// The program's locks on its files, which must be taken again when a descriptor
// is opened anew.
#ifndef CUINT_FILES_FILELOCKS_H
#define CUINT_FILES_FILELOCKS_H

#include "store/ProcessState.h"

#include <istream>

namespace cuint {

/// Details is a descriptor's file in /proc/self/fdinfo.
std::vector<SavedLock> locksIn(std::istream &&Details);

/// Throws Failure if another process has the Lock. Path is for the message.
void takeLock(int Number, const SavedLock &Lock, const std::string &Path);

} // namespace cuint

#endif // CUINT_FILES_FILELOCKS_H
