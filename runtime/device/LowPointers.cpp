#include "device/LowPointers.h"

#include "device/Words.h"

#include <algorithm>
#include <sys/auxv.h>
#include <unistd.h>

namespace cuint {
namespace {

constexpr uint64_t Limit = uint64_t{1} << 32;

} // namespace

uint64_t endOfLowMemory() {
  static const bool Exists = getauxval(AT_PHDR) < Limit;
  return Exists ? std::min(Limit, reinterpret_cast<uintptr_t>(sbrk(0))) : 0;
}

void LowPointers::note(uint64_t Word) {
  Examined.resize(Limit >> PageBits);
  if (Examined[Word >> PageBits])
    return;
  Examined[Word >> PageBits] = true;
  if (isReadable(Word))
    ReadablePages.insert(Word >> PageBits);
}

void LowPointers::noteUpload(std::string_view Bytes, uint64_t At) {
  const uint64_t End = endOfLowMemory();
  forEachWord(Bytes, At, [&](uint64_t Word, size_t) {
    if (Word < End)
      note(Word);
  });
}

bool LowPointers::anyReachable(const AddressSpace &Addresses,
                               bool ReachesHost) const {
  if (ReadablePages.empty())
    return false;
  const auto &Outside = Addresses.outsideMemory();
  return ReachesHost ||
         std::any_of(Outside.begin(), Outside.lower_bound(Limit),
                     [&](const auto &Each) {
                       return anyPageAt(ReadablePages,
                                        {Each.first, Each.second});
                     });
}

} // namespace cuint
