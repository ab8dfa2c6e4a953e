// A loop that polls a clock gets a new value each time, and a rerun must get
// the same ones. So such a loop is given values that rise evenly, which the
// journal holds in a few bytes. They are never ahead of the truth, and at most
// 10 ms behind.
#ifndef CUINT_RESUME_COMMON_POLLSMOOTHER_H
#define CUINT_RESUME_COMMON_POLLSMOOTHER_H

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace cuint {

class PollSmoother {
public:
  /// Returns what to show for the true time Now, in nanoseconds. Gap changes
  /// with each GPU call. Another thread has seen the time Least.
  int64_t show(int64_t Now, uint64_t Gap, int64_t Least = 0) {
    const int64_t Interval = Now - std::exchange(LastTrue, Now);
    if (Gap != std::exchange(LastGap, Gap) || Reads == 0) {
      Reads = RunReads = 0;
      GapStart = RunStart = Now;
    }
    ++RunReads;
    // A slower loop may be timing what it does.
    if (++Reads > (Stride < TightTrip ? ExactReads : ExactSlowReads) &&
        Shown + Stride >= Least) {
      const int64_t Lag = Now - (Shown + Stride);
      if (Lag >= 0 && Lag <= std::clamp((Now - GapStart) / 8, MinLag, MaxLag) &&
          std::abs(Interval - Stride) <= std::max(Stride / 2, Jitter))
        return Shown += Stride;
    }
    // A little slow, so that the values fall behind rather than get ahead.
    const int64_t Trip = std::max<int64_t>(0, (Now - RunStart) / RunReads);
    Stride = Trip - Trip / (Trip < TightTrip ? 4 : 32);
    RunReads = 0;
    return Shown = RunStart = Now;
  }

private:
  static constexpr int64_t ExactReads = 16;
  static constexpr int64_t ExactSlowReads = 4096;
  static constexpr int64_t TightTrip = 10000;
  static constexpr int64_t MinLag = 100000;
  static constexpr int64_t MaxLag = 10000000;
  /// What an interrupt adds to one trip of a loop.
  static constexpr int64_t Jitter = 50000;

  uint64_t LastGap = 0;
  int64_t Reads = 0;
  int64_t GapStart = 0;
  int64_t LastTrue = 0;
  int64_t Shown = 0;
  int64_t Stride = 0;
  int64_t RunStart = 0;
  int64_t RunReads = 0;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_POLLSMOOTHER_H
