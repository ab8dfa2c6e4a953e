#include "resume/marks/MarkedImage.h"

namespace cuint {

DeviceImage saveImage(const MarkedImager &From, BlobWriter &Out,
                      bool &HasStrays) {
  const auto &[Gpu, Tools, FirstMark, IsAtMark] = From;
  DeviceImage Image{Gpu.slot(), layoutOf(Gpu, IsAtMark), {}, {}, {}};
  const std::vector<Range> Chunks = chunksOf(Gpu, IsAtMark);
  const ChunkScan Found = FirstMark.scan(Tools, Chunks);
  Image.Chunks.reserve(Chunks.size());
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const Range &Chunk = Chunks[Index];
    ChunkSource &Source = Image.Chunks.emplace_back().Source;
    if (Gpu.addresses().exclusions().of(Chunk) >=
        (IsAtMark ? Exclusion::AtMarks : Exclusion::Always)) {
      Source = ChunkSource::Omitted;
      continue;
    }
    if (!Found.HasData[Index]) {
      Source = ChunkSource::Zeros;
      continue;
    }
    if (Found.HasSuspect[Index])
      HasStrays |= !FirstMark.relocate(
          Tools.fetch(Chunk), Chunk.Start, Index,
          Gpu.addresses().regions().contains(Chunk.Start) ? Author::HostOrDevice
                                                          : Author::Device,
          Image.Relocations);
    Tools.save(Chunk, Found.Digests[Index], Out);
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
  Tools.restore(Image, Chunks, Data, Next);
  std::set<uint64_t> WithAddresses;
  for (const Relocation &Word : Image.Relocations)
    WithAddresses.insert(WithAddresses.end(), Word.Place / ChunkSize);
  for (const uint64_t Index : WithAddresses) {
    if (Index >= Chunks.size())
      throw Failure("it has an address outside its memory");
    Tools.fetch(Chunks[Index]);
    FirstMark.apply(Image.Relocations, Index, Tools.buffer(), Chunks[Index]);
    Tools.put(Chunks[Index]);
  }
}

} // namespace cuint
