// Keeps the program's POSIX record locks. A process loses those on a file when
// it closes any descriptor of that file, even one of the runtime's. So the
// runtime leaves such a descriptor open as a spare, until the program closes
// the one through which it has locked.
#ifndef CUINT_HOST_RECORDLOCKS_H
#define CUINT_HOST_RECORDLOCKS_H

#include <string>

namespace cuint {

/// The program is about to take a record lock through that descriptor.
void beforeRecordLock(int Number);
/// Whether the calling process has made such a call.
bool programHasLocked();
/// A program that has locked is about to close that descriptor, or to replace
/// it.
void beforeClosing(int Number);

/// Closes a descriptor of the runtime's, or keeps it as a spare.
void closeKeepingLocks(int Number);
/// Returns a spare that reads the file at Path, or -1. Its offset is undefined.
int takeSpareReader(const std::string &Path);

} // namespace cuint

#endif // CUINT_HOST_RECORDLOCKS_H
