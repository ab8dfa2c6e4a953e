// Some bytes, on the host or on a device.
#ifndef CUINT_SUPPORT_RANGE_H
#define CUINT_SUPPORT_RANGE_H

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

inline uint64_t roundUp(uint64_t Size, uint64_t Unit) {
  return (Size + Unit - 1) / Unit * Unit;
}

inline uint64_t addressOf(const void *Pointer) {
  return reinterpret_cast<uintptr_t>(Pointer);
}

template <typename T = void> T *pointerTo(uint64_t Address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver deals in integers
  return reinterpret_cast<T *>(Address);
}

} // namespace cuint

#endif // CUINT_SUPPORT_RANGE_H
