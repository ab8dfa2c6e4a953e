#include "snapshot/Image.h"

#include <algorithm>

namespace cuint {

bool Imager::hasMovingWords(const Range &Chunk) const {
  const std::map<uint64_t, uint64_t> &Words = Gpu.addresses().movingWords();
  const auto First = Words.lower_bound(Chunk.Start);
  return First != Words.end() && holds(Chunk, First->first);
}

Digest Imager::digestOfVariable(const Variable &Which) {
  std::vector<Range> Chunks;
  appendChunks(Which.Bytes, Chunks);
  Digest Content;
  for (const Range &Chunk : Chunks)
    Content =
        chain(Content, Watch.stableDigest(Tools.fetch(Chunk), Chunk.Start));
  return Content;
}

void Imager::takeBaseline() {
  const std::vector<Range> Chunks = chunksOf(Gpu);
  const std::vector<Digest> Digests = Tools.scanner().survey(Chunks).Digests;
  Baseline.clear();
  Watch.refresh();
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const Range &Chunk = Chunks[Index];
    // Initialisers can put addresses in variables, and copies can take them
    // elsewhere.
    const bool MayMove =
        Chunk.Size < ChunkSize || !Arena::contains(Chunk.Start);
    if (!hasMovingWords(Chunk))
      Baseline[Chunk.Start] = {
          Digests[Index],
          !MayMove || !Watch.mayHoldStray(Chunk.Start) ||
              !Watch.holdsStray(Tools.fetch(Chunk), Chunk.Start)};
  }
}

void Imager::forget(const Range &Bytes) {
  Baseline.erase(Baseline.lower_bound(Bytes.Start),
                 Baseline.lower_bound(Bytes.Start + Bytes.Size));
}

DeviceImage Imager::save(BlobWriter &Out, bool &HasStrays) {
  DeviceImage Image{Gpu.slot(), layoutOf(Gpu), {}, {}, {}};
  const std::vector<Range> Chunks = chunksOf(Gpu);
  const std::vector<Digest> Digests = Tools.scanner().survey(Chunks).Digests;
  Watch.refresh();
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const Range &Chunk = Chunks[Index];
    ChunkImage &Entry = Image.Chunks.emplace_back();
    if (const auto Found = Baseline.find(Chunk.Start);
        Found != Baseline.end()) {
      if (Found->second.Repeats)
        Entry.Before = Found->second.Content;
      if (Found->second.Content == Digests[Index] && !hasMovingWords(Chunk)) {
        Entry.Source = ChunkSource::Rerun;
        continue;
      }
    }
    if (Gpu.addresses().exclusions().of(Chunk) == Exclusion::Always) {
      Entry.Source = ChunkSource::Omitted;
      continue;
    }
    const std::string_view Bytes = Tools.fetch(Chunk);
    if (isAllZeros(Bytes)) {
      Entry.Source = ChunkSource::Zeros;
      continue;
    }
    HasStrays = HasStrays || Watch.holdsStray(Bytes, Chunk.Start);
    for (const uint64_t Offset : Watch.findMovingWords(Bytes, Chunk.Start))
      Image.MovingPlaces.push_back(
          Gpu.addresses().stableValue(Chunk.Start + Offset));
    Out.add(Bytes.data(), Bytes.size());
  }
  return Image;
}

void Imager::compareStarts(const DeviceImage &Image,
                           const std::vector<Range> &Chunks, bool Force) {
  const std::vector<Digest> Digests = Tools.scanner().survey(Chunks).Digests;
  Baseline.clear();
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const ChunkImage &Entry = Image.Chunks[Index];
    const bool IsChecked = Entry.Before != Digest{};
    if (IsChecked || Entry.Source == ChunkSource::Rerun)
      Baseline[Chunks[Index].Start] = {Digests[Index], IsChecked};
    if (!IsChecked || Entry.Before == Digests[Index])
      continue;
    if (Entry.Source == ChunkSource::Rerun && Chunks[Index].Size == ChunkSize)
      throw Refusal{"a large array that no launch has changed, and that the "
                    "checkpoint therefore does not hold, has other contents"};
    if (!Force) {
      const Variable *Holder = Gpu.addresses().variableAt(Chunks[Index].Start);
      throw Refusal{(Holder ? "the device variable " + inQuotes(Holder->Name)
                            : "device memory") +
                        " has other contents before the first launch",
                    true};
    }
  }
}

void Imager::putMovingWords(const DeviceImage &Image) {
  const AddressSpace &Addresses = Gpu.addresses();
  std::set<uint64_t> Places(Image.MovingPlaces.begin(),
                            Image.MovingPlaces.end());
  for (const auto &[At, Value] : Addresses.movingWords())
    if (Places.erase(Addresses.stableValue(At)) != 0)
      Gpu.side().upload(At, &Value, sizeof Value);
  if (!Places.empty())
    throw Refusal{"an upload has a number where it had an address"};
}

void Imager::restore(const DeviceImage &Image, const Generation &From,
                     size_t &Next, bool Force) {
  const std::vector<Range> Chunks = chunksOf(Gpu);
  if (Image.Layout != layoutOf(Gpu) || Image.Chunks.size() != Chunks.size())
    throw Refusal{"the program has other allocations or device variables"};
  compareStarts(Image, Chunks, Force);
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    if (Image.Chunks[Index].Source == ChunkSource::Blob)
      Tools.restore(Chunks[Index], From, Next);
    else if (Image.Chunks[Index].Source == ChunkSource::Zeros)
      Gpu.side().zero(Chunks[Index].Start, Chunks[Index].Size);
  }
  putMovingWords(Image);
}

} // namespace cuint
