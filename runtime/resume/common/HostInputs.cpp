#include "resume/common/HostInputs.h"

#include "support/Algorithms.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace cuint {
namespace {

/// Whether the clock tells the date, which should stay true if it can.
bool tellsDate(unsigned Which) {
  return Which == CLOCK_REALTIME || Which == CLOCK_REALTIME_COARSE ||
         Which == CLOCK_REALTIME_ALARM || Which == CLOCK_TAI;
}

} // namespace

std::optional<int64_t> readTrueClock(Source Which) {
  if (Which == Ticks)
    return syscall(SYS_times, nullptr) *
           (NanosPerSecond / sysconf(_SC_CLK_TCK));
  if (Which == UserTime || Which == SystemTime) {
    rusage Used{};
    syscall(SYS_getrusage, RUSAGE_SELF, &Used);
    const timeval &Time = Which == UserTime ? Used.ru_utime : Used.ru_stime;
    return nanosOf({Time.tv_sec, Time.tv_usec * 1000});
  }
  const int SavedErrno = errno;
  timespec Time{};
  const bool Exists = readSystemClock(Which, &Time) == 0;
  errno = SavedErrno;
  return Exists ? std::optional(nanosOf(Time)) : std::nullopt;
}

HostInputs::HostInputs(Journal &Destination, uint64_t Limit)
    : Out(Destination), MaxBytes(Limit), Writer(Destination) {
  for (unsigned Which = 0; Which < ClockCount; ++Which)
    Dials[Which].Origin = readTrueClock(static_cast<Source>(Which)).value_or(0);
}

void HostInputs::replay(const Generation &From, const Checkpoint &Saved) {
  const std::lock_guard<std::mutex> Held(Lock);
  if (Saved.Clocks.size() != ClockCount)
    return;
  for (unsigned Which = 0; Which < ClockCount; ++Which) {
    Dial &Face = Dials[Which];
    Face.Resumption = static_cast<int64_t>(Saved.Clocks[Which].Last);
    if (Face.Resumption == 0 || Resumed)
      continue;
    const auto Origin = static_cast<int64_t>(Saved.Clocks[Which].Origin);
    Face.OwnOffset = Face.Offset = Origin - std::exchange(Face.Origin, Origin);
  }
  Awaiting = Resumed = true;
  if (Saved.Mark)
    Reader.emplace(Saved.Mark->SetUp.Readings);
  else
    Reader.emplace(From);
  advanceReader();
  for (unsigned Which = 0; Reader && Gap == 0 && Which < SourceCount; ++Which)
    for (uint64_t Left = Early[Which]; Left != 0; --Left)
      Reader->next(static_cast<Source>(Which));
}

std::optional<uint64_t> HostInputs::next(Source Which) {
  Early[Which] += Gap == 0 ? 1 : 0;
  return Reader ? Reader->next(Which) : std::nullopt;
}

void HostInputs::forget() {
  arrive();
  const std::lock_guard<std::mutex> Held(Lock);
  Reader.reset();
}

void HostInputs::jump(const Generation &From, uint64_t Calls) {
  const std::lock_guard<std::mutex> Held(Lock);
  Writer.advance(Gap = Calls);
  Reader.emplace(From);
  advanceReader();
}

void HostInputs::continueJournal() {
  const std::lock_guard<std::mutex> Held(Lock);
  Writer.advance(Gap);
  Continues = true;
}

void HostInputs::advanceReader() {
  // Other readings make other inputs, which the rerun's checks then refuse.
  if (Reader && !bestEffort([&] { Reader->advance(Gap); }))
    Reader.reset();
}

void HostInputs::arrive() {
  const std::lock_guard<std::mutex> Held(Lock);
  if (!Awaiting.exchange(false))
    return;
  for (unsigned Which = 0; Which < ClockCount; ++Which)
    if (Dial &Face = Dials[Which]; Face.Resumption != 0)
      Face.OwnOffset = Face.Offset =
          std::max<int64_t>({Face.Resumption, Face.SeenByOthers, Face.Shown}) -
          readTrueClock(static_cast<Source>(Which)).value_or(0);
}

void HostInputs::carryOn(const std::vector<ClockSpan> &Saved,
                         Clock::time_point CutAt) {
  const std::lock_guard<std::mutex> Held(Lock);
  Resumed = true;
  for (unsigned Which = 0; Which < ClockCount; ++Which) {
    Dial &Face = Dials[Which];
    Face.Resumption = static_cast<int64_t>(Saved.at(Which).Last);
    if (Face.Resumption == 0)
      continue;
    const int64_t True = readTrueClock(static_cast<Source>(Which)).value_or(0);
    const bool IsOfCpu = Which == CLOCK_PROCESS_CPUTIME_ID ||
                         Which == CLOCK_THREAD_CPUTIME_ID ||
                         Which == UserTime || Which == SystemTime;
    Face.OwnOffset = Face.Offset =
        Face.Resumption + (IsOfCpu ? 0 : (Clock::now() - CutAt).count()) - True;
  }
}

void HostInputs::advance(uint64_t Calls) {
  const std::lock_guard<std::mutex> Held(Lock);
  Gap = Calls;
  if (Calls % 64 == 1 && isOwner())
    Handlers.noteOrdinaryMask();
  Writer.advance(Calls);
  if (!Awaiting)
    Reader.reset();
  advanceReader();
}

std::vector<ClockSpan> HostInputs::cut() {
  const std::lock_guard<std::mutex> Held(Lock);
  Writer.flush();
  bool DateWasRead = false;
  for (unsigned Which = 0; Which < ClockCount; ++Which)
    DateWasRead |=
        tellsDate(Which) && (Dials[Which].Used || Dials[Which].Resumption != 0);
  std::vector<ClockSpan> Spans;
  for (unsigned Which = 0; Which < ClockCount; ++Which) {
    const Dial &Face = Dials[Which];
    const std::optional<int64_t> True =
        readTrueClock(static_cast<Source>(Which));
    int64_t Last = True && (DateWasRead || !tellsDate(Which))
                       ? std::max(*True + Face.Offset, Face.Shown)
                       : 0;
    // The thread that saves has another such clock.
    if (Which == CLOCK_THREAD_CPUTIME_ID)
      Last = Face.Shown;
    Spans.push_back(
        {static_cast<uint64_t>(Face.Origin), static_cast<uint64_t>(Last)});
  }
  return Spans;
}

void HostInputs::record(Source Which, uint64_t Value) {
  if (!(Continues && Awaiting) && !isFull())
    Writer.add(Which, Value);
}

bool HostInputs::isJournaled() {
  if (OutsideProgram::depth() != 0 || !isOwner())
    return false;
  const OutsideProgram Scope;
  return !Handlers.isInHandler();
}

int64_t HostInputs::clock(Source Which, int64_t True) {
  Dial &Face = Dials[Which];
  if (!isJournaled()) {
    if (Which == CLOCK_THREAD_CPUTIME_ID)
      return True;
    if (tellsDate(Which) && OutsideProgram::depth() == 0 && !isOwner())
      noteUnjournaledSeed();
    const int64_t Value = True + Face.Offset;
    if (OutsideProgram::depth() == 0)
      raiseTo(Face.SeenByOthers, Value);
    return Value;
  }
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(Lock);
  Face.Used = true;
  const std::optional<uint64_t> Recalled = next(Which);
  int64_t Value = 0;
  if (Recalled) {
    Value = static_cast<int64_t>(*Recalled % (uint64_t{1} << 62));
    Face.OwnOffset = Value - True;
    if (Awaiting)
      raiseTo(Face.Offset, Value - True);
  } else {
    if (!Awaiting)
      Face.OwnOffset.store(Face.Offset, std::memory_order_relaxed);
    Value = Face.Smoother.show(True + Face.OwnOffset, Gap, Face.SeenByOthers);
  }
  Face.Shown = Resumed ? std::max(Face.Shown, Value) : Value;
  if (!Recalled || !Continues)
    record(Which, Face.Shown);
  return Face.Shown;
}

std::optional<uint64_t> HostInputs::recall(Source Which) {
  const std::lock_guard<std::mutex> Held(Lock);
  const std::optional<uint64_t> Value = next(Which);
  if (Value && !Continues)
    record(Which, *Value);
  return Value;
}

void HostInputs::remember(Source Which, uint64_t Value) {
  const std::lock_guard<std::mutex> Held(Lock);
  record(Which, Value);
}

timespec HostInputs::trueDeadline(const timespec &Deadline) const {
  // A condition variable does not tell which clock it uses, but the two are
  // decades apart.
  constexpr time_t Decades = 1000000000;
  if (Deadline.tv_sec <= 0 || Deadline.tv_sec > 4 * Decades ||
      Deadline.tv_nsec < 0 || Deadline.tv_nsec >= NanosPerSecond)
    return Deadline;
  const Dial &Face =
      Dials[Deadline.tv_sec > Decades ? CLOCK_REALTIME : CLOCK_MONOTONIC];
  const bool Journaled = OutsideProgram::depth() == 0 && isOwner();
  return timespecOf(std::max<int64_t>(
      1, nanosOf(Deadline) - (Journaled ? Face.OwnOffset : Face.Offset)));
}

bool HostInputs::maySkipSleep() {
  if (!Continues || !isJournaled())
    return false;
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(Lock);
  return Reader && Reader->takePoll();
}

} // namespace cuint
