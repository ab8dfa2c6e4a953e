#include "process/ThreadHold.h"

#include "host/Waits.h"
#include "process/HoldSignal.h"
#include "process/Identity.h"
#include "process/Revival.h"
#include "process/SafePlace.h"
#include "support/Algorithms.h"
#include "support/Holding.h"
#include "support/Log.h"

#include <cstring>
#include <map>
#include <thread>

namespace cuint {
namespace {

using namespace std::chrono_literals;

enum class HoldStep : uint8_t {
  Free,
  AskedIfSafe,
  AskedAnywhere,
  Deciding,
  Held,
  Leaving,
  IsHelper
};

struct ThreadSlot {
  std::atomic<pid_t> Thread;
  std::atomic<HoldStep> Step;
  ThreadRecord *Record;
};

enum class Seal : uint8_t { Open, Sealed, Abandoned };

// A signal can come long after its hold has ended, so these last for good.
std::array<ThreadSlot, MostThreads> ThreadSlots;
Wakeup SlotsChanged;
/// A thread may have been held with a lock that the holder needs after all. So
/// until the hold is sealed, the threads give it up by themselves at a
/// deadline.
std::atomic<Seal> HoldSeal;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is a constant
std::atomic<Clock::time_point> SealDeadline{Clock::time_point()};

bool moveOn(ThreadSlot &Slot, HoldStep From, HoldStep To) {
  return Slot.Step.compare_exchange_strong(From, To);
}

__attribute__((noinline)) void awaitRelease(ThreadSlot &Own) {
  Own.Step = HoldStep::Held;
  for (;;) {
    const uint32_t Ticket = SlotsChanged.ticket();
    if (Seal Open = Seal::Open;
        HoldSeal == Open && Clock::now() > SealDeadline.load())
      HoldSeal.compare_exchange_strong(Open, Seal::Abandoned);
    if (Own.Step != HoldStep::Held || HoldSeal == Seal::Abandoned)
      break;
    SlotsChanged.sleep(Ticket, HoldSeal == Seal::Open ? 1s : 1h);
  }
  Own.Step = HoldStep::Free;
}

__attribute__((noinline)) void stay(ThreadSlot &Own,
                                    const ucontext_t &Interrupted) {
  ThreadRecord Record{};
  describeThread(Record);
  std::memcpy(&Record.Blocked, &Interrupted.uc_sigmask, sizeof Record.Blocked);
  Own.Record = &Record;
  getcontext(&Record.Context);
  awaitRelease(Own);
  Own.Record = nullptr;
}

void onHold(int Index, ucontext_t &Context) {
  const ClockJumps Before = clockJumps();
  ThreadSlot &Own = ThreadSlots[static_cast<size_t>(Index) % MostThreads];
  const HoldStep Asked = Own.Step;
  if ((Asked == HoldStep::AskedIfSafe || Asked == HoldStep::AskedAnywhere) &&
      Own.Thread == trueThreadId() && moveOn(Own, Asked, HoldStep::Deciding)) {
    const Whereabouts Found = Asked == HoldStep::AskedIfSafe
                                  ? whereaboutsAt(Context)
                              : isInVdso(Context) ? Whereabouts::Unsafe
                                                  : Whereabouts::Safe;
    if (Found == Whereabouts::Safe)
      stay(Own, Context);
    else
      Own.Step =
          Found == Whereabouts::Unsafe ? HoldStep::Free : HoldStep::IsHelper;
  }
  continueWait(Context, Before);
}

bool isGone(pid_t Thread) {
  return syscall(SYS_tgkill, trueProcessId(), Thread, 0) != 0;
}

/// Signals the threads of those slots until each is held, a helper or gone.
/// Returns one that is not by the deadline, or 0.
pid_t gather(size_t First, size_t End, HoldStep Question,
             Clock::time_point Deadline) {
  for (;; std::this_thread::sleep_for(20us)) {
    pid_t Missing = 0;
    for (size_t Index = First; Index < End; ++Index) {
      ThreadSlot &Slot = ThreadSlots[Index];
      if (Slot.Step == HoldStep::Held || Slot.Step == HoldStep::IsHelper ||
          Slot.Thread == 0)
        continue;
      if (isGone(Slot.Thread)) {
        Slot.Thread = 0;
        continue;
      }
      Missing = Slot.Thread;
      if (moveOn(Slot, HoldStep::Free, Question) &&
          !signalThread(Missing, static_cast<int>(Index)))
        Slot.Step = HoldStep::Free;
    }
    if (Missing == 0 || Clock::now() > Deadline)
      return Missing;
  }
}

void letGo(size_t First, size_t End) {
  for (bool IsOver = false; !IsOver; sched_yield()) {
    IsOver = true;
    for (size_t Index = First; Index < End; ++Index) {
      ThreadSlot &Slot = ThreadSlots[Index];
      for (const HoldStep Idle :
           {HoldStep::AskedIfSafe, HoldStep::AskedAnywhere, HoldStep::IsHelper})
        moveOn(Slot, Idle, HoldStep::Free);
      moveOn(Slot, HoldStep::Held, HoldStep::Leaving);
      IsOver &= Slot.Step == HoldStep::Free;
    }
    SlotsChanged.wakeAll();
  }
}

ThreadRecord *linkRecords(ThreadRecord &Own, size_t Count) {
  ThreadRecord *First = &Own;
  for (size_t Index = 0; Index < Count; ++Index)
    if (ThreadSlots[Index].Step == HoldStep::Held) {
      ThreadSlots[Index].Record->Next = First;
      First = ThreadSlots[Index].Record;
    }
  return First;
}

} // namespace

pid_t ThreadHold::holdProgram(Clock::time_point Deadline) {
  for (std::vector<pid_t> Known;;) {
    const size_t First = UsedSlots;
    for (const pid_t Thread : otherThreads()) {
      if (isAmong(Thread, Known))
        continue;
      Known.push_back(Thread);
      if (startsWithAny(nameOfThread(Thread),
                        {"cuda0", "cuda-Evt", "cuint-write", "cuint-help"}))
        continue;
      if (Known.size() > MostThreads / 2)
        throw Failure("it has more than " + std::to_string(MostThreads / 2) +
                      " threads");
      ThreadSlots[UsedSlots++].Thread = Thread;
    }
    ProgramSlots = UsedSlots;
    if (First == UsedSlots)
      return 0;
    if (const pid_t Missing =
            gather(First, UsedSlots, HoldStep::AskedIfSafe, Deadline))
      return Missing;
  }
}

ThreadHold::ThreadHold(Duration Patience) {
  findSensitiveCode();
  takeHoldSignal(onHold);
  const Clock::time_point Deadline = Clock::now() + Patience;
  SealDeadline = Deadline + 1s;
  HoldSeal = Seal::Open;
  HoldGate::set(HoldGate::Shut);
  try {
    if (const pid_t Missing = holdProgram(Deadline))
      throw Failure(
          "its thread " + inQuotes(nameOfThread(Missing)) +
          " has not left the C library, the loader or the CUDA driver within " +
          describeTime(Patience));
    // These need the locks of the allocator, of the streams and of the loader.
    nameOfThread(trueThreadId());
    redirectIdentityCalls();
    if (Seal Open = Seal::Open;
        !HoldSeal.compare_exchange_strong(Open, Seal::Sealed))
      throw Failure("one of its threads keeps a lock of the C library");
    HoldGate::set(HoldGate::Behind);
  } catch (const Failure &) {
    release();
    throw;
  }
}

void ThreadHold::release() {
  if (IsForGood)
    return;
  HoldGate::set(HoldGate::Open);
  letGo(0, UsedSlots);
}

bool ThreadHold::stopHelpers(Clock::time_point Deadline) {
  const auto IsHeld = [](const ThreadSlot &Slot) {
    return Slot.Step == HoldStep::Held;
  };
  const auto *const Slots = ThreadSlots.cbegin();
  for (const pid_t Thread : otherThreads())
    if (UsedSlots < MostThreads && std::none_of(
                                       Slots, Slots + ProgramSlots,
                                       [&](const ThreadSlot &Slot) {
                                         return IsHeld(Slot) &&
                                                Slot.Thread == Thread;
                                       }))
      ThreadSlots[UsedSlots++].Thread = Thread;
  return gather(ProgramSlots, UsedSlots, HoldStep::AskedAnywhere, Deadline) ==
             0 &&
         threadCount() == 1 + static_cast<size_t>(std::count_if(
                                  Slots, Slots + UsedSlots, IsHeld));
}

const void *ThreadHold::freeze(ProcessState &Saved,
                               const std::function<void()> &Copy,
                               const std::function<void()> &Revived) {
  const auto Thaw = [this] {
    letGo(ProgramSlots, std::exchange(UsedSlots, ProgramSlots));
  };
  // A thread can get a signal from another that is held after it.
  for (size_t Index = 0; Index < ProgramSlots; ++Index)
    if (const ThreadSlot &Slot = ThreadSlots[Index];
        Slot.Step == HoldStep::Held)
      Slot.Record->Pending = signalsPendingFor(Slot.Thread);
  // A helper may have started another meanwhile.
  for (const Clock::time_point Deadline = Clock::now() + 2s;
       !stopHelpers(Deadline);) {
    Thaw();
    if (Clock::now() > Deadline)
      throw Failure("a thread of the CUDA driver does not stop");
  }
  ThreadRecord Own{};
  const uint64_t Mask = blockAllSignals();
  describeThread(Own);
  Own.Blocked = Mask;
  getcontext(&Own.Context);
  const void *const Handover = takeHandover();
  if (Handover) {
    Revived();
  } else {
    setRevivalPoint(Saved, linkRecords(Own, UsedSlots));
    Copy();
  }
  setSignalMask(Mask);
  Thaw();
  return Handover;
}

} // namespace cuint
