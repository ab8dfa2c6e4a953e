// The program's files and standard output, as the rest of the runtime sees
// them. docs/running.md says what the user gets.
//
// Before main, the runtime puts a jump at the entry of each function of the C
// library that changes a file. Unlike a symbol of the same name, that also
// catches the calls which the library makes itself.
//
// Each change is recorded before it is made, in a log that is mapped into
// memory, so a record costs no system call and outlives a kill. It is synced at
// once while that takes under 1% of the job's time, and else within three
// seconds. A rollback's own changes are recorded in the same way. That is why
// it can be undone after a refusal, go forward to a mark, or be killed at any
// moment.
//
// Each MPI rank has a log of its own. The first rank to start joins them and
// makes the rollback, while the others wait before their main.
//
// - What a rollback takes away stays in cuint.files, under names that end with
//   the file's own, until the job has ended. That of earlier rollbacks is
//   removed once it passes CUINT_FILES_LIMIT. If there is no room for it, the
//   run exits 65 and changes nothing.
// - A run that starts over may have other inputs. A file that it takes away and
//   does not write again goes to cuint.kept when the job ends. So do copies of
//   all files, if the last attempt ended with status 0 after a signal that may
//   only have asked for a report. A warning says so, and you remove that
//   directory yourself.
// - A file that someone else has changed is left as it is, with a warning. That
//   may be its user, another job that appends to the same log, or a child
//   process. The job's earlier lines then stay in it, and may be written twice.
//   Such a change is known by the file's size and time. In a file that was open
//   when the job was killed, an edit that keeps the size is missed if it comes
//   within a minute.
// - If the machine has failed, the last three seconds of records may be
//   missing. A file that has changed within a minute of the job's last sign of
//   life then counts as the job's. A copy of it goes to cuint.kept. A file that
//   was first changed in those seconds is not rolled back.
//
// Creating a file or appending to it costs no copy. A file that the job removes
// is kept by a hard link, or by a copy if the checkpoint is on another file
// system. The bytes that it overwrites are copied first: once, and once more
// for each image or mark that is taken. Those links and copies may hold
// CUINT_FILES_LIMIT, which is 4 GiB by default. Beyond that, or on a full disk,
// the job warns and runs on.
#ifndef CUINT_FILES_PROGRAMFILES_H
#define CUINT_FILES_PROGRAMFILES_H

#include "files/RankHistory.h"
#include "files/Streams.h"
#include "files/WriterThreads.h"
#include "support/Options.h"
#include "support/ThreadPool.h"

namespace cuint {

struct FileSettings {
  HistoryPlace Place;
  bool RollsBack = true;
  /// The name of the transcript's file, or "" for none.
  std::string TranscriptName;
  bool PrintsOnlyNew = false;
  bool HasMarks = false;
  /// The process is one of several that change the same files.
  bool IsRank = false;
  /// No other process of the job is running, so this one makes the rollback.
  bool IsFirst = true;
  /// There is a checkpoint that the run is to resume from.
  bool IsResuming = false;
  /// The files are put back as far as they can be, even if that is not all.
  bool IsForced = false;
};

/// Reads the records for a process that is about to become an image, and
/// changes none of the job's files. Throws Failure or Refusal.
std::unique_ptr<FileTracker>
takeUpForImage(HistoryPlace Place, const MarkedOutput &Saved, bool IsForced);
/// Puts the files back as they were at that image. Throws Failure or Refusal.
void rollBackToImage(std::unique_ptr<FileTracker> Files,
                     const MarkedOutput &Saved, bool IsForced);

/// Until begin(), all members do nothing. The job's mutex is not needed.
class ProgramFiles {
public:
  /// Returns what takes the calling thread's system calls, or null.
  static FileWatch *watch();
  /// The same for a call on a descriptor. malloc() makes such calls, and in a
  /// loaded library a thread's own variables may need malloc(). So this reads
  /// none for a descriptor of no interest.
  static FileWatch *watchOf(int Number) {
    FileWatch *const All = Active;
    return All && !All->isIgnored(Number) ? watch() : nullptr;
  }
  /// The descriptor is about to be closed or replaced.
  static void release(int Number) {
    forgetStream(Number);
    if (FileWatch *const All = Active;
        All && !All->releaseIfIdle(Number) && watch())
      All->release(Number);
  }
  /// Has a forked child's calls made as they are.
  static void disown();

  /// Puts the files back as they were at the job's start, and records their
  /// changes from now on. Throws Refusal.
  void begin(FileSettings Chosen);

  /// Waits until the program's output so far has been written, as a mark needs.
  /// Returns why it has not been, or null. Unless IsNeeded, it returns "" at
  /// once when that has lately taken too much time.
  const char *flushForMark(bool IsNeeded);
  /// Whether the program is writing one file at two offsets, of which a jump
  /// could restore only one.
  bool hasFileAtTwoOffsets();
  bool isWaitingForWriters() const { return Writers.isWaiting(); }
  /// The first mark has been reached, and flushed.
  void endSetUp();
  /// Makes this the moment to which a jump puts the files back. It must follow
  /// flushForMark().
  MarkedOutput takeMark();
  /// The same for ranks. IsLastSaved: their last mark has become durable.
  /// Throws Failure on all.
  MarkedOutput takeMark(Peers &Ranks, bool IsLastSaved);
  /// Makes the files and the output what they were at the checkpoint's mark. A
  /// rank does that with the others. Throws Refusal or Failure.
  void jump(const MarkedOutput &Mark, const OutputState &Saved, Peers &Ranks);

  /// Makes this the moment to which the restore of an image puts the files
  /// back. The program's threads must be held.
  MarkedOutput takeImage();
  bool tracksChanges() const { return Tracker != nullptr; }
  /// Returns the absolute paths that the job has changed, less the links that
  /// are as the set-up has left them, since a rerun's may lead to other inputs.
  std::set<std::string> changedPaths();
  /// Returns those that it is recording, which it may only have opened for
  /// writing.
  std::set<std::string> trackedPaths();
  /// In a rank, returns those that any rank of an earlier attempt has changed.
  std::set<std::string> changedByRanks() const;
  /// In a restored process, whose files have been put back: takes up the
  /// records in Directory, and the new run's given streams. Throws Failure or
  /// Refusal.
  void resume(const Options &Chosen, const std::string &Directory,
              const Checkpoint &Saved);

  /// A rerun would print less than this run, since it skips kernels that print,
  /// or asks whether it is catching up.
  void noteSkippedOutput() { SkipsOutput = true; }
  /// Each call of the sequence begins and ends with one of these.
  void beforeCall();
  void afterCall();
  /// The checkpoint has been loaded.
  void expect(const OutputState &Saved);
  /// The run has caught up with that, or starts over if Saved is null.
  void arrive(const OutputState *Saved);

  /// Adds the output's state to a checkpoint, and keeps the epoch of its mark.
  void capture(Checkpoint &Saved);
  /// Makes the output so far durable, and all records of it. Throws Failure.
  void sync();
  /// The checkpoint that was last captured is durable.
  void noteSaved(const Checkpoint &Saved);

  /// Whether ranks of an earlier attempt were still running when this one
  /// began, so that no rollback was made.
  bool hasMissedRollback();
  /// Holds up all later changes of the program's, since a rank has refused the
  /// checkpoint. Once all have done that, one calls undoForRanks().
  void stopForRanks();
  void undoForRanks();

  enum class End : uint8_t {
    /// The runtime ends the process, or the program does because it was told
    /// to.
    Interrupted,
    /// It has status 0, after a signal that may or may not have told it to end.
    Unclear,
    Failed,
    Succeeded,
  };
  /// The process is about to end. If it has not caught up, the files are put
  /// back as it found them. No other thread changes one after this. Returns
  /// whether the program has finished.
  bool close(End How);
  /// Nothing is printed after this, so that a later run knows all that was.
  void freezeOutput() {
    if (Output)
      Output->freeze();
  }

private:
  std::set<std::string> rollBackToStart(FileTracker &Files) const;
  void undo(FileTracker &Files, bool SparesChanges) const;
  void jumpWith(Peers &Ranks, const MarkedOutput &Mark);
  void syncRecords(bool WithOutput);
  void attend();

  static inline std::atomic<FileWatch *> Active{nullptr};

  FileSettings Settings;
  std::unique_ptr<FileTracker> Tracker;
  std::unique_ptr<Transcript> Output;
  std::unique_ptr<FileWatch> Watch;
  WriterThreads Writers;
  TimeBudget Marking{std::chrono::milliseconds(50)};
  /// What each mark has of the first one.
  MarkedOutput SetUp;
  /// The changed paths that the history may have forgotten: those of the
  /// set-up, and of a rank's earlier logs.
  std::set<std::string> ChangedBefore;
  std::map<std::string, std::string> LinksOfSetUp;
  uint64_t PrintedAtLastCall = 0;
  /// The epoch of the last image that is durable, or 0.
  uint64_t ImageEpoch = 0;
  /// Only one thread syncs at a time, so that none returns while another has
  /// yet to sync what it needs.
  std::mutex Syncing;
  std::atomic<bool> SkipsOutput{false};
  std::atomic<bool> IsCatchingUp{false};
  std::atomic<bool> IsClosed{false};
};

} // namespace cuint

#endif // CUINT_FILES_PROGRAMFILES_H
