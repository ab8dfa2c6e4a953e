#include "snapshot/Snapshot.h"

#include <algorithm>
#include <cstring>

namespace cuint {
namespace {

constexpr uint64_t ChunkSize = MaxBlobSize;

void appendChunks(const Range &Bytes, std::vector<Range> &Chunks) {
  for (uint64_t Offset = 0; Offset < Bytes.Size; Offset += ChunkSize)
    Chunks.push_back(
        {Bytes.Start + Offset, std::min(ChunkSize, Bytes.Size - Offset)});
}

const ProcessMapping *mappingAt(const std::vector<ProcessMapping> &Maps,
                                uint64_t Address) {
  const auto Found =
      std::partition_point(Maps.begin(), Maps.end(), [&](const auto &Mapping) {
        return Mapping.Bytes.Start + Mapping.Bytes.Size <= Address;
      });
  return Found != Maps.end() && holds(Found->Bytes, Address) ? &*Found
                                                             : nullptr;
}

} // namespace

Snapshot::Snapshot(Device &Target, SnapshotTools &Shared,
                   PointerTraffic Pointers)
    : Gpu(Target), Tools(Shared), Traffic(std::move(Pointers)) {
  for (const auto &[Start, Size] : Gpu.arena().allocations()) {
    appendChunks({Start, Size}, Chunks);
    Layout = chain(Layout, {Start, Size});
  }
  for (const Variable &Each : Gpu.addresses().variables()) {
    appendChunks(Each.Bytes, Chunks);
    Layout = chain(Layout, {0, Each.Bytes.Size});
  }
  std::vector<ProcessMapping> Maps;
  if (Traffic.ThroughMemory)
    Maps = readProcessMappings();
  Survey Found = Tools.Scanner.survey(Chunks, Maps);
  requireNoOutsidePointers(Found, Maps);
  Before = std::move(Found.Digests);
  findMovingWords();
}

void Snapshot::findMovingWords() {
  const AddressSpace &Addresses = Gpu.addresses();
  const std::map<uint64_t, uint64_t> &Uploaded = Addresses.movingWords();
  auto *const Bytes = static_cast<char *>(Tools.Buffer.get());
  for (const Range &Chunk : Chunks) {
    const auto Begin = Uploaded.lower_bound(Chunk.Start);
    const auto End =
        Uploaded.lower_bound(Chunk.Start + Chunk.Size - (sizeof(uint64_t) - 1));
    if (Chunk.Size < sizeof(uint64_t) || Begin == End)
      continue;
    Gpu.side().download(Bytes, Chunk.Start, Chunk.Size);
    for (auto Next = Begin; Next != End; ++Next) {
      const auto [At, Value] = *Next;
      if (std::memcmp(Bytes + (At - Chunk.Start), &Value, sizeof Value) != 0)
        continue;
      const MovingWord Word{Addresses.stableValue(At), Value,
                            Addresses.stableValue(Value)};
      // The distance between two host addresses can be an input.
      if (Word.Meaning != 0 || !Traffic.Measured)
        Moving[Word.Place] = {At, Word};
      Traffic.HostPointers.push_back(Value);
    }
  }
}

void Snapshot::exchangeMovingWords(const Checkpoint &Saved, bool ToSaved) {
  for (const MovingWord &Then : Saved.MovingWords) {
    const auto Found = Moving.find(Then.Place);
    if (Found == Moving.end() || Found->second.Word.Meaning != Then.Meaning)
      continue;
    const auto &[At, Now] = Found->second;
    uint64_t Held = 0;
    Gpu.side().download(&Held, At, sizeof Held);
    // The launch may have overwritten it.
    if (Held == (ToSaved ? Now : Then).Value)
      Gpu.side().upload(At, &(ToSaved ? Then : Now).Value, sizeof Held);
  }
}

void Snapshot::requireNoOutsidePointers(
    const Survey &Found, const std::vector<ProcessMapping> &Maps) const {
  const auto Reject = [](const std::string &What) {
    throw Failure("it follows pointers in device memory, where there are " +
                  What + ", which checkpoints do not hold");
  };
  if (Found.Overflowed)
    Reject("too many values that could point at other kinds of memory");
  for (const uint64_t Word : Found.Suspects) {
    const MemoryKind Kind = Gpu.addresses().kindOf(Word);
    const ProcessMapping *Mapping = mappingAt(Maps, Word);
    const bool Reachable =
        Kind != MemoryKind::Unknown ||
        (Gpu.reachesHostMemory() && Mapping && Mapping->IsHostMemory);
    if (Kind == MemoryKind::Unknown &&
        Gpu.addresses().isNearOutsideMemory(Word))
      Reject("pointers near managed or pinned memory");
    if (Reachable && Kind != MemoryKind::Variable)
      Reject(std::string("pointers to ") + describe(Kind));
  }
}

bool Snapshot::pointsAtMovingMemory(const std::vector<Range> &Changed) {
  if (!Traffic.ThroughMemory)
    return false;
  const std::vector<ProcessMapping> Maps = readProcessMappings();
  const Survey Found = Tools.Scanner.survey(Changed, Maps);
  const auto Moves = [&](uint64_t Word) {
    return Gpu.addresses().kindOf(Word) != MemoryKind::Unknown ||
           std::any_of(Traffic.HostPointers.begin(), Traffic.HostPointers.end(),
                       [&](uint64_t Argument) {
                         return mappingAt(Maps, Argument) ==
                                mappingAt(Maps, Word);
                       });
  };
  return Found.Overflowed ||
         std::any_of(Found.Suspects.begin(), Found.Suspects.end(), Moves);
}

Digest Snapshot::movingAddresses() const {
  Digest Addresses = digestOf("addresses");
  for (const Variable &Each : Gpu.addresses().variables())
    Addresses = chain(Addresses, {Each.Bytes.Start, 0});
  for (const uint64_t Pointer : Traffic.HostPointers)
    Addresses = chain(Addresses, {Pointer, 0});
  return Addresses;
}

void Snapshot::save(const Range &Mask, BlobWriter &Out, Checkpoint &Saved) {
  const std::vector<Digest> Now = Tools.Scanner.survey(Chunks).Digests;
  std::vector<Range> Changed;
  Saved.StoredChunks.clear();
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    if (Now[Index] != Before[Index]) {
      Changed.push_back(Chunks[Index]);
      Saved.StoredChunks.push_back(Index);
    }
  Saved.Layout = Layout;
  Saved.ChunksBefore = Before;
  Saved.MovingWords.clear();
  for (const auto &[Place, Live] : Moving)
    Saved.MovingWords.push_back(Live.Word);
  Saved.BoundAddresses =
      pointsAtMovingMemory(Changed) ? movingAddresses() : Digest{};

  appendChunks(Mask, Changed);
  for (const Range &Chunk : Changed) {
    Gpu.side().download(Tools.Buffer.get(), Chunk.Start, Chunk.Size);
    Out.add(Tools.Buffer.get(), Chunk.Size);
  }
}

MemoryMatch Snapshot::compare(const Checkpoint &Saved) {
  if (Saved.Layout != Layout || Saved.ChunksBefore.size() != Before.size())
    return MemoryMatch::OtherLayout;
  std::vector<Digest> Ours = Before;
  if (!Saved.MovingWords.empty()) {
    exchangeMovingWords(Saved, true);
    Ours = Tools.Scanner.survey(Chunks).Digests;
    exchangeMovingWords(Saved, false);
  }
  if (Ours == Saved.ChunksBefore)
    return MemoryMatch::Same;
  for (const uint64_t Index : Saved.StoredChunks)
    Ours[Index] = Saved.ChunksBefore[Index];
  // Small allocations are where noise such as padding lives.
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    if (Ours[Index] != Saved.ChunksBefore[Index] &&
        Chunks[Index].Size == ChunkSize)
      return MemoryMatch::LargeInputsDiffer;
  return MemoryMatch::Differs;
}

bool Snapshot::addressesMoved(const Checkpoint &Saved) const {
  return Saved.BoundAddresses != Digest{} &&
         Saved.BoundAddresses != movingAddresses();
}

void Snapshot::restore(const Checkpoint &Saved, const Generation &Data,
                       const Range &Mask) {
  std::vector<Range> Targets;
  Targets.reserve(Data.blobs().size());
  for (const uint64_t Index : Saved.StoredChunks)
    Targets.push_back(Chunks.at(Index));
  appendChunks(Mask, Targets);
  for (size_t Index = 0; Index < Targets.size(); ++Index) {
    const Range &Chunk = Targets[Index];
    Data.read(Index, Tools.Buffer.get(), Chunk.Size);
    Gpu.side().upload(Chunk.Start, Tools.Buffer.get(), Chunk.Size);
  }
  exchangeMovingWords(Saved, false);
}

} // namespace cuint
