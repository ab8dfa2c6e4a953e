#include "JobFixture.h"

#include "job/Calls.h"

using namespace cuint;

namespace {

using Forwarding = JobFixture;

TEST_F(Forwarding, SkipsTheLaunchesAndAnswersTheDownloads) {
  const auto FirstHalf = [&] {
    startAttempt();
    add(1);
    EXPECT_EQ(download(), Blocks);
    add(10);
    EXPECT_EQ(download(), 11 * Blocks);
  };
  FirstHalf();
  snapshot();
  FirstHalf();
  EXPECT_EQ(BlocksRun, 0U);
  EXPECT_EQ(run().State.phase(), Phase::Running);
  add(100);
  EXPECT_EQ(download(), 111 * Blocks);
}

TEST_F(Forwarding, RunsTheRestOfAnInterruptedLaunch) {
  startAttempt();
  add(1, true);
  snapshotWhen([] { return BlocksRun == HeldAfter; }).get();
  startAttempt();
  add(1);
  EXPECT_EQ(download(), Blocks);
  EXPECT_EQ(BlocksRun, Blocks - HeldAfter);
}

TEST_F(Forwarding, RefusesARerunWithOtherArguments) {
  startAttempt();
  add(1);
  download();
  snapshot();
  startAttempt();
  EXPECT_THROW(add(2), Refusal);
}

TEST_F(Forwarding, RefusesARerunThatCeasesToBeReplayable) {
  startAttempt();
  add(1);
  snapshot();
  startAttempt();
  EXPECT_THROW(endReplay(), Refusal);
}

class Redoing : public JobFixture {
protected:
  void saveInSecondLaunch() {
    startAttempt();
    endReplay();
    add(1);
    std::future<void> Saved = std::async(std::launch::async, [&] {
      snapshotWhen([] { return BlocksRun == Blocks + HeldAfter; }).get();
      // Without this, the end of the launch would be saved too.
      run().State.suspend(KernelCancelled);
      while (isRedoing(run()))
        TheJob->coordinator().turn();
    });
    add(10, true);
    Saved.get();
    startAttempt();
    endReplay();
  }
};

TEST_F(Redoing, CannotBeSavedBetweenLaunches) {
  startAttempt();
  endReplay();
  add(1);
  EXPECT_EQ(
      TheJob->ways().whyNotNow(Occasion::Stop).value_or(Obstacle{}).Reason,
      "no protected launch was running");
}

TEST_F(Redoing, RepeatsAllButTheBlocksOfTheInterruptedLaunch) {
  saveInSecondLaunch();
  ASSERT_TRUE(std::holds_alternative<RedoState>(newest().CatchUp));
  add(1);
  // The launch waits until its end has been saved too.
  std::future<void> Saved =
      snapshotWhen([&] { return run().Timing.isAtSavePoint(); });
  add(10);
  Saved.get();
  EXPECT_EQ(download(), 11 * Blocks);
  EXPECT_EQ(BlocksRun, 2 * Blocks - HeldAfter);
}

TEST_F(Redoing, RefusesARerunWithOtherArguments) {
  saveInSecondLaunch();
  add(1);
  EXPECT_THROW(add(20), Refusal);
}

class Jumping : public JobFixture {
protected:
  /// Runs the marked loop up to trip End. Returns whether it has jumped.
  bool runTrips(unsigned End) {
    Trip = 0;
    TheJob->ways().marks().state().add("trip", {addressOf(&Trip), sizeof Trip});
    bool HasJumped = false;
    TheJob->ways().marks().unnamed().assumeNamed();
    for (; Trip < End; ++Trip) {
      HasJumped |= call(
          [&]() CUINT_LOCKED { return passMark(*TheJob, {"loop.cu", 1}); });
      add(1);
    }
    return HasJumped;
  }

  unsigned Trip = 0;
};

TEST_F(Jumping, GoesOnFromTheLastMark) {
  startAttempt();
  EXPECT_FALSE(runTrips(5));
  download();
  snapshot();
  EXPECT_EQ(newest().Mark.value_or(MarkState{}).Number, 5U);

  startAttempt();
  EXPECT_TRUE(runTrips(5));
  EXPECT_EQ(download(), 5 * Blocks);
  EXPECT_EQ(BlocksRun, 0U);
}

} // namespace

namespace cuint {

// A program that calls cuint_mark gets this from api/Mark.cpp.
extern const bool ProgramHasMarks;
const bool ProgramHasMarks = true;

} // namespace cuint
