#include "snapshot/Chunks.h"

#include <algorithm>

namespace cuint {

void appendChunks(const Range &Bytes, std::vector<Range> &Chunks) {
  for (uint64_t Offset = 0; Offset < Bytes.Size; Offset += ChunkSize)
    Chunks.push_back(
        {Bytes.Start + Offset, std::min(ChunkSize, Bytes.Size - Offset)});
}

std::vector<Range> chunksOf(Device &Gpu) {
  std::vector<Range> Chunks;
  for (const auto &[Start, Size] : Gpu.arena().allocations())
    appendChunks({Start, Size}, Chunks);
  for (const Variable &Each : Gpu.addresses().variables(Gpu.slot()))
    appendChunks(Each.Bytes, Chunks);
  return Chunks;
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
    Side.upload(Chunk.Start, buffer(), Chunk.Size);
  }
}

} // namespace cuint
