// The directory that holds what the job has overwritten or removed, and what a
// rollback has taken away.
#ifndef CUINT_FILES_STASH_H
#define CUINT_FILES_STASH_H

#include "files/Records.h"
#include "support/Range.h"

#include <set>
#include <utility>

namespace cuint {

class Stash {
public:
  /// Nothing is created yet. Limit is the most bytes that are kept of what the
  /// job destroys.
  Stash(std::string Where, uint64_t Limit);

  const std::string &directory() const { return Directory; }
  std::string pathOf(const KeptFile &Kept) const {
    return Directory + "/" + Kept.Name;
  }
  /// Throws Failure.
  void create();

  uint64_t limit() const { return MostBytes; }
  bool hasRoomFor(uint64_t Bytes) const { return Charged + Bytes <= MostBytes; }
  /// Copies those Bytes of the descriptor From. Path gives the copy its name.
  /// Throws Failure.
  KeptFile copy(int From, const Range &Bytes, const std::string &Path,
                uint64_t Charge);
  /// Keeps the file at Path by a hard link. Returns one without a name if the
  /// file system cannot.
  KeptFile link(const std::string &Path, uint64_t Charge);
  /// Counts a file that an earlier run has kept.
  void adopt(const KeptFile &Kept) { Charged += Kept.Charge; }
  void drop(const KeptFile &Kept);

  /// While this is set, drop() leaves the files in place. What earlier
  /// rollbacks took away is kept like that.
  bool OnlyForgets = false;
  /// Removes the kept files that are not Needed, if they pass the limit.
  void trim(const std::set<std::string> &Needed) const;

  /// Adds the paths that have yet to be synced to Into.
  void takeUnsynced(std::set<std::string> &Into) {
    Into.merge(std::exchange(Unsynced, {}));
  }

private:
  KeptFile nameFor(const std::string &Path, uint64_t Charge);
  void noteKept(const KeptFile &Kept);

  const std::string Directory;
  const uint64_t MostBytes;
  uint64_t Charged = 0;
  uint64_t NextNumber;

  std::set<std::string> Unsynced;
};

} // namespace cuint

#endif // CUINT_FILES_STASH_H
