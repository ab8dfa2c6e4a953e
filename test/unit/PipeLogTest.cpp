#include "process/PipeLog.h"

#include <gtest/gtest.h>

namespace cuint {
namespace {

constexpr uint64_t Program = 1;
constexpr uint64_t Library = 2;

/// Reads the pieces from one pipe. An empty piece is its end.
PipeInputs readOf(const std::vector<std::string> &Pieces) {
  PipeLog Log;
  for (const std::string &Each : Pieces)
    Log.noteRead(7, Each, Program);
  return Log.describe({Program});
}

std::string countTo(size_t Size) {
  std::string Text;
  for (unsigned Number = 0; Text.size() < Size; ++Number)
    Text += std::to_string(Number) + "\n";
  return Text.substr(0, Size);
}

TEST(PipeLog, IgnoresHowFarAStreamHasReadAhead) {
  for (const size_t Size : {2U, 65535U, 131071U, 196000U, 1U << 20}) {
    const PipeInputs Short = readOf({countTo(Size)});
    const PipeInputs Long = readOf({countTo(Size + 8000)});
    EXPECT_TRUE(haveSameBytes(Short, Long)) << Size;
    EXPECT_TRUE(haveSameBytes(Long, Short)) << Size;
  }
}

TEST(PipeLog, SeesAChangeAnywhereInWhatBothHaveRead) {
  for (const size_t Place : {0U, 70000U, 140000U, 195999U}) {
    std::string Changed = countTo(204000);
    Changed[Place] = 'x';
    EXPECT_FALSE(haveSameBytes(readOf({countTo(196000)}), readOf({Changed})))
        << Place;
  }
}

TEST(PipeLog, NeedsAllOfAPipeThatHasEnded) {
  const PipeInputs Whole = readOf({"3\n", "4\n", ""});
  EXPECT_TRUE(haveSameBytes(Whole, readOf({"3\n4\n", "", ""})));
  EXPECT_FALSE(haveSameBytes(Whole, readOf({"3\n", ""})));
  EXPECT_FALSE(haveSameBytes(readOf({""}), readOf({"3\n"})));
}

PipeInputs pairOf(const char *First, const char *Second) {
  PipeLog Log;
  Log.noteRead(7, First, Program);
  Log.noteRead(8, Second, Program);
  return Log.describe({Program});
}

TEST(PipeLog, TellsOneThreadsPipesApart) {
  EXPECT_FALSE(haveSameBytes(pairOf("a", "b"), pairOf("b", "a")));
  EXPECT_FALSE(haveSameBytes(pairOf("a", "a"), pairOf("a", "b")));
}

TEST(PipeLog, LetsARunSkipAPipeOnlyIfTold) {
  EXPECT_FALSE(haveSameBytes(pairOf("host", "data"), readOf({"data"})));
  EXPECT_TRUE(haveSameBytes(pairOf("host", "data"), readOf({"data"}), true));
  EXPECT_FALSE(haveSameBytes(pairOf("host", "data"), readOf({"other"}), true));
}

TEST(PipeLog, CountsALibrarysPipeOnlyIfItHasAPath) {
  PipeLog Log;
  Log.noteRead(7, "wake", Library);
  Log.noteOpened(8);
  Log.noteRead(8, "data", Library);
  const PipeInputs Inputs = Log.describe({Program});
  ASSERT_EQ(Inputs.Pipes.size(), 1U);
  EXPECT_EQ(Inputs.Pipes[0].Tail, "data");
}

} // namespace
} // namespace cuint
