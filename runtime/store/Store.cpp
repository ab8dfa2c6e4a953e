#include "store/Store.h"

#include "store/Encoding.h"

#include <algorithm>
#include <array>
#include <set>

namespace cuint {
namespace {

constexpr std::string_view Magic = "CUINTCKP";
constexpr std::string_view Prefix = "cuint-";
constexpr size_t NumberDigits = 12;
constexpr const char *LockName = "cuint.lock";
constexpr const char *ManifestSuffix = ".manifest";
constexpr const char *DraftSuffix = ".draft";
constexpr const char *DataSuffix = ".data";
constexpr const char *JournalSuffix = ".journal";
constexpr std::array Suffixes{ManifestSuffix, DraftSuffix, DataSuffix,
                              JournalSuffix};
constexpr uint64_t MaxManifestSize = 1 << 30;

class NewerFormat : public Failure {
public:
  using Failure::Failure;
};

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

template <typename Coder, typename Blobs, typename Journal, typename Text>
void describeManifest(Coder &Code, uint64_t Version, Blobs &List,
                      Journal &Index, Text &Description) {
  const auto Fields = [&](auto &Item) {
    Code.field(Item.Offset);
    Code.field(Item.Size);
    Code.field(Item.Checksum);
  };
  Code.list(List, Fields);
  Code.field(Description);
  if (Version == 1)
    return;
  Code.field(Index.Number);
  for (auto &Parts : Index.Tapes)
    Code.list(Parts, Fields);
}

std::string encodeManifest(const std::vector<Blob> &Blobs,
                           const JournalIndex &Index,
                           const std::string &Description) {
  Encoder Body;
  Body.field(FormatVersion);
  describeManifest(Body, FormatVersion, Blobs, Index, Description);
  const std::string Covered = std::string(Magic) + Body.bytes();
  Encoder Trailer;
  Trailer.field(digestOf(Covered));
  return Covered + Trailer.bytes();
}

/// Checks the blobs' places against their file, before anything is read by
/// them.
void requireWithin(File *Holder, const std::vector<Blob> &Blobs,
                   const char *What) {
  const uint64_t Size = Holder ? Holder->size() : 0;
  uint64_t End = 0;
  for (const Blob &Part : Blobs) {
    if (!Holder || Part.Size > MaxBlobSize || Part.Offset < End ||
        Part.Offset > Size || Part.Size > Size - Part.Offset)
      throw Failure(std::string("its ") + What +
                    " is cut short, or does not fit its manifest");
    End = Part.Offset + Part.Size;
  }
}

void verify(const Generation &Loaded) {
  std::vector<char> Buffer(MaxBlobSize);
  for (const Blob &Part : Loaded.Blobs)
    readBlob(*Loaded.Data, Part, Buffer.data());
  for (const std::vector<Blob> &Parts : Loaded.Index.Tapes)
    for (const Blob &Part : Parts)
      readBlob(*Loaded.JournalFile, Part, Buffer.data());
}

bool never(uint64_t /*Number*/) { return false; }

/// What lies between the magic and the checksum, once both are verified.
std::string readManifestBody(File &Manifest) {
  const uint64_t Size = Manifest.size();
  if (Size < Magic.size() + sizeof(Digest) || Size > MaxManifestSize)
    throw Failure("its manifest has an impossible size");
  std::string Covered(Size - sizeof(Digest), '\0');
  Digest Checksum;
  Manifest.read(0, Covered.data(), Covered.size());
  Manifest.read(Covered.size(), &Checksum, sizeof Checksum);
  if (Covered.compare(0, Magic.size(), Magic) != 0 ||
      digestOf(Covered) != Checksum)
    throw Failure("its manifest fails its checksum");
  return Covered.substr(Magic.size());
}

} // namespace

void readBlob(File &From, const Blob &Part, void *Bytes) {
  From.read(Part.Offset, Bytes, Part.Size);
  if (digestOf(Bytes, Part.Size) != Part.Checksum)
    throw Failure("its data fails the checksum at byte " +
                  std::to_string(Part.Offset));
}

void readBlob(const Generation &From, size_t Index, void *Bytes, size_t Size) {
  if (Index >= From.Blobs.size() || From.Blobs[Index].Size != Size)
    throw Failure("its data does not fit its description");
  readBlob(*From.Data, From.Blobs[Index], Bytes);
}

void BlobWriter::copy(const Generation &From, size_t Count) {
  if (Count > From.Blobs.size())
    throw Failure("the last checkpoint lacks some of its data");
  std::vector<char> Buffer(MaxBlobSize);
  for (size_t Index = 0; Index < Count; ++Index) {
    readBlob(From, Index, Buffer.data(), From.Blobs[Index].Size);
    add(Buffer.data(), From.Blobs[Index].Size);
  }
}

void BlobWriter::add(const void *Bytes, size_t Size) {
  if (Size > MaxBlobSize)
    throw Failure("a blob is too large for the store");
  try {
    Data->write(End, Bytes, Size);
  } catch (const NoRoom &) {
    MakeRoom();
    Data->write(End, Bytes, Size);
  }
  Blobs.push_back({End, Size, digestOf(Bytes, Size)});
  End += Size;
  // The disk then works while the next blobs are fetched.
  if (End - Syncing >= 8 * MaxBlobSize) {
    Data->startSync(Syncing, End - Syncing);
    Syncing = End;
  }
}

bool Store::tryHold() {
  KnownNewest = newestNumber();
  if (!Files->tryLock(LockName))
    return false;
  KnownNewest = newestNumber();
  return true;
}

void Store::requireHold() {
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
  return numbersWith(ManifestSuffix, Files->list()).count(LastGood) != 0;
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
  removeFiles([&](uint64_t Each) { return Each == Number; }, never);
  return IsFull;
}

Generation Store::load(uint64_t Number) const {
  const std::string Body =
      readManifestBody(*Files->open(fileName(Number, ManifestSuffix)));
  Decoder Code(Body);
  Generation Loaded;
  Loaded.Number = Number;
  Loaded.Version = Code.number();
  if (Loaded.Version == 0 || Loaded.Version > FormatVersion)
    throw NewerFormat("it has format version " +
                      std::to_string(Loaded.Version) +
                      ", and this program reads versions 1 to " +
                      std::to_string(FormatVersion) +
                      "; rebuild with a newer cuda-interruptify");
  describeManifest(Code, Loaded.Version, Loaded.Blobs, Loaded.Index,
                   Loaded.Description);
  Code.finish();

  Loaded.Data = Files->open(fileName(Number, DataSuffix));
  requireWithin(Loaded.Data.get(), Loaded.Blobs, "data");
  if (Loaded.Index.Number != 0)
    Loaded.JournalFile =
        Files->open(fileName(Loaded.Index.Number, JournalSuffix));
  for (const std::vector<Blob> &Parts : Loaded.Index.Tapes)
    requireWithin(Loaded.JournalFile.get(), Parts, "journal");
  return Loaded;
}

std::optional<Generation> Store::peek() const noexcept {
  try {
    const std::set<uint64_t> Numbers =
        numbersWith(ManifestSuffix, Files->list());
    for (auto Number = Numbers.rbegin(); Number != Numbers.rend(); ++Number) {
      try {
        return load(*Number);
      } catch (const Failure &Error) {
        debug(Error.what());
      }
    }
  } catch (const Failure &Error) {
    debug(Error.what());
  }
  return std::nullopt;
}

std::optional<Generation> Store::loadNewest() {
  const std::set<uint64_t> Numbers = numbersWith(ManifestSuffix, Files->list());
  std::string Damage;
  for (auto Number = Numbers.rbegin(); Number != Numbers.rend(); ++Number) {
    try {
      Generation Loaded = load(*Number);
      verify(Loaded);
      if (!Damage.empty())
        warn(Damage + "; using generation " + std::to_string(*Number));
      LastGood = *Number;
      LastGoodJournal = Loaded.Index.Number;
      return Loaded;
    } catch (const NewerFormat &) {
      throw;
    } catch (const Failure &Error) {
      Damage += (Damage.empty() ? "generation " : "; generation ") +
                std::to_string(*Number) + " is damaged: " + Error.what();
    }
  }
  if (!Damage.empty())
    throw Failure(Damage);
  return std::nullopt;
}

uint64_t Store::commit(const std::function<std::string(BlobWriter &)> &Fill,
                       const JournalIndex &Index) {
  requireHold();
  const uint64_t Number = nextNumber();
  const std::set<uint64_t> Committed =
      numbersWith(ManifestSuffix, Files->list());
  // What a killed job left may be filling the disk: half of a generation, or an
  // old one that it had no time to collect.
  removeFiles(
      [&](uint64_t Old) {
        return Committed.count(Old) == 0 ||
               (LastGood != 0 && Old != LastGood &&
                Committed.upper_bound(Old) != Committed.find(LastGood));
      },
      never);

  BlobWriter Writer;
  const auto IsSpare = [&](uint64_t Old) {
    return Old != Number && Old != LastGood;
  };
  Writer.MakeRoom = [&] {
    if (hasLastGood())
      removeFiles(IsSpare, never);
  };
  try {
    Writer.Data = Files->create(fileName(Number, DataSuffix));
    const std::string Description = Fill(Writer);
    const std::string Manifest =
        encodeManifest(Writer.Blobs, Index, Description);
    if (Manifest.size() > MaxManifestSize)
      throw Failure("the manifest would exceed 1 GiB");
    Writer.Data->sync();
    const auto Draft = Files->create(fileName(Number, DraftSuffix));
    Draft->write(0, Manifest.data(), Manifest.size());
    Draft->sync();
    Files->syncNames();
    Files->rename(fileName(Number, DraftSuffix),
                  fileName(Number, ManifestSuffix));
    Files->syncNames();
  } catch (const Failure &Error) {
    removeFiles([&](uint64_t Old) { return Old == Number; }, never);
    // Some file systems tell only at a sync. The next commit may then fit.
    if (dynamic_cast<const NoRoom *>(&Error))
      Writer.MakeRoom();
    throw;
  }
  removeFiles(IsSpare, [&](uint64_t Old) {
    return Old != Index.Number && Old != LastGoodJournal;
  });
  if (KnownNewest)
    KnownNewest = Number;
  LastGood = Number;
  LastGoodJournal = Index.Number;
  return Writer.End;
}

std::unique_ptr<File> Store::createJournal(uint64_t &Number) {
  requireHold();
  dropUnusedJournals();
  const uint64_t Next = nextNumber();
  std::unique_ptr<File> Created = Files->create(fileName(Next, JournalSuffix));
  Number = Next;
  return Created;
}

std::unique_ptr<File> Store::reopenJournal(uint64_t Number) {
  requireHold();
  return Files->openToChange(fileName(Number, JournalSuffix));
}

void Store::dropUnusedJournals() {
  // A journal is numbered before every generation that has it.
  const uint64_t Newest = newestNumber();
  removeFiles(never, [&](uint64_t Number) { return Number > Newest; });
}

// Oldest first, so that a crash half-way leaves the newest. A file that stays
// only costs space, so failure is no more than a warning.
void Store::removeFiles(const Choice &Generations, const Choice &Journals) {
  try {
    const std::vector<std::string> Names = Files->list();
    const auto Remove = [&](const char *Suffix, const Choice &Unwanted) {
      bool Any = false;
      for (const uint64_t Number : numbersWith(Suffix, Names))
        if (Unwanted(Number)) {
          Files->remove(fileName(Number, Suffix));
          Any = true;
        }
      return Any;
    };
    // No manifest outlives its data, even if the power goes.
    if (Remove(ManifestSuffix, Generations))
      Files->syncNames();
    Remove(DraftSuffix, Generations);
    Remove(DataSuffix, Generations);
    Remove(JournalSuffix, Journals);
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
  removeFiles([&](uint64_t Number) { return Number != Best; }, never);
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
  removeFiles(All, All);
  LastGood = LastGoodJournal = 0;
  // The store writes nothing in it.
  const std::vector<std::string> Names = Files->list();
  if (std::count(Names.begin(), Names.end(), LockName) != 0 &&
      Files->open(LockName)->size() == 0)
    Files->remove(LockName);
}

} // namespace cuint
