// Job's members for what the program asks of the runtime, marks aside.
#include "job/Job.h"

namespace cuint {
namespace {

Range wholeAllocationsOf(const Range &Bytes) {
  uint64_t Start = Bytes.Start;
  uint64_t End = Start + Bytes.Size;
  CUdeviceptr Base = 0;
  size_t Size = 0;
  if (driver().MemGetAddressRange(&Base, &Size, Start) == CUDA_SUCCESS)
    Start = Base;
  if (driver().MemGetAddressRange(&Base, &Size, End - 1) == CUDA_SUCCESS)
    End = Base + Size;
  return {Start, End - Start};
}

} // namespace

void Job::requestSnapshot() {
  // The run that was saved has made this request already.
  if (Keep.isCatchingUp())
    return;
  WantsCut = true;
  Keep.schedule().request();
  wakeCoordinator();
}

void Job::requestOwnStop() {
  // A request that ended the last run must not end this one at the same place.
  if (HostInputs &Readings = Keep.senses();
      Readings.isOwner() && !Callback::isRunning()) {
    if (Readings.recall(OwnStop))
      return;
    Readings.remember(OwnStop, 1);
  }
  requestStop(OwnRequest);
}

uint64_t Job::resumedSnapshot() {
  const Hold Held(Lock);
  refusing([&] { openStore(); });
  return Keep.resumedSerial();
}

BlockCount Job::steer(Steer Question) {
  Hold Held(Lock, std::defer_lock);
  while (!Held.try_lock()) {
    if (const std::optional<BlockCount> Answer =
            Supervising ? Requests.ask(Question, Supervising) : std::nullopt)
      return *Answer;
    std::this_thread::yield();
  }
  if (OutsideProgram::depth() <= 1)
    Changed.wait(Held, [&] { return !Board.Brake; });
  BlockCount Sum;
  // The host may have made all the calls that the saved run had.
  refusing([&] { arriveIfDue(false); });
  forEachFlight([&](DeviceState &Here) {
    if (Here.Flying->isAwaited() || !Here.Flying->isRunning())
      return;
    const ContextScope Scope(Here.Gpu.context());
    if (Question == Steer::Cancel) {
      Keep.suspend(KernelCancelled);
      updateSaveable();
      Here.Flying->cancel();
    }
    Sum.Started += Here.Gate.countStarted(Here.Tools);
    Sum.Total += Here.Flying->description().Progress.Blocks;
  });
  return Sum;
}

void Job::includeMemory(const Range &Bytes) {
  if (Bytes.Size == 0)
    return;
  Hold Held(Lock);
  if (!refusing([&] { return enter(Held, {}); }))
    return;
  AddressSpace &Addresses = Devices.addresses();
  const MemoryKind Kind = Addresses.kindOf(Bytes.Start);
  if (Kind == MemoryKind::Arena || Kind == MemoryKind::Variable)
    return;
  if (Kind == MemoryKind::Unknown) {
    nameState("region " + std::to_string(Loop.State.names().size() + 1), Bytes);
    return;
  }
  const std::optional<Range> Known = savedAllocationAt(Bytes.Start);
  if (Known ? !holds(*Known, Bytes)
            : Addresses.kindOf(Bytes.Start + Bytes.Size - 1) != Kind)
    fatal(ExitStatus::BadSetting,
          "cuint_include_memory is given more bytes than were allocated");
  if (Known)
    return;
  Held.unlock();
  turnOpen("it adds memory to its checkpoints");
  // A kernel that is given a part can reach the rest.
  const Range Whole = wholeAllocationsOf(Bytes);
  addOutsideMemory(pointerTo(Whole.Start), Whole.Size, true);
}

std::optional<Range> Job::savedAllocationAt(uint64_t Address) {
  if (DeviceState *const Owner = Devices.holding(Address)) {
    const auto &Live = Owner->Gpu.arena().allocations();
    auto Next = Live.upper_bound(Address);
    if (Next == Live.begin())
      return Range{};
    --Next;
    return Range{Next->first, Next->second};
  }
  for (const auto &[Key, Bytes] : Devices.addresses().regions().byKey())
    if (holds(Bytes, Address))
      return Bytes;
  if (const Variable *Known = Devices.addresses().variableAt(Address);
      Known && holds(Known->Bytes, Address))
    return Known->Bytes;
  return std::nullopt;
}

void Job::excludeMemory(Range Bytes, Exclusion When) {
  Hold Held(Lock);
  if (Bytes.Size == 0 || !refusing([&] { return enter(Held, {}); }))
    return;
  const std::optional<Range> Whole = savedAllocationAt(Bytes.Start);
  if (!Whole)
    return;
  if (!holds(*Whole, Bytes))
    fatal(ExitStatus::BadSetting,
          "cuint_exclude_memory is given more bytes than were allocated");
  // The program does not know that its allocation has been rounded up.
  if (DeviceState *const Owner = Devices.holding(Bytes.Start))
    Bytes.Size += Owner->Gpu.arena().paddingAt(Bytes.Start + Bytes.Size);
  Devices.addresses().exclusions().add(Bytes, When);
  const bool IsRegion = Devices.addresses().regions().contains(Bytes.Start + 1);
  Held.unlock();
  // A closed program is saved in the middle of trips.
  if (When == Exclusion::AtMarks && programHasMarks() && !IsRegion)
    turnOpen("it leaves memory out at marks");
}

} // namespace cuint
