#include "device/ManagedHeap.h"

#include "host/ReservationHint.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <cstring>

namespace cuint {
namespace {

/// The driver reserves addresses in such steps, with one more to align them.
constexpr uint64_t ReservationStep = 32 << 20;
constexpr uint64_t SharedSlabSize = 2 * ReservationStep;

/// Allocates managed memory within Room. The driver may first use up addresses
/// that it has reserved earlier.
uint64_t allocateWithin(const Range &Room, uint64_t Size) {
  std::vector<Owned<void *>> Strays;
  while (Strays.size() < 16) {
    const ReservationHint Hint({Room.Start, Size});
    CUdeviceptr Start = 0;
    check(driver().MemAllocManaged(&Start, Size, CU_MEM_ATTACH_GLOBAL),
          "allocate managed memory");
    if (holds(Room, {Start, Size}))
      return Start;
    Strays.emplace_back(pointerTo(Start), [](void *Stray) {
      return driver().MemFree(addressOf(Stray));
    });
  }
  throw Failure("the driver does not put managed memory where it is asked to");
}

/// Returns untouched memory. It is aligned, so that each save cuts it into the
/// same blobs.
std::shared_ptr<char> alignedPages(uint64_t Size) {
  void *const Start = mmap(nullptr, Size + PageSize, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (Start == MAP_FAILED)
    throw Failure("the host has no room for a copy of its managed memory");
  return {static_cast<char *>(pointerTo(roundUp(addressOf(Start), PageSize))),
          [=](char *) { munmap(Start, Size + PageSize); }};
}

/// Advice only changes speed, so an error is no matter.
void giveAdvice(const ManagedHeap::Advice &Given, int Kind) {
  using Function = CUresult (*)(CUdeviceptr, size_t, int, CUmemLocation);
  static const auto Advise =
      reinterpret_cast<Function>(findInDriver("cuMemAdvise", 12020));
  if (Advise && Kind != 0)
    Advise(Given.Bytes.Start, Given.Bytes.Size, Kind, Given.Location);
}

} // namespace

// Small numbers are common in a program's data, and a search for pointers would
// take a pair of them for the slot's first addresses.
ManagedHeap::ManagedHeap(unsigned Slot, const SideStream &Stream)
    : Side(Stream) {
  constexpr uint64_t LeftOut = 0x1d9e000000;
  Rooms.give(Base + Slot * Extent + LeftOut, Extent - LeftOut);
}

ManagedHeap::~ManagedHeap() {
  bestEffort([&] {
    for (const auto &[Start, Own] : Slabs)
      driver().MemFree(Start);
  });
}

ManagedHeap::SlabMap::iterator ManagedHeap::slabUnder(uint64_t Address) {
  return std::prev(Slabs.upper_bound(Address));
}

uint64_t ManagedHeap::addSlab(uint64_t Size) {
  Range Room{0, Size + 2 * ReservationStep};
  Room.Start = Rooms.take(Room.Size).value_or(0);
  if (Room.Start == 0)
    throw Failure("its managed memory has used up the addresses for it");
  try {
    const uint64_t Start = allocateWithin(Room, Size);
    Slabs.emplace(Start, Slab{Room, Size});
    return Start;
  } catch (const Failure &) {
    Rooms.give(Room.Start, Room.Size);
    throw;
  }
}

uint64_t ManagedHeap::allocate(uint64_t Size) {
  if (Size > Extent)
    throw Failure("it asks for too much managed memory");
  uint64_t Address = 0;
  if (Size > LargestShared) {
    Address = addSlab(roundUp(Size, ReservationStep));
  } else {
    // The driver moves whole pages, so two arrays should share none.
    const uint64_t Alignment = Size >= PageSize / 2 ? PageSize
                               : Size >= 4096       ? 4096
                                                    : Arena::Alignment;
    Size = roundUp(Size, Alignment);
    const uint64_t Padded = Size + Alignment - Arena::Alignment;
    std::optional<uint64_t> Gap;
    // A library that frees the slab's first address would free all of it.
    while (!(Gap = Gaps.take(Padded)))
      Gaps.give(addSlab(SharedSlabSize) + Arena::Alignment,
                SharedSlabSize - Arena::Alignment);
    Gaps.give(*Gap, Padded);
    Address = roundUp(*Gap, Alignment);
    Gaps.takeAt(Address, Size);
  }
  auto &[Start, Own] = *slabUnder(Address);
  Own.Used = std::max(Own.Used, Address + Size - Start);
  Live.emplace(Address, Size);
  return Address;
}

bool ManagedHeap::release(uint64_t Address) {
  const auto Gone = Live.extract(Address);
  if (!Gone)
    return false;
  eraseIf(Advised, [&](const Advice &Each) {
    // Each kind that sets something is odd, and the next one takes it back.
    const bool IsOver = holds({Address, Gone.mapped()}, Each.Bytes.Start);
    if (IsOver && Each.Kind % 2 != 0)
      giveAdvice(Each, Each.Kind + 1);
    return IsOver;
  });
  const auto Under = slabUnder(Address);
  const auto &[Start, Own] = *Under;
  if (Address != Start) {
    Gaps.give(Address, Gone.mapped());
    if (!Gaps.takeAt(Start + Arena::Alignment, Own.Size - Arena::Alignment))
      return true;
  }
  driver().MemFree(Start);
  Rooms.give(Own.Room.Start, Own.Room.Size);
  Slabs.erase(Under);
  return true;
}

uint64_t ManagedHeap::bytes() const {
  uint64_t Sum = 0;
  for (const auto &[Start, Own] : Slabs)
    Sum += Own.Used;
  return Sum;
}

void ManagedHeap::note(const Advice &Given) {
  // The function is looked up now, since that asks the CUDA runtime.
  giveAdvice(Given, 0);
  eraseIf(Advised, [&](const Advice &Each) {
    return holds(Given.Bytes, Each.Bytes) && Each.Kind == Given.Kind &&
           Each.Location.type == Given.Location.type &&
           Each.Location.id == Given.Location.id;
  });
  Advised.push_back(Given);
}

void ManagedHeap::setAside() {
  for (auto &[Start, Own] : Slabs) {
    std::shared_ptr<char> Copy = alignedPages(Own.Used);
    Side.download(Copy.get(), Start, Own.Used);
    check(driver().MemFree(Start), "free managed memory");
    Own.Contents = std::move(Copy);
  }
}

void ManagedHeap::takeBack() {
  for (const auto &[Start, Own] : Slabs)
    if (Own.Contents && allocateWithin(Own.Room, Own.Size) != Start)
      throw Failure("its managed memory has come back at another address");
  for (const Advice &Each : Advised)
    giveAdvice(Each, Each.Kind);
  for (auto &[Start, Own] : Slabs)
    if (const std::shared_ptr<char> Copy = std::move(Own.Contents))
      Side.upload(Start, Copy.get(), Own.Used);
}

} // namespace cuint
