// A directory of numbered generations, each a description, some blobs and a
// part of a journal. docs/format.md gives the bytes and the order of a commit.
#ifndef CUINT_STORE_STORE_H
#define CUINT_STORE_STORE_H

#include "store/FileSystem.h"
#include "support/Digest.h"
#include "support/Log.h"

#include <array>
#include <functional>
#include <optional>

namespace cuint {

constexpr uint64_t FormatVersion = 4;
constexpr size_t MaxBlobSize = 1 << 20;

struct Blob {
  uint64_t Offset = 0;
  uint64_t Size = 0;
  Digest Checksum;
};

/// Reads Part.Size bytes, and verifies them.
void readBlob(File &From, const Blob &Part, void *Bytes);

/// The journal is several streams of bytes, whose blobs share one file.
enum class Tape : uint8_t { Answers, Readings, Steps };
template <typename T> using PerTape = std::array<T, 3>;

struct JournalIndex {
  /// Names the file; 0 if there is none.
  uint64_t Number = 0;
  PerTape<std::vector<Blob>> Tapes;
};

/// A generation, open for reading.
struct Generation {
  uint64_t Number = 0;
  uint64_t Version = FormatVersion;
  std::string Description;
  std::vector<Blob> Blobs;
  JournalIndex Index;
  std::unique_ptr<File> Data;
  std::shared_ptr<File> JournalFile;
};

/// Reads a blob that must have Size bytes, and verifies it.
void readBlob(const Generation &From, size_t Index, void *Bytes, size_t Size);

/// Collects the blobs of a generation that is being written.
class BlobWriter {
public:
  void add(const void *Bytes, size_t Size);
  /// Adds the first Count blobs of From.
  void copy(const Generation &From, size_t Count);

private:
  friend class Store;
  std::unique_ptr<File> Data;
  std::function<void()> MakeRoom;
  std::vector<Blob> Blobs;
  uint64_t End = 0;
  uint64_t Syncing = 0;
};

class Store {
public:
  explicit Store(std::unique_ptr<FileSystem> Directory)
      : Files(std::move(Directory)) {}

  /// Claims the directory for this process. False if another job has it. If
  /// this throws, or the hold is lost, each later change tries again first.
  bool tryHold();
  bool empty() const;
  /// Whether the generation that was last loaded or committed is still there.
  bool hasLastGood() const;
  /// Whether the disk refuses a small file for lack of room.
  bool isDiskFull();

  /// The newest generation whose every byte is good, or none if the store is
  /// empty. Warns of damaged ones that it passes. Throws if all are damaged,
  /// or on meeting a newer format.
  std::optional<Generation> loadNewest();
  /// A quick guess at that, which needs no hold and reads no data.
  std::optional<Generation> peek() const noexcept;

  /// The generation that was last loaded or committed. Reads no data.
  Generation lastGood() const { return load(LastGood); }

  /// Commits a generation: Fill adds its blobs and returns its description. The
  /// journal's blobs must be synced. Keeps the good generation before it.
  /// Returns the bytes written. If it throws, the last good generation is still
  /// there; older ones too, unless their room was needed.
  uint64_t commit(const std::function<std::string(BlobWriter &)> &Fill,
                  const JournalIndex &Index = {});

  /// Throws if another job may be writing here.
  void requireHold();
  /// Makes an empty journal file, and gives its number.
  std::unique_ptr<File> createJournal(uint64_t &Number);
  std::unique_ptr<File> reopenJournal(uint64_t Number);
  /// Removes the journals that no generation has had.
  void dropUnusedJournals();

  /// Removes every file that the store wrote, and gives up the hold.
  void clear();

private:
  using Choice = std::function<bool(uint64_t)>;

  Generation load(uint64_t Number) const;

  uint64_t nextNumber() const;
  uint64_t newestNumber() const;
  void removeFiles(const Choice &Generations, const Choice &Journals);

  std::unique_ptr<FileSystem> Files;
  /// Once the hold is wanted: the newest generation that this job knows of.
  std::optional<uint64_t> KnownNewest;
  /// Another job may have had the directory since.
  bool IsInDoubt = false;
  /// Held open until the process ends.
  std::vector<std::unique_ptr<File>> Removed;
  uint64_t LastGood = 0;
  uint64_t LastGoodJournal = 0;
};

} // namespace cuint

#endif // CUINT_STORE_STORE_H
