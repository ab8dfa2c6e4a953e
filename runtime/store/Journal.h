// What the host has learned, as tapes of bytes that spill to the store. A
// resumed job goes on writing where its generation ends.
#ifndef CUINT_STORE_JOURNAL_H
#define CUINT_STORE_JOURNAL_H

#include "store/Store.h"

#include <atomic>
#include <deque>
#include <mutex>

namespace cuint {

/// What CUDA has answered to a question, such as how much memory is free.
struct Reply {
  uint64_t Error = 0;
  std::array<uint64_t, 2> Values{};
};

/// The most bytes that putNumber writes.
constexpr size_t MaxNumberSize = 10;

/// Writes Value as LEB128, and returns the end.
char *putNumber(char *Out, uint64_t Value);

/// Reads a tape. Throws Failure at its end, and on bytes that are damaged.
class TapeReader {
public:
  TapeReader(const Generation &From, Tape Which);
  explicit TapeReader(std::string Bytes)
      : Buffer(std::move(Bytes)), Left(Buffer.size()) {}

  uint64_t left() const { return Left; }
  void read(void *Data, size_t Size);
  uint64_t number();

private:
  std::shared_ptr<File> Source;
  std::vector<Blob> Blobs;
  size_t NextBlob = 0;
  std::string Buffer;
  size_t Position = 0;
  uint64_t Left = 0;
};

/// The file of a Journal, which guards it with its lock.
struct TapeFile {
  explicit TapeFile(StoreDirectory &Where) : Directory(Where) {}

  /// Goes on from the end of Loaded's file.
  void adopt(const Generation &Loaded);
  /// Closes the file, and removes it if no generation has had it.
  void leave();
  /// Makes the file writable. With Recheck, also replaces one that was removed.
  void open(bool Recheck);
  void append(size_t Which, const std::string &Bytes);

  StoreDirectory &Directory;
  JournalIndex Index;
  std::shared_ptr<File> Out;
  bool CanWrite = false;
  uint64_t End = 0;
  uint64_t SyncedEnd = 0;
  /// A generation may need the file up to here.
  uint64_t CutEnd = 0;
};

/// Any thread may call any member. Only cut(), sync() and contents() throw.
class Journal {
public:
  explicit Journal(Store &Destination);

  /// Lets the tapes go to the disk. Until then they stay in memory.
  void startSpilling();
  /// Drops what has been written, and goes on from the end of Loaded's tapes.
  void adopt(const Generation &Loaded);
  /// In a restored process: goes on with Loaded's file, whose tapes are the
  /// last cut.
  void reopen(const Generation &Loaded);
  /// Empties all tapes, for generations that need nothing earlier. From then on
  /// they spill late, since they may soon be emptied again.
  void restart();
  /// Ignores later appends, and removes the file if no generation has had it.
  void discard();

  void append(Tape Which, const void *Data, size_t Size);
  /// Empties a tape for good, since later generations do not need it.
  void abandon(Tape Which);
  uint64_t size(Tape Which) const { return Sizes[static_cast<size_t>(Which)]; }
  std::string contents(Tape Which);
  /// Whether a disk failure has emptied the tape of answers for good.
  bool isLost() const { return Lost; }
  bool hasFile();

  /// The tapes as they were at some moment.
  struct Cut {
    JournalIndex Index;
    /// The journal's file; null if the tapes are empty.
    std::shared_ptr<File> Holder;
    bool IsDurable = false;
    uint64_t End = 0;
  };
  /// Writes ahead most of what cut() would have to write.
  void prepareCut();
  /// Writes the tapes, for a generation that is to have them. Throws if another
  /// tape than the answers has been lost: a rerun could not use it.
  Cut cut();
  /// Makes the last cut durable, and reads some of it again: all generations
  /// share the file. The job may go on meanwhile.
  void sync(const Cut &Made);

private:
  void closeBlob(size_t Which);
  void spill();
  void trySpill();
  void retreat();
  void scrub(const Cut &Made);
  void drop(size_t Which);
  void lose(size_t Which);

  std::mutex Lock;
  TapeFile Disk;
  PerTape<std::string> Filling;
  PerTape<std::atomic<uint64_t>> Sizes{};
  PerTape<bool> Abandoned{};
  /// Blobs that wait for the disk, with their tapes.
  std::deque<std::pair<size_t, std::string>> Unwritten;
  /// The memory of answers' blobs from before a restart.
  std::vector<std::string> Spare;
  size_t NextToScrub = 0;
  bool MaySpill = false;
  bool SpillsLate = false;
  /// The last attempt to write or sync the file has failed.
  bool WasRefused = false;
  std::atomic<bool> Lost{false};
  bool IsUseless = false;
};

} // namespace cuint

#endif // CUINT_STORE_JOURNAL_H
