#include "resume/common/EventTimes.h"

namespace cuint {
namespace {

Owned<CUevent> stamp(CUstream Side) {
  Owned<CUevent> Now = recordEvent(Side, CU_EVENT_DEFAULT);
  check(driver().EventSynchronize(Now.get()), "wait for an event");
  return Now;
}

} // namespace

void EventTimes::forget(CUcontext Context) {
  Resumes.erase(Context);
  // Some of those handles are no longer valid.
  Births.clear();
  for (auto Next = Events.begin(); Next != Events.end();)
    Next =
        Next->second.Context == Context ? Events.erase(Next) : std::next(Next);
}

std::optional<Duration> EventTimes::sinceResume(CUevent Event,
                                                CUcontext Context) const {
  const auto Resume = Resumes.find(Context);
  return Resume == Resumes.end() ? std::nullopt
                                 : timeBetween(Resume->second.get(), Event);
}

void EventTimes::cut(CUstream Side, std::vector<EventAge> &Ages) const {
  if (Events.empty())
    return;
  auto *const Context = currentContext();
  const Owned<CUevent> Now = stamp(Side);
  for (const auto &[Event, Known] : Events) {
    if (Known.Context != Context)
      continue;
    const std::optional<Duration> Age = Known.Age
                                            ? sinceResume(Now.get(), Context)
                                            : timeBetween(Event, Now.get());
    if (!Age)
      continue;
    const auto Nanoseconds = static_cast<uint64_t>(
        std::max(Duration::zero(), *Age + Known.Age.value_or(Duration::zero()))
            .count());
    Ages.push_back({Known.Serial, Nanoseconds});
    if (const auto Born = Births.find(Event); Born != Births.end())
      Ages.push_back({Born->second, Nanoseconds});
  }
}

void EventTimes::resume(CUstream Side, const std::vector<EventAge> &Ages) {
  auto *const Context = currentContext();
  std::unordered_map<uint64_t, Duration> BySerial;
  for (const EventAge &Each : Ages)
    BySerial.emplace(Each.Serial, Each.Nanoseconds);
  for (auto &[Event, Known] : Events)
    if (const auto Found = BySerial.find(Known.Serial);
        Found != BySerial.end() && Known.Context == Context)
      Known.Age = Found->second;
  // Recording fails for an event of another context.
  for (const auto &[Event, Birth] : Births)
    if (const auto Found = BySerial.find(Birth);
        Found != BySerial.end() &&
        driver().EventRecord(Event, Side) == CUDA_SUCCESS)
      Events.try_emplace(Event, Entry{Birth, Context, {}}).first->second.Age =
          Found->second;
  Resumes.insert_or_assign(Context, stamp(Side));
}

std::optional<Duration> EventTimes::between(CUevent Start, CUevent End) const {
  const auto First = Events.find(Start);
  const auto Second = Events.find(End);
  if (First == Events.end() || Second == Events.end() ||
      (!First->second.Age && !Second->second.Age))
    return std::nullopt;
  const auto TimeOf = [&](CUevent Event, const Entry &Known) {
    return Known.Age ? -*Known.Age : sinceResume(Event, Known.Context);
  };
  const auto From = TimeOf(Start, First->second);
  const auto To = TimeOf(End, Second->second);
  return From && To ? std::optional(*To - *From) : std::nullopt;
}

} // namespace cuint
