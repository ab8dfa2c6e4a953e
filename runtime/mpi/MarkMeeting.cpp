#include "mpi/MarkMeeting.h"

namespace cuint {

using MeetingLock = std::unique_lock<std::mutex>;

void MarkMeeting::enter(Stage Next) {
  Current = Next;
  Changed.notify_all();
}

bool MarkMeeting::pass(uint64_t Number) {
  MeetingLock Held(Lock);
  Reached = Number;
  Changed.wait(Held, [&] {
    return Current != Stage::Voting &&
           (Current != Stage::Aiming || Target != Number);
  });
  return Current == Stage::Lent;
}

void MarkMeeting::awaitJump() {
  MeetingLock Held(Lock);
  enter(Stage::Jumping);
  Changed.wait(Held, [&] { return Current == Stage::Lent; });
}

void MarkMeeting::leave(bool HasTakenMark) {
  const MeetingLock Held(Lock);
  IsTaken = HasTakenMark;
  enter(Stage::Idle);
}

uint64_t MarkMeeting::propose() {
  const MeetingLock Held(Lock);
  enter(Stage::Voting);
  return Reached + 1;
}

void MarkMeeting::aim(uint64_t Number) {
  const MeetingLock Held(Lock);
  Target = Number;
  enter(Stage::Aiming);
}

bool MarkMeeting::hasArrived() const {
  const MeetingLock Held(Lock);
  return Reached == Target;
}

bool MarkMeeting::awaitsJump() const {
  const MeetingLock Held(Lock);
  return Current == Stage::Jumping;
}

void MarkMeeting::cancel() {
  const MeetingLock Held(Lock);
  enter(Stage::Idle);
}

bool MarkMeeting::lend() {
  MeetingLock Held(Lock);
  enter(Stage::Lent);
  Changed.wait(Held, [&] { return Current != Stage::Lent; });
  return IsTaken;
}

} // namespace cuint
