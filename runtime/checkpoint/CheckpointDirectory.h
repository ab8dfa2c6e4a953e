// The job's directory: claimed at the first GPU call, and cleared at the end.
#ifndef CUINT_CHECKPOINT_CHECKPOINTDIRECTORY_H
#define CUINT_CHECKPOINT_CHECKPOINTDIRECTORY_H

#include "checkpoint/CommandClaim.h"
#include "store/Journal.h"
#include "support/Options.h"

namespace cuint {

class CheckpointDirectory {
public:
  enum class Claim : uint8_t {
    /// The claim waits, so that "sim --help" can run beside the job.
    NotYet,
    Held,
    /// This process leaves the directory alone, or has none.
    Declined,
  };

  /// Ends the process if the directory is unusable, or lacks a checkpoint that
  /// it must have.
  CheckpointDirectory(const Options &Chosen, const RankHint &Launcher);

  /// False without CUINT_DIR, when the job only steers kernels.
  bool isSet() const { return !Root.empty(); }
  CommandClaim &owner() { return Owner; }
  /// The job's directory, as the user would name it: CUINT_DIR, or one within
  /// it.
  const std::string &name() const { return Owner.directory(); }
  /// Its absolute path.
  const std::string &root() const { return Root; }
  /// The directory of this process: the root, or the rank's own within it.
  std::string path() const;
  Store &store() { return Generations; }
  Journal &journal() { return Log; }

  Claim claim() const { return Current; }
  /// Returns false if another job has the directory.
  bool tryClaim();
  void decline();
  /// In a restored process: claims the directory that the new run has found
  /// under that
  /// Name, and returns the generation that it has restored. Throws Failure.
  Generation reopen(const Options &Settings, const std::string &Name,
                    const std::string &Path, uint64_t Number);
  /// Moves the store to the rank's own directory, before the claim.
  void becomeRank(uint64_t Number, uint64_t Size);
  /// Returns 0 unless this process is a rank.
  uint64_t rankCount() const { return RankCount; }

  /// Whether the job as a whole has a checkpoint. Any thread may ask.
  bool hasCheckpoint() const { return HasCheckpoint; }
  void noteCheckpoint(bool Exists) { HasCheckpoint = Exists; }
  /// Removes the checkpoint of a job that has ended well, unless a full disk
  /// may have cut its results short.
  void clear();

  /// The process is ending. The job's last one removes what has no use any
  /// more.
  void leave(bool HasFinished);

  std::string whyTaken() const;
  std::string describeRefusal(const Refusal &Why) const;

private:
  CommandClaim Owner;
  Store Generations;
  Journal Log{Generations};
  std::string Root;
  std::atomic<Claim> Current{Claim::NotYet};
  uint64_t Rank = 0;
  std::atomic<uint64_t> RankCount{0};
  std::atomic<bool> HasCheckpoint{false};
};

} // namespace cuint

#endif // CUINT_CHECKPOINT_CHECKPOINTDIRECTORY_H
