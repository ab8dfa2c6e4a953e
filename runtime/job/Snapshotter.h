// The steps of one save, from a quiesced job to the writer. It runs on the
// coordinator's thread.
#ifndef CUINT_JOB_SNAPSHOTTER_H
#define CUINT_JOB_SNAPSHOTTER_H

#include "job/StatusBoard.h"
#include "job/Strategies.h"

namespace cuint {

class Snapshotter {
public:
  Snapshotter(Session &Owner, Strategies &All, StatusBoard &Shared)
      : Run(Owner), Ways(All), Board(Shared) {}

  /// Interrupts the launches, and captures the job for a rerun, as an image, or
  /// both. That is written in the background, unless the job is about to stop
  /// or has a callback for the end. Launches may be left Resting. Throws
  /// Failure.
  std::optional<Obstacle> take(Occasion Why) CUINT_LOCKED;
  /// Saves only the host's inputs.
  void takeHostInputs() CUINT_LOCKED;

  /// Returns true, once, if take() has returned in a restored process.
  bool takeRestored() { return std::exchange(IsRestored, false); }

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
  std::optional<Obstacle> take(Occasion Why, bool WantsImage) CUINT_LOCKED;
  void drain() CUINT_LOCKED;
  /// Drains the GPUs for a strategy, which does its preparations too.
  std::optional<Obstacle> drainFor(ResumeStrategy &Way, Occasion Why,
                                   Capture &Next) CUINT_LOCKED;
  void begin(Capture &Next) CUINT_LOCKED;
  /// Returns why there is no image, or "".
  std::string addImage(Capture &Next, Occasion Why) CUINT_LOCKED;
  void addHistory(Capture &Next);
  void hand(const std::shared_ptr<Capture> &Next) CUINT_LOCKED;

  Session &Run;
  Strategies &Ways;
  StatusBoard &Board;
  uint64_t Serial = 0;
  Clock::time_point RequestTaken;
  Clock::time_point Idle;
  bool IsRestored = false;
  /// The work in the last image that this process has taken or come from.
  std::optional<Duration> WorkInImage;
};

} // namespace cuint

#endif // CUINT_JOB_SNAPSHOTTER_H
