#include "checkpoint/StopForecast.h"
#include "cuda/SymbolName.h"
#include "launch/LaunchPolicy.h"
#include "support/Options.h"

#include <gtest/gtest.h>

using namespace cuint;
using namespace std::chrono_literals;

namespace {

ParsedOptions parse(const char *Entry) {
  const std::array<const char *, 3> Environment{"HOME=/", Entry, nullptr};
  return parseOptions(Environment.data());
}

TEST(StopForecast, CountsTheDrainTheLastSaveAndGrowth) {
  constexpr uint64_t GiB = 1 << 30;
  StopForecast Outlook;
  EXPECT_EQ(Outlook.predict(GiB), std::nullopt);
  Outlook.noteDrain(1s);
  Outlook.noteSave(4 * GiB, 8s, 10 * GiB);
  EXPECT_EQ(Outlook.predict(GiB), 9s);
  EXPECT_EQ(Outlook.predict(16 * GiB), 21s);
  EXPECT_EQ(Outlook.warning(16 * GiB), "");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "23.00 s, or 31.00 s",
                      Outlook.warning(17 * GiB));
  Outlook.noteSave(100, 1s, 10 * GiB);
  EXPECT_EQ(Outlook.predict(16 * GiB), 14s);
}

TEST(Options, Defaults) {
  const ParsedOptions Parsed = parse("CUINT_INTERVAL=");
  EXPECT_TRUE(Parsed.BadValues.empty() && Parsed.UnknownNames.empty());
  EXPECT_EQ(Parsed.Values.Interval, 10min);
  EXPECT_EQ(Parsed.Values.Latency, 100ms);
  EXPECT_EQ(Parsed.Values.ExitCode, 85);
  EXPECT_EQ(Parsed.Values.Signals, std::set<int>{SIGTERM});
}

TEST(Options, Values) {
  EXPECT_EQ(parse("CUINT_INTERVAL=0.2").Values.Interval, 200ms);
  EXPECT_EQ(parse("CUINT_INTERVAL=5ms").Values.Interval, 5ms);
  EXPECT_EQ(parse("CUINT_INTERVAL=30s").Values.Interval, 30s);
  EXPECT_EQ(parse("CUINT_INTERVAL=2m").Values.Interval, 2min);
  EXPECT_EQ(parse("CUINT_INTERVAL=1.5h").Values.Interval, 90min);
  EXPECT_EQ(parse("CUINT_INTERVAL=off").Values.Interval, std::nullopt);
  EXPECT_EQ(parse("CUINT_LATENCY=0").Values.Latency, 0s);
  EXPECT_EQ(parse("CUINT_JOURNAL_LIMIT=1.5G").Values.JournalLimit, 3U << 29);
  EXPECT_EQ(parse("CUINT_JOURNAL_LIMIT=20MiB").Values.JournalLimit, 20U << 20);
  EXPECT_EQ(parse("CUINT_JOURNAL_LIMIT=99").Values.JournalLimit, 99U);
  EXPECT_EQ(parse("CUINT_SIGNALS=SIGUSR1, int,15").Values.Signals,
            (std::set<int>{SIGUSR1, SIGINT, SIGTERM}));
}

TEST(Options, BadValuesAreNamed) {
  for (const char *Entry :
       {"CUINT_INTERVAL=0", "CUINT_INTERVAL=-1", "CUINT_INTERVAL=10x",
        "CUINT_INTERVAL=nan", "CUINT_INTERVAL=1e99", "CUINT_INTERVAL=0,5",
        "CUINT_LATENCY=off", "CUINT_RESUME=yes", "CUINT_SIGNALS=KILL",
        "CUINT_SIGNALS=,", "CUINT_EXIT_CODE=256", "CUINT_EXIT_CODE=8x",
        "CUINT_JOURNAL_LIMIT=-1", "CUINT_JOURNAL_LIMIT=5X",
        "CUINT_JOURNAL_LIMIT=1e30", "CUINT_JOURNAL_LIMIT=G", "CUINT_KEEP=2",
        "CUINT_LOG=loud"}) {
    const std::vector<std::string> Messages = parse(Entry).BadValues;
    ASSERT_EQ(Messages.size(), 1U) << Entry;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, Entry, Messages[0]);
  }
}

TEST(Options, UnknownNamesGetAHint) {
  for (const auto &[Entry, Hint] :
       {std::pair{"CUINT_INTERVALL=1", "mean CUINT_INTERVAL?"},
        {"CUINT_DIRECTORY=1", "mean CUINT_DIR?"},
        {"cuint_keep=1", "mean CUINT_KEEP?"},
        {"CUINT_COLOUR=1", "the settings are CUINT_DIR, "}})
    EXPECT_PRED_FORMAT2(testing::IsSubstring, Hint,
                        parse(Entry).UnknownNames.at(0));
}

TEST(SymbolName, NvccAndClangAgree) {
  for (const auto &[Nvcc, Clang] :
       {std::pair{"_ZN1n2stEi", "_ZN1nL2stEi"},
        {"__nv_static_16__3c380da8_4_b_cu__ZN1n2stEi", "_ZN1nL2stEi"},
        {"_ZN1n29_GLOBAL__N__3c380da8_4_b_cu_p2anENS0_1LE",
         "_ZN1n12_GLOBAL__N_12anENS0_1LE"},
        {"_Z4eachIZN27_INTERNAL_3c380da8_4_b_cu_p4wrapIiEEvPT_EUliE_EviS2_",
         "_Z4eachIZL4wrapIiEvPT_EUliE_EviS1_"}})
    EXPECT_EQ(signatureOf(Nvcc), signatureOf(Clang));
}

TEST(SymbolName, Parts) {
  const std::string Signature = signatureOf("_ZN3sim4fillIfLi3EEEvPT_");
  EXPECT_EQ(Signature, "void sim::fill<float, 3>(float*)");
  EXPECT_EQ(instanceOf(Signature), "sim::fill<float, 3>");
  EXPECT_EQ(templateOf(Signature), "sim::fill");
  EXPECT_EQ(templateOf(signatureOf("i")), "i");
}

/// Launches of 10 us, which cost 200 us to supervise.
class Policy : public testing::Test {
protected:
  bool launch(uint64_t Fingerprint, uint64_t Blocks = 1) {
    const LaunchPolicy::Candidate Launch{this, Fingerprint, Blocks};
    const bool Supervised =
        Rules.shouldSupervise(Launch, {{Fingerprint, 0}, {Amount, 0}},
                              std::exchange(HasWaited, false), Now);
    if (Supervised)
      Rules.measured(Launch, 10us, 200us);
    Now += Supervised ? 210us : 10us;
    return Supervised;
  }

  /// A second argument, beside the fingerprint.
  uint64_t Amount = 1;
  bool HasWaited = false;
  Clock::time_point Now;
  LaunchPolicy Rules{100ms, Now};
};

TEST_F(Policy, ShortLaunchesCostLittleEvenInOneSecond) {
  constexpr int Launches = 100000;
  for (int Step = 1; Step <= Launches; ++Step)
    launch(Step);
  EXPECT_LT(Now.time_since_epoch(), Launches * 10us * 1.016);
}

TEST_F(Policy, ShortLaunchesCostUnderOnePercent) {
  constexpr int Launches = 10000000;
  for (int Step = 1; Step <= Launches; ++Step)
    launch(Step);
  EXPECT_LT(Now.time_since_epoch(), Launches * 10us * 1.003);
}

TEST_F(Policy, AKernelThatCannotBeSupervisedIsSeldomTried) {
  const LaunchPolicy::Candidate Launch{this, 1, 1};
  int Tries = 0;
  for (int Step = 0; Step < 100000; ++Step, Now += 10us)
    if (Rules.shouldSupervise(Launch, {}, false, Now)) {
      Rules.refused(Launch, {});
      ++Tries;
    }
  EXPECT_GT(Tries, 20);
  EXPECT_LT(Tries, 50);
}

TEST_F(Policy, RefusalsLeaveTheExpectedTimeAlone) {
  const LaunchPolicy::Candidate Small{this, 1, 16};
  Rules.measured(Small, 50us, 40us);
  Rules.refused({this, 2, 4096}, {});
  EXPECT_EQ(Rules.expected(Small), 50us);
}

TEST_F(Policy, ManyBriefBlocksSeldomPassAnArmedGate) {
  const LaunchPolicy::Candidate Launch{this, 1, 4000000};
  int Supervised = 0;
  for (int Step = 0; Step < 10000; ++Step, Now += 5ms)
    if (Rules.shouldSupervise(Launch, {}, false, Now)) {
      Rules.measured(Launch, 7ms, 40us);
      ++Supervised;
    }
  EXPECT_GT(Supervised, 20);
  EXPECT_LT(Supervised, 100);
}

TEST_F(Policy, ManyKernelsThatAreRefusedCostOnePercent) {
  const std::array<char, 200> Kernels{};
  constexpr int Launches = 1000000;
  for (int Step = 0; Step < Launches; ++Step, Now += 100us) {
    const LaunchPolicy::Candidate Launch{&Kernels[Step % Kernels.size()], 1, 1};
    if (Rules.shouldSupervise(Launch, {}, false, Now)) {
      Rules.refused(Launch, 500us);
      Now += 500us;
    }
  }
  EXPECT_LT(Now.time_since_epoch(), Launches * 100us * 1.013);
}

TEST_F(Policy, ChangeAfterManyRepeatsIsSupervised) {
  for (int Step = 0; Step < 100000; ++Step)
    launch(1);
  EXPECT_TRUE(launch(2));
}

TEST_F(Policy, EndOfAWarmUpIsSupervised) {
  uint64_t Step = 0;
  const auto WarmUp = [&] {
    for (int Trip = 0; Trip < 1000; ++Trip)
      launch(++Step);
    EXPECT_FALSE(launch(++Step));
  };
  WarmUp();
  Amount = 1000000;
  EXPECT_TRUE(launch(++Step));
  WarmUp();
  HasWaited = true;
  EXPECT_TRUE(launch(++Step));
}

TEST_F(Policy, LargerGridIsSupervisedWithoutCredit) {
  uint64_t Step = 0;
  while (launch(++Step)) {
  }
  EXPECT_TRUE(launch(++Step, 100000));
}

} // namespace
