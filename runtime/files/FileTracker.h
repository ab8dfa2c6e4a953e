// Records each change to a path or a file before it is made, and keeps what it
// would destroy. The program's changes go through here, and so do a rollback's:
// that is why a rollback can be undone, or be killed.
#ifndef CUINT_FILES_FILETRACKER_H
#define CUINT_FILES_FILETRACKER_H

#include "files/RankNotes.h"
#include "support/TimeBudget.h"

#include <cerrno>

namespace cuint {

/// Paths, each with what it is to name.
using PathChanges = std::vector<std::pair<PathRecord *, Entry>>;

/// The caller serialises all calls. They throw Failure only if a path cannot be
/// examined, or during a rollback.
class FileTracker {
public:
  FileTracker(const std::string &Directory, const std::string &LogName,
              const std::string &Base, uint64_t Limit, bool AmongRanks)
      : Copies(Directory, Limit), History(Copies, LogName, Base, AmongRanks) {}

  FileHistory &history() { return History; }
  Stash &stash() { return Copies; }

  /// Returns the record of a path in its relative form, having brought it in
  /// line with the disk.
  PathRecord &observe(const std::string &Name);
  /// Returns the entry of what has that Status. It makes a record for a file
  /// that has none.
  Entry adopt(const std::string &Path, const struct stat &Status);
  TrackedFile *fileWith(const struct stat &Status);
  /// Adds a file that is about to be created, and then gives it its Status.
  TrackedFile &expectFile();
  void identify(TrackedFile &File, const struct stat &Status,
                bool IsBeingWritten);

  /// Records the changes, and has Operation make them. It returns a negative
  /// number if it fails, and so does this. The caller then calls tidy().
  template <typename Callable>
  long apply(const PathChanges &Changes, const Callable &Operation) {
    const std::vector<TrackedFile *> Ending = record(Changes);
    const long Result = Operation();
    if (const int Error = errno; Result < 0) {
      revert(Changes);
      errno = Error;
    } else {
      for (TrackedFile *const File : Ending)
        Notes.noteEnd(*File);
    }
    return Result;
  }

  /// Those Bytes of the file are about to be overwritten or cut off. The caller
  /// then widens the stamp's sizes, and stores it.
  void beforeChange(TrackedFile &File, const Range &Bytes,
                    Loss Kind = Loss::Patched);
  /// The file is about to be given that Size. The caller then calls restamp().
  void beforeResize(TrackedFile &File, uint64_t Size);
  /// Looks at the file, and notes if someone else has changed it. With IsDone
  /// the job has ceased to write it, for now.
  void check(TrackedFile &File, bool IsDone);
  /// Takes the file's state for the job's doing.
  void restamp(TrackedFile &File);

  /// While this is set there is no limit, and what cannot be kept or recorded
  /// is a Failure.
  bool IsRollingBack = false;
  /// The time spent on keeping what is destroyed, which each new epoch costs
  /// again. The caller may reset it.
  Duration KeepingTime{0};
  /// The job's directories that a rollback could not remove, since others have
  /// files in them.
  std::set<std::string> Lingering;
  /// The Ids of the files whose IsMapped is set.
  std::vector<uint64_t> Mapped;

  /// Returns the paths that must be synced for the log to be true; with
  /// WithOutput, also for the job's changes to be durable. Files that are open
  /// are put in Open instead.
  std::set<std::string> takeUnsynced(bool WithOutput, std::vector<int> &Open);
  /// Returns where the file can be read, or "".
  std::string locate(const TrackedFile &File) const;
  /// Returns nothing if the file is not where the job has left it.
  std::optional<struct stat> statusOf(const TrackedFile &File) const;

private:
  /// Returns the files of a rank that the changes will end.
  std::vector<TrackedFile *> record(const PathChanges &Changes);
  bool mustKeep(const TrackedFile &File, const PathRecord &LostName) const;
  void noteLinks(TrackedFile &File, const struct stat &Status);
  void revert(const PathChanges &Changes);
  void keepWhole(TrackedFile &File, const std::string &Path);
  void keepBytes(TrackedFile &File, const Range &Bytes, Loss Kind);
  void keepWhatIsLeft(TrackedFile &File, Range Gap, Loss Kind);
  void keepGap(TrackedFile &File, const Range &Gap);
  /// Returns nothing if the file is gone. Throws Failure if that is unknown.
  std::optional<struct stat> examine(const TrackedFile &File) const;
  void check(TrackedFile &File, const struct stat &Status, bool IsDone);
  void commit();

  Stash Copies;
  FileHistory History;
  RankNotes Notes{History, Copies};
  /// The Id of the file that has last had each inode number, mixed with its
  /// device's.
  std::unordered_map<uint64_t, uint64_t> ByInode;
  /// Since the last save.
  std::vector<uint64_t> UnsyncedFiles;
  std::set<std::string, std::less<>> UnsyncedDirectories;
  uint64_t CommittedEnd = 0;
  TimeBudget Syncing{std::chrono::milliseconds(20)};
  bool HasWarnedOfLoss = false;
  bool HasWarnedOfFault = false;
};

} // namespace cuint

#endif // CUINT_FILES_FILETRACKER_H
