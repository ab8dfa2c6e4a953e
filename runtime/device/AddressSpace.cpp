#include "device/AddressSpace.h"

#include "cuda/Driver.h"
#include "device/Arena.h"
#include "device/ManagedHeap.h"
#include "host/Mappings.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

namespace cuint {

MemoryKind askDriver(uint64_t Address) {
  unsigned Type = 0;
  unsigned Managed = 0;
  std::array Attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                        CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void *, 2> Values{&Type, &Managed};
  if (driver().PointerGetAttributes(Attributes.size(), Attributes.data(),
                                    Values.data(), Address) != CUDA_SUCCESS ||
      Type == 0)
    return MemoryKind::Unknown;
  if (Managed != 0)
    return MemoryKind::Managed;
  return Type == CU_MEMORYTYPE_HOST ? MemoryKind::Pinned
                                    : MemoryKind::OtherDevice;
}

const char *describe(MemoryKind Kind) {
  constexpr std::array Names{
      "device memory",
      "device memory",
      "managed memory",
      "pinned host memory",
      "device memory that did not come from the program's cudaMalloc",
      "host memory that this GPU can reach"};
  return Names[static_cast<size_t>(Kind)];
}

bool hostMapsNearArena() {
  void *const Probe =
      mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(Probe, 1);
  return Arena::isNear(addressOf(Probe));
}

bool isReadable(uint64_t Address) {
  // The kernel reads the mask before it rejects the invalid request.
  const int SavedErrno = errno;
  syscall(SYS_rt_sigprocmask, -1, Address / 8 * 8, nullptr, 8);
  return std::exchange(errno, SavedErrno) != EFAULT;
}

uint64_t deviceViewOf(uint64_t Pinned) {
  CUpointer_attribute Attribute = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
  CUdeviceptr View = 0;
  void *Value = &View;
  driver().PointerGetAttributes(1, &Attribute, &Value, Pinned);
  return View;
}

void AddressSpace::addOutsideMemory(const Range &Bytes) {
  uint64_t &Size = Outside[Bytes.Start];
  Size = std::max(Size, Bytes.Size);
  LargestOutside = std::max(LargestOutside, Size);
}

bool AddressSpace::isNearOutsideMemory(uint64_t Address) const {
  return anyOf(Outside, [&](const auto &Each) {
    const auto [Start, Size] = Each;
    const uint64_t Margin = 16 * Size + (1 << 20);
    return holds({Start - Margin, Size + 2 * Margin}, Address);
  });
}

void AddressSpace::addMovingWord(uint64_t At, uint64_t Value) {
  constexpr size_t MaxMovingWords = 1 << 16;
  if (Moving.size() < MaxMovingWords || Moving.count(At) != 0)
    Moving[At] = Value;
}

bool AddressSpace::hasMovingWords(const Range &Bytes) const {
  const auto First = Moving.lower_bound(Bytes.Start);
  return First != Moving.end() && holds(Bytes, First->first);
}

std::vector<uint64_t> AddressSpace::findMovingWords(std::string_view Bytes,
                                                    uint64_t At) const {
  std::vector<uint64_t> Offsets;
  for (auto Next = Moving.lower_bound(At);
       Next != Moving.end() && Next->first + 8 <= At + Bytes.size(); ++Next)
    if (std::memcmp(&Bytes[Next->first - At], &Next->second, 8) == 0)
      Offsets.push_back(Next->first - At);
  return Offsets;
}

bool AddressSpace::isAtOutsideMemory(uint64_t Address) const {
  constexpr uint64_t Margin = 4096;
  // Freed memory stays listed, so ranges may overlap.
  for (auto Next = Outside.upper_bound(Address + Margin);
       Next != Outside.begin();) {
    --Next;
    if (Address < Next->first + Next->second + Margin)
      return true;
    if (Address - Next->first > LargestOutside + Margin)
      break;
  }
  return false;
}

void AddressSpace::forget(unsigned Slot) {
  for (const Variable &Each : ByName[Slot])
    Moving.erase(Moving.lower_bound(Each.Bytes.Start),
                 Moving.lower_bound(Each.Bytes.Start + Each.Bytes.Size));
  const uint64_t Start = Arena::Base + Slot * Arena::Extent;
  Moving.erase(Moving.lower_bound(Start),
               Moving.lower_bound(Start + Arena::Extent));
  LeftOut.forget({Start, Arena::Extent});
  setVariables(Slot, {});
}

void AddressSpace::setVariables(unsigned Slot, std::vector<Variable> All) {
  static_assert(std::tuple_size_v<decltype(ByName)> == Arena::Slots);
  sortBy(All, [](auto &Each) { return std::tie(Each.Name, Each.Bytes.Size); });
  // Static variables of different files can share a name.
  std::string Previous;
  unsigned Repeats = 0;
  for (Variable &Each : All) {
    Repeats = Each.Name == Previous ? Repeats + 1 : 0;
    Previous = Each.Name;
    if (Repeats != 0)
      Each.Name += "#" + std::to_string(Repeats);
    Each.Slot = Slot;
    if (Slot != 0)
      Each.Name += "@" + std::to_string(Slot);
  }
  ByName[Slot] = std::move(All);
  ByAddress.clear();
  for (const std::vector<Variable> &OfDevice : ByName)
    ByAddress.insert(ByAddress.end(), OfDevice.begin(), OfDevice.end());
  sortBy(ByAddress, [](const Variable &Each) { return Each.Bytes.Start; });
}

const Variable *AddressSpace::variableAt(uint64_t Address) const {
  auto Next = std::upper_bound(
      ByAddress.begin(), ByAddress.end(), Address,
      [](uint64_t Key, const Variable &V) { return Key < V.Bytes.Start; });
  if (Next == ByAddress.begin())
    return nullptr;
  --Next;
  return Address - Next->Bytes.Start <= Next->Bytes.Size ? &*Next : nullptr;
}

bool AddressSpace::anyVariableStartsIn(const Range &Bytes) const {
  const auto Next = std::partition_point(
      ByAddress.begin(), ByAddress.end(),
      [&](const Variable &Each) { return Each.Bytes.Start < Bytes.Start; });
  return Next != ByAddress.end() && holds(Bytes, Next->Bytes.Start);
}

MemoryKind AddressSpace::kindOf(uint64_t Address) const {
  if (Arena::contains(Address))
    return MemoryKind::Arena;
  if (!couldBeAddress(Address) && !isAtOutsideMemory(Address))
    return MemoryKind::Unknown;
  if (variableAt(Address))
    return MemoryKind::Variable;
  // The driver takes too long to ask for each argument of each launch.
  return ManagedHeap::contains(Address) && regions().contains(Address)
             ? MemoryKind::Managed
             : askDriver(Address);
}

uint64_t AddressSpace::stableValue(uint64_t Address) const {
  if (Arena::contains(Address))
    return Address;
  if (const Variable *Holder = variableAt(Address))
    return digestOf(Holder->Name).Low + (Address - Holder->Bytes.Start);
  return 0;
}

std::vector<ProcessMapping> readProcessMappings() {
  std::vector<ProcessMapping> Mappings;
  const auto Add = [&](uint64_t Start, uint64_t End, std::string_view Rest) {
    const bool IsHostMemory =
        Rest[0] == 'r' && Rest.find("/dev/nvidia") == std::string_view::npos;
    // The kernel shows neighbouring reservations as one mapping.
    const uint64_t LowEnd = std::min(End, Arena::Base);
    const uint64_t HighStart =
        std::max(Start, Arena::Base + Arena::Slots * Arena::Extent);
    if (Start < LowEnd && couldBeAddress(LowEnd))
      Mappings.push_back({{Start, LowEnd - Start}, IsHostMemory});
    if (HighStart < End && couldBeAddress(HighStart))
      Mappings.push_back({{HighStart, End - HighStart}, IsHostMemory});
  };
  if (!forEachMapping(Add))
    throw Failure("cannot read /proc/self/maps");
  return Mappings;
}

const ProcessMapping *mappingAt(const std::vector<ProcessMapping> &Maps,
                                uint64_t Address) {
  const auto Found =
      std::partition_point(Maps.begin(), Maps.end(), [&](const auto &Mapping) {
        return Mapping.Bytes.Start + Mapping.Bytes.Size <= Address;
      });
  return Found != Maps.end() && holds(Found->Bytes, Address) ? &*Found
                                                             : nullptr;
}

} // namespace cuint
