#include "device/PointerScanner.h"

#include "cuint/kernel.cuh"
#include "device/Arena.h"
#include "device/Words.h"
#include "support/Algorithms.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sys/personality.h>
#include <utility>

namespace cuint {
namespace {

template <typename Callable>
bool anyAddress(std::string_view Bytes, uint64_t At, Callable Test) {
  return anyWord(Bytes, At, [&](uint64_t Word, size_t Offset) {
    return couldBeAddress(Word) && Test(Word, Offset);
  });
}

} // namespace

void PointerScanner::addHostPointer(uint64_t Pointer) {
  HostPages.insert(Pointer >> PageBits);
  HostPointers = chain(HostPointers, {Pointer, 0});
}

void PointerScanner::readMappings() {
  Maps = readProcessMappings();
  MapsExpire = Clock::now() + std::chrono::milliseconds(100);
  Populated.reset();
  for (const auto &[Span, IsHostMemory] : Maps)
    for (uint64_t Part = Span.Start >> 32;
         Part <= (Span.Start + Span.Size - 1) >> 32 && Part < Populated.size();
         ++Part)
      Populated.set(Part);
}

void PointerScanner::noteLaunch(unsigned Uses,
                                const std::vector<uint64_t> &HostArguments,
                                bool ReachesHost) {
  if ((Uses & UsesStoredPointers) == 0)
    return;
  KernelsMovePointers = true;
  KernelsMeasurePointers |= (Uses & UsesPointerDistances) != 0;
  KernelsReachHost |= ReachesHost;
  for (const uint64_t Pointer : HostArguments)
    addHostPointer(Pointer);
}

// Among many numbers, some will equal an address by chance, and not the same
// ones in each run. So such a word is kept from kernels, but not followed. The
// rerun's check of the upload tells if it has moved.
void PointerScanner::noteLikelyNumber(uint64_t Word) {
  PinnedPointersUploaded |= Addresses.isNearOutsideMemory(Word);
  if (const ProcessMapping *Mapping = mappingAt(Maps, Word);
      Mapping && Mapping->IsHostMemory && !Addresses.variableAt(Word)) {
    HostPointersUploaded = true;
    DoubtfulPages.insert(Word >> PageBits);
  }
}

bool PointerScanner::noteUpload(std::string_view Bytes, uint64_t At,
                                unsigned &Misses) {
  // Asking costs a system call, which an array of numbers is not worth. A
  // pointer that is missed then has the rerun refused, but only if it moves.
  static const bool MustSeeAll = addressesStayPut();
  constexpr unsigned MaxQuestions = 64;
  const bool AnyPinned = Addresses.hasOutsideMemory();
  bool Moving = false;
  anyAddress(Bytes, At, [&](uint64_t Word, size_t) {
    const bool IsPinned = AnyPinned && Addresses.isAtOutsideMemory(Word);
    PinnedPointersUploaded |= IsPinned;
    if (Misses > MaxQuestions) {
      if (MustSeeAll && couldBeHostAddress(Word))
        noteLikelyNumber(Word);
      return !MustSeeAll && !AnyPinned;
    }
    Moving |= IsPinned;
    if (!couldBeHostAddress(Word))
      return false;
    if (Addresses.variableAt(Word)) {
      Moving = true;
      return false;
    }
    PinnedPointersUploaded |= Addresses.isNearOutsideMemory(Word);
    if (HostPages.count(Word >> PageBits) != 0 || isReadable(Word)) {
      Moving = HostPointersUploaded = true;
      addHostPointer(Word);
    } else if (Misses++ == MaxQuestions && MustSeeAll) {
      readMappings();
    }
    return false;
  });
  return Moving;
}

uint64_t PointerScanner::lowestOfNote() const {
  constexpr uint64_t AnyAddress = uint64_t{1} << 32;
  const auto &Outside = Addresses.outsideMemory();
  return Outside.empty()
             ? LowestHostAddress
             : std::clamp(Outside.begin()->first, AnyAddress + (1 << PageBits),
                          LowestHostAddress) -
                   (1 << PageBits);
}

void PointerScanner::notePinned(const Range &Bytes) {
  PinnedPointersUploaded |=
      anyPageAt(HostPages, Bytes) || anyPageAt(DoubtfulPages, Bytes);
}

const char *PointerScanner::obstacle() const {
  if (KernelsMovePointers && PinnedPointersUploaded)
    return "a kernel may follow an uploaded pointer to pinned host memory";
  if (KernelsReachHost && HostPointersUploaded)
    return "a kernel may follow an uploaded pointer to host memory, which this "
           "GPU can reach";
  if (KernelsMeasurePointers && HostPointersUploaded)
    return "a kernel may subtract or compare uploaded host pointers";
  return nullptr;
}

bool PointerScanner::moves(uint64_t Word) const {
  if (HostPages.count(Word >> PageBits) != 0 || Addresses.variableAt(Word))
    return true;
  const ProcessMapping *Mapping = mappingAt(Maps, Word);
  if (!Mapping)
    return false;
  return Mapping->IsHostMemory
             ? wasGiven(Mapping->Bytes)
             : Addresses.kindOf(Word) == MemoryKind::OtherDevice;
}

bool PointerScanner::wasGiven(const Range &Mapping) const {
  const auto Given = HostPages.lower_bound(Mapping.Start >> PageBits);
  return Given != HostPages.end() && holds(Mapping, *Given << PageBits);
}

std::vector<ProcessMapping> PointerScanner::homesOfStrays() {
  readMappings();
  std::vector<Range> Homes;
  for (const auto &[Span, IsHostMemory] : Maps)
    if (!IsHostMemory || wasGiven(Span))
      Homes.push_back(Span);
  for (const uint64_t Page : HostPages)
    Homes.push_back({Page << PageBits, 1 << PageBits});
  for (unsigned Slot = 0; Slot < Arena::Slots; ++Slot)
    for (const Variable &Each : Addresses.variables(Slot))
      Homes.push_back({Each.Bytes.Start, Each.Bytes.Size + 1});
  sortBy(Homes, [](const Range &Each) { return Each.Start; });
  std::vector<ProcessMapping> Joined;
  for (const auto &[Start, Size] : Homes) {
    if (Joined.empty() ||
        Start > Joined.back().Bytes.Start + Joined.back().Bytes.Size)
      Joined.push_back({{Start, 0}, false});
    Range &Last = Joined.back().Bytes;
    Last.Size = std::max(Last.Size, Start + Size - Last.Start);
  }
  return Joined;
}

bool PointerScanner::mayBeStrayNear(uint64_t Word) const {
  // No allocation of the driver's fits between two of these.
  constexpr uint64_t Step = 256;
  const Range Page{Word >> PageBits << PageBits, 1 << PageBits};
  for (uint64_t Offset = 0; Offset < Page.Size; Offset += Step)
    if (moves(Page.Start + Offset))
      return true;
  return moves(Word) || Addresses.anyVariableStartsIn(Page);
}

bool PointerScanner::mayHoldStray(uint64_t At) const {
  // A variable's initialiser can be an address.
  return KernelsMovePointers || VariablesWereCopied ||
         !Addresses.movingWords().empty() || !Arena::contains(At);
}

template <typename Callable>
bool PointerScanner::anyStray(std::string_view Bytes, uint64_t At,
                              Callable Test) {
  if (!mayHoldStray(At))
    return false;
  const std::vector<uint64_t> Explained = Addresses.findMovingWords(Bytes, At);
  bool IsFresh = false;
  return anyAddress(Bytes, At, [&](uint64_t Word, size_t Offset) {
    if (Arena::contains(Word))
      return false;
    if (!std::exchange(IsFresh, true) && Clock::now() >= MapsExpire)
      readMappings();
    return Populated[Word >> 32] && moves(Word) &&
           !std::binary_search(Explained.begin(), Explained.end(), Offset) &&
           Test(Word, Offset);
  });
}

bool PointerScanner::holdsStray(std::string_view Bytes, uint64_t At) {
  return anyStray(Bytes, At, [](uint64_t, size_t) { return true; });
}

Digest PointerScanner::stableDigest(std::string_view Bytes, uint64_t At) {
  std::string Stable(Bytes);
  anyStray(Bytes, At, [&](uint64_t Word, size_t Offset) {
    const uint64_t Meaning = Addresses.stableValue(Word);
    std::memcpy(&Stable[Offset], &Meaning, sizeof Meaning);
    return false;
  });
  return digestOf(Stable);
}

Digest PointerScanner::bindings() const {
  Digest All = chain(HostPointers, digestOf("addresses"));
  for (unsigned Slot = 0; Slot < Arena::Slots; ++Slot)
    for (const Variable &Each : Addresses.variables(Slot))
      All = chain(All, {Each.Bytes.Start, 0});
  return All;
}

bool addressesStayPut() {
  int Randomised = 1;
  std::ifstream("/proc/sys/kernel/randomize_va_space") >> Randomised;
  return Randomised == 0 || (personality(0xffffffff) & ADDR_NO_RANDOMIZE) != 0;
}

} // namespace cuint
