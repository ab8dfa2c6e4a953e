#include "files/Reconcile.h"

#include <gtest/gtest.h>

using namespace cuint;

namespace {

/// A log whose process has found one file of that Size, and appended to it.
LogContents logOf(uint64_t Id, uint64_t Size, uint64_t Appended) {
  LogContents Log;
  Log.Epochs.Base = "/work";
  auto &[Record, Stamp] = Log.Files[Id];
  Record.Id = Id;
  if (Appended != 0)
    Record.Past = {{FirstEpoch, Size}};
  Stamp = {7, Size + Appended, Size + Appended, Size + Appended, Appended};
  Log.Paths["log"] = {"log", entryOfFile(Id), entryOfFile(Id), {}};
  return Log;
}

TEST(RankLogs, AKillBetweenTheRecordsOfAFileAndItsPathChangesNothing) {
  // The ranks' Ids are random, and the killed one may have looked at any time.
  for (const uint64_t Id : {10, 30})
    for (const uint64_t Size : {100, 103, 106}) {
      LogContents History = logOf(1, 90, 10);
      LogContents Killed = logOf(Id, Size, 0);
      Killed.Paths.clear();
      appendEpoch(History, mergeLogs({logOf(20, 100, 6), Killed}));
      const FileStamp &Stamp = History.Files.at(1).second;
      EXPECT_EQ(Stamp.IsShared, 0U) << Id << ", " << Size;
      EXPECT_EQ(Stamp.Size, 106U) << Id << ", " << Size;
    }
}

} // namespace
