#include "checkpoint/StopForecast.h"

#include "support/Log.h"

#include <algorithm>

namespace cuint {

void StopForecast::noteSave(uint64_t Written, Duration Time,
                            uint64_t Allocated) {
  // A smaller save mostly waits for syncs, and tells little of the rate.
  constexpr uint64_t LeastForRate = 16 << 20;

  SaveTime = Time;
  AllocatedThen = Allocated;
  if (Written >= LeastForRate)
    NanosPerByte =
        static_cast<double>(Time.count()) / static_cast<double>(Written);
}

std::optional<Duration> StopForecast::predict(uint64_t Allocated) const {

  if (SaveTime.load() == Duration::zero())
    return std::nullopt;
  const auto Growth = static_cast<double>(
      Allocated - std::min<uint64_t>(Allocated, AllocatedThen));
  return Drain.load() + SaveTime.load() +
         Duration(static_cast<Duration::rep>(Growth * NanosPerByte));
}

std::string StopForecast::warning(uint64_t Allocated) const {

  const Duration Alone = predict(Allocated).value_or(Duration::zero());
  const Duration Behind = Alone + SaveTime.load();
  if (Behind <= UsualGrace)
    return "";
  return "at the last save's rate, a stop may take " + describeTime(Alone) +
         ", or " + describeTime(Behind) +
         " if it comes during a save. Schedulers usually allow 30 s; have "
         "the signal sent earlier";
}

} // namespace cuint
