#include "intercept/StartUp.h"

#include "host/Callbacks.h"
#include "intercept/HostCall.h"
#include "support/Clock.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

namespace cuint {

namespace {

bool Zeroing = false;

/// Pages that are zero already are only read, so that memory which the program
/// never touches still costs nothing.
void clear(char *Start, size_t Size) {
  static constexpr std::array<char, 4096> Zeros{};
  for (size_t Offset = 0; Offset < Size; Offset += Zeros.size()) {
    const size_t Part = std::min(Zeros.size(), Size - Offset);
    if (Part < Zeros.size() ||
        std::memcmp(Start + Offset, Zeros.data(), Part) != 0)
      std::memset(Start + Offset, 0, Part);
  }
}

/// Even reading a fresh page costs a fault. While nothing is swapped out, a
/// page that is not resident has never been written.
void clearResident(char *Start, size_t Size) {
  const size_t Page = getpagesize();
  if (struct sysinfo System{};
      sysinfo(&System) != 0 || System.freeswap != System.totalswap)
    return clear(Start, Size);
  size_t Done = -reinterpret_cast<uintptr_t>(Start) % Page;
  clear(Start, Done);
  for (std::array<unsigned char, 1024> IsResident; Size - Done >= Page;) {
    const size_t Count = std::min(IsResident.size(), (Size - Done) / Page);
    if (mincore(Start + Done, Count * Page, IsResident.data()) != 0)
      break;
    for (size_t Index = 0; Index < Count; ++Index, Done += Page)
      if ((IsResident[Index] & 1) != 0)
        clear(Start + Done, Page);
  }
  clear(Start + Done, Size - Done);
}

void *zeroed(void *Memory, size_t Begin, size_t End) {
  constexpr size_t Large = 64 << 20;
  // The runtime's own buffers need none of this.
  if (Zeroing && Memory && Begin < End &&
      (OutsideProgram::depth() == 0 || Callback::isRunning()))
    (End - Begin >= Large ? clearResident : clear)(
        static_cast<char *>(Memory) + Begin, End - Begin);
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
