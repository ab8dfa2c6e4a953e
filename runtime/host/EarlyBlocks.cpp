#include "host/EarlyBlocks.h"

#include "host/Mappings.h"
#include "support/Algorithms.h"

#include <map>
#include <set>

namespace cuint {
namespace {

uint64_t wordAt(uint64_t Address) { return *pointerTo<uint64_t>(Address); }

/// Returns the size of the block at Start in that Mapping, or 0 if none is.
uint64_t sizeOfBlockAt(uint64_t Start, const Range &Mapping) {
  constexpr uint64_t Header = 16;
  constexpr uint64_t PreviousInUse = 1;
  constexpr uint64_t IsMapped = 2;
  constexpr uint64_t StreamMagic = 0xfbad;
  const uint64_t Chunk = Start - Header;
  if (Start % Header != 0 || !holds(Mapping, Chunk) || !holds(Mapping, Start))
    return 0;
  const uint64_t Field = wordAt(Chunk + 8);
  const uint64_t Size = Field / 8 * 8;
  const uint64_t Room = Mapping.Start + Mapping.Size - Chunk;
  if (Size < 2 * Header || Size % Header != 0 || Size > Room ||
      (wordAt(Start) >> 16 & 0xffff) == StreamMagic)
    return 0;
  if ((Field & IsMapped) != 0)
    return (Chunk + Size) % 4096 == 0 ? Size - Header : 0;
  return Size + Header <= Room &&
                 (wordAt(Chunk + Size + 8) & PreviousInUse) != 0
             ? Size - Header / 2
             : 0;
}

} // namespace

std::vector<Range> blocksReachedFrom(std::vector<Range> Roots) {
  std::map<uint64_t, uint64_t> Heaps;
  forEachMapping([&](uint64_t Start, uint64_t End, std::string_view Rest) {
    if (startsWithAny(Rest, {"rw-p"}) &&
        Rest.find('/') == std::string_view::npos)
      Heaps[Start] = End - Start;
  });
  std::vector<Range> Blocks;
  std::set<uint64_t> Seen;
  while (!Roots.empty()) {
    const auto [Start, Size] = Roots.back();
    Roots.pop_back();
    for (uint64_t At = roundUp(Start, 8); At + 8 <= Start + Size; At += 8) {
      const uint64_t Word = wordAt(At);
      const auto *const Heap =
          Word == 0 ? nullptr : entryAtOrBelow(Heaps, Word);
      const Range Block{
          Word, Heap ? sizeOfBlockAt(Word, {Heap->first, Heap->second}) : 0};
      if (Block.Size != 0 && Seen.insert(Word).second) {
        Blocks.push_back(Block);
        Roots.push_back(Block);
      }
    }
  }
  return Blocks;
}

} // namespace cuint
