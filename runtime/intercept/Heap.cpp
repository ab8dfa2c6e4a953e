#include "intercept/Heap.h"

#include "intercept/HostCall.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <malloc.h>

namespace cuint {

namespace {

bool Zeroing = false;

/// Pages that are zero already are only read, so that memory which the program
/// never touches still costs nothing.
void *zeroed(void *Memory, size_t Begin, size_t End) {
  static constexpr std::array<char, 4096> Zeros{};
  if (!Zeroing || !Memory)
    return Memory;
  for (size_t Offset = Begin; Offset < End; Offset += Zeros.size()) {
    char *Part = static_cast<char *>(Memory) + Offset;
    const size_t Size = std::min(Zeros.size(), End - Offset);
    if (Size < Zeros.size() || std::memcmp(Part, Zeros.data(), Size) != 0)
      std::memset(Part, 0, Size);
  }
  return Memory;
}

} // namespace

void zeroHeapFromNowOn() { Zeroing = true; }

CUINT_WRAP_HOST(void *, malloc, "malloc", (size_t Size)) {
  return Zeroing ? std::calloc(1, Size) : real::malloc(Size);
}

CUINT_WRAP_HOST(void *, realloc, "realloc", (void *Old, size_t Size)) {
  if (!Zeroing)
    return real::realloc(Old, Size);
  const size_t Kept = Old ? malloc_usable_size(Old) : 0;
  void *Memory = real::realloc(Old, Size);
  return zeroed(Memory, Kept, Memory ? malloc_usable_size(Memory) : 0);
}

CUINT_WRAP_HOST(void *, alignedAlloc, "aligned_alloc",
                (size_t Alignment, size_t Size)) {
  return zeroed(real::alignedAlloc(Alignment, Size), 0, Size);
}

CUINT_WRAP_HOST(int, posixMemalign, "posix_memalign",
                (void **Memory, size_t Alignment, size_t Size)) {
  const int Error = real::posixMemalign(Memory, Alignment, Size);
  if (Error == 0)
    zeroed(*Memory, 0, Size);
  return Error;
}

CUINT_WRAP_HOST(void *, newObject, "_Znwm", (size_t Size)) {
  return zeroed(real::newObject(Size), 0, Size);
}

CUINT_WRAP_HOST(void *, newArray, "_Znam", (size_t Size)) {
  return zeroed(real::newArray(Size), 0, Size);
}

} // namespace cuint
