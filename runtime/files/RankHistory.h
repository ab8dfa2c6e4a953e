// The ranks of an MPI job each record their changes in a log of their own. At a
// mark they close those, and the first rank adds them to the job's history.
#ifndef CUINT_FILES_RANKHISTORY_H
#define CUINT_FILES_RANKHISTORY_H

#include "files/EarlierRuns.h"
#include "files/FileWatch.h"

namespace cuint {

/// The ranks, while all are at one mark.
class Peers {
public:
  virtual ~Peers() = default;
  virtual unsigned rank() const = 0;
  /// Returns the text of each rank, to all. Each must call it.
  virtual std::vector<std::string> gather(const std::string &Own) = 0;
};

/// Runs Action, and throws Failure on all ranks if it fails or refuses on any.
void onAllOrNone(Peers &Ranks, const std::function<void()> &Action);

/// Has the first rank run Action on the whole job's history, and puts a new
/// tracker in the place of Own. Reopen may change descriptors before that takes
/// them up. All ranks must call it. Throws Failure on all, and then Own
/// stays unless its log has been merged.
void withJobHistory(Peers &Ranks, FileWatch &Watch,
                    std::unique_ptr<FileTracker> &Own, HistoryPlace Place,
                    const std::function<void(FileTracker &)> &Action,
                    const std::function<void(FileHistory &)> &Reopen);

} // namespace cuint

#endif // CUINT_FILES_RANKHISTORY_H
