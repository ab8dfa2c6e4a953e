// The records of the paths and files that the job has changed, in memory and in
// their log. It forgets what no epoch that is kept needs.
#ifndef CUINT_FILES_FILEHISTORY_H
#define CUINT_FILES_FILEHISTORY_H

#include "files/ChangeLog.h"
#include "files/LogicalClock.h"
#include "files/Stash.h"

#include <deque>
#include <functional>
#include <unordered_map>

namespace cuint {

struct TrackedFile {
  FileRecord Record;
  FileStamp Stamp;
  dev_t Device = 0;
  /// The paths that name it now, the one last seen first.
  std::vector<PathRecord *> Names;
  /// How many past entries name it.
  unsigned PastNames = 0;
  /// The program's descriptors through which it can be written.
  std::vector<int> Descriptors;
  /// The program may have a shared, writable mapping of it.
  bool IsMapped = false;
  bool IsUnsynced = false;
  /// The writes in progress, and whether two have ever overlapped in time.
  unsigned Writers = 0;
  bool IsContended = false;
  /// It had several hard links when it was last looked at.
  bool IsLinked = false;
  /// In a rank: it may be older than the log. See RankNotes.h.
  bool MayBeOriginal = false;
  /// But the file system says that it is younger.
  bool IsYoung = false;
  /// Where its last record in the log ends, or 0.
  uint64_t RecordEnd = 0;
};

/// Returns the parts of Bytes for which no piece holds the contents of that
/// Epoch. It looks at the first Count pieces.
std::vector<Range> gapsIn(const FileRecord &File, uint64_t Epoch, Range Bytes,
                          size_t Count = SIZE_MAX);

/// No member throws when the disk fails. The records then stay in memory, and
/// fault() tells.
class FileHistory {
public:
  /// Base is the job's working directory. AmongRanks: other processes of the
  /// job change the same files, and keep logs of their own. This one then
  /// forgets little, since theirs may make sense only together with it.
  FileHistory(Stash &Kept, const std::string &LogName, const std::string &Base,
              bool AmongRanks);

  const bool IsRank;

  /// Takes over an earlier run's records, and begins an epoch for the rollback.
  void load(LogContents Earlier);

  std::string absolute(const std::string &Path) const {
    return absoluteIn(Epochs.Base, Path);
  }
  std::string relative(const std::string &Path) const {
    return relativeTo(Epochs.Base, Path);
  }

  /// Returns the time for a rank's record, or 0 in a single process.
  uint64_t tick() { return IsRank ? Order.tick() : 0; }
  /// Notes that a change cannot be recorded, so that no resume trusts the rest.
  void noteGap(const std::string &Reason);

  std::unordered_map<std::string, PathRecord> &paths() { return Paths; }
  std::unordered_map<uint64_t, TrackedFile> &files() { return Files; }
  TrackedFile *file(uint64_t Id);
  TrackedFile &addFile();
  /// Returns the record of that path, which names nothing if it is new.
  PathRecord &path(const std::string &Name);

  /// Changes what a path names. With IsChange, its earlier entry is remembered
  /// for this epoch. The files that it has named stay until tidy().
  void setEntry(PathRecord &Path, const Entry &Next, bool IsChange);
  /// Makes the path's present entry stand for all epochs.
  void forgetPast(PathRecord &Path);
  /// Remembers a file's size, if this is its first change in the epoch.
  void noteChange(TrackedFile &File);
  /// Someone else has removed or shortened the file. Its records will soon
  /// show that no more, since the job may go on at the same path.
  void noteLoss(const TrackedFile &File);
  void noteAlias(TrackedFile &File, const std::string &Alias);
  void store(TrackedFile &File);
  void storeStamp(const TrackedFile &File);
  /// Forgets the files and paths that the last changes have left without a use,
  /// and that file if it has none.
  void tidy(uint64_t AlsoFile = 0);

  const KeptEpochs &epochs() const { return Epochs; }
  uint64_t current() const { return Current; }
  /// Begins an epoch, and drops the last one unless it is kept.
  void beginEpoch();
  /// Edit may change which epochs are kept.
  void keepEpochs(const std::function<void(KeptEpochs &)> &Edit);
  /// Whether an epoch above After and up to UpTo is kept.
  bool keeps(uint64_t After, uint64_t UpTo) const;

  ChangeLog &log() { return Log; }
  const std::string &logPath() const { return LogPath; }
  /// Why the log lacks records, or "".
  const std::string &fault() const { return Fault; }
  /// Writes the whole log anew, which ends a fault if it succeeds.
  void rewrite();
  void fail(const std::string &Reason);

private:
  void append();
  void count(const Entry &Named, int Change);
  void tidyPaths();
  void prune(PathRecord &Path);
  void prune(TrackedFile &File);

  Stash &Copies;
  const std::string LogPath;
  ChangeLog Log;
  LogicalClock Order{Copies};
  std::string Fault;
  KeptEpochs Epochs;
  uint64_t Current = FirstEpoch;
  uint64_t NextId;
  std::unordered_map<std::string, PathRecord> Paths;
  std::unordered_map<uint64_t, TrackedFile> Files;
  /// What has been changed in the current epoch, unless that is the first; and
  /// what may have lost its use.
  struct Subset {
    std::vector<std::string> Paths;
    std::vector<uint64_t> Files;
  } Changed, Doubtful;
  /// In a rank: the last paths at which it has made a file that is gone again.
  std::deque<std::string> Temporary;
  /// The record that is being written.
  std::string Buffer;
};

} // namespace cuint

#endif // CUINT_FILES_FILEHISTORY_H
