// The clock by which the ranks of an MPI job put their changes to files in
// order. Their wall clocks cannot, since those of two nodes may differ by more
// than the time from one rank's change to another's look at it.
//
// A tick appends a byte to a file in the stash, and reads its size. That needs
// no lock. On NFS, appends that overlap may give the same time, but one that
// begins after another has ended gives a later one.
#ifndef CUINT_FILES_LOGICALCLOCK_H
#define CUINT_FILES_LOGICALCLOCK_H

#include "files/Stash.h"

namespace cuint {

class LogicalClock {
public:
  explicit LogicalClock(Stash &Shared) : Place(Shared) {}

  /// Returns a time, which is never 0 and never less than the last. If the disk
  /// fails, it is a guess.
  uint64_t tick();

  /// A guess is in order with the rank's own times, but not with another's.
  static bool isGuess(uint64_t Time) { return Time % 2 != 0; }

  /// Call it when the directory has been removed. Returns whether a rank may
  /// since have got a time below one that this rank had got before.
  bool mayHaveGoneBack();

private:
  uint64_t advance();

  Stash &Place;
  /// The time at which the count began, or 0 if the ranks cannot agree on one.
  uint64_t Origin = 0;
  uint64_t Last = 0;
  bool HasGoneBack = false;
  bool HasWarned = false;
};

} // namespace cuint

#endif // CUINT_FILES_LOGICALCLOCK_H
