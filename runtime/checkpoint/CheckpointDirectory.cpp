#include "checkpoint/CheckpointDirectory.h"

#include "store/RankStores.h"

#include <filesystem>

namespace cuint {
namespace {

/// Runs Action, whose failure means that the directory is of no use.
template <typename Callable> auto needingDirectory(Callable Action) {
  try {
    return Action();
  } catch (const Failure &Error) {
    fatal(ExitStatus::BadSetting,
          std::string("CUINT_DIR is not usable: ") + Error.what());
  }
}

} // namespace

CheckpointDirectory::CheckpointDirectory(const Options &Chosen)
    : Settings(Chosen), Generations(needingDirectory([&] {
        return Chosen.Directory.empty() ? nullptr
                                        : openDirectory(Chosen.Directory);
      })) {
  if (Settings.Directory.empty()) {
    decline();
    return;
  }
  std::error_code Ignored;
  Root = std::filesystem::absolute(Settings.Directory, Ignored);
  HasCheckpoint = !needingDirectory([&] { return Generations.empty(); });
  if (Settings.Resume == ResumeMode::Must && !HasCheckpoint)
    fatal(ExitStatus::Refused,
          "CUINT_RESUME=must, but there is no checkpoint in " +
              inQuotes(Settings.Directory));
}

std::string CheckpointDirectory::path() const {
  return RankCount == 0 ? Root : rankDirectory(Root, Rank);
}

bool CheckpointDirectory::tryClaim() {
  try {
    if (!Generations.directory().tryLock())
      return false;
  } catch (const Failure &Error) {
    warnOnce(std::string(Error.what()) +
             "; the job runs on, but can save nothing while that lasts");
  }
  Current = Claim::Held;
  return true;
}

void CheckpointDirectory::decline() {
  Current = Claim::Declined;
  Log.discard();
}

void CheckpointDirectory::becomeRank(uint64_t Number, uint64_t Size) {
  Rank = Number;
  RankCount = Size;
  Generations.directory().moveTo(
      needingDirectory([&] { return openDirectory(path()); }));
}

void CheckpointDirectory::clear() {
  try {
    if ((HasCheckpoint || Log.hasFile()) && Generations.isDiskFull()) {
      warn("the disk that holds " + inQuotes(Settings.Directory) +
           " is full, so what the program wrote there may be cut short" +
           (HasCheckpoint ? "; the checkpoint is kept" : ""));
      if (HasCheckpoint)
        return;
    }
    RankCount != 0 ? noteRankEnded(Root, Rank, RankCount) : Generations.clear();
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

std::string CheckpointDirectory::whyTaken() const {
  return "another job is using " + inQuotes(Settings.Directory) +
         "; give each job a CUINT_DIR of its own";
}

std::string CheckpointDirectory::describeRefusal(const Refusal &Why) const {
  return "refusing the checkpoint in " + inQuotes(Settings.Directory) + ": " +
         Why.Reason +
         ". It is kept as it is. To start over, set CUINT_RESUME=never or "
         "another CUINT_DIR" +
         (Why.CanForce ? "; if the difference cannot affect the result, set "
                         "CUINT_RESUME=force"
                       : "");
}

} // namespace cuint
