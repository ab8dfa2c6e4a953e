#include "resume/marks/RelocationTable.h"

#include "device/Words.h"
#include "support/Algorithms.h"

#include <algorithm>

namespace cuint {
namespace {

/// Limits the host's memory, and the manifest. Further addresses are strays.
constexpr size_t MaxAnchors = 1 << 20;
constexpr size_t MaxRelocations = 4 * MaxAnchors;

Digest maskedDigest(std::string_view Bytes, uint64_t At) {
  std::string Masked(Bytes);
  forEachWord(Bytes, At, [&](uint64_t Word, size_t Offset) {
    if (couldBeHostAddress(Word))
      std::memset(&Masked[Offset], 0, sizeof Word);
  });
  return digestOf(Masked);
}

} // namespace

std::string_view RelocationTable::read(const Area &Which) {
  if (!Which.Tools)
    return {pointerTo<char>(Which.Bytes.Start), Which.Bytes.Size};
  const ContextScope Scope(Which.Context);
  return Which.Tools->fetch(Which.Bytes);
}

void RelocationTable::add(const Area &Next, const Digest &Content,
                          bool MayHoldAddresses) {
  const uint64_t At = Next.Bytes.Start;
  const uint64_t Place = Areas.size() * ChunkSize;
  if (!Arena::contains(At))
    MovingAreas[At] = Areas.size();
  Areas.push_back(Next);
  Checks.push_back({Content, {}});
  if (!MayHoldAddresses)
    return;
  const std::string_view Bytes = read(Next);
  bool HasAny = false;
  anyWord(Bytes, At, [&](uint64_t Word, size_t Offset) {
    if (!couldBeAddress(Word) || !Scanner.mappingOf(Word))
      return false;
    HasAny = true;
    if (ByAddress.size() == MaxAnchors)
      return true;
    ByAddress[At + Offset] = {Word, Place + Offset};
    SourceByValue.emplace(Word, Place + Offset);
    return false;
  });
  if (HasAny && Content != Digest{})
    Checks.back().Masked = maskedDigest(Bytes, At);
}

void RelocationTable::addDevice(Device &Gpu, SnapshotTools &Tools,
                                bool WithRegions, Checked Which) {
  Scanner.readMappings();
  const std::vector<Range> Chunks = chunksOf(Gpu, WithRegions);
  const ChunkScan Found = scan(Tools, Chunks);
  const size_t FirstChecked = Which == Checked::All       ? 0
                              : Which == Checked::Regions ? chunksOf(Gpu).size()
                                                          : Chunks.size();
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    add({Chunks[Index], &Tools, Gpu.context()},
        Index >= FirstChecked ? Found.Digests[Index] : Digest{},
        Found.HasSuspect[Index]);
}

void RelocationTable::addHost(const Range &Bytes) {
  for (const Range &Chunk : chunksOf(Bytes))
    add({Chunk, nullptr, nullptr}, digestOf(pointerTo(Chunk.Start), Chunk.Size),
        true);
}

Digest RelocationTable::bindings() const {
  Digest All;
  for (const Area &Each : Areas)
    if (Each.Tools)
      All = chain(All, {Each.Bytes.Start, 0});
  return All;
}

std::vector<uint64_t> RelocationTable::pointersInRegions() const {
  std::vector<uint64_t> Pointers;
  for (const auto &[At, Held] : ByAddress)
    if (Addresses.regions().contains(At))
      Pointers.push_back(Held.Value);
  return Pointers;
}

uint64_t
RelocationTable::findDifference(const std::vector<SetUpChunk> &Other) const {
  for (size_t Index = 0; Index < std::min(Other.size(), Checks.size());
       ++Index) {
    const SetUpChunk &Then = Other[Index];
    if (Then.Content != Digest{} && Then.Content != Checks[Index].Content &&
        (Then.Masked == Digest{} || Then.Masked != Checks[Index].Masked))
      return Areas[Index].Bytes.Start;
  }
  return 0;
}

ChunkScan RelocationTable::scan(SnapshotTools &Tools,
                                const std::vector<Range> &Chunks) {
  ChunkScan Found = Tools.scanner().scan(Chunks, Scanner.mappings());
  // A scan takes words as they lie from the start of the chunk.
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    if (Chunks[Index].Start % sizeof(uint64_t) != 0)
      Found.HasSuspect[Index] = true;
  return Found;
}

std::optional<uint64_t> RelocationTable::sourceOf(uint64_t Word, uint64_t At,
                                                  Author From) const {
  // One array may end where another starts, but not in every run.
  if (const auto Same = ByAddress.find(At);
      Same != ByAddress.end() && Same->second.Value == Word)
    return Same->second.Source;
  // Among many numbers, some may fall inside an area by chance.
  if (const auto *Below = entryAtOrBelow(MovingAreas, Word)) {
    const auto [Start, Index] = *Below;
    if (From == Author::HostRecord ? holds(Areas[Index].Bytes, Word)
                                   : Word == Start)
      return Relocation::AddressOf + Index * ChunkSize + (Word - Start);
  }
  const auto Known = SourceByValue.find(Word);
  return Known == SourceByValue.end() ? std::nullopt
                                      : std::optional(Known->second);
}

bool RelocationTable::isStray(uint64_t Word, Author From) const {
  return Addresses.regions().contains(Word) || Scanner.moves(Word) ||
         (From != Author::Device && From != Author::HostArray &&
          Scanner.mappingOf(Word)->IsHostMemory);
}

bool RelocationTable::isInLooseHostMemory(uint64_t Word) const {
  return Scanner.mappingOf(Word)->IsHostMemory &&
         !Addresses.regions().contains(Word) && !Addresses.variableAt(Word);
}

bool RelocationTable::relocate(std::string_view Bytes, uint64_t At,
                               size_t Index, Author From,
                               std::vector<Relocation> &Into) const {
  bool IsComplete = true;
  forEachWord(Bytes, At, [&](uint64_t Word, size_t Offset) {
    if (!couldBeAddress(Word) || !Scanner.mappingOf(Word))
      return;
    // A place that held an address at the first mark is a pointer.
    const Author By =
        From == Author::HostArray && ByAddress.count(At + Offset) != 0
            ? Author::HostRecord
            : From;
    const std::optional<uint64_t> Source = sourceOf(Word, At + Offset, By);
    if (Source && Into.size() < MaxRelocations)
      Into.push_back({Index * ChunkSize + Offset, *Source});
    // No run has the same there, even if it has the same addresses.
    else if (By == Author::HostOrDevice && !Source && isInLooseHostMemory(Word))
      throw NotReplayable(
          "managed or pinned memory holds a pointer that it did not have at "
          "the first mark, to memory that is not named; name that memory too, "
          "or keep an index");
    else if (IsComplete)
      IsComplete = !Source && !isStray(Word, By);
  });
  return IsComplete;
}

void RelocationTable::lookUp(const std::vector<Relocation> &InState,
                             const std::vector<DeviceImage> &Images) {
  for (const Relocation &Word : InState)
    ValueBySource[Word.Source] = 0;
  for (const DeviceImage &Image : Images)
    for (const Relocation &Word : Image.Relocations)
      ValueBySource[Word.Source] = 0;
  const Area *Loaded = nullptr;
  std::string_view Bytes;
  for (auto &[Source, Value] : ValueBySource) {
    const uint64_t Index = (Source & ~Relocation::AddressOf) / ChunkSize;
    const uint64_t Offset = Source % ChunkSize;
    const bool IsAddress = Source >= Relocation::AddressOf;
    if (Index >= Areas.size() ||
        Offset + (IsAddress ? 0 : sizeof Value) > Areas[Index].Bytes.Size)
      throw Failure("it has an address of memory that the program lacks");
    if (IsAddress) {
      Value = Areas[Index].Bytes.Start + Offset;
      continue;
    }
    if (Loaded != &Areas[Index])
      Bytes = read(*(Loaded = &Areas[Index]));
    std::memcpy(&Value, &Bytes[Offset], sizeof Value);
  }
}

void RelocationTable::apply(const std::vector<Relocation> &Words, size_t Index,
                            char *Bytes, const Range &At) {
  auto Next = std::partition_point(
      Words.begin(), Words.end(),
      [&](const Relocation &Word) { return Word.Place / ChunkSize < Index; });
  for (; Next != Words.end() && Next->Place / ChunkSize == Index; ++Next) {
    const uint64_t Offset = Next->Place % ChunkSize;
    const uint64_t Value = ValueBySource[Next->Source];
    if (Offset + sizeof Value > At.Size)
      throw Failure("it has an address outside its memory");
    std::memcpy(Bytes + Offset, &Value, sizeof Value);
    if (Addresses.stableValue(At.Start) != 0)
      Addresses.addMovingWord(At.Start + Offset, Value);
  }
}

} // namespace cuint
