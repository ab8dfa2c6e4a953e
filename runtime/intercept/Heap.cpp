#include "intercept/Heap.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <malloc.h>

namespace cuint {

namespace real {
void *malloc(size_t) asm("__real_malloc");
void *realloc(void *, size_t) asm("__real_realloc");
void *alignedAlloc(size_t, size_t) asm("__real_aligned_alloc");
int posixMemalign(void **, size_t, size_t) asm("__real_posix_memalign");
void *newObject(size_t) asm("__real__Znwm");
void *newArray(size_t) asm("__real__Znam");
} // namespace real

// Weak, since a program may have wrappers of its own, as for mocks.
namespace wrap {
void *malloc(size_t) asm("__wrap_malloc") __attribute__((weak));
void *realloc(void *, size_t) asm("__wrap_realloc") __attribute__((weak));
void *alignedAlloc(size_t, size_t) asm("__wrap_aligned_alloc")
    __attribute__((weak));
int posixMemalign(void **, size_t, size_t) asm("__wrap_posix_memalign")
    __attribute__((weak));
void *newObject(size_t) asm("__wrap__Znwm") __attribute__((weak));
void *newArray(size_t) asm("__wrap__Znam") __attribute__((weak));
} // namespace wrap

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

void *wrap::malloc(size_t Size) {
  return Zeroing ? std::calloc(1, Size) : real::malloc(Size);
}

void *wrap::realloc(void *Old, size_t Size) {
  if (!Zeroing)
    return real::realloc(Old, Size);
  const size_t Kept = Old ? malloc_usable_size(Old) : 0;
  void *Memory = real::realloc(Old, Size);
  return zeroed(Memory, Kept, Memory ? malloc_usable_size(Memory) : 0);
}

void *wrap::alignedAlloc(size_t Alignment, size_t Size) {
  return zeroed(real::alignedAlloc(Alignment, Size), 0, Size);
}

int wrap::posixMemalign(void **Memory, size_t Alignment, size_t Size) {
  const int Error = real::posixMemalign(Memory, Alignment, Size);
  if (Error == 0)
    zeroed(*Memory, 0, Size);
  return Error;
}

void *wrap::newObject(size_t Size) {
  return zeroed(real::newObject(Size), 0, Size);
}

void *wrap::newArray(size_t Size) {
  return zeroed(real::newArray(Size), 0, Size);
}

} // namespace cuint
