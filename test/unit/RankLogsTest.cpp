#include "files/FileTracker.h"
#include "files/MergeFiles.h"
#include "files/MergeLogs.h"

#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

using namespace cuint;

namespace {

/// A log whose process has found one file of that Size, and appended to it.
LogContents logOf(uint64_t Id, uint64_t Size, uint32_t Appended) {
  LogContents Log;
  Log.Epochs.Base = "/nowhere";
  auto &[Record, Stamp] = Log.Files[Id];
  Record.Id = Id;
  Record.Aliases = {"log"};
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

/// Makes it the log of a rank that has made its file, and removed it when it
/// had that Size.
void makeAndRemove(LogContents &Log, int64_t Size) {
  auto &[Record, Stamp] = Log.Files.begin()->second;
  Record.Born = FirstEpoch;
  Record.Past.clear();
  Stamp.Growth -= Size;
  Stamp.IsShared = 1;
  Log.Paths["log"] = {"log", {}, {}, {{FirstEpoch, {}}}};
}

TEST(RankLogs, AnotherFileWithTheInodeOfOneOfTheJobsIsNotTheJobs) {
  LogContents Maker = logOf(10, 0, 5);
  makeAndRemove(Maker, 8);
  LogContents Later = logOf(30, 100, 6);
  Later.Files[30].first.Aliases = {"notes"};
  Later.Paths = {{"notes", {"notes", entryOfFile(30), entryOfFile(30), {}}}};
  const LogContents Merged = mergeLogs({Maker, logOf(20, 5, 3), Later});
  const auto &[Record, Stamp] =
      Merged.Files.at(Merged.Paths.at("/nowhere/notes").Now.File);
  EXPECT_EQ(Record.Born, 0U);
  EXPECT_EQ(Record.Past.at(0).Size, 100U);
  EXPECT_EQ(Stamp.Size, 106U);
}

TEST(RankLogs, OnlyTheRanksAppendsCountInALogThatHasBeenMadeAgain) {
  LogContents Maker = logOf(10, 0, 5);
  makeAndRemove(Maker, 8);
  // This rank adds 3 bytes to the first log, and 4 to the second. Someone else
  // adds 50 to that before it does.
  LogContents Other = logOf(20, 5, 7);
  Other.Files[20].second.Size = Other.Files[20].second.MostSize = 56;
  Other.Files[20].second.Modified = 99;
  LogContents Remaker = logOf(30, 0, 2);
  Remaker.Files[30].first.Born = FirstEpoch;
  const MergedFiles Merged =
      mergeFiles({Maker.Files[10], Other.Files[20], Remaker.Files[30]}, {});
  EXPECT_EQ(Merged.Files.at(Merged.LastIds.at(20)).second.MostSize, 6U);
}

TEST(RankLogs, AnAppendCountsThoughItsClockPutsItBeforeTheFileWasMade) {
  StoredFile Made = logOf(10, 0, 5).Files[10];
  Made.first.Born = FirstEpoch;
  Made.first.Begun = 100;
  Made.first.Seen = 102;
  StoredFile Appended = logOf(20, 5, 3).Files[20];
  Appended.first.Seen = 98;
  struct stat Status{};
  Status.st_size = Status.st_mtim.tv_nsec = 8;
  const MergedFiles Merged = mergeFiles({Made, Appended}, {{7, Status}});
  EXPECT_TRUE(fitsStamp(Merged.Files.at(10).second, Status));
}

TEST(RankLogs, AnEmptyFileIsTheOneThatAKilledRankWasMaking) {
  std::string Name = testing::TempDir() + "restart-XXXXXX";
  ASSERT_EQ(close(mkstemp(Name.data())), 0);
  LogContents Maker = logOf(10, 100, 0);
  Maker.Files[10].first.Link.Name = "kept";
  Maker.Files[11].first.Id = 11;
  Maker.Files[11].first.Born = FirstEpoch;
  Maker.Paths.clear();
  Maker.Paths[Name].Now = entryOfFile(11);
  Maker.Paths[Name].Past.emplace_back().Epoch = FirstEpoch;
  Maker.Paths[Name].Past[0].Was = entryOfFile(10);
  LogContents Other = logOf(20, 100, 0);
  Other.Paths[Name] = Other.Paths["log"];
  Other.Paths[Name].Seen = 2;
  Other.Paths.erase("log");
  const LogContents Merged = mergeLogs({Maker, Other});
  unlink(Name.c_str());
  const PathRecord &Path = Merged.Paths.at(Name);
  EXPECT_EQ(Path.Now.File, 11U);
  EXPECT_EQ(Merged.Files.at(entryAt(Path, FirstEpoch).File).first.Link.Name,
            "kept");
}

/// Two ranks that have both seen one file of 1000 bytes.
class SharedTable : public testing::Test {
protected:
  SharedTable() {
    std::ofstream(Path) << std::string(1000, 'x');
    First.observe("table");
    Second.observe("table");
  }
  ~SharedTable() override { std::filesystem::remove_all(Folder); }

  static TrackedFile &tableOf(FileTracker &Rank) {
    return *Rank.history().file(Rank.history().path("table").Now.File);
  }

  LogContents merge() {
    return mergeLogs({readLog(First.history().logPath()),
                      readLog(Second.history().logPath())});
  }

  /// Runs Change while no file can be opened.
  static void withoutDescriptors(const std::function<void()> &Change) {
    rlimit Usual{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &Usual), 0);
    const rlimit None{0, Usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &None), 0);
    Change();
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &Usual), 0);
  }

  /// The second rank overwrites a part, and then the logs are merged.
  Loss lossAfterAPatch() {
    Second.beforeChange(tableOf(Second), {500, 10});
    std::filesystem::remove(Path);
    const LogContents Merged = merge();
    const FileRecord &Table =
        Merged.Files.at(entryAt(Merged.Paths.at(Path), FirstEpoch).File).first;
    for (const Piece &Each : Table.Pieces)
      EXPECT_EQ(std::filesystem::file_size(First.stash().pathOf(Each.Copy)),
                Each.Size);
    return Table.Past.at(0).Lost;
  }

  static std::string makeFolder() {
    std::string Name = testing::TempDir() + "ranks-XXXXXX";
    return mkdtemp(Name.data());
  }

  const std::string Folder = makeFolder();
  const std::string Path = Folder + "/table";
  FileTracker First{Folder + "/stash", "first", Folder, 1 << 20, true};
  FileTracker Second{Folder + "/stash", "second", Folder, 1 << 20, true};
};

TEST_F(SharedTable, BytesThatAnotherRankHasCutOffAreKept) {
  First.beforeResize(tableOf(First), 100);
  std::filesystem::resize_file(Path, 100);
  EXPECT_EQ(lossAfterAPatch(), Loss::None);
}

TEST_F(SharedTable, BytesThatSomeoneElseHasCutOffAreLost) {
  std::filesystem::resize_file(Path, 100);
  EXPECT_EQ(lossAfterAPatch(), Loss::Patched);
}

TEST_F(SharedTable, AndSoAreThoseBeyondWhatAnotherRankHasKept) {
  First.beforeResize(tableOf(First), 800);
  std::filesystem::resize_file(Path, 100);
  EXPECT_EQ(lossAfterAPatch(), Loss::Patched);
}

TEST_F(SharedTable, AChangeOfUnknownOrderLeavesAGap) {
  First.history().noteChange(tableOf(First));
  EXPECT_FALSE(merge().Epochs.HasGap);
  withoutDescriptors([&] { Second.beforeResize(tableOf(Second), 2000); });
  EXPECT_TRUE(merge().Epochs.HasGap);
}

TEST_F(SharedTable, ButNotIfTheFileIsOneRanksAlone) {
  std::ofstream(Folder + "/own") << "text";
  withoutDescriptors([&] { Second.observe("own"); });
  const LogContents Merged = merge();
  EXPECT_TRUE(LogicalClock::isGuess(Merged.Paths.at(Folder + "/own").Seen));
  EXPECT_FALSE(Merged.Epochs.HasGap);
}

TEST_F(SharedTable, TheClockGoesOnWhenItsDirectoryHasBeenRemoved) {
  uint64_t Before = 0;
  for (int Tick = 0; Tick < 100; ++Tick)
    Before = First.history().tick();
  std::filesystem::remove_all(First.stash().directory());
  const uint64_t After = Second.history().tick();
  EXPECT_GT(After, Before);
  EXPECT_FALSE(LogicalClock::isGuess(After));
}

TEST_F(SharedTable, ARemovalLeavesAGapOnlyIfTheClockThenGoesBack) {
  const std::string Directory = First.stash().directory();
  const auto RemoveAndMerge = [&](const char *NextCounter) {
    std::filesystem::remove_all(Directory);
    First.stash().create();
    if (NextCounter)
      std::filesystem::create_symlink(NextCounter, Directory + "/clock");
    First.history().rewrite();
    Second.history().rewrite();
    return merge();
  };
  EXPECT_FALSE(RemoveAndMerge(nullptr).Epochs.HasGap);
  EXPECT_TRUE(RemoveAndMerge("clock-1000").Epochs.HasGap);
}

TEST_F(SharedTable, AFileThatCannotBeExaminedIsNotTakenForGone) {
  tableOf(Second).Descriptors.push_back(INT_MAX);
  EXPECT_EQ(lossAfterAPatch(), Loss::Patched);
}

} // namespace
