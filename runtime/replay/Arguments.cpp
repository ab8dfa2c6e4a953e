#include "replay/Arguments.h"

#include "memory/Device.h"

#include <algorithm>
#include <cstring>

namespace cuint {
namespace {

constexpr size_t WordSize = sizeof(uint64_t);

/// Stands for an address that moves between runs. It is no valid address.
constexpr uint64_t Elsewhere = uint64_t{0xcafe} << 48;

class Normaliser {
public:
  Normaliser(const Device &Target, bool Casts, Arguments &Into)
      : Gpu(Target), CastsToPointers(Casts), Result(Into) {}

  /// What to digest in place of Word.
  uint64_t normalise(uint64_t Word, ByteKind Kind) {
    if (!couldBeAddress(Word) || Arena::contains(Word))
      return Word;
    MemoryKind Memory = Gpu.addresses().kindOf(Word);
    // It may be the end of an array.
    if (Memory == MemoryKind::Unknown && Kind == ByteKind::Pointer &&
        !Arena::contains(Word - 1))
      Memory = Gpu.addresses().kindOf(Word - 1);

    if (Memory == MemoryKind::Variable)
      return Gpu.addresses().stableValue(Word);

    if (Memory != MemoryKind::Unknown) {
      reaches(Memory);
      return Elsewhere;
    }
    if ((Kind == ByteKind::Data && !CastsToPointers) || !isMapped(Word))
      return Word;
    if (Gpu.reachesHostMemory())
      reaches(Memory);
    // An integer that looks like an address may be a seed, so it counts.
    return Kind == ByteKind::Pointer ? namedHostPointer(Word) : Word;
  }

private:
  void reaches(MemoryKind Memory) {
    Result.Obstacle = std::string("an argument points at ") + describe(Memory) +
                      ", which checkpoints do not hold";
  }

  // The kernel cannot follow such pointers, but it can subtract them.
  uint64_t namedHostPointer(uint64_t Word) {
    constexpr uint64_t OneObject = uint64_t{1} << 36;
    Result.HostPointers.push_back(Word);
    if (std::max(Word, Anchor) - std::min(Word, Anchor) > OneObject)
      Anchor = Word;
    return Elsewhere + (Word - Anchor);
  }

  const Device &Gpu;
  bool CastsToPointers;
  Arguments &Result;
  uint64_t Anchor = Elsewhere;
};

bool startsWord(const ParameterLayout &Layout, size_t Offset) {
  const ByteKind Kind = Layout[Offset];
  if (Offset + WordSize > Layout.size())
    return false;
  if (Kind == ByteKind::Pointer)
    return true;
  return Offset % WordSize == 0 &&
         std::count(&Layout[Offset], &Layout[Offset] + WordSize, Kind) ==
             WordSize;
}

} // namespace

std::vector<ParameterLayout> parseLayouts(const char *Text) {
  std::vector<ParameterLayout> Layouts(*Text != '\0' ? 1 : 0);
  while (*Text != '\0') {
    char *Letter = nullptr;
    const size_t Count = std::strtoul(Text, &Letter, 10);
    if (*Letter == '\0')
      break;
    if (*Letter == ',')
      Layouts.emplace_back();
    else
      Layouts.back().insert(Layouts.back().end(), Count,
                            static_cast<ByteKind>(*Letter));
    Text = Letter + 1;
  }
  return Layouts;
}

Arguments examineArguments(const std::vector<ParameterLayout> &Layouts,
                           void *const *Values, bool CastsToPointers,
                           const Device &Gpu) {
  Arguments Result;
  if (!Values)
    return Result;
  Normaliser Words(Gpu, CastsToPointers, Result);
  std::string Bytes;
  Result.Digests.reserve(Layouts.size());
  for (const ParameterLayout &Layout : Layouts) {
    Bytes.assign(static_cast<const char *>(*Values++), Layout.size());
    for (size_t Offset = 0; Offset < Layout.size();) {
      if (Layout[Offset] == ByteKind::Padding) {
        Bytes[Offset++] = 0;
      } else if (startsWord(Layout, Offset)) {
        uint64_t Word = 0;
        std::memcpy(&Word, &Bytes[Offset], WordSize);
        Word = Words.normalise(Word, Layout[Offset]);
        std::memcpy(&Bytes[Offset], &Word, WordSize);
        Offset += WordSize;
      } else {
        ++Offset;
      }
    }
    Result.Digests.push_back(digestOf(Bytes));
  }
  return Result;
}

} // namespace cuint
