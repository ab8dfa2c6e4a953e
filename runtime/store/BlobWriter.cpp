#include "store/BlobWriter.h"

#include "store/BounceBuffers.h"
#include "support/Algorithms.h"
#include "support/Trace.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace cuint {
namespace {

/// The most of the host's memory that is set aside.
constexpr uint64_t MaxCopiedBytes = 64 << 20;

} // namespace

BlobWriter::~BlobWriter() {
  releaseSources();
  Sink.closeData();
}

void BlobWriter::releaseSources() noexcept {
  for (BlobSource *Each : std::exchange(Sources, {}))
    Each->release();
}

void BlobWriter::enlist(BlobSource &From) {
  if (!isAmong(&From, Sources))
    Sources.push_back(&From);
}

void BlobWriter::expect(BlobSource &From, size_t Count, uint64_t Bytes) {
  // A launch's mask and frames may follow.
  constexpr size_t Others = 256;
  // Touching fresh memory takes far longer than filling it.
  const size_t Used = Entries.size();
  Entries.resize(Entries.capacity() + Count + Others);
  ByContent.resize(2 * Entries.size());
  Unwritten.resize(Entries.size());
  Unwritten.clear();
  Entries.resize(Used);
  enlist(From);
  if (WillDetach)
    From.prepare(Bytes);
}

void BlobWriter::add(std::string_view Bytes) {
  Entries.push_back({nullptr,
                     addressOf(Bytes.data()),
                     {0, Bytes.size(), {}, 0, digestOf(Bytes)}});
}

void BlobWriter::add(BlobSource &From, const Range &Piece,
                     const Digest &Content, bool IsSettled) {
  enlist(From);
  Entries.push_back({&From, Piece.Start, {0, Piece.Size, {}, 0, Content}});
  Entries.back().IsSettled = IsSettled;
}

void BlobWriter::keep(size_t Count) {
  for (size_t Index = 0; Index < Count; ++Index) {
    const size_t Old = Known.entryOf(Index);
    if (Old == Catalogue::Absent || Last.Lost.count(Known[Old].Writer) != 0)
      throw Failure("the last checkpoint lacks some of its data");
    Entries.push_back({nullptr, 0, Known[Old], Old});
    NeededFiles.insert(Known[Old].Writer);
  }
}

void BlobWriter::chooseFiles() {
  BytesByFile Wanted;
  uint64_t Total = 0;
  std::vector<bool> IsCounted(Known.size());
  for (const Entry &Each : Entries) {
    if (Each.Old != Catalogue::Absent) {
      if (IsCounted[Each.Old])
        continue;
      IsCounted[Each.Old] = true;
      Wanted[Known[Each.Old].Writer] += Each.Stored.Size;
    }
    Total += Each.Stored.Size;
  }
  // A blob of the host's memory is known by its checksum.
  for (size_t Old = 0; ExpectsHost && Old < Known.size(); ++Old)
    if (!IsCounted[Old] && Known[Old].Content == Known[Old].Checksum) {
      Wanted[Known[Old].Writer] += Known[Old].Size;
      Total += Known[Old].Size;
    }
  for (const uint64_t Number : Last.Lost)
    Wanted.erase(Number);
  NeededFiles = Known.chooseFiles(Wanted, NeededFiles, Total, Last.Room);
}

size_t BlobWriter::firstWithSameBytes(size_t Index) {
  const Blob &Own = Entries[Index].Stored;
  if (!Entries[Index].IsSettled || Own.Content == Digest{})
    return Index;
  for (size_t Slot = Own.Content.Low;; ++Slot) {
    size_t &Held = ByContent[Slot %= ByContent.size()];
    if (Held == 0)
      Held = Index + 1;
    if (const Blob &Other = Entries[Held - 1].Stored;
        Other.Content == Own.Content && Other.Size == Own.Size)
      return Held - 1;
  }
}

void BlobWriter::plan() {
  const size_t First = std::exchange(Planned, Entries.size());
  if (First == Planned)
    return;
  const Traced Scope("compare digests");
  // Chunks come in the same order each time, so the next entry is a good guess.
  size_t Guess = 0;
  for (size_t Index = First; Index < Entries.size(); ++Index) {
    Entry &Each = Entries[Index];
    if (Each.Stored.Size > MaxBlobSize)
      throw Failure("a blob is too large for the store");
    if (Each.Old == Catalogue::Absent)
      Each.Old = Known.find(Each.Stored.Content, Each.Stored.Size, Guess);
    Guess = (Each.Old == Catalogue::Absent ? Guess : Each.Old) + 1;
  }
  if (First == 0)
    chooseFiles();
  else
    ByContent.clear();
  // An image's pages follow, which direct I/O needs aligned.
  End = roundUp(End, 4096);
  ByContent.resize(std::max(ByContent.size(), 2 * Entries.size()));
  for (size_t Index = First; Index < Entries.size(); ++Index) {
    size_t &Old = Entries[Index].Old;
    if (Old != Catalogue::Absent && NeededFiles.count(Known[Old].Writer) != 0)
      continue;
    Old = Catalogue::Absent;
    if (const size_t Twin = firstWithSameBytes(Index); Twin != Index)
      Entries[Index].Twin = Twin;
    else
      Unwritten.push_back(Index);
  }
  // Whole blobs come first, where they are aligned for direct I/O.
  std::stable_partition(Unwritten.begin(), Unwritten.end(), [&](size_t Index) {
    return Entries[Index].Stored.Size == MaxBlobSize;
  });
  for (const size_t Index : Unwritten)
    Entries[Index].Stored.Offset =
        std::exchange(End, End + Entries[Index].Stored.Size);
}

void BlobWriter::setAside(BlobSource *Source) {
  std::vector<Entry *> Own;
  Own.reserve(Unwritten.size());
  for (const size_t Index : Unwritten)
    if (Entries[Index].Source == Source)
      Own.push_back(&Entries[Index]);
  std::vector<Range> Pieces;
  Pieces.reserve(Own.size());
  for (const Entry *Each : Own)
    Pieces.push_back({Each->Start, Each->Stored.Size});
  std::vector<uint64_t> Starts;
  if (Source)
    Starts = Source->setAside(Pieces);
  else
    for (uint64_t Copied = 0;
         Starts.size() < Pieces.size() && Copied < MaxCopiedBytes;) {
      const Range &Piece = Pieces[Starts.size()];
      Starts.push_back(addressOf(
          Copies.emplace_back(pointerTo<char>(Piece.Start), Piece.Size)
              .data()));
      Copied += Piece.Size;
    }
  for (size_t Index = 0; Index < Starts.size(); ++Index) {
    Own[Index]->Start = Starts[Index];
    Own[Index]->IsAside = true;
  }
}

void BlobWriter::detach() {
  if (std::exchange(Detached, Entries.size()) == Entries.size())
    return;
  plan();
  setAside(nullptr);
  for (BlobSource *Each : Sources)
    setAside(Each);
  const auto Exposed = std::stable_partition(
      Unwritten.begin(), Unwritten.end(),
      [&](size_t Index) { return Entries[Index].IsAside; });
  write({Exposed, Unwritten.end()});
  Unwritten.erase(Exposed, Unwritten.end());
}

void BlobWriter::writeRun(const size_t *First, const size_t *Beyond,
                          char *Slot) {
  const Traced Scope("write");
  BlobSource *const Source = Entries[*First].Source;
  const uint64_t Start = Entries[*First].Stored.Offset;
  if (Source) {
    std::vector<Range> Pieces;
    for (const size_t *Next = First; Next != Beyond; ++Next)
      Pieces.push_back({Entries[*Next].Start, Entries[*Next].Stored.Size});
    Source->fetch(Pieces, Slot);
  }
  size_t Size = 0;
  for (const size_t *Next = First; Next != Beyond; ++Next) {
    Entry &Each = Entries[*Next];
    const std::string_view Bytes(Slot + Size, Each.Stored.Size);
    if (!Source)
      std::memcpy(Slot + Size, pointerTo(Each.Start), Bytes.size());
    Each.Stored.Checksum = digestOf(Bytes);
    // A later generation must not take them for other bytes.
    if (!Source)
      Each.Stored.Content = Each.Stored.Checksum;
    else if (!Each.IsSettled)
      Each.Stored.Content = Source->contentOf(Bytes);
    Size += Bytes.size();
  }
  Sink.writeData(Start, Slot, Size);
}

void BlobWriter::write(const std::vector<size_t> &Which) {
  if (Which.empty())
    return;
  Sink.openData();
  std::vector<const size_t *> Runs;
  const Entry *Head = nullptr;
  uint64_t Reach = 0;
  for (const size_t &Index : Which) {
    const Entry &Each = Entries[Index];
    const bool Follows = Each.Stored.Offset == Reach;
    Reach = Each.Stored.Offset + Each.Stored.Size;
    if (!Head || !Follows || Each.Source != Head->Source ||
        Reach - Head->Stored.Offset > BounceBufferSize) {
      Head = &Each;
      Runs.push_back(&Index);
    }
  }
  Runs.push_back(Which.data() + Which.size());
  withBounceBuffers(Runs.size() - 1, [&](size_t Item, char *Slot) {
    writeRun(Runs[Item], Runs[Item + 1], Slot);
  });
}

void BlobWriter::flush() {
  plan();
  write(std::exchange(Unwritten, {}));
  releaseSources();
  Detached = Entries.size();
}

std::string BlobWriter::addOptional(const std::function<void()> &Add) {
  flush();
  const size_t Count = Entries.size();
  const uint64_t Size = End;
  try {
    Add();
    flush();
    return "";
  } catch (const Failure &Error) {
    Entries.resize(Planned = Count);
    Unwritten.clear();
    Sink.truncateData(End = Size);
    return Error.what();
  }
}

std::vector<Blob> BlobWriter::finish(uint64_t Number) {
  flush();
  std::vector<Blob> Blobs;
  Blobs.reserve(Entries.size());
  for (Entry &Each : Entries) {
    Each.Stored.Writer = Number;
    Blobs.push_back(Each.Old != Catalogue::Absent    ? Known[Each.Old]
                    : Each.Twin != Catalogue::Absent ? Entries[Each.Twin].Stored
                                                     : Each.Stored);
  }
  return Blobs;
}

} // namespace cuint
