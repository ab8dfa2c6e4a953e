#include "snapshot/Snapshot.h"

#include <algorithm>
#include <cstring>

namespace cuint {

Snapshot::Snapshot(Device &Target, SnapshotTools &Shared,
                   PointerTraffic Pointers)
    : Gpu(Target), Tools(Shared), Traffic(std::move(Pointers)),
      Chunks(chunksOf(Target)) {
  std::vector<ProcessMapping> Maps;
  if (Traffic.ThroughMemory)
    Maps = readProcessMappings();
  Survey Found = Tools.scanner().survey(Chunks, Maps);
  requireNoOutsidePointers(Found, Maps);
  Before = std::move(Found.Digests);
  findMovingWords();
}

void Snapshot::findMovingWords() {
  const AddressSpace &Addresses = Gpu.addresses();
  const std::map<uint64_t, uint64_t> &Uploaded = Addresses.movingWords();

  for (const Range &Chunk : Chunks) {
    const auto Begin = Uploaded.lower_bound(Chunk.Start);
    const auto End =
        Uploaded.lower_bound(Chunk.Start + Chunk.Size - (sizeof(uint64_t) - 1));
    if (Chunk.Size < sizeof(uint64_t) || Begin == End)
      continue;
    const char *const Bytes = Tools.fetch(Chunk).data();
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

void Snapshot::exchangeMovingWords(const RedoState &Saved, bool ToSaved) {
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
  const Survey Found = Tools.scanner().survey(Changed, Maps);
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
  for (const Variable &Each : Gpu.addresses().variables(Gpu.slot()))
    Addresses = chain(Addresses, {Each.Bytes.Start, 0});
  for (const uint64_t Pointer : Traffic.HostPointers)
    Addresses = chain(Addresses, {Pointer, 0});
  return Addresses;
}

size_t Snapshot::gateCount() const {
  const std::vector<Variable> &All = Gpu.addresses().variables(Gpu.slot());
  return std::count_if(All.begin(), All.end(), [](const Variable &Each) {
    return Each.Bytes.Size == 0;
  });
}

Digest Snapshot::layoutWith(size_t Gates) const {
  Digest Layout;
  for (const auto &[Start, Size] : Gpu.arena().allocations())
    Layout = chain(Layout, {Start, Size});
  for (const Variable &Each : Gpu.addresses().variables(Gpu.slot())) {
    if (Each.Bytes.Size == 0 && Gates == 0)
      continue;
    Gates -= Each.Bytes.Size == 0 ? 1 : 0;
    Layout = chain(Layout, {0, Each.Bytes.Size});
  }
  return Layout;
}

bool Snapshot::hasLayout(const Digest &Wanted) const {
  // A build by an earlier release has no gate in a file whose kernels are all a
  // library's.
  for (size_t Gates = gateCount() + 1; Gates-- > 0;)
    if (layoutWith(Gates) == Wanted)
      return true;
  return false;
}

void Snapshot::save(const Range &Mask, BlobWriter &Out, RedoState &Saved) {
  const std::vector<Digest> Now = Tools.scanner().survey(Chunks).Digests;
  std::vector<Range> Changed;
  Saved.StoredChunks.clear();
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    if (Now[Index] != Before[Index]) {
      Changed.push_back(Chunks[Index]);
      Saved.StoredChunks.push_back(Index);
    }
  Saved.Layout = layoutWith(gateCount());
  Saved.ChunksBefore = Before;
  Saved.MovingWords.clear();
  for (const auto &[Place, Live] : Moving)
    Saved.MovingWords.push_back(Live.Word);
  Saved.BoundAddresses =
      pointsAtMovingMemory(Changed) ? movingAddresses() : Digest{};

  for (const Range &Chunk : Changed)
    Tools.save(Chunk, Out);
  Tools.save(Mask, Out);
}

MemoryMatch Snapshot::compare(const RedoState &Saved) {
  if (!hasLayout(Saved.Layout) || Saved.ChunksBefore.size() != Before.size())
    return MemoryMatch::OtherLayout;
  std::vector<Digest> Ours = Before;
  if (!Saved.MovingWords.empty()) {
    exchangeMovingWords(Saved, true);
    Ours = Tools.scanner().survey(Chunks).Digests;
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

bool Snapshot::addressesMoved(const RedoState &Saved) const {
  return Saved.BoundAddresses != Digest{} &&
         Saved.BoundAddresses != movingAddresses();
}

void Snapshot::restore(const RedoState &Saved, const Generation &Data,
                       const Range &Mask) {
  size_t Next = 0;
  for (const uint64_t Index : Saved.StoredChunks)
    Tools.restore(Chunks.at(Index), Data, Next);
  Tools.restore(Mask, Data, Next);
  exchangeMovingWords(Saved, false);
}

} // namespace cuint
