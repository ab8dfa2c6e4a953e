// A store's directory: the names and numbers of its files, the lock that keeps
// other jobs out, and the journals' files.
#ifndef CUINT_STORE_STOREDIRECTORY_H
#define CUINT_STORE_STOREDIRECTORY_H

#include "store/Generation.h"

#include <atomic>
#include <mutex>
#include <set>

namespace cuint {

inline constexpr const char *LockName = "cuint.lock";

enum class FileKind : uint8_t { Manifest, Draft, Data, Journal };

std::string fileName(uint64_t Number, FileKind Kind);
inline std::string manifestName(uint64_t Number) {
  return fileName(Number, FileKind::Manifest);
}
/// Returns the numbers of those of Names that are files of that kind.
std::set<uint64_t> numbersOf(FileKind Kind,
                             const std::vector<std::string> &Names);

/// Any thread may call any member but moveTo().
class StoreDirectory {
public:
  using Choice = std::function<bool(uint64_t Number)>;

  explicit StoreDirectory(std::unique_ptr<FileSystem> Where)
      : Files(std::move(Where)) {}
  void moveTo(std::unique_ptr<FileSystem> Where);
  FileSystem *operator->() const { return Files.get(); }

  /// Locks the directory, or returns false if another job has. If this throws,
  /// or the lock is lost, requireLock() tries again.
  bool tryLock();
  bool isLocked();
  /// Throws Failure if another job may be writing here.
  void requireLock();
  /// Whether this job lacks the lock, and has neither found nor made a
  /// generation.
  bool isUnused() { return KnownNewest == 0 && !isLocked(); }

  std::set<uint64_t> numbers(FileKind Kind) const {
    return numbersOf(Kind, Files->list());
  }
  /// Returns the number of the newest generation, or 0 if there is none.
  uint64_t newestNumber() const;
  /// Returns a number above that of every file.
  uint64_t nextNumber() const;
  Generation manifest(uint64_t Number) const {
    return readManifest(*Files->open(manifestName(Number)), Number);
  }

  /// Creates a data file, and sets Number to its number, Least or more.
  std::unique_ptr<File> createData(uint64_t Least, uint64_t &Number);
  /// Syncs Data, and then commits Written by putting its manifest in place.
  void publish(const Generation &Written, File &Data);

  /// Creates an empty journal, and sets Number to its number.
  std::unique_ptr<File> createJournal(uint64_t &Number);
  std::unique_ptr<File> reopenJournal(uint64_t Number);
  /// Spares that journal for the generation being written, even if the job
  /// moves on to another. 0 spares none.
  void keepJournal(uint64_t Number) { WritersJournal = Number; }
  /// The journal that the job appends to.
  uint64_t liveJournal() const { return LiveJournal; }
  /// Removes the journals that no generation has had.
  void dropUnusedJournals();
  void removeJournals(const Choice &Unwanted);

private:
  std::unique_ptr<FileSystem> Files;
  /// Guards the next two fields, and the taking of a number.
  std::recursive_mutex Lock;
  /// The newest generation that this job knows of; none before tryLock().
  std::optional<uint64_t> KnownNewest;
  /// The lock was lost, so another job may have used the directory.
  bool IsInDoubt = false;
  std::atomic<uint64_t> WritersJournal{0};
  std::atomic<uint64_t> LiveJournal{0};
};

} // namespace cuint

#endif // CUINT_STORE_STOREDIRECTORY_H
