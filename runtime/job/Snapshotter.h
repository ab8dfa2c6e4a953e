// The steps of one save, from a quiesced job to the writer. It runs on the
// coordinator's thread.
#ifndef CUINT_JOB_SNAPSHOTTER_H
#define CUINT_JOB_SNAPSHOTTER_H

#include "job/StatusBoard.h"
#include "resume/common/ResumeStrategy.h"
#include "resume/common/Session.h"

namespace cuint {

class Snapshotter {
public:
  Snapshotter(Session &Owner, StatusBoard &Shared)
      : Run(Owner), Board(Shared) {}

  /// Interrupts the launches, and has Way capture the job. With no Way, only
  /// the host's inputs are saved. The rest is written in the background, unless
  /// the job is about to stop or has a callback for the end. Launches may be
  /// left Resting. Throws Failure.
  std::optional<Obstacle> take(ResumeStrategy *Way, Occasion Why) CUINT_LOCKED;
  /// Takes the request for a snapshot that may be pending. The next result is
  /// its answer.
  void takeRequest() {
    Run.Timing.takeRequest();
    RequestTaken = Clock::now();
  }
  Clock::time_point requestTaken() const { return RequestTaken; }
  /// When the GPUs last came to rest.
  Clock::time_point idleSince() const { return Idle; }

private:
  std::optional<Obstacle>
  drain(ResumeStrategy &Way, Occasion Why,
        std::unique_ptr<BlobWriter> &Blobs) CUINT_LOCKED;
  void addHistory(Capture &Next);
  void hand(const std::shared_ptr<Capture> &Next) CUINT_LOCKED;

  Session &Run;
  StatusBoard &Board;
  uint64_t Serial = 0;
  Clock::time_point RequestTaken;
  Clock::time_point Idle;
};

} // namespace cuint

#endif // CUINT_JOB_SNAPSHOTTER_H
