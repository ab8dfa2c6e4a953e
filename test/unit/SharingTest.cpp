// Generations that share blobs, and saves that overlap the job.
#include "FakeDisk.h"

#include <gtest/gtest.h>
#include <random>

using namespace cuint;

namespace {

/// A job whose memory is some chunks.
class Sharing : public testing::Test {
protected:
  void set(size_t Chunk) {
    Chunks.resize(std::max(Chunks.size(), Chunk + 1));
    Chunks[Chunk] = std::to_string(++Changes);
    Chunks[Chunk].resize(MaxBlobSize, '.');
  }
  void setAll(size_t Count) {
    for (size_t Chunk = 0; Chunk < Count; ++Chunk)
      set(Chunk);
  }
  /// Saves the chunks, and returns how many were written.
  uint64_t save() {
    return commitBlobs(Target, nullptr, Chunks, "") / MaxBlobSize;
  }
  std::vector<std::string> stored() {
    std::vector<std::string> Found;
    if (const std::optional<Generation> Newest = storeOn(Drive).loadNewest())
      for (const Blob &Part : Newest->Blobs) {
        std::string &Bytes = Found.emplace_back(Part.Size, '\0');
        readBlob(*Newest, Found.size() - 1, Bytes.data(), Part.Size);
      }
    return Found;
  }

  Disk Drive;
  Store Target = storeOn(Drive);
  std::vector<std::string> Chunks;
  unsigned Changes = 0;
};

TEST_F(Sharing, WasteIsBoundedAndCostsLittleWriting) {
  constexpr size_t Count = 12;
  constexpr size_t Saves = 30;
  setAll(Count);
  save();
  std::mt19937 Random(1); // NOLINT(bugprone-random-generator-seed)
  uint64_t Written = 0;
  for (size_t Trip = 0; Trip < Saves; ++Trip) {
    const size_t First = Random() % Count;
    set(First);
    set((First + 1 + Random() % (Count - 1)) % Count);
    Written += save();
    ASSERT_LT(bytesOn(Drive), (3 * Count + 1) * MaxBlobSize);
  }
  EXPECT_TRUE(stored() == Chunks);
  EXPECT_LE(Written, 3 * Saves);
}

TEST_F(Sharing, MostlyReplacedFileIsGivenUp) {
  setAll(8);
  save();
  Chunks.resize(2);
  EXPECT_EQ(save(), 2U);
  EXPECT_EQ(save(), 0U);
  EXPECT_LT(bytesOn(Drive), 3 * MaxBlobSize);
}

TEST_F(Sharing, RoomForTwoGenerationsIsEnough) {
  constexpr size_t Count = 6;
  Drive.Capacity = (2 * Count + 1) * MaxBlobSize + 100000;
  setAll(Count);
  for (size_t Trip = 1; Trip < 20; ++Trip) {
    save();
    setAll(Trip % 5 == 0 ? Count : 4 - Trip % 5 + 1);
  }
  save();
  EXPECT_TRUE(stored() == Chunks);
}

TEST_F(Sharing, SoIsAQuotaOfThatSize) {
  Drive.Capacity = 13 * MaxBlobSize;
  Drive.IsQuota = true;
  for (const size_t Changed : {6, 4, 6, 2, 4, 6}) {
    setAll(Changed);
    save();
    EXPECT_TRUE(stored() == Chunks);
  }
}

TEST_F(Sharing, RotInASharedFileIsFoundAndLeftBehind) {
  setAll(4);
  save();
  set(0);
  save();
  Target.scrub();
  EXPECT_TRUE(Target.hasLastGood());
  Drive.Now.begin()->second->Now.back() ^= 1;
  Target.scrub();
  EXPECT_FALSE(Target.hasLastGood());
  EXPECT_EQ(save(), 3U);
  EXPECT_TRUE(stored() == Chunks);
}

TEST_F(Sharing, TouchedFileIsReadBeforeItIsShared) {
  setAll(4);
  save();
  Disk::Contents &First = *Drive.Now.begin()->second;
  ++First.Stamp;
  EXPECT_EQ(save(), 0U);
  ++First.Stamp;
  First.Now.back() ^= 1;
  EXPECT_THROW(Target.begin()->keep(4), Failure);
  EXPECT_EQ(save(), 4U);
}

TEST_F(Sharing, OnAFullDiskTheDamagedGenerationGivesWay) {
  Drive.Capacity = 5 * MaxBlobSize;
  setAll(2);
  save();
  const std::vector<std::string> Intact = Chunks;
  setAll(2);
  save();
  Disk::Contents &Newest = *Drive.Now.at("cuint-000000000002.data");
  ++Newest.Stamp;
  Newest.Now.back() ^= 1;
  setAll(4);
  EXPECT_THROW(save(), NoRoom);
  EXPECT_TRUE(stored() == Intact);
  Chunks.resize(2);
  EXPECT_EQ(save(), 2U);
}

TEST_F(Sharing, SurvivesPowerLossAtEachOperation) {
  setAll(3);
  save();
  set(0);
  save();
  const std::vector<std::string> Before = Chunks;
  const Disk Start = Drive;
  set(0);
  for (int Fuse = 0;; ++Fuse) {
    Drive = Start;
    Store Job = storeOn(Drive);
    Job.loadNewest();
    Drive.StaysDown = true;
    Drive.Fuse = Fuse;
    bool IsDurable = true;
    try {
      commitBlobs(Job, nullptr, Chunks, "");
    } catch (const Failure &) {
      IsDurable = false;
    }
    const bool HasEnded = Drive.Fuse > 0;
    Drive.Fuse = -1;
    if (Fuse % 2 == 0)
      Drive.Now = Drive.Synced;
    const std::vector<std::string> Found = stored();
    ASSERT_TRUE(Found == Chunks || (!IsDurable && Found == Before)) << Fuse;
    if (HasEnded)
      break;
  }
}

TEST_F(Sharing, JobThatStartsOverKeepsTheOldDataUntilItHasSaved) {
  setAll(3);
  save();
  set(0);
  save();
  set(0);
  save();
  Store Fresh = storeOn(Drive);
  Drive.FillsAtSync = true;
  Drive.Capacity = 0;
  EXPECT_THROW(commitBlobs(Fresh, nullptr, {"new"}, ""), NoRoom);
  EXPECT_TRUE(stored() == Chunks);
  Drive.Capacity = SIZE_MAX;
  commitBlobs(Fresh, nullptr, {"new"}, "");
  EXPECT_EQ(Drive.Now.size(), 2U);
}

/// A source with no room to set aside, whose Content is a piece's first byte.
struct Memory final : BlobSource {
  void fetch(const std::vector<Range> &Pieces, char *Slot) override {
    for (const Range &Piece : Pieces)
      Slot = std::fill_n(Slot, Piece.Size, Letter);
  }
  Digest contentOf(std::string_view Bytes) const override {
    return {static_cast<uint64_t>(Bytes.front()), 0};
  }
  void prepare(uint64_t) override {}
  std::vector<uint64_t> setAside(const std::vector<Range> &) override {
    return {};
  }
  void release() noexcept override {}

  char Letter = 0;
};

TEST_F(Sharing, ChunkThatChangesAfterItsDigestIsNotTakenForThat) {
  Memory Pinned;
  for (const char Copied : {'b', 'a'}) {
    const auto Out = Target.begin();
    Out->add(Pinned, {0, MaxBlobSize}, {'a', 0}, false);
    Pinned.Letter = Copied;
    Out->detach();
    Pinned.Letter = '?';
    Target.commit(*Out, "", {});
    EXPECT_EQ(stored().at(0).front(), Copied);
  }
}

TEST_F(Sharing, MakingRoomSparesEveryCopyOfAChunk) {
  Memory Pinned;
  Pinned.Letter = 'a';
  auto Out = Target.begin();
  for (int Copy = 0; Copy < 2; ++Copy)
    Out->add(Pinned, {0, MaxBlobSize}, {'a', 0}, false);
  Target.commit(*Out, "", {});
  Out.reset();
  Drive.Capacity = bytesOn(Drive);
  set(0);
  EXPECT_THROW(save(), NoRoom);
  EXPECT_EQ(stored().size(), 2U);
}

TEST_F(Sharing, JournalMayStartAgainDuringASave) {
  Journal Log(Target);
  const auto Answers = [&] {
    const Generation Newest =
        storeOn(Drive).loadNewest().value_or(Generation{});
    std::string Bytes(3, '\0');
    TapeReader(Newest, Tape::Answers).read(Bytes.data(), Bytes.size());
    return Bytes;
  };
  Log.append(Tape::Answers, "old", 3);
  const Journal::Cut Tapes = Log.cut();
  auto Out = Target.begin();
  Target.keepJournal(Tapes.Index.Number);
  Log.restart();
  Log.append(Tape::Answers, "new", 3);
  Log.prepareCut();
  Log.sync(Tapes);
  Target.commit(*Out, "", Tapes.Index);
  Target.collect();
  Out.reset();
  EXPECT_EQ(Answers(), "old");
  EXPECT_EQ(Drive.Now.size(), 4U);
  commitBlobs(Target, &Log, {}, "");
  EXPECT_EQ(Answers(), "new");
}

TEST_F(Sharing, FullDiskDoesNotTakeBackWhatASaveHasCut) {
  Journal Log(Target);
  Log.startSpilling();
  Log.append(Tape::Answers, "cut", 3);
  const Journal::Cut Tapes = Log.cut();
  const auto Out = Target.begin();
  Target.keepJournal(Tapes.Index.Number);
  Drive.Capacity = MaxBlobSize / 2;
  set(0);
  Log.append(Tape::Answers, Chunks[0].data(), MaxBlobSize);
  Log.sync(Tapes);
  Target.commit(*Out, "", Tapes.Index);
  EXPECT_TRUE(storeOn(Drive).loadNewest().has_value());
}

} // namespace
