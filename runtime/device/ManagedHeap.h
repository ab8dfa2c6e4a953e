// Managed memory that an image can hold. The driver parks no process that has
// any, so it is copied to the host and freed, and afterwards allocated again at
// the same addresses. Those can be steered only for whole reservations of the
// driver's. So the program's allocations are cut from large ones, the slabs.
#ifndef CUINT_DEVICE_MANAGEDHEAP_H
#define CUINT_DEVICE_MANAGEDHEAP_H

#include "device/AddressSpace.h"
#include "device/Arena.h"

#include <memory>

namespace cuint {

/// The device's context must be current. Members throw Failure.
class ManagedHeap {
public:
  ManagedHeap(unsigned Slot, const SideStream &Stream);
  ManagedHeap(const ManagedHeap &) = delete;
  ~ManagedHeap();

  static bool contains(uint64_t Address) {
    return Address - Base < Arena::Slots * Extent;
  }
  static uint64_t slotOf(uint64_t Address) { return (Address - Base) / Extent; }

  void enable() { IsEnabled = true; }
  bool isEnabled() const { return IsEnabled; }

  /// The memory is zeroed if Size is over LargestShared.
  uint64_t allocate(uint64_t Size);
  /// Frees an idle allocation. Returns false if none starts at Address.
  bool release(uint64_t Address);
  /// How much setAside() would copy to the host.
  uint64_t bytes() const;

  /// The arguments of a call of cuMemAdvise().
  struct Advice {
    Range Bytes;
    int Kind;
    CUmemLocation Location;
  };
  /// Has takeBack() repeat advice that the program has given.
  void note(const Advice &Given);

  /// Neither the GPU nor the program may run until takeBack(), which also
  /// undoes a part of this.
  void setAside();
  void takeBack();

private:
  /// A replay must take this memory for what the driver would have given:
  /// memory among the host's, whose addresses may differ in the next run.
  static constexpr uint64_t Base = LowestHostAddress;
  static_assert(Base > Arena::Base && !Arena::isNear(Base));
  static constexpr uint64_t Extent = uint64_t{1} << 40;
  static constexpr uint64_t LargestShared = 16 << 20;

  struct Slab {
    /// The addresses that are kept free for the driver's reservation.
    Range Room;
    uint64_t Size;
    /// How many bytes from its start have ever been handed out.
    uint64_t Used = 0;
    /// It is not null while the slab is set aside.
    std::shared_ptr<char> Contents{};
  };
  using SlabMap = std::map<uint64_t, Slab>;

  uint64_t addSlab(uint64_t Size);
  SlabMap::iterator slabUnder(uint64_t Address);

  const SideStream &Side;
  RangeAllocator Rooms;
  /// The free parts of the slabs that allocations share.
  RangeAllocator Gaps;
  SlabMap Slabs;
  /// The allocations' sizes, by address.
  std::map<uint64_t, uint64_t> Live;
  std::vector<Advice> Advised;
  bool IsEnabled = false;
};

} // namespace cuint

#endif // CUINT_DEVICE_MANAGEDHEAP_H
