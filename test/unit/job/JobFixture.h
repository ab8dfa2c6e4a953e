// A job on the stand-in, without its threads or its signal handlers. The test
// makes the program's calls, and takes the coordinator's turns.
#ifndef CUINT_TEST_UNIT_JOB_JOBFIXTURE_H
#define CUINT_TEST_UNIT_JOB_JOBFIXTURE_H

#include "job/Job.h"

#include <future>
#include <gtest/gtest.h>

namespace cuint {

class JobFixture : public testing::Test {
protected:
  static constexpr unsigned Blocks = 8;
  /// Where a held launch waits to be interrupted.
  static constexpr unsigned HeldAfter = 3;

  JobFixture();
  ~JobFixture() override;

  /// Ends the attempt, if one is running, and starts the next. That allocates
  /// the counter, and so loads the checkpoint.
  void startAttempt();
  /// Runs Action as a wrapper would, but lets a Refusal out.
  template <typename Callable> auto call(const Callable &Action) {
    const OutsideProgram Scope;
    const CallBarrier::Lock Held(run().Barrier);
    return Action();
  }
  /// Launches a kernel whose blocks each add Step to the counter.
  void add(unsigned Step, bool IsHeld = false);
  unsigned download();
  void endReplay();

  /// Takes turns until a requested snapshot is durable, or has failed.
  void snapshot();
  /// Does that on another thread, once IsReady.
  std::future<void> snapshotWhen(std::function<bool()> IsReady);
  Checkpoint newest();
  Session &run() { return TheJob->session(); }

  Options Settings;
  std::unique_ptr<Job> TheJob;
  unsigned *Counter = nullptr;
  /// The blocks that have run in this attempt.
  static inline std::atomic<unsigned> BlocksRun{0};
};

} // namespace cuint

#endif // CUINT_TEST_UNIT_JOB_JOBFIXTURE_H
