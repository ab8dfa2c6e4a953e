// What the job knows of the loop that the program has marked.
#ifndef CUINT_RESUME_MARKS_MARKEDLOOP_H
#define CUINT_RESUME_MARKS_MARKEDLOOP_H

#include "device/DeviceSet.h"
#include "host/CallChain.h"
#include "resume/marks/NamedState.h"

#include <atomic>

namespace cuint {

/// Whether the program calls cuint_mark anywhere.
bool programHasMarks();

/// The time that the loop's trips take.
class Trips {
public:
  /// At each mark of a closed program.
  void note(Clock::time_point Now);
  /// At each mark of an open one. True if the host should let the GPU catch up,
  /// and then call caughtUp(). A library can queue minutes of work unseen.
  bool pass(Clock::time_point Now, Duration Latency);
  void caughtUp(Duration Latency);
  /// The current trip has been paused for that long.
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
  /// At each restart of the journal. True if the copying is worth avoiding, and
  /// marks come so often that checkpoints lose little by waiting for one.
  bool isTooHigh(uint64_t Added, Clock::time_point Now);

private:
  Clock::time_point Since;
  uint64_t Bytes = 0;
};

/// The allocations at the first mark, which a rerun's set-up makes again.
class AllocationsAtStart {
public:
  void take(const DeviceSet &Devices, const NamedState &State);
  /// Sets Changes to the differences from those. False if the host could not
  /// know of one after a jump, since no named state points there.
  bool compare(const DeviceSet &Devices, const NamedState &State,
               std::vector<ChangedAllocation> &Changes) const;

private:
  std::map<uint64_t, uint64_t> Sizes;
  uint64_t Fingerprint = 0;
  std::vector<uint64_t> NamedPointers;
};

struct MarkedLoop {
  NamedState State;
  /// From the first mark on, if that could be used.
  std::unique_ptr<RelocationTable> Start;
  AllocationsAtStart Allocations;
  Trips Pace;
  JournalRate Rate;
  /// The last mark that a rerun can jump to.
  MarkState Last;
  Clock::time_point LastTaken;
  /// The journal holds only what has followed it.
  bool HasRestarted = false;
  uint64_t Count = 0;
  const char *LastObstacle = nullptr;

  std::string File;
  unsigned Line = 0;
  pthread_t Thread{};
  CallChain Callers;
  size_t LaneCount = 0;
  uint64_t RegionPrint = 0;
  Digest Bindings;
  Digest FirstState;

  /// Why the next mark, if one comes, will end them.
  const char *Unrepeatable = nullptr;
  /// No later mark can be used.
  std::atomic<bool> HasEnded{false};
  /// The first mark has been passed, and later ones can be used.
  std::atomic<bool> IsServing{false};
  /// How the GPU may hold state that checkpoints do not; empty if it cannot.
  std::string HiddenState;
  bool IsAssumedStateless = false;
  bool UsesGraphs = false;
};

} // namespace cuint

#endif // CUINT_RESUME_MARKS_MARKEDLOOP_H
