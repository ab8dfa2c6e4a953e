#include "device/Arena.h"

#include "support/Algorithms.h"
#include "support/Digest.h"
#include "support/Log.h"

#include <utility>

namespace cuint {
namespace {

// Small allocations share pages in the lower half of the range; each large one
// has a mapping of its own in the upper half. These rules decide addresses, so
// checkpoints depend on them.

constexpr uint64_t SmallLimit = 16 * PageSize;

/// The end of a slot is left for a padding page before the next one.
constexpr uint64_t LeadIn = 1 << 30;

bool reserve(uint64_t Start, uint64_t Size) {
  CUdeviceptr Reserved = 0;
  if (driver().MemAddressReserve(&Reserved, Size, 0, Start, 0) != CUDA_SUCCESS)
    return false;
  // The address is only a hint.
  if (Reserved != Start)
    driver().MemAddressFree(Reserved, Size);
  return Reserved == Start;
}

CUmemAccessDesc readWriteFrom(CUdevice Device) {
  return {{CU_MEM_LOCATION_TYPE_DEVICE, Device},
          CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

} // namespace

std::optional<uint64_t> RangeAllocator::take(uint64_t Size) {
  const auto Fit = StartBySize.lower_bound({Size, 0});
  if (Fit == StartBySize.end())
    return std::nullopt;
  const uint64_t Start = Fit->second;
  takeAt(Start, Size);
  return Start;
}

bool RangeAllocator::takeAt(uint64_t Start, uint64_t Size) {
  auto Gap = SizeByStart.upper_bound(Start);
  if (Gap == SizeByStart.begin())
    return false;
  const auto [GapStart, GapSize] = *--Gap;
  const uint64_t Lead = Start - GapStart;
  if (Lead >= GapSize || Size > GapSize - Lead)
    return false;
  forget(Gap);
  if (Lead != 0)
    give(GapStart, Lead);
  if (Lead + Size != GapSize)
    give(Start + Size, GapSize - Lead - Size);
  return true;
}

void RangeAllocator::give(uint64_t Start, uint64_t Size) {
  if (const auto Next = SizeByStart.find(Start + Size);
      Next != SizeByStart.end()) {
    Size += Next->second;
    forget(Next);
  }
  if (auto Before = SizeByStart.lower_bound(Start);
      Before != SizeByStart.begin()) {
    --Before;
    if (Before->first + Before->second == Start) {
      Start = Before->first;
      Size += Before->second;
      forget(Before);
    }
  }
  SizeByStart.emplace(Start, Size);
  StartBySize.emplace(Size, Start);
}

void RangeAllocator::forget(std::map<uint64_t, uint64_t>::iterator Gap) {
  StartBySize.erase({Gap->second, Gap->first});
  SizeByStart.erase(Gap);
}

Arena::Arena(unsigned Slot, CUdevice Owner, const SideStream &Stream)
    : SmallBase(Base + Slot * Extent), LargeBase(SmallBase + Extent / 2),
      Side(Stream), Access{readWriteFrom(Owner)} {
  if (!reserve(SmallBase, Extent - LeadIn))
    throw Failure("the fixed range of device addresses is not to be had");
  HasLeadIn = reserve(SmallBase - LeadIn, LeadIn);
  int Rdma = 0;
  Api.DeviceGetAttribute(
      &Rdma, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
      Owner);
  Properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  Properties.location = Access.front().location;
  Properties.allocFlags.gpuDirectRDMACapable = Rdma != 0 ? 1 : 0;
  Small.give(SmallBase, Extent / 2);
  Large.give(LargeBase, Extent / 2 - LeadIn - PageSize);
}

Arena::~Arena() {
  for (const auto &[Address, Size] : Live)
    TotalBytes -= Size;
  for (const auto &[Start, Mapped] : Mappings)
    Api.MemUnmap(Start, Mapped.Size);
  Padding.uncover(0, UINT64_MAX);
  Api.MemAddressFree(SmallBase, Extent - LeadIn);
  if (HasLeadIn)
    Api.MemAddressFree(SmallBase - LeadIn, LeadIn);
}

void mapNewMemory(const Range &Place, const CUmemAllocationProp &Kind,
                  const std::vector<CUmemAccessDesc> &Access,
                  const std::function<void()> &Clear) {
  const Driver &Api = driver();
  const auto [Start, Size] = Place;
  CUmemGenericAllocationHandle Memory = 0;
  check(Api.MemCreate(&Memory, Size, &Kind, 0), "allocate device memory");
  Clear();
  const CUresult Mapped = Api.MemMap(Start, Size, 0, Memory, 0);
  Api.MemRelease(Memory); // The mapping keeps it alive.
  check(Mapped, "map device memory");
  const CUresult Opened =
      Api.MemSetAccess(Start, Size, Access.data(), Access.size());
  if (Opened != CUDA_SUCCESS)
    Api.MemUnmap(Start, Size);
  check(Opened, "open device memory for access");
}

void Arena::map(uint64_t Start, uint64_t Size) {
  const auto Clear = [&] { Padding.uncover(Start, Size); };
  if (Start < LargeBase || !Separate.map({Start, Size}, Clear))
    mapNewMemory({Start, Size}, Properties, Access, Clear);
  Mappings[Start] = {Size, 0};
}

void Arena::unmap(uint64_t Start) {
  Api.MemUnmap(Start, Mappings.at(Start).Size);
  Mappings.erase(Start);
  Separate.forget(Start);
}

bool Arena::isMapped(uint64_t Page) const {
  const auto *Below = entryAtOrBelow(Mappings, Page);
  return Below && Page - Below->first < Below->second.Size;
}

void Arena::addPadding(uint64_t Page) {
  if ((Page >= SmallBase || HasLeadIn) && !isMapped(Page))
    Padding.cover(Page);
}

std::vector<uint64_t> Arena::mappingsUnder(uint64_t Address,
                                           uint64_t Size) const {
  if (Address >= LargeBase)
    return {Address};
  std::vector<uint64_t> Pages;
  for (uint64_t Page = Address / PageSize * PageSize; Page < Address + Size;
       Page += PageSize)
    Pages.push_back(Page);
  return Pages;
}

void Arena::giveBack(uint64_t Address, uint64_t Size) {
  const uint64_t First = Address / PageSize * PageSize;
  const uint64_t Last = roundUp(Address + Size, PageSize) - PageSize;
  for (const uint64_t Page : {First, std::min(First + PageSize, Last),
                              std::max(Last - PageSize, First), Last})
    if (isMapped(Page - PageSize) || isMapped(Page + PageSize))
      addPadding(Page);
  if (Address >= LargeBase)
    Large.give(Address, roundUp(Size, PageSize));
  else
    Small.give(Address, Size);
}

uint64_t Arena::allocate(uint64_t Size, bool CoresAreTaken) {
  if (Size > Extent)
    throw Failure("the allocation exceeds the fixed range");
  const uint64_t Asked = std::exchange(Size, roundUp(Size, Alignment));
  const bool IsLarge = Size > SmallLimit;
  const std::optional<uint64_t> Address =
      IsLarge ? Large.take(roundUp(Size, PageSize)) : Small.take(Size);
  if (!Address)
    throw Failure("the fixed range is full");
  fill(*Address, Size, CoresAreTaken);
  Ends.insert(*Address + Asked);
  return *Address;
}

uint64_t Arena::paddingAt(uint64_t End) const {
  return Ends.count(End) != 0 ? roundUp(End, Alignment) - End : 0;
}

void Arena::allocateAt(uint64_t Address, uint64_t Size) {
  if (Size > Extent ||
      !(Size > SmallLimit ? Large.takeAt(Address, roundUp(Size, PageSize))
                          : Small.takeAt(Address, Size)))
    throw Failure("the addresses of an allocation are taken");
  fill(Address, Size, false);
}

void Arena::fill(uint64_t Address, uint64_t Size, bool CoresAreTaken) {
  const std::vector<uint64_t> Starts = mappingsUnder(Address, Size);
  try {
    for (const uint64_t Start : Starts)
      if (Mappings.count(Start) == 0)
        map(Start, Address >= LargeBase ? roundUp(Size, PageSize) : PageSize);
    if (CoresAreTaken)
      Side.zeroByCopying(Address, Size);
    else
      Side.zero(Address, Size);
  } catch (const Failure &) {
    for (const uint64_t Start : Starts)
      if (Mappings.count(Start) != 0 && Mappings[Start].Users == 0)
        unmap(Start);
    giveBack(Address, Size);
    throw;
  }
  for (const uint64_t Start : Starts)
    ++Mappings[Start].Users;
  addPadding(Starts.front() - PageSize);
  addPadding(roundUp(Address + Size, PageSize));
  Live[Address] = Size;
  TotalBytes += Size;
  Sum += digestOfAll(Address, Size).Low;
}

bool Arena::release(uint64_t Address) {
  const auto Found = Live.find(Address);
  if (Found == Live.end())
    return false;
  // The first page stays, or a loop of small allocations would map it anew on
  // every trip.
  for (const uint64_t Start : mappingsUnder(Address, Found->second))
    if (--Mappings[Start].Users == 0 && Start != SmallBase)
      unmap(Start);
  giveBack(Address, Found->second);
  Ends.erase(Ends.upper_bound(Address),
             Ends.upper_bound(Address + Found->second));
  Sum -= digestOfAll(Address, Found->second).Low;
  TotalBytes -= Found->second;
  Live.erase(Found);
  return true;
}

void Arena::shareWith(CUdevice Peer) {
  for (const CUmemAccessDesc &Granted : Access)
    if (Granted.location.id == Peer)
      return;
  const CUmemAccessDesc Wanted = readWriteFrom(Peer);
  for (const auto &[Start, Mapped] : Mappings)
    check(Api.MemSetAccess(Start, Mapped.Size, &Wanted, 1),
          "open device memory to a peer");
  Access.push_back(Wanted);
}

} // namespace cuint
