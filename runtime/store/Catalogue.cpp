#include "store/Catalogue.h"
#include "support/Algorithms.h"

#include <algorithm>

namespace cuint {
namespace {

/// A resume has all shared files open at once.
constexpr size_t MaxSharedFiles = 100;

} // namespace

Catalogue::Catalogue(const std::vector<Blob> &Blobs, BytesByFile FileSizes)
    : Sizes(std::move(FileSizes)) {
  EntryByContent.reserve(Blobs.size());
  for (const Blob &Part : Blobs) {
    size_t Entry = find(Part.Content, Part.Size, Absent);
    // A second copy of the same bytes is no waste: the manifest names it.
    if (Entry == Absent || Entries[Entry].Writer != Part.Writer ||
        Entries[Entry].Offset != Part.Offset) {
      Entry = Entries.size();
      Entries.push_back(Part);
      EntryByContent.emplace(Part.Content, Entry);
    }
    EntryByIndex.push_back(Entry);
  }
}

size_t Catalogue::find(const Digest &Content, uint64_t Size,
                       size_t Guess) const {
  if (Content == Digest{})
    return Absent;
  if (Guess >= Entries.size() || Entries[Guess].Content != Content)
    Guess = valueOr(EntryByContent, Content, Absent);
  return Guess != Absent && Entries[Guess].Size == Size ? Guess : Absent;
}

size_t Catalogue::entryOf(size_t Index) const {
  return Index < EntryByIndex.size() ? EntryByIndex[Index] : Absent;
}

std::vector<Blob> Catalogue::blobsIn(uint64_t Number) const {
  std::vector<Blob> Found;
  for (const Blob &Part : Entries)
    if (Part.Writer == Number)
      Found.push_back(Part);
  return Found;
}

std::vector<Range> Catalogue::wasteIn(uint64_t Number) const {
  std::set<std::pair<uint64_t, uint64_t>> Used{{Sizes.at(Number), 0}};
  for (const Blob &Part : blobsIn(Number))
    Used.emplace(Part.Offset, Part.Size);
  std::vector<Range> Gaps;
  uint64_t End = 0;
  for (const auto &[Offset, Size] : Used) {
    if (Offset > End)
      Gaps.push_back({End, Offset - End});
    End = std::max(End, Offset + Size);
  }
  return Gaps;
}

std::set<uint64_t> Catalogue::chooseFiles(const BytesByFile &Wanted,
                                          const std::set<uint64_t> &Needed,
                                          uint64_t Total, uint64_t Room) const {
  // A small generation stands alone, so that damage to one file costs only it.
  std::vector<uint64_t> Optional;
  for (const auto &[Number, Bytes] : Wanted)
    if (Bytes >= MaxBlobSize && Needed.count(Number) == 0)
      Optional.push_back(Number);
  sortBy(Optional,
         [&](uint64_t Number) { return UINT64_MAX - Wanted.at(Number); });
  Optional.resize(std::min(Optional.size(), MaxSharedFiles));

  // A file is removed only as a whole, so what has been replaced in it is
  // waste. There must still be room to write a generation that shares nothing.
  const uint64_t MostWaste =
      Room < 2 * Total ? Total : std::min(Total, Room - 2 * Total);
  sortBy(Optional, [&](uint64_t Number) {
    return -static_cast<double>(Wanted.at(Number)) / Sizes.at(Number);
  });
  std::set<uint64_t> Chosen = Needed;
  uint64_t Waste = 0;
  for (const uint64_t Number : Optional) {
    Waste += Sizes.at(Number) - std::min(Sizes.at(Number), Wanted.at(Number));
    if (Waste <= MostWaste)
      Chosen.insert(Number);
  }
  return Chosen;
}

} // namespace cuint
