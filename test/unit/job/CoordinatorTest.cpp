#include "JobFixture.h"

#include <filesystem>
#include <fstream>

using namespace cuint;

namespace {

class Coordinating : public JobFixture {
protected:
  std::optional<StopOutcome> turn() { return TheJob->coordinator().turn(); }
  size_t generations() {
    run().Writer.await();
    return run().Directory.store().numbers().size();
  }
};

TEST_F(Coordinating, SavesNothingUntilThatIsDue) {
  startAttempt();
  add(1);
  EXPECT_FALSE(turn());
  EXPECT_EQ(generations(), 0U);

  run().Timing.setInterval(Duration(1));
  EXPECT_FALSE(turn());
  EXPECT_EQ(generations(), 1U);
  EXPECT_EQ(run().State.run(), RunState::Running);
}

TEST_F(Coordinating, DoesNotSaveTheSamePositionTwice) {
  Settings.Interval = Duration(1);
  startAttempt();
  add(1);
  download();
  turn();
  turn();
  EXPECT_EQ(generations(), 1U);
}

TEST_F(Coordinating, ALaunchGoesOnAfterASnapshot) {
  startAttempt();
  add(1, true);
  snapshotWhen([] { return BlocksRun == HeldAfter; }).get();
  EXPECT_EQ(gpusOf(newest()).Interrupted.at(0).Progress.BlocksDone, HeldAfter);
  EXPECT_EQ(download(), Blocks);
}

TEST_F(Coordinating, AStopSavesAndKeepsTheProgramHeld) {
  startAttempt();
  add(1);
  requestStop(OwnRequest);
  EXPECT_EQ(turn().value_or(StopOutcome{{}, StopOutcome::Failed}).Result,
            StopOutcome::Saved);
  EXPECT_EQ(generations(), 1U);
  EXPECT_EQ(run().State.run(), RunState::Capturing);
}

TEST_F(Coordinating, AStopThatCannotWriteFails) {
  startAttempt();
  add(1);
  std::filesystem::remove_all(Settings.Directory);
  std::ofstream(Settings.Directory) << "a file in the directory's place";
  requestStop(OwnRequest);
  EXPECT_EQ(turn().value_or(StopOutcome{{}, StopOutcome::Saved}).Result,
            StopOutcome::Failed);
}

TEST_F(Coordinating, DropsTheProgramsStopIfThereIsNothingToSave) {
  startAttempt();
  requestStop(OwnRequest);
  EXPECT_FALSE(turn());
  EXPECT_FALSE(pendingStop());
}

} // namespace
