// A directory of numbered generations, each a description and some blobs.
// docs/format.md gives the bytes and the order of a commit.
#ifndef CUINT_STORE_STORE_H
#define CUINT_STORE_STORE_H

#include "store/FileSystem.h"
#include "support/Digest.h"
#include "support/Log.h"

#include <functional>
#include <optional>

namespace cuint {

constexpr uint64_t FormatVersion = 1;
constexpr size_t MaxBlobSize = 1 << 20;

struct Blob {
  uint64_t Offset = 0;
  uint64_t Size = 0;
  Digest Checksum;
};

/// A generation, open for reading.
class Generation {
public:
  const std::string &description() const { return Description; }
  const std::vector<Blob> &blobs() const { return Blobs; }
  /// Reads a blob that must have Size bytes, and verifies it.
  void read(size_t Index, void *Data, size_t Size) const;

private:
  friend class Store;
  std::string Description;
  std::vector<Blob> Blobs;
  std::unique_ptr<File> Data;
};

/// Collects the blobs of a generation that is being written.
class BlobWriter {
public:
  void add(const void *Bytes, size_t Size);

private:
  friend class Store;
  std::unique_ptr<File> Data;
  std::vector<Blob> Blobs;
  uint64_t End = 0;
};

class Store {
public:
  explicit Store(std::unique_ptr<FileSystem> Directory)
      : Files(std::move(Directory)) {}

  /// Claims the directory for this process. False if another job has it.
  bool tryHold();
  bool empty() const;

  /// The newest generation whose every byte is good, or none if the store is
  /// empty. Warns of damaged ones that it passes. Throws if all are damaged,
  /// or on meeting a newer format.
  std::optional<Generation> loadNewest();

  /// Commits a generation: Fill adds its blobs and returns its description.
  /// Keeps the good generation before it. Returns the bytes written. If it
  /// throws, the generations that were there still are.
  uint64_t commit(const std::function<std::string(BlobWriter &)> &Fill);

  /// Removes every file that the store wrote, and gives up the hold.
  void clear();

private:
  Generation load(uint64_t Number) const;
  void removeGenerations(const std::function<bool(uint64_t)> &Unwanted);

  std::unique_ptr<FileSystem> Files;
  uint64_t LastGood = 0;
};

} // namespace cuint

#endif // CUINT_STORE_STORE_H
