#include "device/DeviceSet.h"
#include "support/Algorithms.h"

namespace cuint {

DeviceState *DeviceSet::of(CUcontext Context) const {
  return find([&](auto &Each) { return Each.Gpu.context() == Context; });
}

DeviceState *DeviceSet::inSlot(uint64_t Slot) const {
  return find([&](auto &Each) { return Each.Gpu.slot() == Slot; });
}

DeviceState *DeviceSet::withOrdinal(CUdevice Ordinal) const {
  return find([&](auto &Each) { return Each.Gpu.ordinal() == Ordinal; });
}

DeviceState *DeviceSet::holding(uint64_t Address) const {
  if (Arena::contains(Address))
    return inSlot(Arena::slotOf(Address));
  const Variable *Holder = Addresses.variableAt(Address);
  return Holder ? inSlot(Holder->Slot) : nullptr;
}

DeviceState &DeviceSet::add(uint64_t SpareLimit) {
  const CUdevice Ordinal = currentOrdinal();
  if (withOrdinal(Ordinal))
    throw Failure("it uses a second context on one GPU");
  unsigned Slot = 0;
  while (inSlot(Slot))
    ++Slot;
  if (Slot == Arena::Slots)
    throw Failure("it uses more than " + std::to_string(Arena::Slots) +
                  " GPUs");
  std::unique_ptr<DeviceState> Added(
      new DeviceState{Device(Slot, Addresses, SpareLimit)});
  for (const auto &[Owner, Reader] : Shared)
    if (Owner == Ordinal)
      Added->Gpu.arena().shareWith(Reader);
  return **All.insert(All.begin() + Slot, std::move(Added));
}

void DeviceSet::remove(DeviceState &Gone) {
  Addresses.forget(Gone.Gpu.slot());
  All.erase(std::find_if(All.begin(), All.end(), [&](const auto &Each) {
    return Each.get() == &Gone;
  }));
  if (All.empty())
    Addresses = {};
  Captures = 0;
}

void DeviceSet::share(CUdevice Owner, CUdevice Reader) {
  try {
    if (DeviceState *Found = withOrdinal(Owner))
      Found->Gpu.arena().shareWith(Reader);
    Shared.emplace(Owner, Reader);
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

void DeviceSet::noteWrite(uint64_t Address, CUstream Stream) {
  const DeviceState *const Target = holding(Address);
  WritesAcross |= Target != nullptr && Target != of(Stream);
}

void DeviceSet::addBlockingWork(CUstream Stream, const void *Source,
                                bool IsKernel) {
  DeviceState *const Owner = of(Stream);
  if (!Owner)
    throw NotReplayable("it queues work on a GPU other than its current one");
  const ContextScope Scope(Owner->Gpu.context());
  Owner->Blocking.add(Stream, Source, IsKernel);
}

bool DeviceSet::hasBlockingWork() const {
  return find([](auto &Each) { return Each.Blocking.anyOutstanding(); }) !=
         nullptr;
}

bool DeviceSet::drain() {
  if (!find([](auto &Each) { return !Each.Gpu.drain(); }))
    return true;
  HasFaulted = true;
  return false;
}

bool DeviceSet::hasLeases() const {
  return find([](auto &Each) {
           return Each.Gpu.spare().borrowed() != 0 || Each.Tools.isStaging();
         }) != nullptr;
}

std::optional<Range> DeviceSet::savedAllocationAt(uint64_t Address) const {
  if (DeviceState *const Owner = holding(Address)) {
    const auto *Below =
        entryAtOrBelow(Owner->Gpu.arena().allocations(), Address);
    return Below ? Range{Below->first, Below->second} : Range{};
  }
  for (const auto &[Key, Bytes] : Addresses.regions().byKey())
    if (holds(Bytes, Address))
      return Bytes;
  return std::nullopt;
}

} // namespace cuint
