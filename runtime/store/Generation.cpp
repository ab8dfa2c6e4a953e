#include "store/Generation.h"

#include "store/BounceBuffers.h"
#include "store/Encoding.h"
#include "support/Algorithms.h"
#include "support/Trace.h"

#include <algorithm>
#include <tuple>

namespace cuint {
namespace {

constexpr std::string_view Magic = "CUINTCKP";
constexpr uint64_t MaxManifestSize = 1 << 30;

/// A blob's bytes are its fields in order. One on a tape ends before Writer.
constexpr size_t TapeBlobBytes = offsetof(Blob, Writer);
static_assert(sizeof(Blob) == 56 && TapeBlobBytes == 32);

template <typename T>
void append(std::string &Out, const T &Value, size_t Size = sizeof(T)) {
  Out.append(reinterpret_cast<const char *>(&Value), Size);
}

void appendBlobs(std::string &Out, const std::vector<Blob> &Blobs,
                 size_t Size) {
  append(Out, Blobs.size());
  for (const Blob &Each : Blobs)
    append(Out, Each, Size);
}

void readBlobList(Decoder &Code, std::vector<Blob> &Blobs, size_t Size) {
  Code.list(Blobs, [&](Blob &Each) { Code.read(&Each, Size); });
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

void requireWithin(const Blob &Part, uint64_t Start, uint64_t End,
                   const char *What) {
  if (Part.Size > MaxBlobSize || Part.Offset < Start || Part.Offset > End ||
      Part.Size > End - Part.Offset)
    throw Failure(std::string("its ") + What +
                  " is cut short, or does not fit its manifest");
}

void verifyBlob(const Blob &Part, const void *Bytes) {
  if (digestOf(Bytes, Part.Size) != Part.Checksum)
    throw Failure("its data fails the checksum at byte " +
                  std::to_string(Part.Offset));
}

auto identityOf(const Blob &Part) {
  return std::tie(Part.Writer, Part.Offset, Part.Size, Part.Checksum.Low,
                  Part.Checksum.High);
}

} // namespace

std::string encodeManifest(const Generation &Written) {
  std::string Out(Magic);
  append(Out, Written.Version);
  appendBlobs(Out, Written.Blobs, sizeof(Blob));
  append(Out, Written.Description.size());
  append(Out += Written.Description, Written.Index.Number);
  for (const std::vector<Blob> &Parts : Written.Index.Tapes)
    appendBlobs(Out, Parts, TapeBlobBytes);
  append(Out, digestOf(Out));
  if (Out.size() > MaxManifestSize)
    throw Failure("the manifest would exceed 1 GiB");
  return Out;
}

Generation readManifest(File &Manifest, uint64_t Number) {
  const std::string Body = readManifestBody(Manifest);
  Decoder Code(Body);
  Generation Loaded;
  Loaded.Number = Number;
  Loaded.IsPrivate = Manifest.isPrivate();
  Loaded.Version = Code.number();
  if (Loaded.Version < OldestFormat || Loaded.Version > FormatVersion)
    throw UnknownFormat(
        "it has format version " + std::to_string(Loaded.Version) +
        ", and this program reads versions " + std::to_string(OldestFormat) +
        " to " + std::to_string(FormatVersion) +
        "; rebuild with the cuda-interruptify that wrote it");
  readBlobList(Code, Loaded.Blobs, sizeof(Blob));
  Code.field(Loaded.Description);
  Loaded.Index.Number = Code.number();
  for (std::vector<Blob> &Parts : Loaded.Index.Tapes)
    readBlobList(Code, Parts, TapeBlobBytes);
  Code.finish();
  for (const Blob &Part : Loaded.Blobs)
    if (Part.Writer > Number)
      throw Failure("its manifest names data of a later generation");
  return Loaded;
}

void requireWithinFiles(const Generation &Opened) {
  std::map<uint64_t, uint64_t> Sizes;
  for (const auto &[Writer, Holder] : Opened.Data)
    Sizes[Writer] = Holder->size();
  for (const Blob &Part : Opened.Blobs)
    requireWithin(Part, 0, Sizes[Part.Writer], "data");
  const uint64_t Size = Opened.JournalFile ? Opened.JournalFile->size() : 0;
  for (const std::vector<Blob> &Parts : Opened.Index.Tapes) {
    uint64_t End = Opened.JournalFile ? 0 : 1;
    for (const Blob &Part : Parts) {
      requireWithin(Part, End, Size, "journal");
      End = Part.Offset + Part.Size;
    }
  }
}

void readBlob(File &From, const Blob &Part, void *Bytes) {
  From.read(Part.Offset, Bytes, Part.Size);
  verifyBlob(Part, Bytes);
}

const Blob &blobOf(const Generation &From, size_t Index, size_t Size) {
  if (Index >= From.Blobs.size() || From.Blobs[Index].Size != Size)
    throw Failure("its data does not fit its description");
  return From.Blobs[Index];
}

void readBlob(const Generation &From, size_t Index, void *Bytes, size_t Size) {
  const Blob &Part = blobOf(From, Index, Size);
  readBlob(*From.Data.at(Part.Writer), Part, Bytes);
}

void readBlobs(const Generation &From, std::vector<size_t> Indices, bool Direct,
               const BlobTaker &Take) {
  const auto BlobAt = [&](size_t Place) -> const Blob & {
    return From.Blobs[Indices[Place]];
  };
  const auto IsRepeat = [&](size_t Place) {
    return Place != 0 &&
           identityOf(BlobAt(Place)) == identityOf(BlobAt(Place - 1));
  };
  sortBy(Indices, [&](size_t Index) { return identityOf(From.Blobs[Index]); });

  // One read for each. Through the cache, it should fit the processor's.
  struct Run {
    size_t Begin;
    size_t End;
    uint64_t Size;
  };
  const uint64_t Longest = Direct ? BounceBufferSize : MaxBlobSize;
  std::vector<Run> Runs;
  for (size_t Place = 0; Place < Indices.size(); ++Place) {
    const Blob &Part = BlobAt(Place);
    if (!IsRepeat(Place)) {
      if (Runs.empty() || Part.Writer != BlobAt(Place - 1).Writer ||
          Part.Offset != BlobAt(Runs.back().Begin).Offset + Runs.back().Size ||
          Runs.back().Size + Part.Size > Longest)
        Runs.push_back({Place, Place, 0});
      Runs.back().Size += Part.Size;
    }
    ++Runs.back().End;
  }

  withBounceBuffers(Runs.size(), [&](size_t Item, char *Slot) {
    const Traced Scope("read");
    const auto [Begin, End, Size] = Runs[Item];
    const uint64_t Start = BlobAt(Begin).Offset;
    File &Holder = *From.Data.at(BlobAt(Begin).Writer);
    Direct ? Holder.readDirect(Start, Slot, Size)
           : Holder.read(Start, Slot, Size);
    std::vector<LoadedBlob> Loaded;
    for (size_t Place = Begin; Place < End; ++Place) {
      Loaded.push_back({Indices[Place], Slot + (BlobAt(Place).Offset - Start)});
      if (!IsRepeat(Place))
        verifyBlob(BlobAt(Place), Loaded.back().Bytes);
    }
    if (Take)
      Take(Loaded, Slot);
  });
}

} // namespace cuint
