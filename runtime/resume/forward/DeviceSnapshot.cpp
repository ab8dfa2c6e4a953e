#include "resume/forward/DeviceSnapshot.h"

#include "support/Algorithms.h"

namespace cuint {

Digest DeviceSnapshot::digestOfVariable(const Variable &Which) {
  Digest Content;
  for (const Range &Chunk : chunksOf(Which.Bytes))
    Content =
        chain(Content, Scanner.stableDigest(Tools.fetch(Chunk), Chunk.Start));
  return Content;
}

void DeviceSnapshot::takeBaseline() {
  const std::vector<Range> Chunks = chunksOf(Gpu);
  const std::vector<Digest> Digests = Tools.scanner().scan(Chunks).Digests;
  Baseline.clear();
  Scanner.refresh();
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const Range &Chunk = Chunks[Index];
    // Initialisers can put addresses in variables, and copies can take them
    // elsewhere.
    const bool MayMove =
        Chunk.Size < ChunkSize || !Arena::contains(Chunk.Start);
    if (!Gpu.addresses().hasMovingWords(Chunk))
      Baseline[Chunk.Start] = {
          Digests[Index],
          !MayMove || !Scanner.mayHoldStray(Chunk.Start) ||
              !Scanner.holdsStray(Tools.fetch(Chunk), Chunk.Start)};
  }
}

void DeviceSnapshot::noteUpload(const Range &Bytes, const Range &Allocation,
                                uint64_t Call) {
  const uint64_t End = Bytes.Start + Bytes.Size;
  const uint64_t First =
      Bytes.Start - (Bytes.Start - Allocation.Start) % ChunkSize;
  forget({First, End - First});
  std::vector<Range> Chunks;
  for (uint64_t Next = First; Next + ChunkSize <= End; Next += ChunkSize)
    if (Next >= Bytes.Start)
      Chunks.push_back({Next, ChunkSize});
  const std::vector<Digest> Digests = Tools.scanner().scan(Chunks).Digests;
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    Baseline[Chunks[Index].Start] = {Digests[Index], true, Call};
}

void DeviceSnapshot::forget(const Range &Bytes) {
  Baseline.erase(Baseline.lower_bound(Bytes.Start),
                 Baseline.lower_bound(Bytes.Start + Bytes.Size));
}

ChunkScan DeviceSnapshot::look(const std::vector<Range> &Chunks) {
  Scanner.refresh();
  // Reading the mappings takes longer than fetching a few small chunks.
  const bool InArena = Scanner.mayHoldStray(Arena::Base);
  const auto MayHold = [&](const Range &Chunk) {
    return Arena::contains(Chunk.Start) ? InArena
                                        : Scanner.mayHoldStray(Chunk.Start);
  };
  size_t Doubtful = 0;
  uint64_t Bytes = 0;
  for (const Range &Chunk : Chunks)
    if (MayHold(Chunk)) {
      ++Doubtful;
      Bytes += Chunk.Size;
    }
  const bool Searches = Doubtful > 16 || Bytes > ChunkSize;
  ChunkScan Found =
      Tools.scanner().scan(Chunks, Searches ? Scanner.homesOfStrays()
                                            : std::vector<ProcessMapping>{});
  // Two small numbers side by side often fall in what the driver has reserved.
  const bool AllAreNumbers =
      !Found.Overflowed && !anyOf(Found.Suspects, [&](uint64_t Word) {
        return Scanner.mayBeStrayNear(Word);
      });
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    // The scan takes words as they lie from the start of the chunk.
    Found.HasSuspect[Index] =
        MayHold(Chunks[Index]) &&
        (!Searches || Chunks[Index].Start % sizeof(uint64_t) != 0 ||
         (Found.HasSuspect[Index] && !AllAreNumbers));
  return Found;
}

bool DeviceSnapshot::mayHoldAddresses(const Range &Bytes) {
  if (!Scanner.mayHoldStray(Bytes.Start))
    return false;
  return isAmong(true, look(chunksOf(Bytes)).HasSuspect) ||
         Gpu.addresses().hasMovingWords(Bytes);
}

DeviceSnapshot::Plan DeviceSnapshot::plan() const {
  Plan Made{chunksOf(Gpu), {Gpu.slot(), layoutOf(Gpu), {}, {}, {}}, {}, {}};
  Made.Image.Chunks.resize(Made.Chunks.size());
  Made.Priors.reserve(Made.Chunks.size());
  for (const Range &Chunk : Made.Chunks) {
    const auto Known = Baseline.find(Chunk.Start);
    Made.Priors.push_back(
        {Known == Baseline.end() ? std::nullopt : std::optional(Known->second),
         Gpu.addresses().hasMovingWords(Chunk),
         Gpu.addresses().exclusions().of(Chunk) == Exclusion::Always});
  }
  return Made;
}

DeviceImage DeviceSnapshot::save(Plan &Made, BlobWriter &Out, bool &HasStrays) {
  auto &[Chunks, Image, Priors, Found] = Made;
  Found = look(Chunks);
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const Range &Chunk = Chunks[Index];
    ChunkImage &Entry = Image.Chunks[Index];
    const auto &[Known, HasMovingWords, IsLeftOut] = Priors[Index];
    if (Known) {
      const auto &[Content, Repeats, Upload] = *Known;
      const bool IsSame = Content == Found.Digests[Index] && !HasMovingWords;
      if (Repeats && (IsSame || Upload == 0))
        Entry = {ChunkSource::Blob, Content, Upload};
      if (IsSame) {
        Entry.Source = ChunkSource::Rerun;
        continue;
      }
    }
    if (IsLeftOut) {
      Entry.Source = ChunkSource::Omitted;
      continue;
    }
    if (!Found.HasData[Index]) {
      Entry.Source = ChunkSource::Zeros;
      continue;
    }
    if (HasMovingWords || (Found.HasSuspect[Index] && !HasStrays)) {
      const std::string_view Bytes = Tools.fetch(Chunk);
      HasStrays = HasStrays || Scanner.holdsStray(Bytes, Chunk.Start);
      for (const uint64_t Offset :
           Gpu.addresses().findMovingWords(Bytes, Chunk.Start))
        Image.MovingPlaces.push_back(
            Gpu.addresses().stableValue(Chunk.Start + Offset));
    }
    Tools.save(Chunk, Found.Digests[Index], Out);
  }
  return std::move(Image);
}

void DeviceSnapshot::compareStarts(const DeviceImage &Image,
                                   const std::vector<Range> &Chunks,
                                   bool Force) {
  const std::vector<Digest> Digests = Tools.scanner().scan(Chunks).Digests;
  Baseline.clear();
  for (size_t Index = 0; Index < Chunks.size(); ++Index) {
    const ChunkImage &Entry = Image.Chunks[Index];
    const bool IsChecked = Entry.Before != Digest{};
    if (IsChecked || Entry.Source == ChunkSource::Rerun)
      Baseline[Chunks[Index].Start] = {Digests[Index], IsChecked, Entry.Upload};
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

void DeviceSnapshot::putMovingWords(const DeviceImage &Image) {
  const AddressSpace &Addresses = Gpu.addresses();
  std::set<uint64_t> Places(Image.MovingPlaces.begin(),
                            Image.MovingPlaces.end());
  std::vector<SnapshotTools::WordChange> Changes;
  for (const auto &[At, Value] : Addresses.movingWords())
    if (Places.erase(Addresses.stableValue(At)) != 0)
      Changes.push_back({At, std::nullopt, Value});
  Tools.changeWords(std::move(Changes));
  if (!Places.empty())
    throw Refusal{"an upload has a number where it had an address"};
}

void DeviceSnapshot::restore(const DeviceImage &Image, const Generation &From,
                             size_t &Next, bool Force) {
  const std::vector<Range> Chunks = chunksOf(Gpu);
  if (Image.Layout != layoutOf(Gpu) || Image.Chunks.size() != Chunks.size())
    throw Refusal{"the program has other allocations or device variables"};
  compareStarts(Image, Chunks, Force);
  Tools.restore(Image, Chunks, From, Next);
  putMovingWords(Image);
}

} // namespace cuint
