// Helpers for searching bytes for addresses.
#ifndef CUINT_DEVICE_WORDS_H
#define CUINT_DEVICE_WORDS_H

#include "device/AddressSpace.h"

#include <cstring>
#include <set>
#include <string_view>

namespace cuint {

constexpr unsigned PageBits = 12;

/// Calls Test with each aligned word of Bytes and its offset, until it returns
/// true. Bytes are, or will be, at the address At.
template <typename Callable>
bool anyWord(std::string_view Bytes, uint64_t At, Callable Test) {
  for (size_t Offset = -At % sizeof(uint64_t);
       Offset + sizeof(uint64_t) <= Bytes.size(); Offset += sizeof(uint64_t)) {
    uint64_t Word = 0;
    std::memcpy(&Word, &Bytes[Offset], sizeof Word);
    if (Test(Word, Offset))
      return true;
  }
  return false;
}

/// Calls Visit with each aligned word of Bytes, which are at At, and its
/// offset.
template <typename Callable>
void forEachWord(std::string_view Bytes, uint64_t At, Callable Visit) {
  anyWord(Bytes, At, [&](uint64_t Word, size_t Offset) {
    Visit(Word, Offset);
    return false;
  });
}

/// Whether one of Pages is in Bytes, or just before them.
inline bool anyPageAt(const std::set<uint64_t> &Pages, const Range &Bytes) {
  const auto Next = Pages.lower_bound((Bytes.Start >> PageBits) - 1);
  return Next != Pages.end() && *Next <= (Bytes.Start + Bytes.Size) >> PageBits;
}

} // namespace cuint

#endif // CUINT_DEVICE_WORDS_H
