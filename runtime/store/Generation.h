// A generation: a description, some blobs and a part of a journal. These are
// its manifest's bytes, and the ways to read its blobs. All throw Failure.
#ifndef CUINT_STORE_GENERATION_H
#define CUINT_STORE_GENERATION_H

#include "store/FileSystem.h"
#include "support/Digest.h"

#include <array>
#include <functional>
#include <map>

namespace cuint {

constexpr uint64_t FormatVersion = 7;
constexpr uint64_t OldestFormat = 6;
constexpr size_t MaxBlobSize = 1 << 20;

struct Blob {
  uint64_t Offset = 0;
  uint64_t Size = 0;
  Digest Checksum;
  /// The generation that wrote it, and so names its file. Not on a tape.
  uint64_t Writer = 0;
  /// What its source calls those bytes; zero if it has no name for them.
  Digest Content{};
};

/// The journal is several streams of bytes, whose blobs share one file.
enum class Tape : uint8_t { Answers, Readings, Steps };
template <typename T> using PerTape = std::array<T, 3>;

struct JournalIndex {
  /// Names the file; 0 if there is none.
  uint64_t Number = 0;
  PerTape<std::vector<Blob>> Tapes;
};

struct Generation {
  uint64_t Number = 0;
  uint64_t Version = FormatVersion;
  std::string Description;
  std::vector<Blob> Blobs;
  JournalIndex Index;
  /// No other user can have written its manifest.
  bool IsPrivate = false;
  /// If it is open for reading: the files of its blobs, by their Writer.
  std::map<uint64_t, std::unique_ptr<File>> Data;
  std::shared_ptr<File> JournalFile;
};

class UnknownFormat : public Failure {
public:
  using Failure::Failure;
};

std::string encodeManifest(const Generation &Written);
/// Opens no other file.
Generation readManifest(File &Manifest, uint64_t Number);
/// Checks the blobs' places against their files, before anything is read by
/// them.
void requireWithinFiles(const Generation &Opened);

/// Reads Part.Size bytes, and verifies them.
void readBlob(File &From, const Blob &Part, void *Bytes);
/// The blob at Index, which must have Size bytes.
const Blob &blobOf(const Generation &From, size_t Index, size_t Size);
/// Reads that one, and verifies it.
void readBlob(const Generation &From, size_t Index, void *Bytes, size_t Size);

struct LoadedBlob {
  size_t Index;
  const char *Bytes;
};

/// Takes verified blobs, which are in that bounce buffer until it returns.
/// Several threads call it at once.
using BlobTaker =
    std::function<void(const std::vector<LoadedBlob> &, char *Slot)>;

/// Reads and verifies many blobs, in the order of their files. Direct passes
/// the system's cache by, for bytes that will not be read again.
void readBlobs(const Generation &From, std::vector<size_t> Indices, bool Direct,
               const BlobTaker &Take);

} // namespace cuint

#endif // CUINT_STORE_GENERATION_H
