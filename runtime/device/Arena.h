// Device memory at addresses that depend only on the sequence of calls, so
// that pointers stored in device memory mean the same in the next run.
#ifndef CUINT_DEVICE_ARENA_H
#define CUINT_DEVICE_ARENA_H

#include "device/LargeMappings.h"
#include "device/PaddingPages.h"
#include "support/Range.h"

#include <atomic>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace cuint {

/// Hands out parts of a range: the smallest gap that fits, then the lowest.
class RangeAllocator {
public:
  std::optional<uint64_t> take(uint64_t Size);
  /// Takes those very bytes, or returns false unless all are free.
  bool takeAt(uint64_t Start, uint64_t Size);
  void give(uint64_t Start, uint64_t Size);

private:
  void forget(std::map<uint64_t, uint64_t>::iterator Gap);

  std::map<uint64_t, uint64_t> SizeByStart;
  std::set<std::pair<uint64_t, uint64_t>> StartBySize;
};

/// Maps new device memory at Place, which Clear makes free once the memory has
/// been allocated. If this throws, nothing is mapped.
void mapNewMemory(const Range &Place, const CUmemAllocationProp &Kind,
                  const std::vector<CUmemAccessDesc> &Access,
                  const std::function<void()> &Clear);

class Arena {
public:
#ifdef __SANITIZE_THREAD__
  // ThreadSanitizer keeps the usual range for itself.
  static constexpr uint64_t Base = 0x4000000000;
  static constexpr uint64_t Extent = uint64_t{1} << 33;
#else
  static constexpr uint64_t Base = 0x200000000000;
  static constexpr uint64_t Extent = uint64_t{1} << 40;
#endif
  /// Each device has a slot of Extent bytes, in the order of first use.
  static constexpr unsigned Slots = 16;
  /// The alignment of allocations and of pitched rows, as with cudaMalloc.
  static constexpr uint64_t Alignment = 512;

  /// Where the bounce buffers go: beyond the last slot's allocations, since no
  /// search for addresses looks at the arena's range.
  static constexpr uint64_t HostCorner = Base + Slots * Extent - (1 << 29);

  /// Reserves the slot's addresses, and throws if they cannot be had.
  Arena(unsigned Slot, CUdevice Owner, const SideStream &Stream);
  ~Arena();

  static bool contains(uint64_t Address) {
    return Address - Base < Slots * Extent;
  }
  /// Whether Address counts as the arena's, as a biased pointer into it must.
  static constexpr bool isNear(uint64_t Address) {
    return Address - (Base - Extent) < (Slots + 2) * Extent;
  }
  /// Returns the slot of Address, or Slots or more if it is in none.
  static uint64_t slotOf(uint64_t Address) { return (Address - Base) / Extent; }

  /// Returns zeroed memory, or throws if the device has too little. With
  /// CoresAreTaken, it does not wait for a kernel to make room for a memset.
  uint64_t allocate(uint64_t Size, bool CoresAreTaken);
  /// Makes again an allocation of another run. Throws if it does not fit.
  void allocateAt(uint64_t Address, uint64_t Size);
  /// Frees an idle allocation. Returns false if none starts at Address.
  bool release(uint64_t Address);
  /// Lets another device reach all allocations, present and future.
  void shareWith(CUdevice Peer);

  /// The allocations' sizes, rounded up to Alignment, by address.
  const std::map<uint64_t, uint64_t> &allocations() const { return Live; }
  /// The size of all allocations on all devices. Any thread may ask.
  static uint64_t totalBytes() { return TotalBytes; }
  /// The bytes that were added to an allocation which was to end at End.
  uint64_t paddingAt(uint64_t End) const;
  /// A value that is equal at two times if the allocations are.
  uint64_t fingerprint() const { return Sum; }

  /// The addresses for SpareMemory. Small allocations reach them only once they
  /// fill a quarter of the slot; the driver then refuses the second mapping.
  Range spareRange() const {
    return {SmallBase + Extent / 4, Extent / 4 - PageSize};
  }
  const CUmemAllocationProp &properties() const { return Properties; }
  LargeMappings &largeMappings() { return Separate; }

private:
  struct Mapping {
    uint64_t Size;
    unsigned Users;
  };

  void fill(uint64_t Address, uint64_t Size, bool CoresAreTaken);
  void map(uint64_t Start, uint64_t Size);
  void unmap(uint64_t Start);
  bool isMapped(uint64_t Page) const;
  void addPadding(uint64_t Page);
  std::vector<uint64_t> mappingsUnder(uint64_t Address, uint64_t Size) const;
  void giveBack(uint64_t Address, uint64_t Size);

  static inline std::atomic<uint64_t> TotalBytes{0};

  const Driver &Api = driver();
  const uint64_t SmallBase;
  const uint64_t LargeBase;
  const SideStream &Side;
  CUmemAllocationProp Properties{};
  std::vector<CUmemAccessDesc> Access;
  /// The addresses just before the slot are reserved too.
  bool HasLeadIn = false;
  PaddingPages Padding{Properties, Side};
  LargeMappings Separate{Properties, Access};
  RangeAllocator Small;
  RangeAllocator Large;
  std::map<uint64_t, uint64_t> Live;
  /// Where the allocations were asked to end.
  std::set<uint64_t> Ends;
  uint64_t Sum = 0;
  std::map<uint64_t, Mapping> Mappings;
};

} // namespace cuint

#endif // CUINT_DEVICE_ARENA_H
