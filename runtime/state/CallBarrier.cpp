#include "state/CallBarrier.h"
#include "support/Holding.h"

#include <thread>

namespace cuint {

using namespace std::chrono_literals;

std::recursive_mutex &CallBarrier::acquire() {
  if (!Mutex.try_lock()) {
    const Holdable Scope;
    ++Contenders;
    Mutex.lock();
    --Contenders;
  }
  return Mutex;
}

void CallBarrier::sleepWhile(const Test &IsHeld) {
  while (OutsideProgram::depth() <= 1) {
    const bool IsShutOut =
        IsHeld && isReserved() && Holder.load() != std::this_thread::get_id();
    Wakeup &Awaited = IsShutOut ? ReservationEnded : State.changes();
    const uint32_t Ticket = Awaited.ticket();
    if (!IsShutOut && State.run() == RunState::Running && !(IsHeld && IsHeld()))
      return;
    unlocked([&] {
      const Holdable Scope;
      Awaited.sleep(Ticket);
    });
  }
}

// CUDA spins unless it is asked not to, and programs time kernels by clock().
void CallBarrier::pause(bool Sleeps) {
  unlocked([&] {
    const Holdable Scope;
    do
      Sleeps ? std::this_thread::sleep_for(200us) : std::this_thread::yield();
    while (Contenders != 0 && OutsideProgram::depth() <= 1);
  });
}

bool CallBarrier::quiesce(Duration Time, const Test &IsNeeded,
                          const Test &MayBeStuck) {
  for (const Clock::time_point Deadline = Clock::now() + Time; IsNeeded();
       unlocked([] { std::this_thread::sleep_for(50us); })) {
    const bool IsDoubtful = MayBeStuck();
    if (IsDoubtful ? Clock::now() >= Deadline : InProgress == 0)
      return !IsDoubtful;
  }
  return true;
}

void CallBarrier::tryLocked(Duration Time,
                            const std::function<void()> &Action) {
  std::unique_lock<std::recursive_mutex> Held(Mutex, std::defer_lock);
  ++Contenders;
  for (const Clock::time_point Deadline = Clock::now() + Time;
       !Held.try_lock() && Clock::now() < Deadline;)
    std::this_thread::yield();
  --Contenders;
  if (Held)
    Action();
}

} // namespace cuint
