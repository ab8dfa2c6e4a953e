// A directory of numbered generations. docs/format.md gives the order of a
// commit.
#ifndef CUINT_STORE_STORE_H
#define CUINT_STORE_STORE_H

#include "store/BlobWriter.h"
#include "support/Log.h"

#include <atomic>
#include <mutex>
#include <optional>

namespace cuint {

/// Offered a generation that is about to be verified. Gives how many of its
/// first blobs it wants, and sets what takes them. Neither may throw.
using Preloader = std::function<size_t(const Generation &, BlobTaker &)>;

inline constexpr const char *LockName = "cuint.lock";

std::string manifestName(uint64_t Number);

/// While one thread has a writer, others may use the members for journals, and
/// cancel().
class Store : private DataSink {
public:
  explicit Store(std::unique_ptr<FileSystem> Directory)
      : Files(std::move(Directory)) {}

  /// Changes the directory of a store that has not used its own.
  void moveTo(std::unique_ptr<FileSystem> Directory);

  /// Claims the directory for this process. False if another job has it. If
  /// this throws, or the hold is lost, each later change tries again first.
  bool tryHold();
  /// Any thread may ask.
  bool hasHold();
  bool empty() const;
  uint64_t lastGood() const { return LastGood; }
  /// Whether the generation that was last loaded or committed is still there.
  bool hasLastGood() const;
  /// Whether the disk refuses a small file for lack of room.
  bool isDiskFull();

  /// The newest generation whose every byte is good, or none if the store is
  /// empty. Warns of damaged ones that it passes. Throws if all are damaged,
  /// or on meeting a newer format.
  std::optional<Generation> loadNewest(const Preloader &Preload = nullptr);
  /// A quick guess at that, which needs no hold and reads no data.
  std::optional<Generation> peek() const noexcept;
  /// The generations that there are, newest first.
  std::vector<uint64_t> numbers() const;
  /// Opens one, and reads no data.
  Generation load(uint64_t Number) const;
  /// Verifies that one, and makes it the last good generation.
  Generation loadWhole(uint64_t Number, const Preloader &Preload = nullptr);
  /// For a rank, whose generations count only once the job has committed them.
  /// None of these is removed, but for Others when the disk is full. Any thread
  /// may call it.
  void pin(uint64_t Needed, std::set<uint64_t> Others);

  /// Starts a generation. Only one writer may exist at a time.
  std::unique_ptr<BlobWriter> begin();
  /// Keeps the journal that it will have, even if the job leaves that.
  void keepJournal(uint64_t Number) { WritersJournal = Number; }
  /// Makes it durable. The journal's blobs must be synced. Returns the bytes
  /// written. If it throws, the last good generation is still there; older ones
  /// too, unless their room was needed.
  uint64_t commit(BlobWriter &Out, std::string Description,
                  const JournalIndex &Index);
  /// After that: removes all but it and the good one before it.
  void collect();
  /// Reads the next part of what the last generation shares with earlier ones.
  /// A file that proves damaged is warned of, and shared no more.
  void scrub();
  /// Has the commit throw soon, unless it has written its data.
  void cancel() { IsCancelled = true; }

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

  void openData() override;
  void writeData(uint64_t Offset, const char *Bytes, size_t Size) override;
  void closeData() noexcept override;

  bool isPinned(uint64_t Number);
  std::set<uint64_t> pinnedJournals();
  void noteGood(const Generation &Newest, BytesByFile Sizes);
  Stock takeStock() const;
  /// Returns 0 if it cannot tell, so that the file is read before it is shared.
  uint64_t stampOf(uint64_t Number) const;
  /// Notes that data file as damaged if one of Blobs is. Throws if it cannot be
  /// opened.
  void reread(uint64_t Number, std::vector<Blob> Blobs);
  void publish(const Generation &Written);
  void makeRoom();

  uint64_t nextNumber() const;
  uint64_t newestNumber() const;
  /// Adds the data files that a generation may need, out of Present.
  void noteFilesOf(uint64_t Number, const std::set<uint64_t> &Present,
                   std::set<uint64_t> &Needed) const;
  /// False if some may be left.
  bool removeGenerations(const Choice &Unwanted);
  void removeJournals(const Choice &Unwanted);

  std::unique_ptr<FileSystem> Files;
  /// For the hold, for the pins, and for taking a number.
  std::recursive_mutex Lock;
  /// Once the hold is wanted: the newest generation that this job knows of.
  std::optional<uint64_t> KnownNewest;
  /// Another job may have had the directory since.
  bool IsInDoubt = false;
  uint64_t MainPin = 0;
  std::set<uint64_t> Pins;
  /// Held open until the process ends.
  std::vector<std::unique_ptr<File>> Removed;
  uint64_t LastGood = 0;
  uint64_t LastGoodJournal = 0;
  uint64_t GoodBefore = 0;
  uint64_t JournalBefore = 0;
  std::shared_ptr<const Catalogue> Known = std::make_shared<Catalogue>();
  /// Of its files, when it got them.
  std::map<uint64_t, uint64_t> Stamps;
  std::set<uint64_t> Damaged;
  size_t NextToScrub = 0;
  /// The data that only the generation before the last good one has.
  uint64_t RetiredBytes = 0;

  /// The generation that is being written.
  uint64_t Writing = 0;
  std::unique_ptr<File> Data;
  std::atomic<uint64_t> WritersJournal{0};
  std::atomic<bool> IsCancelled{false};
  std::mutex MakingRoom;
  /// The one that the job appends to, which may be newer.
  std::atomic<uint64_t> LiveJournal{0};
};

} // namespace cuint

#endif // CUINT_STORE_STORE_H
