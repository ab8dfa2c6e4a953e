// Finds the directory that belongs to this command line, before the program
// starts, and gives it up when the job has left nothing there.
//
// Byte 0 of the directory's file of commands is locked while a process comes or
// goes. Each running process locks one more byte, by its rank.
#ifndef CUINT_CHECKPOINT_COMMANDCLAIM_H
#define CUINT_CHECKPOINT_COMMANDCLAIM_H

#include "files/Disk.h"
#include "support/Options.h"

#include <functional>
#include <memory>

namespace cuint {

/// What is known of MPI before the program starts.
struct RankHint {
  /// The process calls MPI_Init, and the job will hear of it.
  bool IsRank = false;
  /// Its number, if the launcher has told it.
  std::optional<uint64_t> Number{};
};

class CommandClaim {
public:
  /// If CUINT_DIR cannot be used, it is chosen all the same, for others to say
  /// so.
  CommandClaim(const Options &Settings, const RankHint &Launcher);

  /// As the user would name it.
  const std::string &directory() const { return Shown; }
  /// No other process of this job is running. Those that come wait for
  /// admitOthers().
  bool isFirst() const { return IsFirst; }
  void admitOthers();
  /// The same command is running already, so this process must leave the
  /// directory alone.
  bool isDuplicate() const { return IsDuplicate; }

  /// In a restored process: takes the directory again, which the new run has
  /// found.
  /// Returns false if another job has been quicker. Throws Failure.
  bool reclaim(const std::string &NewRoot, const std::string &NewShown,
               const std::string &NewPath);

  /// The run has saved. A directory that it has taken over is its own from now
  /// on.
  void confirm();

  /// The process is ending. If it is the job's last, Tidy is called with the
  /// directory and whether that has a checkpoint.
  void leave(const std::function<void(const std::string &, bool)> &Tidy);

private:
  bool tryDirectory(const std::string &Candidate, bool IsChosen);
  bool lock(uint64_t Byte, short Kind, bool Waits = false) const;
  bool hasOthers(uint64_t FromByte) const;
  std::string commands() const;
  void record(bool Replaces);

  std::string Root;
  std::string Shown;
  std::string Path;
  std::unique_ptr<Descriptor> File;
  /// This command's line in the file.
  std::string Line;
  uint64_t OwnByte;
  bool IsFirst = true;
  bool IsDuplicate = false;
  bool IsRecorded = true;
  const bool MayJoin;
};

} // namespace cuint

#endif // CUINT_CHECKPOINT_COMMANDCLAIM_H
