#include "host/Threads.h"
#include "state/CallBarrier.h"

#include <future>
#include <gtest/gtest.h>

using namespace cuint;
using namespace std::chrono_literals;

namespace {

TEST(JobState, OnlyOneThreadGetsToEndTheJob) {
  JobState State;
  EXPECT_TRUE(State.advance(Phase::Running));
  EXPECT_FALSE(State.advance(Phase::CatchingUp));
  EXPECT_TRUE(State.advance(Phase::Ended));
  EXPECT_FALSE(State.advance(Phase::Ended));
}

TEST(JobState, ASaveReturnsToWhereItBegan) {
  JobState State;
  for (const RunState Next :
       {RunState::Quiescing, RunState::Paused, RunState::Capturing})
    State.enter(Next);
  EXPECT_EQ(State.settled(), RunState::Paused);
  EXPECT_DEATH(State.enter(RunState::Running), "cannot become running");
}

TEST(JobState, ReplayOnlyFallsAndKeepsItsFirstReason) {
  JobState State;
  State.lower(Replay::RedoOnly, "first");
  State.lower(Replay::None, "second");
  EXPECT_EQ(State.whyNotReplayable(), "first");
  EXPECT_DEATH(State.lower(Replay::RedoOnly, ""), "internal error");
}

class Barrier : public testing::Test {
protected:
  /// Makes a call on another thread, as a wrapper would.
  std::future<void> call(const std::function<void()> &Real) {
    return std::async(std::launch::async, [this, Real] {
      const OutsideProgram Scope;
      const CallBarrier::Lock Held(Calls);
      Calls.admit();
      Calls.forward(Real);
    });
  }

  bool quiesce(Duration Time, bool MayBeStuck) {
    const CallBarrier::Lock Held(Calls);
    return Calls.quiesce(Time, [] { return true; }, [&] { return MayBeStuck; });
  }

  static bool isWaiting(const std::future<void> &Call) {
    return Call.wait_for(20ms) == std::future_status::timeout;
  }

  JobState State;
  std::atomic<bool> OwesSave{false};
  CallBarrier Calls{State, [&] { return OwesSave.load(); },
                    [] { return false; }};
};

TEST_F(Barrier, HoldsCallsUntilTheJobRunsAgain) {
  State.enter(RunState::Quiescing);
  std::future<void> Held = call([] {});
  EXPECT_TRUE(isWaiting(Held));
  State.enter(RunState::Paused);
  EXPECT_TRUE(isWaiting(Held));
  State.enter(RunState::Running);
  Held.get();
}

TEST_F(Barrier, ReleasesAHeldCallerWhenASuspensionMakesItsSaveImpossible) {
  OwesSave = true;
  std::future<void> Held = call([] {});
  EXPECT_TRUE(isWaiting(Held));
  OwesSave = false;
  State.suspend(KernelCancelled);
  Held.get();
}

TEST_F(Barrier, ThreadsThatAreShutOutSleepThroughASave) {
  std::optional<CallBarrier::Reservation> Alone(std::in_place, Calls);
  std::future<void> Held = call([] {});
  EXPECT_TRUE(isWaiting(Held));
  const ThreadWatch Others;
  State.enter(RunState::Quiescing);
  State.enter(RunState::Running);
  EXPECT_TRUE(isWaiting(Held));
  EXPECT_FALSE(Others.anyHasRun());
  {
    const CallBarrier::Lock Locked(Calls);
    Alone.reset();
  }
  Held.get();
}

TEST_F(Barrier, QuiescingWaitsForACallInProgress) {
  std::promise<void> Entered;
  std::promise<void> MayReturn;
  [[maybe_unused]] std::future<void> Slow = call([&] {
    Entered.set_value();
    MayReturn.get_future().wait();
  });
  Entered.get_future().wait();
  std::future<void> Quiet =
      std::async(std::launch::async, [&] { EXPECT_TRUE(quiesce(0s, false)); });
  EXPECT_TRUE(isWaiting(Quiet));
  MayReturn.set_value();
  Quiet.get();
}

TEST_F(Barrier, QuiescingGivesUpOnAGpuThatMayWaitForTheProgram) {
  EXPECT_FALSE(quiesce(1ms, true));
}

TEST_F(Barrier, ACallFromASignalHandlerNeverWaits) {
  State.enter(RunState::Quiescing);
  const OutsideProgram Interrupted;
  const OutsideProgram Handler;
  const CallBarrier::Lock Held(Calls);
  Calls.admit();
  EXPECT_EQ(State.run(), RunState::Quiescing);
}

TEST_F(Barrier, APollingThreadLetsOthersIn) {
  bool IsBusy = true;
  std::future<void> Polling = std::async(std::launch::async, [&] {
    const CallBarrier::Lock Held(Calls);
    Calls.pollWhile([&] { return IsBusy; });
  });
  EXPECT_TRUE(isWaiting(Polling));
  {
    const CallBarrier::Lock Held(Calls);
    IsBusy = false;
  }
  Polling.get();
}

} // namespace
