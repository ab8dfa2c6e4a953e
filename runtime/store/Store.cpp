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
// In the order of removal: no manifest outlives its data.
constexpr std::array Suffixes{ManifestSuffix, DraftSuffix, DataSuffix};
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
    if (Number != 0 && Name == fileName(Number, Suffix))
      Numbers.insert(Number);
  }
  return Numbers;
}

template <typename Coder, typename Blobs, typename Text>
void describeManifest(Coder &Code, Blobs &List, Text &Description) {
  Code.list(List, [&](auto &Item) {
    Code.field(Item.Offset);
    Code.field(Item.Size);
    Code.field(Item.Checksum);
  });
  Code.field(Description);
}

std::string encodeManifest(const std::vector<Blob> &Blobs,
                           const std::string &Description) {
  Encoder Body;
  Body.field(FormatVersion);
  describeManifest(Body, Blobs, Description);
  const std::string Covered = std::string(Magic) + Body.bytes();
  Encoder Trailer;
  Trailer.field(digestOf(Covered));
  return Covered + Trailer.bytes();
}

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

void Generation::read(size_t Index, void *Bytes, size_t Size) const {
  if (Index >= Blobs.size() || Blobs[Index].Size != Size)
    throw Failure("its data does not fit its description");
  Data->read(Blobs[Index].Offset, Bytes, Size);
  if (digestOf(Bytes, Size) != Blobs[Index].Checksum)
    throw Failure("its data fails the checksum at byte " +
                  std::to_string(Blobs[Index].Offset));
}

void BlobWriter::add(const void *Bytes, size_t Size) {
  if (Size > MaxBlobSize)
    throw Failure("a blob is too large for the store");
  Data->append(Bytes, Size);
  Blobs.push_back({End, Size, digestOf(Bytes, Size)});
  End += Size;
}

bool Store::tryHold() { return Files->tryLock(LockName); }

bool Store::empty() const {
  return numbersWith(ManifestSuffix, Files->list()).empty();
}

Generation Store::load(uint64_t Number) const {
  const std::string Body =
      readManifestBody(*Files->open(fileName(Number, ManifestSuffix)));
  Decoder Code(Body);
  if (const uint64_t Version = Code.number(); Version != FormatVersion)
    throw NewerFormat("it has format version " + std::to_string(Version) +
                      ", and this program reads version " +
                      std::to_string(FormatVersion) +
                      "; rebuild with a newer cuda-interruptify");
  Generation Loaded;
  describeManifest(Code, Loaded.Blobs, Loaded.Description);
  Code.finish();

  Loaded.Data = Files->open(fileName(Number, DataSuffix));
  std::vector<char> Buffer(MaxBlobSize);
  for (size_t Index = 0; Index < Loaded.Blobs.size(); ++Index)
    Loaded.read(Index, Buffer.data(),
                std::min<uint64_t>(Loaded.Blobs[Index].Size, MaxBlobSize));
  return Loaded;
}

std::optional<Generation> Store::loadNewest() {
  const std::set<uint64_t> Numbers = numbersWith(ManifestSuffix, Files->list());
  std::string Damage;
  for (auto Number = Numbers.rbegin(); Number != Numbers.rend(); ++Number) {
    try {
      Generation Loaded = load(*Number);
      if (!Damage.empty())
        warn(Damage + "; using generation " + std::to_string(*Number));
      LastGood = *Number;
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

uint64_t Store::commit(const std::function<std::string(BlobWriter &)> &Fill) {
  const std::vector<std::string> Names = Files->list();
  const std::set<uint64_t> Committed = numbersWith(ManifestSuffix, Names);
  uint64_t Number = 1;
  for (const char *Suffix : Suffixes)
    for (const uint64_t Taken : numbersWith(Suffix, Names))
      Number = std::max(Number, Taken + 1);
  // What a killed writer left may be filling the disk.
  removeGenerations([&](uint64_t Old) { return Committed.count(Old) == 0; });

  BlobWriter Writer;
  try {
    Writer.Data = Files->create(fileName(Number, DataSuffix));
    const std::string Description = Fill(Writer);
    const std::string Manifest = encodeManifest(Writer.Blobs, Description);
    if (Manifest.size() > MaxManifestSize)
      throw Failure("the manifest would exceed 1 GiB");
    Writer.Data->sync();
    const auto Draft = Files->create(fileName(Number, DraftSuffix));
    Draft->append(Manifest.data(), Manifest.size());
    Draft->sync();
    Files->syncNames();
    Files->rename(fileName(Number, DraftSuffix),
                  fileName(Number, ManifestSuffix));
    Files->syncNames();
  } catch (const Failure &) {
    removeGenerations([&](uint64_t Old) { return Old == Number; });
    throw;
  }
  removeGenerations(
      [&](uint64_t Old) { return Old != Number && Old != LastGood; });
  LastGood = Number;
  return Writer.End;
}

// Oldest first, so that a crash half-way leaves the newest. A file that stays
// only costs space, so failure is no more than a warning.
void Store::removeGenerations(const std::function<bool(uint64_t)> &Unwanted) {
  try {
    const std::vector<std::string> Names = Files->list();
    for (const char *Suffix : Suffixes)
      for (const uint64_t Number : numbersWith(Suffix, Names))
        if (Unwanted(Number))
          Files->remove(fileName(Number, Suffix));
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

void Store::clear() {
  removeGenerations([](uint64_t) { return true; });
  LastGood = 0;
  Files->remove(LockName);
}

} // namespace cuint
