// Tells which descriptors lead to standard output or standard error, and which
// to files that the program has opened itself. The inode does not tell the
// streams apart where both go to one place, as on a terminal or after "2>&1".
// The next attempt may have them apart, so the program's copies are followed.
#ifndef CUINT_FILES_DESCRIPTORORIGINS_H
#define CUINT_FILES_DESCRIPTORORIGINS_H

#include "host/LibcHooks.h"

#include <map>
#include <string>

namespace cuint {

/// From now on, follows the descriptors of the calling process.
void followDescriptors();

/// Makes Call, which duplicates the descriptor From, and returns as that does.
long copyDescriptor(int From, const SystemCall &Call);
/// A call to open Path has returned Number. /dev/stderr gives a copy too.
void noteOpenedDescriptor(long Number, const char *Path);

/// Returns 1 or 2 for a copy of that descriptor, and otherwise Number.
int originOf(int Number);

/// Names, by descriptor, the files that the program has opened and not closed,
/// those of its standard streams that are open, and its working directory.
std::map<int, std::string> programOpenFiles();

/// /dev/null has one inode, however often it is opened. So if standard output
/// goes there, this marks it in a way that its duplicates share.
void markDiscardedOutput(int Output);
/// Whether the descriptor is of /dev/null, and lacks that mark.
bool isOtherNullDevice(int Number);

} // namespace cuint

#endif // CUINT_FILES_DESCRIPTORORIGINS_H
