// A set-up may name its files otherwise in each run, by the process's ID or
// with mkstemp(). A jump then gives the files of the mark the names of this
// run.
#ifndef CUINT_FILES_SETUPNAMES_H
#define CUINT_FILES_SETUPNAMES_H

#include "files/FileTracker.h"
#include "store/Checkpoint.h"

namespace cuint {

/// Returns the first thousand paths that the job has created and that are still
/// there, in order.
std::vector<std::string> pathsMadeBy(FileHistory &History);

struct NewNames {
  /// The saved run's name and this one's. A directory comes before what is in
  /// it.
  std::vector<std::pair<std::string, std::string>> Pairs;
  /// This run's paths that stand for none of the saved run's. A jump must leave
  /// them.
  std::set<std::string> Unpaired;
};

/// Pairs the paths that only one of two set-ups has made, in order, if both
/// have equally many. Otherwise it warns.
NewNames pairNames(const std::vector<std::string> &Saved,
                   const std::vector<std::string> &Own);

/// Renames the files after the jump's rollback, and their paths in Offsets.
/// Throws Failure.
void giveNewNames(FileTracker &Files, const NewNames &Names,
                  std::vector<FileOffset> &Offsets);

} // namespace cuint

#endif // CUINT_FILES_SETUPNAMES_H
