// The program's files and standard output, as the rest of the runtime sees
// them. docs/files.md says what the user gets.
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

/// Puts the files back as they were at an image, for a process that is about to
/// become that.  Throws Failure or
/// Refusal.
void rollBackToImage(HistoryPlace Place, const MarkedOutput &Saved,
                     bool IsForced);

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
  static void disown() { Active = nullptr; }

  /// Puts the files back as they were at the job's start, and records their
  /// changes from now on. Throws Refusal.
  void begin(FileSettings Chosen);

  /// Waits until the program's output so far has been written, as a mark needs.
  /// Returns why it has not been, or null. Unless IsNeeded, it returns "" at
  /// once when that has lately taken too much time.
  const char *flushForMark(bool IsNeeded);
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
  /// Returns the absolute paths that the job has changed.
  std::set<std::string> changedPaths();
  /// In a restored process, whose files have been put back: takes up the
  /// records in Directory. Streams are descriptors of the new run's standard
  /// output and error. Throws Failure or Refusal.
  void resume(const Options &Chosen, const std::string &Directory,
              const Checkpoint &Saved, std::array<int, 2> Streams);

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
  /// The paths of a rank's earlier logs.
  std::set<std::string> ChangedBefore;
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
