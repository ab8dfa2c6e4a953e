#include "resume/marks/Trips.h"
#include "support/Algorithms.h"

#include <algorithm>

namespace cuint {

namespace {

uint64_t fingerprintOf(const DeviceSet &Devices) {
  uint64_t Sum = 0;
  for (const auto &Each : Devices)
    Sum += Each->Gpu.arena().fingerprint();
  return Sum;
}

bool anyPointsInto(const std::vector<uint64_t> &Sorted, const Range &Bytes) {
  const auto Next = std::lower_bound(Sorted.begin(), Sorted.end(), Bytes.Start);
  return Next != Sorted.end() && holds(Bytes, *Next);
}

} // namespace

void TripTimes::note(Clock::time_point Now) {
  if (Last != Clock::time_point() && Now - Last > Longest.load())
    Longest = Now - Last;
  Last = Now;
}

bool TripTimes::pass(Clock::time_point Now, Duration Latency) {
  note(Now);
  return ++Queued >= MaxQueued || Now - LastIdle >= Latency;
}

void TripTimes::caughtUp(Duration Latency) {
  constexpr double Most = 4096;
  const Clock::time_point Now = Clock::now();
  const double Fitting = std::chrono::duration<double>(Latency) * Queued /
                         (2 * (Now - LastIdle) + Duration(1));
  MaxQueued = static_cast<unsigned>(
      std::clamp(Fitting, 1.0, std::min(Most, 2.0 * MaxQueued)));
  Queued = 0;
  LastIdle = Now;
}

Duration TripTimes::patience() const {
  using namespace std::chrono_literals;
  // Schedulers commonly wait for 30 s.
  const Duration Known = Longest;
  return Known == Duration::zero() ? 20s : 5s + 2 * Known;
}

bool JournalRate::isTooHigh(uint64_t Added, Clock::time_point Now) {
  constexpr uint64_t MostInOneSecond = 256 << 20;
  if (Now - Since > std::chrono::seconds(1)) {
    Since = Now;
    Bytes = 0;
    return false;
  }
  return (Bytes += Added) > MostInOneSecond;
}

void AllocationsAtStart::take(const DeviceSet &Devices,
                              const NamedState &State) {
  for (const auto &Each : Devices) {
    const auto &Live = Each->Gpu.arena().allocations();
    Sizes.insert(Live.begin(), Live.end());
  }
  Fingerprint = fingerprintOf(Devices);
  NamedPointers = State.devicePointers();
}

bool AllocationsAtStart::compare(
    const DeviceSet &Devices, const NamedState &State,
    std::vector<ChangedAllocation> &Changes) const {
  Changes.clear();
  if (fingerprintOf(Devices) == Fingerprint)
    return true;
  std::map<uint64_t, uint64_t> Gone = Sizes;
  std::vector<ChangedAllocation> Added;
  for (const auto &Each : Devices)
    for (const auto &[Address, Size] : Each->Gpu.arena().allocations()) {
      if (Each->Pool.isFreed(Address))
        continue;
      if (const auto Old = Gone.find(Address);
          Old != Gone.end() && Old->second == Size)
        Gone.erase(Old);
      else
        Added.push_back({Address, Size, Each->Pool.sizeOf(Address)});
    }
  for (const auto &[Address, Size] : Gone) {
    if (!anyPointsInto(NamedPointers, {Address, Size}))
      return false;
    Changes.push_back({Address, 0, 0});
  }
  if (Added.empty())
    return true;
  Changes.insert(Changes.end(), Added.begin(), Added.end());
  const std::vector<uint64_t> Pointers = State.devicePointers();
  return allOf(Added, [&](const auto &Each) {
    return anyPointsInto(Pointers, {Each.Address, Each.Size});
  });
}

} // namespace cuint
