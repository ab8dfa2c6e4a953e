#include "resume/redo/LaunchDelta.h"

#include "device/Words.h"
#include "support/Algorithms.h"

#include <cstring>
#include <utility>

namespace cuint {

LaunchDelta::LaunchDelta(Device &Target, SnapshotTools &Shared,
                         PointerTraffic Pointers, bool FollowsJump)
    : Gpu(Target), Tools(Shared), Traffic(std::move(Pointers)),
      AfterJump(FollowsJump), HoldsRegions(Traffic.ReachesRegions) {
  std::vector<ProcessMapping> Maps;
  ChunkScan Found = look(Maps);
  if (!Traffic.ThroughMemory)
    return;
  if (!HoldsRegions && anyOf(Found.Suspects, [&](uint64_t Word) {
        return Gpu.addresses().regions().contains(Word);
      })) {
    HoldsRegions = true;
    Found = look(Maps);
  }
  requireNoOutsidePointers(Found, Maps);
}

ChunkScan LaunchDelta::look(std::vector<ProcessMapping> &Maps) {
  Chunks = chunksOf(Gpu, HoldsRegions);
  FirstRegionChunk = HoldsRegions ? chunksOf(Gpu).size() : Chunks.size();
  if (Traffic.ThroughMemory || HoldsRegions)
    Maps = readProcessMappings();
  ChunkScan Found = Tools.scanner().scan(Chunks, Maps);
  Before = std::move(Found.Digests);
  Traffic.HostPointers.resize(Traffic.HostPointers.size() - UploadedPointers);
  UploadedPointers = 0;
  Moving.clear();
  findUploadedWords();
  if (Found.Overflowed || !Found.Suspects.empty())
    findWordsInRegions(Maps);
  return Found;
}

uint64_t LaunchDelta::stableValue(uint64_t Address) const {
  const uint64_t Value = Gpu.addresses().stableValue(Address);
  return Value == 0 && HoldsRegions
             ? Gpu.addresses().regions().stableValue(Address)
             : Value;
}

Exclusion LaunchDelta::exclusionOf(size_t Chunk) const {
  const Exclusion When = Gpu.addresses().exclusions().of(Chunks[Chunk]);
  return When == Exclusion::AtMarks && !AfterJump ? Exclusion::Never : When;
}

void LaunchDelta::addMovingWord(uint64_t At, uint64_t Value) {
  const MovingWord Word{stableValue(At), Value, stableValue(Value)};
  // The distance between two host addresses can be an input.
  if (Word.Meaning != 0 || !Traffic.Measured)
    Moving[Word.Place] = {At, Word};
}

ForeignAddresses LaunchDelta::addressFinder() const {
  ForeignAddresses Finder(Gpu, HoldsRegions && Traffic.ThroughMemory);
  for (const auto &[Place, Live] : Moving)
    Finder.addGiven(Live.Word.Value);
  return Finder;
}

// The host writes regions directly, so no upload tells of addresses in them.
void LaunchDelta::findWordsInRegions(const std::vector<ProcessMapping> &Maps) {
  constexpr size_t MaxWords = 1 << 17;
  for (size_t Index = FirstRegionChunk; Index < Chunks.size(); ++Index) {
    const uint64_t At = Chunks[Index].Start;
    anyWord(Tools.fetch(Chunks[Index]), At, [&](uint64_t Word, size_t Offset) {
      if (couldBeHostAddress(Word))
        if (const ProcessMapping *Mapping = mappingAt(Maps, Word);
            Mapping && (Mapping->IsHostMemory || stableValue(Word) != 0))
          addMovingWord(At + Offset, Word);
      return Moving.size() >= MaxWords;
    });
  }
}

void LaunchDelta::findUploadedWords() {
  const AddressSpace &Addresses = Gpu.addresses();
  for (const Range &Chunk : Chunks) {
    if (!Addresses.hasMovingWords(Chunk))
      continue;
    for (const uint64_t Offset :
         Addresses.findMovingWords(Tools.fetch(Chunk), Chunk.Start)) {
      const uint64_t Value = Addresses.movingWords().at(Chunk.Start + Offset);
      addMovingWord(Chunk.Start + Offset, Value);
      // The digest of these pointers is part of the format, and leaves out
      // managed memory that the launch cannot reach.
      if (!HoldsRegions && Addresses.kindOf(Value) == MemoryKind::Managed)
        continue;
      Traffic.HostPointers.push_back(Value);
      ++UploadedPointers;
    }
  }
}

void LaunchDelta::exchangeMovingWords(const RedoState &Saved, bool ToSaved) {
  std::vector<SnapshotTools::WordChange> Changes;
  for (const MovingWord &Then : Saved.MovingWords) {
    const auto Found = Moving.find(Then.Place);
    if (Found == Moving.end() || Found->second.Word.Meaning != Then.Meaning)
      continue;
    const auto &[At, Now] = Found->second;
    // The launch may have overwritten it.
    Changes.push_back(
        {At, (ToSaved ? Now : Then).Value, (ToSaved ? Then : Now).Value});
  }
  Tools.changeWords(std::move(Changes));
}

void LaunchDelta::requireNoOutsidePointers(
    const ChunkScan &Found, const std::vector<ProcessMapping> &Maps) const {
  const auto Reject = [](const std::string &What) {
    throw Failure("it follows pointers in device memory, where there are " +
                  What + ", which checkpoints do not hold");
  };
  if (Found.Overflowed)
    Reject("too many values that could point at other kinds of memory");
  const auto RejectIfReserved = [&](uint64_t Word) {
    const ProcessMapping *Mapping = mappingAt(Maps, Word);
    if (Traffic.HasUnseenMemory && Mapping && !Mapping->IsHostMemory)
      Reject("values among the addresses that the driver has reserved");
  };
  for (const uint64_t Word : Traffic.UnknownWords)
    RejectIfReserved(Word);
  for (const uint64_t Word : Found.Suspects) {
    if (Gpu.addresses().regions().contains(Word))
      continue;
    const MemoryKind Kind = Gpu.addresses().kindOf(Word);
    const ProcessMapping *Mapping = mappingAt(Maps, Word);
    const bool Reachable =
        Kind != MemoryKind::Unknown ||
        (Gpu.reachesHostMemory() && Mapping && Mapping->IsHostMemory);
    if (Kind == MemoryKind::Unknown &&
        Gpu.addresses().isNearOutsideMemory(Word))
      Reject("pointers near managed or pinned memory");
    if (Kind == MemoryKind::Unknown)
      RejectIfReserved(Word);
    if (Reachable && Kind != MemoryKind::Variable)
      Reject(std::string("pointers to ") + describe(Kind));
  }
}

bool LaunchDelta::pointsAtMovingMemory(const std::vector<Range> &Changed) {
  if (!Traffic.ThroughMemory)
    return false;
  const std::vector<ProcessMapping> Maps = readProcessMappings();
  const ChunkScan Found = Tools.scanner().scan(Changed, Maps);
  std::set<const ProcessMapping *> Given;
  for (const uint64_t Pointer : Traffic.HostPointers)
    Given.insert(mappingAt(Maps, Pointer));
  for (const auto &[Place, Live] : Moving)
    Given.insert(mappingAt(Maps, Live.Word.Value));
  const auto Moves = [&](uint64_t Word) {
    return stableValue(Word) != 0 ||
           Gpu.addresses().kindOf(Word) != MemoryKind::Unknown ||
           Given.count(mappingAt(Maps, Word)) != 0;
  };
  if (Found.Overflowed)
    return true;
  if (!anyOf(Found.Suspects, Moves))
    return false;
  // A restore puts right those that were there before the launch.
  const auto IsNew = [&](uint64_t Word, uint64_t At) {
    const auto Old = Moving.find(stableValue(At));
    return Old == Moving.end() || Old->second.Word.Value != Word;
  };
  return anyOf(Changed, [&](const Range &Chunk) {
    return anyWord(Tools.fetch(Chunk), Chunk.Start,
                   [&](uint64_t Word, size_t Offset) {
                     return couldBeAddress(Word) && mappingAt(Maps, Word) &&
                            IsNew(Word, Chunk.Start + Offset) && Moves(Word);
                   });
  });
}

Digest LaunchDelta::movingAddresses() const {
  Digest Addresses = digestOf("addresses");
  for (const Variable &Each : Gpu.addresses().variables(Gpu.slot()))
    Addresses = chain(Addresses, {Each.Bytes.Start, 0});
  for (const uint64_t Pointer : Traffic.HostPointers)
    Addresses = chain(Addresses, {Pointer, 0});
  if (!HoldsRegions)
    return Addresses;
  Addresses = chain(Addresses, {Gpu.addresses().regions().fingerprint(), 0});
  for (const auto &[Place, Live] : Moving)
    Addresses = chain(Addresses, {Live.Word.Value, 0});
  return Addresses;
}

Digest LaunchDelta::layout() const {
  Digest Layout;
  for (const auto &[Start, Size] : Gpu.arena().allocations())
    Layout = chain(Layout, {Start, Size});
  for (const Variable &Each : Gpu.addresses().variables(Gpu.slot()))
    Layout = chain(Layout, {0, Each.Bytes.Size});
  return HoldsRegions ? withRegions(Layout, Gpu.addresses().regions()) : Layout;
}

void LaunchDelta::save(BlobWriter &Out, RedoState &Saved) {
  const std::vector<Digest> Now = Tools.scanner().scan(Chunks).Digests;
  std::vector<Range> Changed;
  Saved.StoredChunks.clear();
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    // Scratch space differs in a rerun that has jumped, so it is all stored.
    if (const Exclusion When = exclusionOf(Index);
        When == Exclusion::AtMarks ||
        (When == Exclusion::Never && Now[Index] != Before[Index])) {
      Changed.push_back(Chunks[Index]);
      Saved.StoredChunks.push_back(Index);
    }
  Saved.Layout = layout();
  Saved.HoldsRegions = HoldsRegions;
  Saved.ChunksBefore = Before;
  Saved.MovingWords.clear();
  for (const auto &[Place, Live] : Moving)
    Saved.MovingWords.push_back(Live.Word);
  Saved.BoundAddresses =
      pointsAtMovingMemory(Changed) ? movingAddresses() : Digest{};

  for (const uint64_t Index : Saved.StoredChunks)
    Tools.save(Chunks[Index], Now[Index], Out);
}

MemoryMatch LaunchDelta::compare(const RedoState &Saved) {
  // A number may have looked like a pointer to a region in one run only.
  if (std::vector<ProcessMapping> Maps;
      std::exchange(HoldsRegions, Saved.HoldsRegions) != Saved.HoldsRegions)
    look(Maps);
  if (Saved.Layout != layout() || Saved.ChunksBefore.size() != Before.size())
    return MemoryMatch::OtherLayout;
  std::vector<Digest> Ours = Before;
  if (!Saved.MovingWords.empty()) {
    exchangeMovingWords(Saved, true);
    Ours = Tools.scanner().scan(Chunks).Digests;
    exchangeMovingWords(Saved, false);
  }
  for (size_t Index = 0; Index < Chunks.size(); ++Index)
    // What is left out may still be an input, but a jump does not restore it.
    if (AfterJump && exclusionOf(Index) != Exclusion::Never)
      Ours[Index] = Saved.ChunksBefore[Index];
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

bool LaunchDelta::addressesMoved(const RedoState &Saved) const {
  return Saved.BoundAddresses != Digest{} &&
         Saved.BoundAddresses != movingAddresses();
}

void LaunchDelta::restore(const RedoState &Saved, const Generation &Data,
                          size_t &Next) {
  std::vector<Placement> Wanted;
  Wanted.reserve(Saved.StoredChunks.size());
  for (const uint64_t Index : Saved.StoredChunks)
    Wanted.push_back({Chunks.at(Index), Next++});
  Tools.loader().load(Data, Wanted);
  exchangeMovingWords(Saved, false);
}

} // namespace cuint
