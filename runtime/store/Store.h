// A directory of numbered generations. docs/internals.md gives the order of a
// commit.
//
// This is what becomes of a checkpoint when something fails:
//
// - a kill or power loss, at any moment: the last checkpoint that was logged as
//   saved loads, or a later one.
// - the newest generation is damaged: a warning, and the one before it is used.
//   If none is good, as when the damage is in a file that both share, status
//   65.
// - a shared file is removed or damaged while the job runs: the next save
//   writes its chunks again; if they are a mark's, saves within a launch fail
//   until the next mark. A file with a new time is read again, by a stop too.
//   Other damage is found by reading 128 MiB of those files after a save, at
//   most every 10 s.
// - the journal's file is damaged while the job runs: each save reads 16 MiB of
//   it, and fails if that is bad. The job then ceases to be replayable or saves
//   no more, and its checkpoints may be lost.
// - the disk is full or read-only: a warning; the job resumes if it can and
//   runs on. A stop then exits 74.
// - there is room for two generations but not three: the older one is removed
//   before the new one is complete. Where only a sync tells of the lack, as on
//   NFS, that save fails and the next one fits.
// - a restore fails, as for lack of device memory: status 65; run the job again
//   when the cause is gone.
// - the same command is running in the directory: status 65. The lock ends with
//   its process, so a requeued job gets it.
#ifndef CUINT_STORE_STORE_H
#define CUINT_STORE_STORE_H

#include "store/SharedData.h"

namespace cuint {

/// Is shown a generation before it is verified. Returns how many of its first
/// blobs it wants, and sets the BlobTaker for them. Neither may throw.
using Preloader = std::function<size_t(const Generation &, BlobTaker &)>;

/// While one thread has a writer, others may use directory() and cancel().
class Store : private DataSink {
public:
  explicit Store(std::unique_ptr<FileSystem> Directory)
      : Files(std::move(Directory)) {}

  StoreDirectory &directory() { return Files; }

  bool empty() const { return Files.newestNumber() == 0; }
  uint64_t lastGood() const { return Last.Number; }
  /// Whether the generation that was last loaded or committed is still there.
  bool hasLastGood() const;
  /// Whether the disk refuses a small file for lack of room.
  bool isDiskFull();

  /// The newest generation whose every byte is good, or none if the store is
  /// empty. Warns of damaged ones that it passes. Throws if all are damaged,
  /// or on meeting a newer format.
  std::optional<Generation> loadNewest(const Preloader &Preload = nullptr);
  /// Returns the newest generation that opens, without locking or verifying.
  std::optional<Generation> peek() const noexcept;
  /// Lists the generations, newest first.
  std::vector<uint64_t> numbers() const;
  /// Opens a generation, and reads no data.
  Generation load(uint64_t Number) const;
  /// Opens and verifies a generation, and makes it the last good one.
  Generation loadWhole(uint64_t Number, const Preloader &Preload = nullptr);
  /// In a restored process: forgets the write that the saved one had begun, and
  /// turns
  /// to that Directory.
  void reopen(std::unique_ptr<FileSystem> Directory);
  /// Opens a generation that has just been verified, and makes it the last good
  /// one.
  Generation loadVerified(uint64_t Number);

  /// Spares generations of a rank, which count only once the job has committed
  /// them. A full disk may still cost Others. Any thread may call it.
  void pin(uint64_t Needed, std::set<uint64_t> Others);

  /// Starts a generation. Only one writer may exist at a time.
  std::unique_ptr<BlobWriter> begin();
  /// Spares the new generation's journal, even if the job moves to another.
  void keepJournal(uint64_t Number) { Files.keepJournal(Number); }
  /// Makes Out's generation durable, and returns the bytes written. The journal
  /// must be synced. If it throws, the last good generation is still there;
  /// older ones too, unless their room was needed.
  uint64_t commit(BlobWriter &Out, std::string Description,
                  const JournalIndex &Index);
  /// Removes all generations but the last two good ones.
  void collect();
  /// Reads the next part of what the last generation shares with earlier ones.
  /// A file that proves damaged is warned of, and shared no more.
  void scrub() { Shared.scrub(IsCancelled); }
  /// Makes a running commit() throw soon, unless it has written its data.
  void cancel() { IsCancelled = true; }

  /// Removes every file that the store wrote, the lock file included.
  void clear();

private:
  void openData() override;
  void writeData(uint64_t Offset, const char *Bytes, size_t Size) override;
  void truncateData(uint64_t Size) override {
    if (Data)
      Data->truncate(Size);
  }
  void closeData() noexcept override;

  bool isPinned(uint64_t Number);
  std::set<uint64_t> pinnedJournals();
  void noteGood(const Generation &Newest, BytesByFile Sizes);
  BytesByFile stampFiles(const Generation &Loaded);
  void makeRoom();
  /// Returns false if some of the unwanted generations may be left.
  bool removeGenerations(const StoreDirectory::Choice &Unwanted);

  struct GoodGeneration {
    uint64_t Number = 0;
    uint64_t Journal = 0;
  };

  StoreDirectory Files;
  SharedData Shared{Files};
  GoodGeneration Last;
  GoodGeneration Previous;
  std::recursive_mutex PinLock;
  uint64_t MainPin = 0;
  std::set<uint64_t> Pins;
  /// Removed files, kept open so that they are freed only as the process ends.
  std::vector<std::unique_ptr<File>> Removed;

  /// The generation that is being written.
  uint64_t Writing = 0;
  std::unique_ptr<File> Data;
  std::atomic<bool> IsCancelled{false};
  std::mutex MakingRoom;
};

} // namespace cuint

#endif // CUINT_STORE_STORE_H
