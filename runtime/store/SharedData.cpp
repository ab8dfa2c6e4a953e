#include "store/SharedData.h"

#include "support/Trace.h"

#include <numeric>
#include <utility>

namespace cuint {

std::vector<size_t> indicesOf(const Generation &Whole) {
  std::vector<size_t> Indices(Whole.Blobs.size());
  std::iota(Indices.begin(), Indices.end(), 0);
  return Indices;
}

void SharedData::adopt(const Generation &Newest, BytesByFile Sizes) {
  LastGood = Newest.Number;
  RetiredBytes = 0;
  for (const auto &[Number, Size] : files())
    RetiredBytes += Sizes.count(Number) == 0 ? Size : 0;
  const std::map<uint64_t, uint64_t> Before = std::exchange(Stamps, {});
  for (const auto &[Number, Size] : Sizes)
    Stamps[Number] =
        Before.count(Number) != 0 ? Before.at(Number) : stampOf(Number);
  Known = std::make_shared<Catalogue>(Newest.Blobs, std::move(Sizes));
}

Stock SharedData::takeStock() const {
  Stock Found{Known, {}, {}, 0};
  for (const auto &[Number, Size] : files()) {
    const std::optional<FileState> Now =
        Files->stateOf(fileName(Number, FileKind::Data));
    if (!Now || Now->Size != Size || Damaged.count(Number) != 0)
      Found.Lost.insert(Number);
    else if (Now->Stamp != Stamps.at(Number))
      Found.Touched.insert(Number);
  }
  return Found;
}

Stock SharedData::takeVerifiedStock() {
  Stock Last = takeStock();
  Last.Room = Files->room() + RetiredBytes;
  for (const auto &[Number, Size] : files())
    Last.Room += Size;
  for (const uint64_t Number : Last.Touched) {
    const uint64_t Stamp = stampOf(Number);
    if (bestEffort([&] { reread(Number, Known->blobsIn(Number)); }))
      Stamps[Number] = Stamp;
    else
      Last.Lost.insert(Number);
  }
  Last.Lost.insert(Damaged.begin(), Damaged.end());
  return Last;
}

uint64_t SharedData::stampOf(uint64_t Number) const {
  std::optional<FileState> State;
  bestEffort([&] { State = Files->stateOf(fileName(Number, FileKind::Data)); });
  return State ? State->Stamp : 0;
}

void SharedData::reread(uint64_t Number, std::vector<Blob> Blobs) {
  Generation Some;
  Some.Blobs = std::move(Blobs);
  Some.Data[Number] = Files->open(fileName(Number, FileKind::Data));
  try {
    readBlobs(Some, indicesOf(Some), true, nullptr);
  } catch (const Failure &Error) {
    warn("generation " + std::to_string(LastGood) + " is damaged: " +
         Error.what() + "; later ones will not share that file");
    Damaged.insert(Number);
  }
}

void SharedData::scrub(const std::atomic<bool> &IsCancelled) {
  constexpr uint64_t BytesAtOnce = 128 << 20;
  const Traced Scope("scrub");
  std::map<uint64_t, std::vector<Blob>> ByFile;
  uint64_t Bytes = 0;
  for (size_t Left = Known->size(); Left != 0 && Bytes < BytesAtOnce; --Left)
    if (const Blob &Part = (*Known)[NextToScrub++ % Known->size()];
        Part.Writer != LastGood) {
      ByFile[Part.Writer].push_back(Part);
      Bytes += Part.Size;
    }
  for (auto &Each : ByFile)
    if (IsCancelled ||
        !bestEffort([&] { reread(Each.first, std::move(Each.second)); }))
      return;
}

void SharedData::discardWaste() {
  for (const auto &Each : files()) {
    const uint64_t Number = Each.first;
    bestEffort([&] {
      for (const Range &Gap : Known->wasteIn(Number))
        Files->openToChange(fileName(Number, FileKind::Data))
            ->discard(Gap.Start, Gap.Size);
    });
    stamp(Number);
  }
}

} // namespace cuint
