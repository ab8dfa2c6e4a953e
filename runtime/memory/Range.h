// Some bytes, on the host or on a device.
#ifndef CUINT_MEMORY_RANGE_H
#define CUINT_MEMORY_RANGE_H

#include <cstdint>

namespace cuint {

struct Range {
  uint64_t Start;
  uint64_t Size;
};

inline bool holds(const Range &Bytes, uint64_t Address) {
  return Address - Bytes.Start < Bytes.Size;
}

inline bool holds(const Range &Bytes, const Range &Part) {
  return holds(Bytes, Part.Start) &&
         Part.Size <= Bytes.Start + Bytes.Size - Part.Start;
}

} // namespace cuint

#endif // CUINT_MEMORY_RANGE_H
