#include "store/Store.h"

#include "support/Algorithms.h"
#include "support/Trace.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

void verify(const Generation &Loaded, const Preloader &Preload) {
  const Traced Scope("verify");
  const std::vector<size_t> Indices = indicesOf(Loaded);
  BlobTaker Take;
  const auto Rest = Indices.begin() + (Preload ? Preload(Loaded, Take) : 0);
  readBlobs(Loaded, {Indices.begin(), Rest}, true, Take);
  // The restore may then find these in the system's cache.
  readBlobs(Loaded, {Rest, Indices.end()}, false, nullptr);
  std::vector<char> Buffer(MaxBlobSize);
  for (const std::vector<Blob> &Parts : Loaded.Index.Tapes)
    for (const Blob &Part : Parts)
      readBlob(*Loaded.JournalFile, Part, Buffer.data());
}

/// Adds to Needed the data files, out of Present, that a generation may need.
void noteFilesOf(const StoreDirectory &Files, uint64_t Number,
                 const std::set<uint64_t> &Present,
                 std::set<uint64_t> &Needed) {
  const bool IsReadable = bestEffort([&] {
    for (const Blob &Part : Files.manifest(Number).Blobs)
      Needed.insert(Part.Writer);
  });
  if (!IsReadable)
    Needed.insert(Present.begin(), Present.lower_bound(Number));
}

} // namespace

bool Store::hasLastGood() const {
  const Stock Found = Shared.takeStock();
  return Files.numbers(FileKind::Manifest).count(Last.Number) != 0 &&
         Found.Lost.empty() && Found.Touched.empty();
}

// Tries a write, since nothing else tells of a quota.
bool Store::isDiskFull() {
  Files.requireLock();
  const uint64_t Number = Files.nextNumber();
  bool IsFull = false;
  try {
    const auto Trial = Files->create(fileName(Number, FileKind::Draft));
    const std::string Bytes(1 << 16, '?');
    Trial->write(0, Bytes.data(), Bytes.size());
    Trial->sync();
  } catch (const NoRoom &) {
    IsFull = true;
  } catch (const Failure &Error) {
    debug(Error.what());
  }
  removeGenerations([&](uint64_t Each) { return Each == Number; });
  return IsFull;
}

Generation Store::load(uint64_t Number) const {
  Generation Loaded = Files.manifest(Number);
  for (const Blob &Part : Loaded.Blobs)
    if (std::unique_ptr<File> &Holder = Loaded.Data[Part.Writer]; !Holder)
      Holder = Files->open(fileName(Part.Writer, FileKind::Data));
  if (Loaded.Index.Number != 0)
    Loaded.JournalFile =
        Files->open(fileName(Loaded.Index.Number, FileKind::Journal));
  requireWithinFiles(Loaded);
  return Loaded;
}

std::vector<uint64_t> Store::numbers() const {
  const std::set<uint64_t> Numbers = Files.numbers(FileKind::Manifest);
  return {Numbers.rbegin(), Numbers.rend()};
}

std::optional<Generation> Store::peek() const noexcept {
  std::optional<Generation> Found;
  bestEffort([&] {
    for (const uint64_t Number : numbers())
      if (bestEffort([&] { Found = load(Number); }))
        return;
  });
  return Found;
}

Generation Store::loadWhole(uint64_t Number, const Preloader &Preload) {
  Generation Loaded = load(Number);
  BytesByFile Sizes = stampFiles(Loaded);
  verify(Loaded, Preload);
  noteGood(Loaded, std::move(Sizes));
  return Loaded;
}

Generation Store::loadVerified(uint64_t Number) {
  Generation Loaded = load(Number);
  noteGood(Loaded, stampFiles(Loaded));
  return Loaded;
}

BytesByFile Store::stampFiles(const Generation &Loaded) {
  BytesByFile Sizes;
  for (const auto &[Writer, Holder] : Loaded.Data) {
    Sizes[Writer] = Holder->size();
    Shared.stamp(Writer);
  }
  return Sizes;
}

void Store::reopen(std::unique_ptr<FileSystem> Directory) {
  Data.reset();
  Writing = 0;
  Files.moveTo(std::move(Directory));
}

std::optional<Generation> Store::loadNewest(const Preloader &Preload) {
  std::string Damage;
  for (const uint64_t Number : numbers()) {
    try {
      Generation Loaded = loadWhole(Number, Preload);
      if (!Damage.empty())
        warn(Damage + "; using generation " + std::to_string(Number));
      return Loaded;
    } catch (const UnknownFormat &) {
      throw;
    } catch (const Failure &Error) {
      Damage += (Damage.empty() ? "generation " : "; generation ") +
                std::to_string(Number) + " is damaged: " + Error.what();
    }
  }
  if (!Damage.empty())
    throw Failure(Damage);
  return std::nullopt;
}

void Store::pin(uint64_t Needed, std::set<uint64_t> Others) {
  const std::lock_guard<std::recursive_mutex> Held(PinLock);
  MainPin = Needed;
  Pins = std::move(Others);
  Pins.insert(Needed);
  Pins.erase(0);
}

bool Store::isPinned(uint64_t Number) {
  const std::lock_guard<std::recursive_mutex> Held(PinLock);
  return Pins.count(Number) != 0;
}

std::set<uint64_t> Store::pinnedJournals() {
  const std::lock_guard<std::recursive_mutex> Held(PinLock);
  std::set<uint64_t> Numbers;
  for (const uint64_t Number : Pins)
    if (Number != Last.Number && Number != Previous.Number)
      bestEffort([&] { Numbers.insert(Files.manifest(Number).Index.Number); });
  return Numbers;
}

void Store::noteGood(const Generation &Newest, BytesByFile Sizes) {
  Previous = std::exchange(Last, {Newest.Number, Newest.Index.Number});
  Shared.adopt(Newest, std::move(Sizes));
}

std::unique_ptr<BlobWriter> Store::begin() {
  Files.requireLock();
  IsCancelled = false;
  return std::make_unique<BlobWriter>(static_cast<DataSink &>(*this),
                                      Shared.takeVerifiedStock());
}

void Store::openData() {
  if (Data)
    return;
  Files.requireLock();
  // Above all that is there, so that no number means two things to a reader.
  const uint64_t Least = std::max(Files.nextNumber(), Last.Number + 1);
  const std::set<uint64_t> Committed = Files.numbers(FileKind::Manifest);
  // What a killed job left may be filling the disk: half of a generation, or an
  // old one that it had no time to collect.
  removeGenerations([&](uint64_t Old) {
    return Committed.count(Old) == 0 ||
           (Committed.count(Last.Number) != 0 && Old != Last.Number &&
            Committed.upper_bound(Old) != Committed.find(Last.Number));
  });
  Data = Files.createData(Least, Writing);
}

void Store::makeRoom() {
  const std::lock_guard<std::mutex> Held(MakingRoom);
  if (const std::lock_guard<std::recursive_mutex> Guard(PinLock);
      MainPin == Last.Number)
    pin(MainPin, {});
  else if (MainPin != 0)
    return;
  if (!hasLastGood()) {
    // A generation that cannot be loaded must not stand in the way of the next.
    if (!Shared.takeStock().Lost.empty() &&
        Files->stateOf(manifestName(Previous.Number)))
      removeGenerations([&](uint64_t Old) { return Old == Last.Number; });
    return;
  }
  // A quota gives no warning, so the waste may be all that is in the way.
  if (removeGenerations(
          [&](uint64_t Old) { return Old != Writing && Old != Last.Number; }))
    Shared.discardWaste();
}

void Store::writeData(uint64_t Offset, const char *Bytes, size_t Size) {
  if (IsCancelled)
    throw Failure("the save was cancelled");
  try {
    Data->writeDirect(Offset, Bytes, Size);
  } catch (const NoRoom &) {
    makeRoom();
    Data->writeDirect(Offset, Bytes, Size);
  }
}

void Store::closeData() noexcept {
  // Only a job that is ending cancels a save.
  if (Data && IsCancelled)
    bestEffort([&] { Data->freeAfterExit(); });
  Data.reset();
  if (const uint64_t Failed = std::exchange(Writing, 0))
    removeGenerations([&](uint64_t Old) { return Old == Failed; });
  keepJournal(0);
}

uint64_t Store::commit(BlobWriter &Out, std::string Description,
                       const JournalIndex &Index) {
  Generation Written;
  BytesByFile Sizes;
  try {
    openData();
    Written.Number = Writing;
    Written.Description = std::move(Description);
    Written.Blobs = Out.finish(Writing);
    Written.Index = Index;
    for (const Blob &Part : Written.Blobs)
      Sizes[Part.Writer] =
          Part.Writer == Writing ? Out.size() : Shared.files().at(Part.Writer);
    for (const uint64_t Number : Shared.takeStock().Lost)
      if (Sizes.count(Number) != 0)
        throw Failure("a file of the last checkpoint has just been removed");
    Files.publish(Written, *Data);
  } catch (const NoRoom &) {
    // Some file systems tell only at a sync. The next commit may then fit.
    makeRoom();
    throw;
  }
  Writing = 0;
  noteGood(Written, std::move(Sizes));
  return Out.size();
}

void Store::collect() {
  const Traced Scope("remove old files");
  if (!removeGenerations([&](uint64_t Old) {
        return Old != Last.Number && Old != Previous.Number;
      }))
    return;
  const std::set<uint64_t> Pinned = pinnedJournals();
  Files.removeJournals([&](uint64_t Old) {
    return Old < Last.Number && Old != Last.Journal &&
           Old != Previous.Journal && Old != Files.liveJournal() &&
           Pinned.count(Old) == 0;
  });
}

// Oldest first, so that a crash half-way leaves the newest. A file that stays
// only costs space, so failure is no more than a warning.
bool Store::removeGenerations(const StoreDirectory::Choice &Unwanted) {
  try {
    const std::vector<std::string> Names = Files->list();
    std::set<uint64_t> Needed{Writing};
    std::vector<uint64_t> Kept;
    const std::set<uint64_t> Committed = numbersOf(FileKind::Manifest, Names);
    for (const uint64_t Number : Committed)
      if (Unwanted(Number) && !isPinned(Number))
        Files->remove(manifestName(Number));
      else
        Kept.push_back(Number);
    // No manifest outlives its data, even if the power goes.
    if (Kept.size() != Committed.size())
      Files->syncNames();
    for (const uint64_t Number : numbersOf(FileKind::Draft, Names))
      if (Unwanted(Number))
        Files->remove(fileName(Number, FileKind::Draft));

    Needed.insert(Kept.begin(), Kept.end());
    // The next generation may share these, even if their manifest is gone.
    const std::set<uint64_t> Lost = Shared.takeStock().Lost;
    for (const auto &[Number, Size] : Shared.files())
      if (Lost.count(Number) == 0)
        Needed.insert(Number);
    const std::set<uint64_t> Present = numbersOf(FileKind::Data, Names);
    for (const uint64_t Number : Kept)
      if (!std::includes(Needed.begin(), Needed.end(), Present.begin(),
                         Present.lower_bound(Number)))
        noteFilesOf(Files, Number, Present, Needed);
    for (const uint64_t Number : Present)
      if (Needed.count(Number) == 0)
        Files->remove(fileName(Number, FileKind::Data));
    return true;
  } catch (const Failure &Error) {
    warn(Error.what());
    return false;
  }
}

void Store::clear() {
  if (Files.isUnused())
    return;
  Files.requireLock();
  // A kill between the checkpoint's end and the process's would have the job
  // start over. So all that is slow comes first, or is left to the files' last
  // close.
  const std::vector<std::string> Large = Files->list();
  for (const FileKind Kind : {FileKind::Data, FileKind::Journal})
    for (const uint64_t Number : numbersOf(Kind, Large))
      bestEffort([&] {
        Removed.emplace_back(Files->open(fileName(Number, Kind)))
            ->freeAfterExit();
      });
  const uint64_t Best = hasLastGood() ? Last.Number : Files.newestNumber();
  removeGenerations([&](uint64_t Number) { return Number != Best; });
  Files->syncNames();
  const auto All = [](uint64_t) { return true; };
  Shared.forget();
  if (removeGenerations(All))
    Files.removeJournals(All);
  Last = {};
  // The store writes nothing in it.
  if (isAmong(LockName, Files->list()) && Files->open(LockName)->size() == 0)
    Files->remove(LockName);
}

} // namespace cuint
