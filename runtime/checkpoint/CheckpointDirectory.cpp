#include "checkpoint/CheckpointDirectory.h"

#include "files/EarlierRuns.h"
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

CheckpointDirectory::CheckpointDirectory(const Options &Settings,
                                         const RankHint &Launcher)
    : Owner(Settings, Launcher), Generations(needingDirectory([&] {
        return name().empty() ? nullptr : openDirectory(name());
      })) {
  if (name().empty()) {
    decline();
    return;
  }
  std::error_code Ignored;
  Root = std::filesystem::absolute(name(), Ignored);
  HasCheckpoint = !needingDirectory([&] { return Generations.empty(); });
  if (Settings.Resume == ResumeMode::Must && !HasCheckpoint) {
    leave(false);
    fatal(ExitStatus::Refused,
          "CUINT_RESUME=must, but there is no checkpoint in " +
              inQuotes(name()));
  }
}

std::string CheckpointDirectory::path() const {
  return RankCount == 0 ? Root : rankDirectory(Root, Rank);
}

bool CheckpointDirectory::tryClaim() {
  try {
    if (Owner.isDuplicate() || !Generations.directory().tryLock())
      return false;
  } catch (const Failure &Error) {
    warn(std::string(Error.what()) +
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

Generation CheckpointDirectory::reopen(const Options &Settings,
                                       const std::string &Name,
                                       const std::string &Path,
                                       uint64_t Number) {
  Root = Path;
  HasCheckpoint = true;
  Generations.reopen(openDirectory(Root));
  if (!Owner.reclaim(Settings.Directory, Name, Root) || !tryClaim())
    throw Failure(whyTaken());
  Generation Loaded = Generations.loadVerified(Number);
  Log.reopen(Loaded);
  return Loaded;
}

void CheckpointDirectory::clear() {
  try {
    if ((HasCheckpoint || Log.hasFile()) && Generations.isDiskFull()) {
      warn("the disk that holds " + inQuotes(name()) +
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

void CheckpointDirectory::leave(bool HasFinished) {
  Owner.leave([&](const std::string &Path, bool HasAny) {
    if (HasFinished)
      noteFinished(historyDirectoryIn(Path), HasAny);
  });
}

std::string CheckpointDirectory::whyTaken() const {
  return "another job is using " + inQuotes(name()) +
         "; give each job a CUINT_DIR of its own";
}

std::string CheckpointDirectory::describeRefusal(const Refusal &Why) const {
  return "refusing the checkpoint in " + inQuotes(name()) + ": " + Why.Reason +
         ". It is kept as it is. To start over, set CUINT_RESUME=never or "
         "another CUINT_DIR" +
         (Why.CanForce ? "; if the difference cannot affect the result, set "
                         "CUINT_RESUME=force"
                       : "");
}

} // namespace cuint
