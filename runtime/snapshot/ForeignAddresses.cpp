#include "snapshot/ForeignAddresses.h"

#include "memory/Words.h"

#include <algorithm>

namespace cuint {

ForeignAddresses::ForeignAddresses(const Device &Gpu, bool WithRegions)
    : Addresses(Gpu.addresses()), Known(Gpu), ReachesRegions(WithRegions) {
  for (const auto &[At, Value] : Addresses.movingWords())
    Given.insert(Value);
}

void ForeignAddresses::notePointer(uint64_t Pointer) {
  // Those to local and shared memory have a tag in their top bits.
  if (HasForeignPointer || Pointer == 0 || Pointer >> 48 != 0 ||
      Arena::contains(Pointer))
    return;
  if (Known.isAtOne(Pointer))
    Translatable.push_back(Pointer);
  else if (EmptyPages.insert(Pointer >> PageBits).second)
    HasForeignPointer =
        isReadable(Pointer) || Addresses.kindOf(Pointer) != MemoryKind::Unknown;
}

// Two small numbers side by side often fall somewhere in the host's memory, so
// only the very addresses that it has given count.
bool ForeignAddresses::isAddress(uint64_t Number) const {
  return couldBeAddress(Number) && !Arena::contains(Number) &&
         (Given.count(Number) != 0 || Addresses.variableAt(Number) != nullptr ||
          (ReachesRegions && Addresses.regions().contains(Number)));
}

void ForeignAddresses::noteNumbers(std::string_view Bytes, uint64_t At) {
  anyWord(Bytes, At, [&](uint64_t Word, size_t) {
    if (isAddress(Word))
      Numbers.push_back(Word);
    return false;
  });
}

bool ForeignAddresses::anyFound() {
  if (HasForeignPointer || Numbers.empty())
    return HasForeignPointer;
  // A struct is saved whole, and its pointers again; a resume uses the latter.
  std::sort(Translatable.begin(), Translatable.end());
  return std::any_of(Numbers.begin(), Numbers.end(), [&](uint64_t Each) {
    return !std::binary_search(Translatable.begin(), Translatable.end(), Each);
  });
}

} // namespace cuint
