// What the runtime's own code must tell an image's hold of the threads; see
// process/ThreadHold.h.
#ifndef CUINT_SUPPORT_HOLDING_H
#define CUINT_SUPPORT_HOLDING_H

#include "support/Clock.h"
#include "support/Wakeup.h"

#include <atomic>
#include <utility>

namespace cuint {

/// While one exists, the thread waits inside the runtime with none of its
/// locks, and can be held there.
class Holdable {
public:
  Holdable() : WasSet(std::exchange(IsSet, true)) {}
  Holdable(const Holdable &) = delete;
  ~Holdable() { IsSet = WasSet; }

  /// Whether the calling thread may be held, as far as the runtime knows.
  static bool isThread() {
    return Objections == 0 && OutsideProgram::depth() == (IsSet ? 1 : 0);
  }

private:
  friend class Unholdable;
  static inline thread_local bool IsSet = false;
  static inline thread_local unsigned Objections = 0;
  const bool WasSet;
};

/// While one exists, the thread is not held, since it has something in hand
/// that a restore would outdate: a clock's true reading, or a true ID.
class Unholdable {
public:
  Unholdable() {
    ++Holdable::Objections;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Unholdable(const Unholdable &) = delete;
  ~Unholdable() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    --Holdable::Objections;
  }
};

/// A thread that is nearly always inside the runtime, as one that only writes
/// files, could seldom be held. So it passes this gate on its way in.
class HoldGate {
public:
  /// Once it is Behind, the program's threads are all held, and whoever comes
  /// is a thread of the driver's, which a save or a restore is waiting for.
  enum State : uint8_t { Open, Shut, Behind };

  /// Returns false to a thread that is not the program's.
  static bool pass() {
    while (Current == Shut && Holdable::isThread())
      if (const uint32_t Ticket = Changed.ticket(); Current == Shut)
        Changed.sleep(Ticket);
    return Current != Behind;
  }
  static void set(State Next) {
    Current = Next;
    Changed.wakeAll();
  }

private:
  static inline std::atomic<State> Current{Open};
  static inline Wakeup Changed;
};

} // namespace cuint

#endif // CUINT_SUPPORT_HOLDING_H
