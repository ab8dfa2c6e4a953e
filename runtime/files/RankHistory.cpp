#include "files/RankHistory.h"

#include "files/Disk.h"
#include "files/OpenFiles.h"

namespace cuint {
namespace {

void closeLog(FileHistory &History) {
  if (!History.fault().empty())
    throw Failure(History.fault());
  if (ChangeLog &Log = History.log(); Log.isOpen()) {
    Log.beat();
    Log.header().IsSealed = fsync(Log.descriptor()) == 0 ? 1 : 0;
  }
}

void reopenLog(ChangeLog &Log) {
  if (Log.isOpen() && std::exchange(Log.header().IsSealed, 0) != 0)
    fsync(Log.descriptor());
}

} // namespace

void onAllOrNone(Peers &Ranks, const std::function<void()> &Action) {
  std::string Error;
  try {
    Action();
  } catch (const Failure &Cause) {
    Error = Cause.what();
  } catch (const Refusal &Why) {
    Error = Why.Reason;
  }
  for (const std::string &Each : Ranks.gather(Error))
    if (!Each.empty())
      throw Failure(Each);
}

void withJobHistory(Peers &Ranks, FileWatch &Watch,
                    std::unique_ptr<FileTracker> &Own, HistoryPlace Place,
                    const std::function<void(FileTracker &)> &Action,
                    const std::function<void(FileHistory &)> &Reopen) {
  Place.IsRunning = true;
  Place.StartsOver = Place.NeedsMark = false;
  std::string Error;
  const auto Step = [&](const std::function<void()> &Body) {
    try {
      if (Error.empty())
        onAllOrNone(Ranks, Body);
    } catch (const Failure &Cause) {
      Error = Cause.what();
    }
  };
  Watch.replaceTracker([&] {
    Step([&] {
      checkOpenFiles(Watch, *Own, true);
      closeLog(Own->history());
    });
    Step([&] {
      if (Ranks.rank() == 0)
        writeMergedLog(Place);
    });
    if (!Error.empty()) {
      reopenLog(Own->history().log());
      return Own.get();
    }
    Step([&] { Own.reset(); });
    Step([&] {
      if (Ranks.rank() != 0)
        return;
      const std::unique_ptr<FileTracker> Job = takeUpHistory(Place);
      Action(*Job);
      std::vector<int> None;
      syncPaths(Job->takeUnsynced(true, None));
      closeLog(Job->history());
    });
    Own = beginRankHistory(Place);
    Step([&] { Reopen(Own->history()); });
    return Own.get();
  });
  if (!Error.empty())
    throw Failure(Error);
}

} // namespace cuint
