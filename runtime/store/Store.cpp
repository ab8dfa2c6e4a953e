#include "store/Store.h"

#include "support/Trace.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace cuint {
namespace {

constexpr std::string_view Prefix = "cuint-";
constexpr size_t NumberDigits = 12;
constexpr const char *ManifestSuffix = ".manifest";
constexpr const char *DraftSuffix = ".draft";
constexpr const char *DataSuffix = ".data";
constexpr const char *JournalSuffix = ".journal";
constexpr std::array Suffixes{ManifestSuffix, DraftSuffix, DataSuffix,
                              JournalSuffix};

std::string fileName(uint64_t Number, const char *Suffix) {
  std::string Digits = std::to_string(Number);
  Digits.insert(0, NumberDigits - std::min(NumberDigits, Digits.size()), '0');
  return std::string(Prefix) + Digits + Suffix;
}

std::set<uint64_t> numbersWith(const char *Suffix,
                               const std::vector<std::string> &Names) {
  std::set<uint64_t> Numbers;
  for (const std::string &Name : Names) {
    if (Name.size() <= Prefix.size())
      continue;
    const uint64_t Number = std::strtoull(&Name[Prefix.size()], nullptr, 10);
    if (Number != 0 && std::to_string(Number).size() <= NumberDigits &&
        Name == fileName(Number, Suffix))
      Numbers.insert(Number);
  }
  return Numbers;
}

std::vector<size_t> indicesOf(const Generation &Whole) {
  std::vector<size_t> Indices(Whole.Blobs.size());
  std::iota(Indices.begin(), Indices.end(), 0);
  return Indices;
}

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

uint64_t totalOf(const BytesByFile &Sizes) {
  uint64_t Total = 0;
  for (const auto &[Number, Size] : Sizes)
    Total += Size;
  return Total;
}

} // namespace

std::string manifestName(uint64_t Number) {
  return fileName(Number, ManifestSuffix);
}

void Store::moveTo(std::unique_ptr<FileSystem> Directory) {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  Files = std::move(Directory);
  KnownNewest.reset();
}

bool Store::hasHold() {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  return Files->hasLock();
}

bool Store::tryHold() {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  KnownNewest = newestNumber();
  if (!Files->tryLock(LockName))
    return false;
  KnownNewest = newestNumber();
  return true;
}

void Store::requireHold() {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  if (!KnownNewest)
    return;
  IsInDoubt |= !Files->hasLock();
  if (!IsInDoubt)
    return;
  const bool IsHeld = Files->hasLock() || Files->tryLock(LockName);
  const uint64_t Newest = newestNumber();
  IsInDoubt = !IsHeld || (Newest != 0 && Newest != KnownNewest);
  if (IsInDoubt)
    throw Failure("another job has used the directory meanwhile");
}

uint64_t Store::newestNumber() const {
  const std::set<uint64_t> Numbers = numbersWith(ManifestSuffix, Files->list());
  return Numbers.empty() ? 0 : *Numbers.rbegin();
}

uint64_t Store::nextNumber() const {
  const std::vector<std::string> Names = Files->list();
  uint64_t Number = 1;
  for (const char *Suffix : Suffixes)
    for (const uint64_t Taken : numbersWith(Suffix, Names))
      Number = std::max(Number, Taken + 1);
  if (std::to_string(Number).size() > NumberDigits)
    throw Failure("the directory has a file with the last possible number");
  return Number;
}

bool Store::empty() const { return newestNumber() == 0; }

bool Store::hasLastGood() const {
  const Stock Last = takeStock();
  return numbersWith(ManifestSuffix, Files->list()).count(LastGood) != 0 &&
         Last.Lost.empty() && Last.Touched.empty();
}

// Only a write tells of a quota.
bool Store::isDiskFull() {
  requireHold();
  const uint64_t Number = nextNumber();
  bool IsFull = false;
  try {
    const auto Trial = Files->create(fileName(Number, DraftSuffix));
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
  Generation Loaded = readManifest(*Files->open(manifestName(Number)), Number);
  for (const Blob &Part : Loaded.Blobs)
    if (std::unique_ptr<File> &Holder = Loaded.Data[Part.Writer]; !Holder)
      Holder = Files->open(fileName(Part.Writer, DataSuffix));
  if (Loaded.Index.Number != 0)
    Loaded.JournalFile =
        Files->open(fileName(Loaded.Index.Number, JournalSuffix));
  requireWithinFiles(Loaded);
  return Loaded;
}

std::vector<uint64_t> Store::numbers() const {
  const std::set<uint64_t> Numbers = numbersWith(ManifestSuffix, Files->list());
  return {Numbers.rbegin(), Numbers.rend()};
}

std::optional<Generation> Store::peek() const noexcept {
  try {
    for (const uint64_t Number : numbers()) {
      try {
        return load(Number);
      } catch (const Failure &Error) {
        debug(Error.what());
      }
    }
  } catch (const Failure &Error) {
    debug(Error.what());
  }
  return std::nullopt;
}

Generation Store::loadWhole(uint64_t Number, const Preloader &Preload) {
  Generation Loaded = load(Number);
  BytesByFile Sizes;
  for (const auto &[Writer, Holder] : Loaded.Data) {
    Sizes[Writer] = Holder->size();
    Stamps[Writer] = stampOf(Writer);
  }
  verify(Loaded, Preload);
  noteGood(Loaded, std::move(Sizes));
  return Loaded;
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
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  MainPin = Needed;
  Pins = std::move(Others);
  Pins.insert(Needed);
  Pins.erase(0);
}

bool Store::isPinned(uint64_t Number) {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  return Pins.count(Number) != 0;
}

std::set<uint64_t> Store::pinnedJournals() {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  std::set<uint64_t> Numbers;
  for (const uint64_t Number : Pins) {
    try {
      if (Number != LastGood && Number != GoodBefore)
        Numbers.insert(readManifest(*Files->open(manifestName(Number)), Number)
                           .Index.Number);
    } catch (const Failure &Error) {
      debug(Error.what());
    }
  }
  return Numbers;
}

void Store::noteGood(const Generation &Newest, BytesByFile Sizes) {
  GoodBefore = std::exchange(LastGood, Newest.Number);
  JournalBefore = std::exchange(LastGoodJournal, Newest.Index.Number);
  RetiredBytes = 0;
  for (const auto &[Number, Size] : Known->files())
    RetiredBytes += Sizes.count(Number) == 0 ? Size : 0;
  const std::map<uint64_t, uint64_t> Before = std::exchange(Stamps, {});
  for (const auto &[Number, Size] : Sizes)
    Stamps[Number] =
        Before.count(Number) != 0 ? Before.at(Number) : stampOf(Number);
  Known = std::make_shared<Catalogue>(Newest.Blobs, std::move(Sizes));
}

Stock Store::takeStock() const {
  Stock Found{Known, {}, {}, 0};
  for (const auto &[Number, Size] : Known->files()) {
    const std::optional<FileState> Now =
        Files->stateOf(fileName(Number, DataSuffix));
    if (!Now || Now->Size != Size || Damaged.count(Number) != 0)
      Found.Lost.insert(Number);
    else if (Now->Stamp != Stamps.at(Number))
      Found.Touched.insert(Number);
  }
  return Found;
}

uint64_t Store::stampOf(uint64_t Number) const {
  try {
    return Files->stateOf(fileName(Number, DataSuffix))
        .value_or(FileState{})
        .Stamp;
  } catch (const Failure &Error) {
    debug(Error.what());
    return 0;
  }
}

void Store::reread(uint64_t Number, std::vector<Blob> Blobs) {
  Generation Some;
  Some.Blobs = std::move(Blobs);
  Some.Data[Number] = Files->open(fileName(Number, DataSuffix));
  try {
    readBlobs(Some, indicesOf(Some), true, nullptr);
  } catch (const Failure &Error) {
    warn("generation " + std::to_string(LastGood) + " is damaged: " +
         Error.what() + "; later ones will not share that file");
    Damaged.insert(Number);
  }
}

void Store::scrub() {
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
  try {
    for (auto &[Number, Blobs] : ByFile)
      if (!IsCancelled)
        reread(Number, std::move(Blobs));
  } catch (const Failure &Error) {
    debug(Error.what());
  }
}

std::unique_ptr<BlobWriter> Store::begin() {
  requireHold();
  IsCancelled = false;
  Stock Last = takeStock();
  Last.Room = Files->room() + totalOf(Known->files()) + RetiredBytes;
  for (const uint64_t Number : Last.Touched) {
    const uint64_t Stamp = stampOf(Number);
    try {
      reread(Number, Known->blobsIn(Number));
    } catch (const Failure &Error) {
      debug(Error.what());
      Last.Lost.insert(Number);
      continue;
    }
    Stamps[Number] = Stamp;
  }
  Last.Lost.insert(Damaged.begin(), Damaged.end());
  return std::make_unique<BlobWriter>(static_cast<DataSink &>(*this),
                                      std::move(Last));
}

void Store::openData() {
  if (Data)
    return;
  requireHold();
  // Above all that is there, so that no number means two things to a reader.
  const uint64_t Least = std::max(nextNumber(), LastGood + 1);
  const std::set<uint64_t> Committed =
      numbersWith(ManifestSuffix, Files->list());
  // What a killed job left may be filling the disk: half of a generation, or an
  // old one that it had no time to collect.
  removeGenerations([&](uint64_t Old) {
    return Committed.count(Old) == 0 ||
           (Committed.count(LastGood) != 0 && Old != LastGood &&
            Committed.upper_bound(Old) != Committed.find(LastGood));
  });
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  Writing = std::max(Least, nextNumber());
  Data = Files->create(fileName(Writing, DataSuffix));
}

void Store::makeRoom() {
  const std::lock_guard<std::mutex> Held(MakingRoom);
  if (const std::lock_guard<std::recursive_mutex> Guard(Lock);
      MainPin == LastGood)
    pin(MainPin, {});
  else if (MainPin != 0)
    return;
  if (!hasLastGood()) {
    // A generation that cannot be loaded must not stand in the way of the next.
    if (!takeStock().Lost.empty() && Files->stateOf(manifestName(GoodBefore)))
      removeGenerations([&](uint64_t Old) { return Old == LastGood; });
    return;
  }
  if (!removeGenerations(
          [&](uint64_t Old) { return Old != Writing && Old != LastGood; }))
    return;
  // A quota gives no warning, so the waste may be all that is in the way.
  for (const auto &[Number, Size] : Known->files()) {
    try {
      for (const Range &Gap : Known->wasteIn(Number))
        Files->openToChange(fileName(Number, DataSuffix))
            ->discard(Gap.Start, Gap.Size);
    } catch (const Failure &Error) {
      debug(Error.what());
    }
    Stamps[Number] = stampOf(Number);
  }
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
  Data.reset();
  if (const uint64_t Failed = std::exchange(Writing, 0))
    removeGenerations([&](uint64_t Old) { return Old == Failed; });
  WritersJournal = 0;
}

void Store::publish(const Generation &Written) {
  const Traced Scope("sync");
  const std::string Manifest = encodeManifest(Written);
  Data->sync();
  const auto Draft = Files->create(fileName(Writing, DraftSuffix));
  Draft->write(0, Manifest.data(), Manifest.size());
  Draft->sync();
  Files->syncNames();
  Files->rename(fileName(Writing, DraftSuffix), manifestName(Writing));
  Files->syncNames();
}

uint64_t Store::commit(BlobWriter &Out, std::string Description,
                       const JournalIndex &Index) {
  Generation Written;
  BytesByFile Sizes;
  try {
    openData();
    Written = {Writing,
               FormatVersion,
               std::move(Description),
               Out.finish(Writing),
               Index,
               {},
               {}};
    for (const Blob &Part : Written.Blobs)
      Sizes[Part.Writer] =
          Part.Writer == Writing ? Out.size() : Known->files().at(Part.Writer);
    for (const uint64_t Number : takeStock().Lost)
      if (Sizes.count(Number) != 0)
        throw Failure("a file of the last checkpoint has just been removed");
    publish(Written);
  } catch (const NoRoom &) {
    // Some file systems tell only at a sync. The next commit may then fit.
    makeRoom();
    throw;
  }
  {
    const std::lock_guard<std::recursive_mutex> Held(Lock);
    if (KnownNewest)
      KnownNewest = Writing;
  }
  Writing = 0;
  noteGood(Written, std::move(Sizes));
  return Out.size();
}

void Store::collect() {
  const Traced Scope("remove old files");
  if (!removeGenerations(
          [&](uint64_t Old) { return Old != LastGood && Old != GoodBefore; }))
    return;
  const std::set<uint64_t> Pinned = pinnedJournals();
  removeJournals([&](uint64_t Old) {
    return Old < LastGood && Old != LastGoodJournal && Old != JournalBefore &&
           Old != LiveJournal && Pinned.count(Old) == 0;
  });
}

std::unique_ptr<File> Store::createJournal(uint64_t &Number) {
  requireHold();
  dropUnusedJournals();
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  LiveJournal = nextNumber();
  std::unique_ptr<File> Created =
      Files->create(fileName(LiveJournal, JournalSuffix));
  Number = LiveJournal;
  return Created;
}

std::unique_ptr<File> Store::reopenJournal(uint64_t Number) {
  requireHold();
  LiveJournal = Number;
  return Files->openToChange(fileName(Number, JournalSuffix));
}

void Store::dropUnusedJournals() {
  // In this order, since a writer lets go of its journal after the commit. A
  // journal is numbered before every generation that has it.
  const uint64_t Taken = WritersJournal;
  const uint64_t Newest = newestNumber();
  removeJournals(
      [&](uint64_t Number) { return Number > Newest && Number != Taken; });
}

void Store::noteFilesOf(uint64_t Number, const std::set<uint64_t> &Present,
                        std::set<uint64_t> &Needed) const {
  try {
    for (const Blob &Part :
         readManifest(*Files->open(manifestName(Number)), Number).Blobs)
      Needed.insert(Part.Writer);
  } catch (const Failure &Error) {
    debug(Error.what());
    Needed.insert(Present.begin(), Present.lower_bound(Number));
  }
}

// Oldest first, so that a crash half-way leaves the newest. A file that stays
// only costs space, so failure is no more than a warning.
bool Store::removeGenerations(const Choice &Unwanted) {
  try {
    const std::vector<std::string> Names = Files->list();
    std::set<uint64_t> Needed{Writing};
    std::vector<uint64_t> Kept;
    const std::set<uint64_t> Committed = numbersWith(ManifestSuffix, Names);
    for (const uint64_t Number : Committed)
      if (Unwanted(Number) && !isPinned(Number))
        Files->remove(manifestName(Number));
      else
        Kept.push_back(Number);
    // No manifest outlives its data, even if the power goes.
    if (Kept.size() != Committed.size())
      Files->syncNames();
    for (const uint64_t Number : numbersWith(DraftSuffix, Names))
      if (Unwanted(Number))
        Files->remove(fileName(Number, DraftSuffix));

    Needed.insert(Kept.begin(), Kept.end());
    // The next generation may share these, even if their manifest is gone.
    const std::set<uint64_t> Lost = takeStock().Lost;
    for (const auto &[Number, Size] : Known->files())
      if (Lost.count(Number) == 0)
        Needed.insert(Number);
    const std::set<uint64_t> Present = numbersWith(DataSuffix, Names);
    for (const uint64_t Number : Kept)
      if (!std::includes(Needed.begin(), Needed.end(), Present.begin(),
                         Present.lower_bound(Number)))
        noteFilesOf(Number, Present, Needed);
    for (const uint64_t Number : Present)
      if (Needed.count(Number) == 0)
        Files->remove(fileName(Number, DataSuffix));
    return true;
  } catch (const Failure &Error) {
    warn(Error.what());
    return false;
  }
}

void Store::removeJournals(const Choice &Unwanted) {
  try {
    for (const uint64_t Number : numbersWith(JournalSuffix, Files->list()))
      if (Unwanted(Number))
        Files->remove(fileName(Number, JournalSuffix));
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

void Store::clear() {
  if (KnownNewest == 0 && !Files->hasLock())
    return;
  requireHold();
  // A kill between the checkpoint's end and the process's would have the job
  // start over. So all that is slow comes first, or is left to the files' last
  // close.
  const uint64_t Best = hasLastGood() ? LastGood : newestNumber();
  removeGenerations([&](uint64_t Number) { return Number != Best; });
  Files->syncNames();
  const std::vector<std::string> Large = Files->list();
  for (const char *Suffix : {DataSuffix, JournalSuffix})
    for (const uint64_t Number : numbersWith(Suffix, Large))
      try {
        Removed.push_back(Files->open(fileName(Number, Suffix)));
      } catch (const Failure &Error) {
        debug(Error.what());
      }
  const auto All = [](uint64_t) { return true; };
  Known = std::make_shared<Catalogue>();
  if (removeGenerations(All))
    removeJournals(All);
  LastGood = LastGoodJournal = 0;
  // The store writes nothing in it.
  const std::vector<std::string> Names = Files->list();
  if (std::count(Names.begin(), Names.end(), LockName) != 0 &&
      Files->open(LockName)->size() == 0)
    Files->remove(LockName);
}

} // namespace cuint
