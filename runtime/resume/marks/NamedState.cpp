#include "resume/marks/NamedState.h"

#include "device/Words.h"
#include "support/Algorithms.h"

#include <algorithm>

namespace cuint {

void NamedState::add(const std::string &Name, const Range &Bytes) {
  for (const Piece &Each : Pieces)
    if (Each.Name == Name)
      throw Failure("the name is taken");
  if (Bytes.Size != 0 &&
      (Bytes.Start == 0 || Bytes.Size >> 48 != 0 ||
       Arena::contains(Bytes.Start) || !isReadable(Bytes.Start) ||
       !isReadable(Bytes.Start + Bytes.Size - 1)))
    throw Failure(
        "that is not host memory; to name a pointer, give its address");
  Pieces.push_back({Name, Bytes, {}});
}

std::vector<StateName> NamedState::names() const {
  std::vector<StateName> Names;
  Names.reserve(Pieces.size());
  for (const Piece &Each : Pieces)
    Names.push_back({Each.Name, Each.Bytes.Size});
  return Names;
}

std::vector<Range> NamedState::ranges() const {
  std::vector<Range> All;
  All.reserve(Pieces.size());
  for (const Piece &Each : Pieces)
    All.push_back(Each.Bytes);
  return All;
}

std::string NamedState::nameAt(uint64_t Address) const {
  for (const Piece &Each : Pieces)
    if (holds(Each.Bytes, Address))
      return Each.Name;
  return "";
}

bool NamedState::covers(const Range &Bytes) const {
  return anyOf(Pieces,
               [&](const Piece &Each) { return holds(Each.Bytes, Bytes); });
}

Digest NamedState::digest() const {
  Digest All;
  for (const Piece &Each : Pieces)
    All = chain(All, digestOf(pointerTo(Each.Bytes.Start), Each.Bytes.Size));
  return All;
}

void NamedState::addTo(RelocationTable &FirstMark) const {
  for (const Piece &Each : Pieces)
    FirstMark.addHost(Each.Bytes);
}

std::vector<uint64_t> NamedState::devicePointers() const {
  std::vector<uint64_t> Found;
  for (const Piece &Each : Pieces)
    forEachWord({pointerTo<char>(Each.Bytes.Start), Each.Bytes.Size},
                Each.Bytes.Start, [&](uint64_t Word, size_t) {
                  if (Arena::contains(Word))
                    Found.push_back(Word);
                });
  std::sort(Found.begin(), Found.end());
  return Found;
}

void NamedState::copy() {
  for (Piece &Each : Pieces)
    Each.Copy.assign(pointerTo<char>(Each.Bytes.Start), Each.Bytes.Size);
}

void NamedState::dropCopy() {
  for (Piece &Each : Pieces)
    std::string().swap(Each.Copy);
}

template <typename Callable>
void NamedState::forEachChunk(Callable Visit) const {
  size_t Index = 0;
  for (const Piece &Each : Pieces)
    for (const Range &Chunk : chunksOf(Each.Bytes))
      Visit(Each, Chunk, Index++);
}

std::string NamedState::save(const RelocationTable &FirstMark, BlobWriter &Out,
                             std::vector<Relocation> &Words) const {
  constexpr uint64_t LargestRecord = 64 << 10;
  std::string WithStray;
  Words.clear();
  forEachChunk([&](const Piece &Each, const Range &Chunk, size_t Index) {
    const std::string_view Bytes(
        Each.Copy.empty() ? pointerTo<char>(Chunk.Start)
                          : &Each.Copy[Chunk.Start - Each.Bytes.Start],
        Chunk.Size);
    if (!FirstMark.relocate(Bytes, Chunk.Start, Index,
                            Each.Bytes.Size <= LargestRecord
                                ? Author::HostRecord
                                : Author::HostArray,
                            Words))
      WithStray = inQuotes(Each.Name);
    Out.add(Bytes);
  });
  return WithStray;
}

void NamedState::restore(RelocationTable &FirstMark, const Generation &From,
                         const std::vector<Relocation> &Words) {
  std::string Bytes;
  forEachChunk([&](const Piece &, const Range &Chunk, size_t Index) {
    Bytes.resize(Chunk.Size);
    readBlob(From, Index, Bytes.data(), Chunk.Size);
    FirstMark.apply(Words, Index, Bytes.data(), Chunk);
    // A constant that is named only to be checked may be read-only.
    if (std::memcmp(pointerTo(Chunk.Start), Bytes.data(), Chunk.Size) != 0)
      Bytes.copy(pointerTo<char>(Chunk.Start), Chunk.Size);
  });
}

} // namespace cuint
