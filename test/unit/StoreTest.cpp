#include "FakeDisk.h"

#include "store/Journal.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <sstream>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

using namespace cuint;

namespace {

/// One run of a job. Each generation has its label as its description and
/// second blob, and all labels so far on a tape.
class Writer {
public:
  explicit Writer(Disk &Drive) : Target(storeOn(Drive)) {
    Target.directory().tryLock();
    if (const std::optional<Generation> Newest = Target.loadNewest())
      Log.adopt(*Newest);
    Log.startSpilling();
  }

  Journal &journal() { return Log; }
  Store &store() { return Target; }

  /// Commits a generation with that label, and returns false if that fails.
  bool commit(const std::string &Label) {
    Log.append(Tape::Answers, Label.data(), Label.size());
    try {
      commitBlobs(Target, &Log, {"first", Label}, Label);
      return true;
    } catch (const Failure &) {
      return false;
    }
  }

private:
  Store Target;
  Journal Log{Target};
};

/// The newest generation's tape.
std::string history(Disk &Drive) {
  const std::optional<Generation> Newest = storeOn(Drive).loadNewest();
  if (!Newest)
    return "";
  std::string Blob(Newest->Description.size(), '\0');
  readBlob(*Newest, 1, Blob.data(), Blob.size());
  EXPECT_EQ(Blob, Newest->Description);
  TapeReader In(*Newest, Tape::Answers);
  std::string Labels(In.left(), '\0');
  In.read(Labels.data(), Labels.size());
  return Labels;
}

void commitAll(Disk &Drive, std::string_view Labels) {
  Writer Job(Drive);
  for (const char Label : Labels)
    ASSERT_TRUE(Job.commit({Label}));
}

void losePower(Disk &Drive, bool NamesSurvive, bool BytesSurvive) {
  Drive.Fuse = -1;
  if (!NamesSurvive)
    Drive.Now = Drive.Synced;
  for (const auto &Entry : Drive.Now)
    if (!BytesSurvive)
      Entry.second->Now = Entry.second->Synced;
}

TEST(Pins, KeepAGenerationAndItsJournalUnderLaterOnes) {
  Disk Drive;
  commitAll(Drive, "a");
  Writer Job(Drive);
  const uint64_t Listed = Job.store().lastGood();
  Job.store().pin(Listed, {});
  for (const char *Label : {"b", "c", "d"}) {
    Job.journal().restart();
    ASSERT_TRUE(Job.commit(Label));
  }
  EXPECT_EQ(Job.store().numbers().size(), 3);
  EXPECT_EQ(storeOn(Drive).loadWhole(Listed).Description, "a");
  Job.store().pin(Job.store().lastGood(), {});
  ASSERT_TRUE(Job.commit("e"));
  EXPECT_THROW(storeOn(Drive).load(Listed), Failure);
}

size_t filesWith(const Disk &Drive, const char *Suffix) {
  return std::count_if(Drive.Now.begin(), Drive.Now.end(),
                       [&](const auto &Entry) {
                         return Entry.first.find(Suffix) != std::string::npos;
                       });
}

/// More file operations than a resume and two commits need, as the tests check.
constexpr int Operations = 70;

TEST(Store, KeepsTwoGenerationsAndOneJournal) {
  Disk Drive;
  EXPECT_EQ(history(Drive), "");
  commitAll(Drive, "ab");
  commitAll(Drive, "c");
  EXPECT_EQ(history(Drive), "abc");
  EXPECT_EQ(Drive.Now.size(), 5U);
  Drive.Now.erase("cuint-000000000004.data");
  EXPECT_EQ(history(Drive), "ab");
  commitAll(Drive, "d");
  EXPECT_EQ(history(Drive), "abd");
}

TEST(Store, SurvivesTheFailureOfEachOperation) {
  int Failures = 0;
  for (const std::string Before : {"", "ab"})
    for (int Fuse = 0; Fuse < Operations; ++Fuse) {
      Disk Drive;
      commitAll(Drive, Before);
      Writer Job(Drive);
      Drive.Fuse = Fuse;
      const bool Committed = Job.commit("c");
      ASSERT_TRUE(Fuse + 1 < Operations || Drive.Fuse > 0);
      Drive.Fuse = -1;
      Failures += Committed ? 0 : 1;
      EXPECT_EQ(history(Drive), Before + (Committed ? "c" : "")) << Fuse;
      ASSERT_TRUE(Job.commit("d")) << Fuse;
      EXPECT_EQ(history(Drive), Before + "cd") << Fuse;
    }
  EXPECT_GE(Failures, 30);
}

TEST(Store, SurvivesAKillOrPowerLossAtEachOperation) {
  for (const std::string Before : {"", "ab"})
    for (int Survivors = 0; Survivors < 4; ++Survivors)
      for (int Fuse = 0; Fuse < 2 * Operations; ++Fuse) {
        Disk Drive;
        commitAll(Drive, Before);
        Writer Job(Drive);
        Drive.StaysDown = true;
        Drive.Fuse = Fuse;
        std::string Durable = Before;
        std::string Begun = Before;
        for (const char Label : {'c', 'd'}) {
          Begun += Label;
          if (!Job.commit({Label}))
            break;
          Durable = Begun;
        }
        losePower(Drive, (Survivors & 1) != 0, (Survivors & 2) != 0);
        const std::string Found = history(Drive);
        EXPECT_TRUE(Found == Durable || Found == Begun) << Fuse << ' ' << Found;
        commitAll(Drive, "e");
        EXPECT_EQ(history(Drive), Found + "e");
        EXPECT_LE(Drive.Now.size(), 5U) << Fuse;
      }
}

TEST(Store, NeverHoldsMoreThanThreeGenerations) {
  for (int Fuse = 0; Fuse < Operations; ++Fuse) {
    Disk Drive;
    Drive.StaysDown = true;
    commitAll(Drive, "ab");
    for (int Kill = 0; Kill < 5; ++Kill) {
      Writer Job(Drive);
      Drive.Fuse = Fuse;
      Job.commit("c");
      losePower(Drive, true, true);
      EXPECT_LE(filesWith(Drive, ".data"), 3U) << Fuse;
    }
  }
}

TEST(Store, AFailedReadCanBeTriedAgain) {
  Disk Drive;
  commitAll(Drive, "a");
  int Failures = 0;
  for (int Fuse = 0; Fuse < Operations; ++Fuse) {
    Drive.Fuse = Fuse;
    try {
      EXPECT_EQ(history(Drive), "a");
    } catch (const Failure &) {
      ++Failures;
    }
    Drive.Fuse = -1;
    EXPECT_EQ(history(Drive), "a");
  }
  EXPECT_GE(Failures, 9);
}

TEST(Store, PowerLossWhileClearingLeavesNoDamage) {
  for (const std::string Good : {"a", "ab"})
    for (const bool NamesSurvive : {false, true})
      for (int Fuse = 1; Fuse < 25; ++Fuse) {
        Disk Drive;
        commitAll(Drive, "ab");
        if (Good == "a")
          Drive.Now.at("cuint-000000000003.data")->Now[0] ^= 1;
        Writer Job(Drive);
        Drive.StaysDown = true;
        Drive.Fuse = Fuse;
        try {
          Job.store().clear();
        } catch (const Failure &Error) {
          EXPECT_STREQ(Error.what(), "injected");
        }
        losePower(Drive, NamesSurvive, true);
        const std::string Found = history(Drive);
        EXPECT_TRUE(Found.empty() || Found == Good) << Fuse;
      }
}

TEST(Store, GivesUpTheOlderGenerationForRoom) {
  Disk Drive;
  Store Target = storeOn(Drive);
  const auto Commit = [&](char Label) {
    commitBlobs(Target, nullptr, {std::string(MaxBlobSize, Label)}, {Label});
  };
  Drive.Capacity = 5 * MaxBlobSize / 2;
  for (const char Label : {'a', 'b', 'c', 'd'})
    Commit(Label);
  Drive.FillsAtSync = true;
  EXPECT_THROW(Commit('x'), NoRoom);
  Commit('x');
  Drive.FillsAtSync = false;
  EXPECT_FALSE(Target.isDiskFull());
  Drive.Capacity = MaxBlobSize + 1000;
  EXPECT_THROW(Commit('e'), NoRoom);
  EXPECT_TRUE(Target.isDiskFull());
  EXPECT_EQ(Drive.Now.size(), 2U);
  const std::optional<Generation> Kept = Target.loadNewest();
  EXPECT_EQ(Kept ? Kept->Description : "", "x");
}

TEST(Store, NoticesEveryFlippedByteAndTruncation) {
  Disk Drive;
  ASSERT_TRUE(Writer(Drive).commit("only"));
  ASSERT_EQ(Drive.Now.size(), 3U);
  for (const auto &[Name, File] : Drive.Now) {
    for (size_t Index = 0; Index < File->Synced.size(); ++Index) {
      File->Now = File->Synced;
      File->Now[Index] ^= 0x10;
      EXPECT_THROW(history(Drive), Failure) << Name << Index;
      File->Now.resize(Index);
      EXPECT_THROW(history(Drive), Failure) << Name << Index;
    }
    File->Now = File->Synced;
  }
}

TEST(Store, DamageAtTheJournalsEndCostsOneGeneration) {
  Disk Drive;
  commitAll(Drive, "ab");
  Drive.Now.at("cuint-000000000001.journal")->Now.back() ^= 1;
  EXPECT_EQ(history(Drive), "a");
}

TEST(Store, RefusesAUnknownFormatRatherThanGoBack) {
  Disk Drive;
  commitAll(Drive, "ab");
  std::string &Manifest = Drive.Now.at("cuint-000000000003.manifest")->Now;
  Manifest.resize(Manifest.size() - sizeof(Digest));
  Manifest[8] = 99;
  const Digest Checksum = digestOf(Manifest);
  Manifest.append(reinterpret_cast<const char *>(&Checksum), sizeof Checksum);
  try {
    ADD_FAILURE() << "loaded " << history(Drive);
  } catch (const Failure &Error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "format version 99",
                        Error.what());
  }
}

TEST(Store, WithoutItsHoldItYieldsToAnotherJob) {
  for (const bool Overtaken : {false, true}) {
    Disk Drive;
    commitAll(Drive, "a");
    Store Late = storeOn(Drive);
    Drive.Fuse = 1;
    EXPECT_THROW(Late.directory().tryLock(), Failure);
    if (Overtaken)
      commitAll(Drive, "b");
    const auto Commit = [&] { commitBlobs(Late, nullptr, {}, "late"); };
    if (Overtaken)
      EXPECT_THROW(Commit(), Failure);
    else
      EXPECT_NO_THROW(Commit());
  }
}

TEST(Journal, GivesAFullDiskItsRoomBack) {
  Disk Drive;
  commitAll(Drive, "a");
  const size_t Committed = bytesOn(Drive);
  Drive.Capacity = 5 * MaxBlobSize / 2;
  Writer Job(Drive);
  std::string All = "a";
  for (const char Letter : {'w', 'x', 'y', 'z'}) {
    const std::string Part(MaxBlobSize + 7, Letter);
    Job.journal().append(Tape::Answers, Part.data(), Part.size());
    All += Part;
    EXPECT_EQ(bytesOn(Drive) == Committed, Letter >= 'y') << Letter;
  }
  EXPECT_FALSE(Job.commit("b"));
  EXPECT_EQ(bytesOn(Drive), Committed);
  Drive.Capacity = SIZE_MAX;
  ASSERT_TRUE(Job.commit("c"));
  EXPECT_TRUE(history(Drive) == All + "bc");
}

TEST(Journal, KeepsTheReadingsWhenTheAnswersAreTooMany) {
  Disk Drive;
  Drive.Capacity = 5 * MaxBlobSize;
  Writer Job(Drive);
  const std::string Part(MaxBlobSize, 'x');
  Job.journal().append(Tape::Readings, Part.data(), Part.size());
  for (int Count = 0; Count < 300; ++Count)
    Job.journal().append(Tape::Answers, Part.data(), Part.size());
  EXPECT_TRUE(Job.journal().isLost());
  ASSERT_TRUE(Job.commit("a"));
  const std::optional<Generation> Newest = Job.store().loadNewest();
  EXPECT_EQ(Newest ? TapeReader(*Newest, Tape::Readings).left() : 0,
            MaxBlobSize);
}

TEST(Journal, CommitsNothingOnceReadingsAreLost) {
  Disk Drive;
  Writer Job(Drive);
  ASSERT_TRUE(Job.commit("a"));
  Job.journal().append(Tape::Readings, "seed", 4);
  Drive.SyncDropsBytes = true;
  EXPECT_FALSE(Job.commit("b"));
  Drive.SyncDropsBytes = false;
  EXPECT_FALSE(Job.commit("c"));
  EXPECT_EQ(history(Drive), "a");
}

TEST(Journal, FollowsADirectoryThatIsReplacedByItsCopy) {
  Disk Drive;
  Writer Job(Drive);
  ASSERT_TRUE(Job.commit("a"));
  for (auto &Entry : Drive.Now)
    Entry.second = std::make_shared<Disk::Contents>(*Entry.second);
  ASSERT_TRUE(Job.commit("b"));
  EXPECT_EQ(history(Drive), "ab");
}

TEST(FileSystem, LeavesALargeFileToBeFreedAfterExit) {
  std::array<uint64_t, 15> Parameters{};
  constexpr long SetUpRing = 425;
  struct stat Place{};
  stat(testing::TempDir().c_str(), &Place);
  if (major(Place.st_dev) == 0 || prctl(PR_GET_SECCOMP) != 0 ||
      syscall(SetUpRing, 1, Parameters.data()) < 0)
    GTEST_SKIP() << "it needs a local disk and io_uring";
  std::string Folder = testing::TempDir() + "store-XXXXXX";
  const auto Directory = openDirectory(mkdtemp(Folder.data()));
  for (const auto &[Name, Size] :
       {std::pair("small-file", 1 << 20), std::pair("large-file", 1 << 30)}) {
    const std::unique_ptr<File> Made = Directory->create(Name);
    Made->truncate(Size);
    Made->freeAfterExit();
    Directory->remove(Name);
  }
  EXPECT_TRUE(std::filesystem::remove(Folder));
  std::ostringstream Kept;
  for (const auto &Each :
       std::filesystem::directory_iterator("/proc/self/fdinfo"))
    Kept << std::ifstream(Each.path()).rdbuf();
  EXPECT_NE(Kept.str().find("large-file"), std::string::npos);
  EXPECT_EQ(Kept.str().find("small-file"), std::string::npos);
}

} // namespace
