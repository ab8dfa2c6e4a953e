#include "device/DeviceSet.h"

#include <algorithm>

namespace cuint {
namespace {

template <typename Callable>
DeviceState *findLane(const std::vector<std::unique_ptr<DeviceState>> &All,
                      Callable Test) {
  const auto Found =
      std::find_if(All.begin(), All.end(),
                   [&](const auto &Each) { return Test(Each->Gpu); });
  return Found == All.end() ? nullptr : Found->get();
}

} // namespace

DeviceState *DeviceSet::of(CUcontext Context) const {
  return findLane(All,
                  [&](const Device &Gpu) { return Gpu.context() == Context; });
}

DeviceState *DeviceSet::of(CUstream Stream) const {
  return All.empty() ? nullptr : of(contextOf(Stream));
}

DeviceState *DeviceSet::inSlot(uint64_t Slot) const {
  return findLane(All, [&](const Device &Gpu) { return Gpu.slot() == Slot; });
}

DeviceState *DeviceSet::holding(uint64_t Address) const {
  if (Arena::contains(Address))
    return inSlot(Arena::slotOf(Address));
  const Variable *Holder = Addresses.variableAt(Address);
  return Holder ? inSlot(Holder->Slot) : nullptr;
}

DeviceState &DeviceSet::add() {
  const CUdevice Ordinal = currentOrdinal();
  if (findLane(All,
               [&](const Device &Gpu) { return Gpu.ordinal() == Ordinal; }))
    throw Failure("it uses a second context on one GPU");
  unsigned Slot = 0;
  while (inSlot(Slot))
    ++Slot;
  if (Slot == Arena::Slots)
    throw Failure("it uses more than " + std::to_string(Arena::Slots) +
                  " GPUs");
  DeviceState &Added = **All.emplace(
      All.begin() + Slot,
      new DeviceState{Device(Slot, Addresses, Settings.SpareLimit), Watch,
                      QueueThrottle(Settings.Latency)});
  for (const auto &[Owner, Reader] : Shared)
    if (Owner == Ordinal)
      Added.Gpu.arena().shareWith(Reader);
  return Added;
}

void DeviceSet::remove(DeviceState &Gone) {
  Addresses.forget(Gone.Gpu.slot());
  All.erase(std::find_if(All.begin(), All.end(), [&](const auto &Each) {
    return Each.get() == &Gone;
  }));
  if (All.empty())
    Addresses = {};
}

void DeviceSet::share(CUdevice Owner, CUdevice Reader) {
  if (DeviceState *Found = findLane(
          All, [&](const Device &Gpu) { return Gpu.ordinal() == Owner; }))
    Found->Gpu.arena().shareWith(Reader);
  Shared.emplace(Owner, Reader);
}

void DeviceSet::noteWrite(uint64_t Address, CUstream Stream) {
  const DeviceState *const Target = holding(Address);
  WritesAcross |= Target != nullptr && Target != of(Stream);
}

bool DeviceSet::hasBlockingWork() const {
  return std::any_of(All.begin(), All.end(), [](const auto &Each) {
    return Each->Pending.anyOutstanding();
  });
}

} // namespace cuint
