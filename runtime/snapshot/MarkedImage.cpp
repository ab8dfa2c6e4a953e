#include "snapshot/MarkedImage.h"

namespace cuint {

DeviceImage saveImage(const MarkedImager &From, BlobWriter &Out,
                      bool &HasStrays) {
  const auto &[Gpu, Tools, FirstMark, IsAtMark] = From;
  DeviceImage Image{Gpu.slot(), layoutOf(Gpu, IsAtMark), {}, {}, {}};
  const std::vector<Range> Chunks = chunksOf(Gpu, IsAtMark);
  const bool MayMove = FirstMark.mayHoldAddresses(Tools, Chunks);
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const Range &Chunk = Chunks[Index];
    ChunkSource &Source = Image.Chunks.emplace_back().Source;
    if (Gpu.addresses().exclusions().of(Chunk) >=
        (IsAtMark ? Exclusion::AtMarks : Exclusion::Always)) {
      Source = ChunkSource::Omitted;
      continue;
    }
    const std::string_view Bytes = Tools.fetch(Chunk);
    if (isAllZeros(Bytes)) {
      Source = ChunkSource::Zeros;
      continue;
    }
    if (MayMove)
      HasStrays |= !FirstMark.relocate(
          Bytes, Chunk.Start, Index,
          Gpu.addresses().regions().contains(Chunk.Start) ? Author::HostOrDevice
                                                          : Author::Device,
          Image.Relocations);
    Out.add(Bytes.data(), Bytes.size());
  }
  return Image;
}

void restoreImage(const MarkedImager &To, const DeviceImage &Image,
                  const Generation &Data, size_t &Next) {
  const auto &[Gpu, Tools, FirstMark, IsAtMark] = To;
  const std::vector<Range> Chunks = chunksOf(Gpu, IsAtMark);
  if (Image.Layout != layoutOf(Gpu, IsAtMark) ||
      Image.Chunks.size() != Chunks.size())
    throw Refusal{"the program has other allocations or device variables"};
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const Range &Chunk = Chunks[Index];
    if (Image.Chunks[Index].Source == ChunkSource::Zeros)
      Gpu.side().zero(Chunk.Start, Chunk.Size);
    if (Image.Chunks[Index].Source != ChunkSource::Blob)
      continue;
    readBlob(Data, Next++, Tools.buffer(), Chunk.Size);
    FirstMark.apply(Image.Relocations, Index, Tools.buffer(), Chunk);
    Tools.put(Chunk);
  }
}

} // namespace cuint
