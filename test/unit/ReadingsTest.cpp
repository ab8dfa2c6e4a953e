#include "FakeDisk.h"

#include "resume/common/HostInputLog.h"
#include "resume/common/PollSmoother.h"

#include <gtest/gtest.h>
#include <random>

using namespace cuint;

namespace {

class Readings : public testing::Test {
protected:
  Generation commit() {
    Writer.flush();
    commitBlobs(Target, &Log, {}, "");
    return Target.loadNewest().value_or(Generation{});
  }

  Disk Drive;
  Store Target = storeOn(Drive);
  Journal Log{Target};
  HostInputLogWriter Writer{Log};
};

TEST_F(Readings, ComeBackBySourceAndGap) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): it must repeat
  std::mt19937_64 Dice(1);
  std::map<uint64_t, std::map<Source, std::vector<uint64_t>>> Given;
  for (uint64_t Gap = 0; Gap < 300; Gap += 1 + Dice() % 3) {
    Writer.advance(Gap);
    for (uint64_t Left = Dice() % 40; Left != 0; --Left) {
      const auto Which = static_cast<Source>(Dice() % 3 * 8);
      Writer.add(Which, Given[Gap][Which].emplace_back(
                            Dice() % 4 == 0 ? Dice() : Dice() % 2));
      if (Dice() % 30 == 0)
        Writer.flush();
    }
  }
  HostInputLogReader Reader(commit());
  for (const auto &[Gap, BySource] : Given) {
    Reader.advance(Gap);
    // What a rerun leaves unread must not spill into the next gap.
    if (Gap % 7 == 0)
      continue;
    for (const auto &[Which, Values] : BySource) {
      for (const uint64_t Value : Values)
        ASSERT_EQ(Reader.next(Which), Value) << Gap;
      EXPECT_EQ(Reader.next(Which), std::nullopt);
    }
  }
}

TEST_F(Readings, AMinuteOfPollingTakesLittleRoom) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): it must repeat
  std::mt19937_64 Dice(2);
  // A tight loop, and one that sleeps.
  for (const int64_t Trip : {4000, 1000000}) {
    PollSmoother Smoother;
    int64_t Last = 0;
    for (int64_t Now = 1; Now < 60 * NanosPerSecond;
         Now += Trip + Dice() % (Trip / 4)) {
      const int64_t Shown = Smoother.show(Now, 0);
      ASSERT_TRUE(Shown > Last && Shown <= Now && Now - Shown <= 10000000)
          << Now;
      Writer.add(Ticks, Last = Shown);
    }
  }
  EXPECT_LT(Log.size(Tape::Readings), 80000U);
}

TEST(PollSmoother, LeavesLapsExact) {
  PollSmoother Smoother;
  for (int64_t Now = 1; Now < NanosPerSecond; Now += 1000000 + Now % 999)
    ASSERT_EQ(Smoother.show(Now, 0), Now);
}

TEST(PollSmoother, IsNeverBehindAnotherThread) {
  PollSmoother Smoother;
  for (int64_t Now = 1; Now < 10000000; Now += 100)
    ASSERT_GE(Smoother.show(Now, 0, Now / 7000 * 7000), Now / 7000 * 7000);
}

TEST(PollSmoother, LeavesStopwatchesExact) {
  PollSmoother Smoother;
  int64_t Now = 0;
  for (int Trial = 0; Trial < 1000; ++Trial)
    for (const int64_t Interval : {40, 300000 + Trial}) {
      Now += Interval;
      ASSERT_EQ(Smoother.show(Now, 0), Now) << Trial;
    }
}

} // namespace
