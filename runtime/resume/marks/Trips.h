// What changes from one trip of a marked loop to the next: the time, the
// journal and the allocations.
#ifndef CUINT_RESUME_MARKS_TRIPS_H
#define CUINT_RESUME_MARKS_TRIPS_H

#include "device/DeviceSet.h"
#include "resume/marks/NamedState.h"

#include <atomic>

namespace cuint {

/// The time that the loop's trips take.
class TripTimes {
public:
  /// Ends a trip.
  void note(Clock::time_point Now);
  /// Ends a trip whose work is not throttled: a library can queue minutes of it
  /// unseen. Returns true if the host should let the GPU catch up, and then
  /// call caughtUp().
  bool pass(Clock::time_point Now, Duration Latency);
  void caughtUp(Duration Latency);
  /// Leaves a pause out of the current trip.
  void discount(Duration Time) {
    if (Last != Clock::time_point())
      Last = std::min(Clock::now(), Last + Time);
    LastIdle = std::min(Clock::now(), LastIdle + Time);
  }
  Clock::time_point last() const { return Last; }
  /// How long a stop should wait for the next mark. Any thread may ask.
  Duration patience() const;

private:
  Clock::time_point Last;
  Clock::time_point LastIdle = Clock::now();
  std::atomic<Duration> Longest{Duration::zero()};
  unsigned Queued = 0;
  unsigned MaxQueued = 1;
};

/// How fast the loop fills the journal, which costs a copy of each download.
class JournalRate {
public:
  /// Call it at each restart of the journal. Returns true if the copying is
  /// worth avoiding, and marks come so often that checkpoints lose little by
  /// waiting for one.
  bool isTooHigh(uint64_t Added, Clock::time_point Now);

private:
  Clock::time_point Since;
  uint64_t Bytes = 0;
};

/// The allocations at the first mark, which a rerun's set-up makes again.
class AllocationsAtStart {
public:
  void take(const DeviceSet &Devices, const NamedState &State);
  /// Sets Changes to what has been allocated and freed since. Returns false if
  /// the host could not know of one after a jump, since no named state points
  /// there.
  bool compare(const DeviceSet &Devices, const NamedState &State,
               std::vector<ChangedAllocation> &Changes) const;

private:
  std::map<uint64_t, uint64_t> Sizes;
  uint64_t Fingerprint = 0;
  std::vector<uint64_t> NamedPointers;
};

} // namespace cuint

#endif // CUINT_RESUME_MARKS_TRIPS_H
