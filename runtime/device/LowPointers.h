// An executable that is not PIE has its variables and its heap below 2^32,
// where the other searches for addresses take every word for a number.
#ifndef CUINT_DEVICE_LOWPOINTERS_H
#define CUINT_DEVICE_LOWPOINTERS_H

#include "device/AddressSpace.h"

#include <set>
#include <string_view>

namespace cuint {

/// Ends a warning about a word that only may be such an address.
constexpr const char *IfLowNumber = "; if that is a number, link with -pie";

/// Returns where the executable's memory below 2^32 ends, or 0 if it has none.
uint64_t endOfLowMemory();

/// The words that have gone to the device and may point below 2^32.
class LowPointers {
public:
  /// Notes a Word that is below endOfLowMemory().
  void note(uint64_t Word);
  /// Notes the words of Bytes, which go to the device address At.
  void noteUpload(std::string_view Bytes, uint64_t At);
  /// Whether a kernel could reach the host through one of the noted words.
  bool anyReachable(const AddressSpace &Addresses, bool ReachesHost) const;

private:
  std::vector<bool> Examined;
  std::set<uint64_t> ReadablePages;
};

} // namespace cuint

#endif // CUINT_DEVICE_LOWPOINTERS_H
