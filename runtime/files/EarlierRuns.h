// The directory in which a job's attempts keep their records of files and
// output.
#ifndef CUINT_FILES_EARLIERRUNS_H
#define CUINT_FILES_EARLIERRUNS_H

#include "files/FileTracker.h"

#include <memory>

namespace cuint {

struct HistoryPlace {
  std::string Directory;
  /// The job's working directory.
  std::string Base;
  /// CUINT_FILES_LIMIT.
  uint64_t Limit;
  /// If the directory has moved, so have the files, to Base.
  bool MayHaveMoved = true;
  bool StartsOver = false;
  /// The run takes no image, so it gives up those whose output has been lost.
  bool Replays = false;
  /// The run will jump to the last saved mark, if there is one, and must find
  /// the output before it.
  bool NeedsMark = false;
  /// Or it will take an image, and must find the output before that epoch.
  uint64_t NeededEpoch = 0;
  /// The attempt has made its rollback, so the epoch that it found stays.
  bool IsRunning = false;
};

/// Returns the directory of records that belongs to the checkpoint in
/// JobDirectory.
inline std::string historyDirectoryIn(const std::string &JobDirectory) {
  return JobDirectory + "/cuint.files";
}

/// Returns a tracker that goes on from what earlier attempts have recorded, if
/// anything. Its current epoch is kept as Found. It warns of files that others
/// have changed. Throws Failure or Refusal.
std::unique_ptr<FileTracker> takeUpHistory(const HistoryPlace &Place);

/// Lists the files that the rollback has just removed, for a run that starts
/// over. Those that it does not write again outlast the job. Throws Failure.
void noteTakenFiles(FileTracker &Files);

/// Returns a tracker with a new log, for one of several processes. The next
/// takeUpHistory() adds their logs to the job's.
std::unique_ptr<FileTracker> beginRankHistory(const HistoryPlace &Place);

/// Writes that sum beside the logs, even if no rank has one, so that a full
/// disk shows before any of them is touched. If it throws Failure or Refusal,
/// the ranks may go on with their logs; otherwise they must not.
void writeMergedLog(const HistoryPlace &Place);

/// Puts the files back as they were before this attempt's rollback. All ranks
/// must have ceased to change them. Throws Failure.
void undoAttempt(HistoryPlace Place);

/// Whether a rank's log is of a process that has gone. OwnLog is not looked at.
bool hasLogOfGoneRank(const std::string &Directory, const std::string &OwnLog);

/// Whether the program has ended by itself, and not because it was told to.
bool hasFinished(const std::string &Directory);
/// Notes that the job's last process has, unless a rank's log says otherwise.
/// Without a checkpoint, the records are then removed. Throws Failure.
void noteFinished(const std::string &Directory, bool HasCheckpoint);
void forgetFinished(const std::string &Directory);

/// For a rehearsal: returns the absolute paths that the job has changed. Throws
/// Failure.
std::set<std::string> pathsInHistory(const std::string &Directory);
/// The same, for a rank, which sees only the changes that have been merged.
std::set<std::string> pathsInMainLog(const std::string &Directory);
/// For a rehearsal: puts those back as they were at the job's start, and
/// removes the records. Throws Failure.
void undoHistory(const std::string &Directory);

void removeHistory(const std::string &Directory);

/// Returns a few of the Paths, for a message.
std::string describePaths(const std::vector<std::string> &Paths);

} // namespace cuint

#endif // CUINT_FILES_EARLIERRUNS_H
