#include "device/Arena.h"
#include "device/ScanLane.h"

#include <gtest/gtest.h>
#include <numeric>

using namespace cuint;

namespace {

TEST(RangeAllocator, TakesTheBestFitAndJoinsGaps) {
  RangeAllocator Ranges;
  Ranges.give(100, 100);
  EXPECT_EQ(Ranges.take(30), 100U);
  EXPECT_EQ(Ranges.take(10), 130U);
  EXPECT_EQ(Ranges.take(10), 140U);
  EXPECT_EQ(Ranges.take(10), 150U);
  Ranges.give(100, 30);
  Ranges.give(140, 10);
  EXPECT_EQ(Ranges.take(10), 140U);
  EXPECT_EQ(Ranges.take(41), std::nullopt);
  Ranges.give(130, 10);
  Ranges.give(150, 10);
  Ranges.give(140, 10);
  EXPECT_EQ(Ranges.take(100), 100U);
}

std::pair<uint64_t, uint64_t> scan(const void *Data, size_t Size,
                                   const ScanJob &Job = {}) {
  const Digest Sum = scanOnHost(Job, {addressOf(Data), Size}).Content;
  return {Sum.Low, Sum.High};
}

TEST(ChunkScan, SeesTheChangesThatRealDataMakes) {
  std::vector<uint64_t> Words(2200);
  std::iota(Words.begin(), Words.end(), 1);
  std::set<std::pair<uint64_t, uint64_t>> Seen;
  const auto IsNew = [&](const std::vector<uint64_t> &Changed) {
    return Seen.insert(scan(Changed.data(), Changed.size() * 8)).second;
  };
  ASSERT_TRUE(IsNew(Words));
  for (size_t Index = 1; Index < Words.size(); ++Index) {
    std::vector<uint64_t> OneBit = Words;
    OneBit[Index] ^= uint64_t{1} << Index % 64;
    std::vector<uint64_t> Swapped = Words;
    std::swap(Swapped[0], Swapped[Index]);
    std::vector<uint64_t> TwoSigns = Words;
    TwoSigns[0] ^= uint64_t{1} << 63;
    TwoSigns[Index] ^= uint64_t{1} << 63;
    std::vector<uint64_t> Lone(Words.size());
    Lone[Index] = 1;
    EXPECT_TRUE(IsNew(OneBit) && IsNew(Swapped) && IsNew(TwoSigns) &&
                IsNew(Lone))
        << Index;
  }
}

// The value is from another implementation of MurmurHash3, lane by lane.
TEST(ChunkScan, IsTheSumOfThePublishedHashes) {
  std::vector<unsigned char> Bytes(39995);
  for (size_t Index = 0; Index < Bytes.size(); ++Index)
    Bytes[Index] = Index * 7 + Index / 256;
  EXPECT_EQ(
      scan(Bytes.data(), Bytes.size()),
      (std::pair<uint64_t, uint64_t>{0x549044046209b8d4, 0x2f160479ae019056}));
}

TEST(ChunkScan, DependsOnTheBytesAlone) {
  alignas(16) std::array<char, 64> Aligned{
      "thirty-three bytes, then noise: .A"};
  alignas(16) std::array<char, 64> Shifted{
      "-thirty-three bytes, then noise: .B"};
  EXPECT_EQ(scan(&Aligned[0], 33), scan(&Shifted[1], 33));
  EXPECT_NE(scan(&Aligned[0], 34), scan(&Shifted[1], 34));
}

TEST(ChunkScan, ListsWordsThatPointIntoWatchedRanges) {
  constexpr uint64_t High = uint64_t{0x7f} << 40;
  const std::array<Range, 2> Watched{{{High, 0x2000}, {High + 0x9000, 0x1000}}};
  const std::array<uint64_t, 6> Words{High - 1,      High + 8,      High + 8,
                                      High + 0x2000, High + 0x9fff, 42};
  std::vector<unsigned long long> Suspects(SuspectSlots + 1);
  scan(Words.data(), sizeof Words,
       {nullptr, nullptr, Watched.data(), Watched.size(), Suspects.data()});
  EXPECT_EQ(std::set<uint64_t>(Suspects.begin(), Suspects.end()),
            (std::set<uint64_t>{0, High + 8, High + 0x9fff}));
}

} // namespace
