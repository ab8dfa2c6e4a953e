#include "store/Journal.h"

#include "support/Algorithms.h"
#include "support/Trace.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

/// How many blobs may wait in memory for a disk that is full.
constexpr size_t MaxUnwritten = 256;

constexpr auto Answers = static_cast<size_t>(Tape::Answers);

} // namespace

char *putNumber(char *Out, uint64_t Value) {
  for (; Value >= 0x80; Value >>= 7)
    *Out++ = static_cast<char>(Value | 0x80);
  *Out++ = static_cast<char>(Value);
  return Out;
}

TapeReader::TapeReader(const Generation &From, Tape Which)
    : Source(From.JournalFile),
      Blobs(From.Index.Tapes[static_cast<size_t>(Which)]) {
  for (const Blob &Part : Blobs)
    Left += Part.Size;
}

void TapeReader::read(void *Data, size_t Size) {
  if (Size > Left)
    throw Failure("its journal is cut short");
  Left -= Size;
  for (auto *Out = static_cast<char *>(Data); Size != 0;) {
    if (Position == Buffer.size()) {
      const Blob &Part = Blobs[NextBlob++];
      Buffer.resize(Part.Size);
      Position = 0;
      readBlob(*Source, Part, Buffer.data());
    }
    const size_t Count = Buffer.copy(Out, Size, Position);
    Position += Count;
    Out += Count;
    Size -= Count;
  }
}

uint64_t TapeReader::number() {
  uint64_t Value = 0;
  for (unsigned Shift = 0; Shift < 64; Shift += 7) {
    uint8_t Byte = 0;
    read(&Byte, 1);
    Value |= uint64_t{Byte & 0x7fU} << Shift;
    if (Byte < 0x80)
      return Value;
  }
  throw Failure("its journal has a number without an end");
}

void TapeFile::adopt(const Generation &Loaded) {
  leave();
  Index = Loaded.Index;
  Out = Loaded.JournalFile;
  for (const std::vector<Blob> &Parts : Index.Tapes)
    for (const Blob &Part : Parts)
      End = std::max(End, Part.Offset + Part.Size);
  CutEnd = SyncedEnd = End;
}

void TapeFile::leave() {
  Out.reset();
  Index = {};
  End = CutEnd = SyncedEnd = 0;
  if (std::exchange(CanWrite, false))
    bestEffort([&] { Directory.dropUnusedJournals(); });
}

void TapeFile::open(bool Recheck) {
  Directory.requireLock();
  if (CanWrite && (!Recheck || Out->stillHasItsName()))
    return;
  std::unique_ptr<File> Found;
  if (Out && Out->stillHasItsName()) {
    Found = Directory.reopenJournal(Index.Number);
    // The rest is of a killed job, or of a generation that is damaged.
    Found->truncate(End);
  } else {
    // If the directory has been removed or replaced, the open file still has
    // the bytes.
    uint64_t Number = 0;
    Found = Directory.createJournal(Number);
    std::string Part;
    for (uint64_t Offset = 0; Offset < End; Offset += Part.size()) {
      Part.resize(std::min<uint64_t>(MaxBlobSize, End - Offset));
      Out->read(Offset, Part.data(), Part.size());
      Found->write(Offset, Part.data(), Part.size());
    }
    Index.Number = Number;
    CutEnd = SyncedEnd = 0;
  }
  Out = std::move(Found);
  CanWrite = true;
}

void TapeFile::append(size_t Which, const std::string &Bytes) {
  open(false);
  Out->write(End, Bytes.data(), Bytes.size());
  Index.Tapes[Which].push_back({End, Bytes.size(), digestOf(Bytes)});
  End += Bytes.size();
}

Journal::Journal(Store &Destination) : Disk(Destination.directory()) {
  // A handler that is not known as one may read a clock, and should rarely have
  // to allocate.
  Filling[static_cast<size_t>(Tape::Readings)].reserve(MaxBlobSize);
}

void Journal::startSpilling() {
  const std::lock_guard<std::mutex> Held(Lock);
  MaySpill = true;
}

void Journal::adopt(const Generation &Loaded) {
  const std::lock_guard<std::mutex> Held(Lock);
  Disk.adopt(Loaded);
  Unwritten.clear();
  Abandoned = {};
  Lost = IsUseless = false;
  for (size_t Which = 0; Which < Sizes.size(); ++Which) {
    Filling[Which].clear();
    Sizes[Which] = 0;
    for (const Blob &Part : Disk.Index.Tapes[Which])
      Sizes[Which] += Part.Size;
  }
}

void Journal::reopen(const Generation &Loaded) {
  const std::lock_guard<std::mutex> Held(Lock);
  Disk.CanWrite = false;
  Disk.adopt(Loaded);
}

void Journal::restart() {
  const std::lock_guard<std::mutex> Held(Lock);
  SpillsLate = true;
  if (Disk.Out)
    Disk.leave();
  for (; !Unwritten.empty(); Unwritten.pop_back())
    if (Unwritten.back().first == Answers)
      Spare.push_back(std::move(Unwritten.back().second));
  for (size_t Which = 0; Which < Sizes.size(); ++Which) {
    Filling[Which].clear();
    Sizes[Which].store(0, std::memory_order_relaxed);
  }
}

std::string Journal::contents(Tape Which) {
  const std::lock_guard<std::mutex> Held(Lock);
  const auto Number = static_cast<size_t>(Which);
  std::string Bytes;
  for (const Blob &Part : Disk.Index.Tapes[Number]) {
    Bytes.resize(Bytes.size() + Part.Size);
    readBlob(*Disk.Out, Part, &Bytes[Bytes.size() - Part.Size]);
  }
  for (const auto &[Owner, Part] : Unwritten)
    if (Owner == Number)
      Bytes += Part;
  return Bytes + Filling[Number];
}

void Journal::discard() {
  const std::lock_guard<std::mutex> Held(Lock);
  IsUseless = true;
  if (Disk.CanWrite)
    bestEffort([&] { Disk.Directory.dropUnusedJournals(); });
}

void Journal::append(Tape Which, const void *Data, size_t Size) {
  const std::lock_guard<std::mutex> Held(Lock);
  const auto Number = static_cast<size_t>(Which);
  std::string &Part = Filling[Number];
  for (std::string_view Rest(static_cast<const char *>(Data), Size);
       !Rest.empty() && !IsUseless && !Abandoned[Number];) {
    const std::string_view Fits = Rest.substr(0, MaxBlobSize - Part.size());
    Part += Fits;
    Sizes[Number] += Fits.size();
    Rest.remove_prefix(Fits.size());
    if (Part.size() == MaxBlobSize) {
      closeBlob(Number);
      trySpill();
    }
  }
}

void Journal::abandon(Tape Which) {
  const std::lock_guard<std::mutex> Held(Lock);
  drop(static_cast<size_t>(Which));
}

void Journal::drop(size_t Which) {
  Abandoned[Which] = true;
  Disk.Index.Tapes[Which].clear();
  Filling[Which] = {};
  Sizes[Which] = 0;
  eraseIf(Unwritten, [&](const auto &Part) { return Part.first == Which; });
}

void Journal::lose(size_t Which) {
  Lost = true;
  IsUseless |= Which != Answers;
  drop(Answers);
  drop(Which);
}

bool Journal::hasFile() {
  const std::lock_guard<std::mutex> Held(Lock);
  return Disk.Out != nullptr;
}

void Journal::closeBlob(size_t Which) {
  if (Filling[Which].empty())
    return;
  if (Spare.empty() || Which != Answers) {
    Unwritten.emplace_back(Which, Filling[Which]);
  } else {
    Unwritten.emplace_back(Which, std::move(Filling[Which]));
    Filling[Which] = std::move(Spare.back());
    Spare.pop_back();
  }
  Filling[Which].clear();
}

void Journal::spill() {
  for (; !Unwritten.empty(); Unwritten.pop_front())
    Disk.append(Unwritten.front().first, Unwritten.front().second);
  WasRefused = false;
}

// Each attempt fills the disk for a moment, so a disk that has refused is asked
// again only when it must be.
void Journal::trySpill() {
  try {
    if (MaySpill &&
        (!(WasRefused || SpillsLate) || Unwritten.size() > MaxUnwritten))
      spill();
  } catch (const Failure &Error) {
    warn(std::string("the journal is held in memory for now: ") + Error.what());
    retreat();
  }
  for (size_t Which = 0; Unwritten.size() > MaxUnwritten; ++Which)
    lose(Which);
}

// What is not durable goes back to memory. The program may need the room, and
// after a failed sync the system may drop those pages without saying so again.
void Journal::retreat() {
  WasRefused = true;
  for (size_t Which = 0; Which < Sizes.size(); ++Which) {
    std::vector<Blob> &Parts = Disk.Index.Tapes[Which];
    try {
      for (; !Parts.empty() && Parts.back().Offset >= Disk.CutEnd;
           Parts.pop_back()) {
        if (Unwritten.size() > MaxUnwritten && Which == Answers)
          throw Failure("the journal is too large to hold in memory");
        std::string Bytes(Parts.back().Size, '\0');
        readBlob(*Disk.Out, Parts.back(), Bytes.data());
        Unwritten.emplace_front(Which, std::move(Bytes));
      }
    } catch (const Failure &Error) {
      debug(Error.what());
      lose(Which);
    }
  }
  Disk.End = Disk.CutEnd;
  bestEffort([&] {
    Disk.Directory.requireLock();
    if (Disk.CanWrite)
      Disk.Out->truncate(Disk.End);
  });
}

void Journal::prepareCut() {
  const std::lock_guard<std::mutex> Held(Lock);
  const auto Write = [&] {
    Disk.open(true);
    spill();
  };
  if (!IsUseless && !WasRefused && !bestEffort(Write))
    retreat();
}

Journal::Cut Journal::cut() {
  const Traced Scope("cut the journal");
  const std::lock_guard<std::mutex> Held(Lock);
  if (IsUseless)
    throw Failure("the disk has lost a part of the journal");
  for (size_t Which = 0; Which < Sizes.size(); ++Which)
    closeBlob(Which);
  try {
    if (Disk.Index.Number != 0)
      Disk.open(true);
    spill();
  } catch (const Failure &) {
    retreat();
    throw;
  }
  Disk.CutEnd = Disk.End;
  return {Disk.Index, Disk.Out, Disk.SyncedEnd == Disk.End, Disk.End};
}

void Journal::scrub(const Cut &Made) {
  constexpr uint64_t BytesAtOnce = 16 << 20;
  std::vector<std::pair<size_t, const Blob *>> All;
  for (size_t Which = 0; Which < Sizes.size(); ++Which)
    for (const Blob &Part : Made.Index.Tapes[Which])
      All.emplace_back(Which, &Part);
  const uint64_t Size = Made.Holder->size();
  std::string Bytes;
  uint64_t Read = 0;
  for (size_t Left = All.size();
       Left != 0 && (Read < BytesAtOnce || Size < Made.End); --Left) {
    const auto [Which, Part] = All[NextToScrub++ % All.size()];
    const bool IsThere = Part->Offset + Part->Size <= Size;
    Bytes.resize(Part->Size);
    if (IsThere)
      Made.Holder->read(Part->Offset, Bytes.data(), Bytes.size());
    // Each read costs a page at least.
    Read += std::max<uint64_t>(Part->Size, 16 << 10);
    if (IsThere && digestOf(Bytes) == Part->Checksum)
      continue;
    if (const std::lock_guard<std::mutex> Held(Lock); Disk.Out == Made.Holder)
      lose(Which);
    throw Failure("the journal's file is damaged, and so perhaps are the "
                  "checkpoints that share it");
  }
}

void Journal::sync(const Cut &Made) {
  if (Made.Holder)
    scrub(Made);
  if (Made.IsDurable)
    return;
  try {
    Made.Holder->sync();
  } catch (const Failure &) {
    if (const std::lock_guard<std::mutex> Held(Lock); Disk.Out == Made.Holder) {
      Disk.CutEnd = Disk.SyncedEnd;
      retreat();
    }
    throw;
  }
  if (const std::lock_guard<std::mutex> Held(Lock); Disk.Out == Made.Holder)
    Disk.SyncedEnd = Made.End;
}

} // namespace cuint
