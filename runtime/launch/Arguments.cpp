#include "launch/Arguments.h"

#include "cuint/kernel.cuh"
#include "device/Device.h"
#include "device/LowPointers.h"

#include <algorithm>
#include <cstring>

namespace cuint {
namespace {

constexpr size_t WordSize = sizeof(uint64_t);

/// Stands for an address that moves between runs. It is no valid address.
constexpr uint64_t Elsewhere = uint64_t{0xcafe} << 48;

class Normaliser {
public:
  Normaliser(const Device &Target, unsigned KernelUses, Arguments &Into)
      : Gpu(Target), Addresses(Target.addresses()), Uses(KernelUses),
        Result(Into) {}

  /// What to digest in place of Word.
  uint64_t normalise(uint64_t Word, ByteKind Kind) {
    if (Word != 0 && Word < LowEnd &&
        (Kind != ByteKind::Data || (Uses & UsesStoredPointers) != 0))
      lowPointer(Word, Kind);
    // Pointers into the arena stay the same, biased ones too.
    if (!couldBeAddress(Word) || Arena::isNear(Word))
      return Word;
    const MemoryKind Memory = Addresses.kindOf(Word);
    if (Memory == MemoryKind::Variable)
      return Addresses.stableValue(Word);
    if (Memory != MemoryKind::Unknown) {
      if (!isInRegion(Word))
        pointsAtUnheld(Memory);
      return Elsewhere;
    }
    if (Kind == ByteKind::Pointer)
      return hostPointer(Word);
    // An integer that looks like an address may be a seed, so it counts.
    if (Kind == ByteKind::Opaque || (Uses & UsesStoredPointers) != 0) {
      if (Addresses.isNearOutsideMemory(Word))
        obstruct(MayBeBiased);
      else if (Gpu.reachesHostMemory() && isReadable(Word))
        pointsAtUnheld(Memory);
      Result.UnknownWords.push_back(Word);
    }
    return Word;
  }

private:
  static constexpr const char *MayBeBiased =
      "points outside device memory, and so perhaps near managed or pinned "
      "memory";

  void obstruct(const std::string &What, const char *Hint = "") {
    Result.Obstacle =
        "an argument " + What + ", which checkpoints do not hold" + Hint;
  }

  void pointsAtUnheld(MemoryKind Memory, const char *Hint = "") {
    Result.ReachesUnheld = true;
    obstruct("points at " + std::string(describe(Memory)), Hint);
  }

  bool isInRegion(uint64_t Word) {
    const uint64_t Meaning = Addresses.regions().stableValue(Word);
    if (Meaning != 0)
      Result.InRegions = chain(Result.InRegions, {Meaning, 0});
    return Meaning != 0;
  }

  void lowPointer(uint64_t Word, ByteKind Kind) {
    const bool IsPointer = Kind == ByteKind::Pointer;
    const char *Hint = IsPointer ? "" : IfLowNumber;
    if (IsPointer ? Addresses.isNearOutsideMemory(Word)
                  : Addresses.isAtOutsideMemory(Word))
      obstruct(MayBeBiased, Hint);
    else if (Gpu.reachesHostMemory() && isReadable(Word))
      pointsAtUnheld(MemoryKind::Unknown, Hint);
    Result.LowPointers.push_back(Word);
  }

  uint64_t hostPointer(uint64_t Word) {
    constexpr uint64_t OneObject = uint64_t{1} << 36;
    // CUDA does not know the address at which an array ends.
    if (!isInRegion(Word)) {
      if (Gpu.reachesHostMemory() && isReadable(Word))
        pointsAtUnheld(MemoryKind::Unknown);
      if (Addresses.hasOutsideMemory() || !isReadable(Word))
        obstruct(MayBeBiased);
      Result.HostPointers.push_back(Word);
    }
    // The kernel cannot follow such pointers, but it may subtract them.
    if ((Uses & UsesPointerDistances) == 0 ||
        std::max(Word, Anchor) - std::min(Word, Anchor) > OneObject)
      Anchor = Word;
    return Elsewhere + (Word - Anchor);
  }

  const Device &Gpu;
  const AddressSpace &Addresses;
  unsigned Uses;
  Arguments &Result;
  uint64_t Anchor = Elsewhere;
  uint64_t LowEnd = endOfLowMemory();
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
    else if (std::strchr("dxp", *Letter))
      Layouts.back().insert(Layouts.back().end(), Count,
                            static_cast<ByteKind>(*Letter));
    Text = Letter + 1;
  }
  return Layouts;
}

Arguments examineArguments(const std::vector<ParameterLayout> &Layouts,
                           void *const *Values, unsigned Uses,
                           const Device &Gpu) {
  Arguments Result;
  if (!Values)
    return Result;
  Normaliser Words(Gpu, Uses, Result);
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
