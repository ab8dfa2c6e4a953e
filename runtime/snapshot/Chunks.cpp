#include "snapshot/Chunks.h"

#include <algorithm>
#include <cstring>

namespace cuint {

void appendChunks(const Range &Bytes, std::vector<Range> &Chunks) {
  for (uint64_t Offset = 0; Offset < Bytes.Size; Offset += ChunkSize)
    Chunks.push_back(
        {Bytes.Start + Offset, std::min(ChunkSize, Bytes.Size - Offset)});
}

std::vector<Range> chunksOf(Device &Gpu, bool WithRegions) {
  std::vector<Range> Chunks;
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

bool isAllZeros(std::string_view Bytes) {
  return Bytes.front() == 0 &&
         std::memcmp(Bytes.data(), Bytes.data() + 1, Bytes.size() - 1) == 0;
}

std::string_view SnapshotTools::fetch(const Range &Chunk) {
  Side.download(buffer(), Chunk.Start, Chunk.Size);
  return {buffer(), Chunk.Size};
}

void SnapshotTools::save(const Range &Bytes, BlobWriter &Out) {
  std::vector<Range> Chunks;
  appendChunks(Bytes, Chunks);
  for (const Range &Chunk : Chunks)
    Out.add(fetch(Chunk).data(), Chunk.Size);
}

void SnapshotTools::restore(const Range &Bytes, const Generation &From,
                            size_t &Next) {
  std::vector<Range> Chunks;
  appendChunks(Bytes, Chunks);
  for (const Range &Chunk : Chunks) {
    readBlob(From, Next++, buffer(), Chunk.Size);
    put(Chunk);
  }
}

} // namespace cuint
