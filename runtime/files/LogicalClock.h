// The clock by which the ranks of an MPI job put their changes to files in
// order. Their wall clocks cannot, since those of two nodes may differ by more
// than the time from one rank's change to another's look at it.
//
// The time is the size of a file in the stash, and a tick appends a byte. That
// needs no lock. On NFS, appends that overlap may give the same time, but one
// that begins after another has ended gives a later one.
#ifndef CUINT_FILES_LOGICALCLOCK_H
#define CUINT_FILES_LOGICALCLOCK_H

#include <cstdint>
#include <string>

namespace cuint {

/// Advances the clock in that Directory, and returns its time, which is at
/// least 1. Throws Failure.
uint64_t tickClock(const std::string &Directory);

/// Call it once the ranks' logs have been merged.
void resetClock(const std::string &Directory);

} // namespace cuint

#endif // CUINT_FILES_LOGICALCLOCK_H
