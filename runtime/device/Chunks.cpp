#include "device/Chunks.h"
#include "support/Algorithms.h"

#include <algorithm>
#include <cstring>

namespace cuint {

void appendChunks(const Range &Bytes, std::vector<Range> &Chunks) {
  for (uint64_t Offset = 0; Offset < Bytes.Size; Offset += ChunkSize)
    Chunks.push_back(
        {Bytes.Start + Offset, std::min(ChunkSize, Bytes.Size - Offset)});
}

std::vector<Range> chunksOf(const Range &Bytes) {
  std::vector<Range> Chunks;
  appendChunks(Bytes, Chunks);
  return Chunks;
}

std::vector<Range> chunksOf(Device &Gpu, bool WithRegions) {
  std::vector<Range> Chunks;
  // Fresh memory is slow, and the GPU may be waiting.
  size_t Most = Gpu.addresses().variables(Gpu.slot()).size();
  for (const auto &[Start, Size] : Gpu.arena().allocations())
    Most += Size / ChunkSize + 1;
  Chunks.reserve(Most);
  for (const auto &[Start, Size] : Gpu.arena().allocations())
    appendChunks({Start, Size}, Chunks);
  for (const Variable &Each : Gpu.addresses().variables(Gpu.slot()))
    appendChunks(Each.Bytes, Chunks);
  if (WithRegions)
    for (const auto &[Key, Bytes] : Gpu.addresses().regions().byKey())
      appendChunks(Bytes, Chunks);
  return Chunks;
}

Digest layoutOf(Device &Gpu, bool WithRegions) {
  Digest Layout;
  for (const auto &[Address, Size] : Gpu.arena().allocations())
    Layout = chain(Layout, {Address, Size});
  for (const Variable &Each : Gpu.addresses().variables(Gpu.slot()))
    if (Each.Bytes.Size != 0)
      Layout = chain(Layout, {digestOf(Each.Name).Low, Each.Bytes.Size});
  return WithRegions ? withRegions(Layout, Gpu.addresses().regions()) : Layout;
}

Digest withRegions(Digest Layout, const Regions &Held) {
  for (const auto &[Key, Bytes] : Held.byKey())
    Layout = chain(Layout, {Key, Bytes.Size});
  return Layout;
}

std::string_view SnapshotTools::fetch(const Range &Chunk) {
  Gpu.side().download(buffer(), Chunk.Start, Chunk.Size);
  return {buffer(), Chunk.Size};
}

// On a GPU that other processes use, each copy may wait for a time slice.
void SnapshotTools::changeWords(std::vector<WordChange> Changes) {
  // A window is mapped whole, and in the arena the host cannot be writing it.
  constexpr uint64_t Window = 64 << 10;
  sortBy(Changes, [](const WordChange &Each) { return Each.At; });
  for (auto First = Changes.begin(), End = First; First != Changes.end();
       First = End) {
    End = std::find_if(First + 1, Changes.end(), [&](const WordChange &Each) {
      return !Arena::contains(First->At) ||
             Each.At / Window != First->At / Window;
    });
    const Range Span{First->At, (End - 1)->At + sizeof(uint64_t) - First->At};
    fetch(Span);
    bool HasChanged = false;
    for (auto Each = First; Each != End; ++Each) {
      char *const Word = buffer() + (Each->At - Span.Start);
      uint64_t Held = 0;
      std::memcpy(&Held, Word, sizeof Held);
      if (Each->From.value_or(Held) != Held)
        continue;
      std::memcpy(Word, &Each->To, sizeof Held);
      HasChanged = true;
    }
    if (HasChanged)
      put(Span);
  }
}

void SnapshotTools::prepareToSave(const std::vector<Range> &Chunks,
                                  BlobWriter &Out) {
  uint64_t Bytes = 0;
  for (const Range &Chunk : Chunks)
    Bytes += roundedToBlocks(Chunk.Size);
  Out.expect(Outward, Chunks.size(), Bytes);
}

void SnapshotTools::save(const Range &Chunk, const Digest &Content,
                         BlobWriter &Out) {
  // The host can write managed and pinned memory at any time.
  Out.add(Outward, Chunk, Content,
          Arena::contains(Chunk.Start) ||
              !Gpu.addresses().regions().contains(Chunk.Start));
}

void SnapshotTools::save(const Range &Bytes, BlobWriter &Out) {
  for (const Range &Chunk : chunksOf(Bytes))
    Out.add(Outward, Chunk, {}, true);
}

void SnapshotTools::restore(const Range &Bytes, const Generation &From,
                            size_t &Next) {
  std::vector<Placement> Wanted;
  for (const Range &Chunk : chunksOf(Bytes))
    Wanted.push_back({Chunk, Next++});
  Inward.load(From, Wanted);
}

void SnapshotTools::restore(const DeviceImage &Image,
                            const std::vector<Range> &Chunks,
                            const Generation &From, size_t &Next) {
  std::vector<Placement> Wanted;
  std::vector<Range> Zeros;
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const Range &Chunk = Chunks[Index];
    if (Image.Chunks[Index].Source == ChunkSource::Blob)
      Wanted.push_back({Chunk, Next++});
    if (Image.Chunks[Index].Source != ChunkSource::Zeros)
      continue;
    if (Zeros.empty() || !Arena::contains(Chunk.Start) ||
        Chunk.Start != Zeros.back().Start + Zeros.back().Size)
      Zeros.push_back({Chunk.Start, 0});
    Zeros.back().Size += Chunk.Size;
  }
  for (const auto &[Start, Size] : Zeros)
    Gpu.side().zero(Start, Size);
  Inward.load(From, Wanted);
}

SpareMemory::ScratchLease SnapshotTools::duplicate(const Range &Bytes) {
  SpareMemory::ScratchLease Copy = Gpu.spare().borrow(Bytes.Size);
  std::vector<Move> Moves;
  for (uint64_t Offset = 0; Copy && Offset < Bytes.Size; Offset += ChunkSize)
    Moves.push_back({Copy->Start + Offset, Bytes.Start + Offset,
                     std::min(ChunkSize, Bytes.Size - Offset)});
  Scanner.copy(Moves);
  return Copy;
}

} // namespace cuint
