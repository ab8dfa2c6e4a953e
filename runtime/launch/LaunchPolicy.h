// Which launches are worth supervising. Supervising drains the GPU and scans
// its memory, which a stream of short launches cannot afford; but a long launch
// often follows short ones of the same kernel.
//
// A supervised launch waits for its GPU, arms the gate and starts. A checkpoint
// raises the flag, lets the grid drain, saves the mask, and launches again.
// Nothing may run behind a half-done kernel, so the next call on that GPU
// waits; an event recorded meanwhile is recorded again behind each relaunch.
//
// A kernel's first launch is supervised, and so is any that is expected to be
// long. Since a long launch often follows short ones, these are too, on a
// budget of 100 ms and 1% of the run's time:
//
// - one in which an argument changes that has been steady;
// - since the kernel's last long launch, 64 with new arguments, 64 more that
//   follow a wait for the GPU, and 16 repeats;
// - beyond those, as many as cost 0.25%.
//
// The rest are free, and are queued in batches of a quarter of CUINT_LATENCY,
// two at a time.
#ifndef CUINT_LAUNCH_LAUNCHPOLICY_H
#define CUINT_LAUNCH_LAUNCHPOLICY_H

#include "support/Digest.h"
#include "support/Log.h"

#include <array>
#include <unordered_map>
#include <vector>

namespace cuint {

class LaunchPolicy {
public:
  struct Candidate {
    const void *Kernel;
    /// A digest of the launch's shape and arguments.
    uint64_t Fingerprint;
    uint64_t Blocks;
  };

  LaunchPolicy(Duration AllowedLatency, Clock::time_point Now);

  /// FollowsWait: the program has just waited for the GPU, as between phases.
  bool shouldSupervise(const Candidate &Launch,
                       const std::vector<Digest> &Arguments, bool FollowsWait,
                       Clock::time_point Now);
  /// Predicts a launch's time; zero if no launch of its kernel was measured.
  Duration expected(const Candidate &Launch) const;
  void measured(const Candidate &Launch, Duration Work, Duration Overhead);
  /// The launch could not be supervised, and finding that out has taken Spent.
  /// Like a short one, it is soon tried only now and then.
  void refused(const Candidate &Launch, Duration Spent);

private:
  struct Experience {
    /// The size and times of the last supervised launch; no blocks if none.
    uint64_t Blocks = 0;
    Duration Work{0};
    Duration Overhead{0};
    std::array<uint64_t, 8> Recent{};
    size_t Seen = 0;
    std::vector<Digest> Arguments;
    /// Since the last long launch: a bit for each argument that has changed,
    /// and how many of each kind were supervised on credit.
    uint64_t Varying = 0;
    unsigned Repeats = 0;
    unsigned Novelties = 0;
    unsigned NoveltiesAfterWaits = 0;
    Clock::time_point LastOnCredit;
  };

  bool paysForItself(Duration Work, Duration Overhead) const;

  Duration Latency;
  /// Overhead that may still be spent on launches that look short.
  Duration Credit;
  Clock::time_point CreditedUntil;
  std::unordered_map<const void *, Experience> Kernels;
};

} // namespace cuint

#endif // CUINT_LAUNCH_LAUNCHPOLICY_H
