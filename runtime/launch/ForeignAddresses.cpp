#include "launch/ForeignAddresses.h"

#include "cuint/frame.cuh"
#include "device/Words.h"

namespace cuint {

ForeignAddresses::ForeignAddresses(const Device &Gpu, bool WithRegions)
    : Addresses(Gpu.addresses()), Known(Gpu), ReachesRegions(WithRegions) {
  for (const auto &[At, Value] : Addresses.movingWords())
    Given.insert(Value);
}

void ForeignAddresses::notePointer(uint64_t Pointer) {
  // Those to local and shared memory have a tag in their top bits.
  Found |= Pointer >> PointerTagShift == InOtherFunction;
  if (Found || Pointer == 0 || Pointer >> 48 != 0 || Arena::contains(Pointer) ||
      Known.isAtOne(Pointer))
    return;
  // The host may have freed what it has given.
  Found = Given.count(Pointer) != 0 ||
          (EmptyPages.insert(Pointer >> PageBits).second &&
           (isReadable(Pointer) ||
            Addresses.kindOf(Pointer) != MemoryKind::Unknown));
}

// Two small numbers side by side often fall somewhere in the host's memory, so
// there only the very addresses that it has given count.
bool ForeignAddresses::isAddress(uint64_t Number) const {
  return couldBeAddress(Number) && !Arena::contains(Number) &&
         (Given.count(Number) != 0 || Addresses.variableAt(Number) != nullptr ||
          (ReachesRegions && Addresses.regions().contains(Number)));
}

void ForeignAddresses::noteNumbers(std::string_view Bytes, uint64_t At) {
  Found = Found || anyWord(Bytes, At, [&](uint64_t Word, size_t) {
            return isAddress(Word);
          });
}

} // namespace cuint
