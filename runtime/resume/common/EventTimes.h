// The times of the program's events across a resume. An event from before the
// checkpoint is recorded again while the rerun catches up, in no time at all;
// it keeps the age that it had, so that the time to a later event shows the
// work between.
#ifndef CUINT_RESUME_COMMON_EVENTTIMES_H
#define CUINT_RESUME_COMMON_EVENTTIMES_H

#include "cuda/Driver.h"
#include "store/Checkpoint.h"

#include <map>
#include <unordered_map>

namespace cuint {

class EventTimes {
public:
  /// Numbers an event in the order of creation, since a jump to a mark may pass
  /// over the call that records it.
  void createdInSetUp(CUevent Event) { Births[Event] = FirstBirth + Created++; }
  void recorded(CUevent Event, CUcontext Context) {
    Events[Event] = {++Records, Context, std::nullopt};
  }
  /// Notes that the runtime has recorded Event again, behind a relaunch.
  void recordedAgain(CUevent Event) { Events[Event].Age.reset(); }
  uint64_t records() const { return Records; }
  /// Sets the count of records, after a jump over some of them.
  void jumpTo(uint64_t Count) { Records = Count; }
  void destroyed(CUevent Event) {
    Events.erase(Event);
    Births.erase(Event);
  }
  void forget(CUcontext Context);

  /// Adds the ages of the current context's events. Side must be idle.
  void cut(CUstream Side, std::vector<EventAge> &Ages) const;
  /// Gives the current context's events those ages, as of now.
  void resume(CUstream Side, const std::vector<EventAge> &Ages);
  /// Returns the time between two events, or nothing if CUDA's answer is right.
  std::optional<Duration> between(CUevent Start, CUevent End) const;

private:
  struct Entry {
    uint64_t Serial;
    CUcontext Context;
    /// The event's age at the resume, if it was recorded before.
    std::optional<Duration> Age;
  };

  /// Returns the time from Context's resume to Event, if it has had a resume.
  std::optional<Duration> sinceResume(CUevent Event, CUcontext Context) const;

  /// The number of the first event created in the set-up; above any serial.
  static constexpr uint64_t FirstBirth = uint64_t{1} << 63;

  uint64_t Records = 0;
  uint64_t Created = 0;
  std::unordered_map<CUevent, uint64_t> Births;
  std::unordered_map<CUevent, Entry> Events;
  std::map<CUcontext, Owned<CUevent>> Resumes;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_EVENTTIMES_H
