#include "host/RecordLocks.h"

#include "host/LastingDescriptors.h"
#include "support/Clock.h"

#include <atomic>
#include <bitset>
#include <fcntl.h>
#include <mutex>
#include <sys/stat.h>
#include <unistd.h>

namespace cuint {
namespace {

/// It needs no heap, since malloc() itself closes files.
using DescriptorSet = std::bitset<LastingLimit>;

/// The process that has locked, or 0. A child may share its memory.
std::atomic<pid_t> Locker{0};
std::mutex SetsLock;
/// The descriptors through which the program has locked.
DescriptorSet Locking;
/// In a restored process these lead to /dev/null, like all the runtime's old
/// descriptors, and so match no file.
DescriptorSet Spares;

bool fitsInSet(int Number) { return Number >= 0 && Number < LastingLimit; }

/// Returns the first of the Descriptors that leads to the File and that Suits,
/// or -1.
int findOpen(
    const DescriptorSet &Descriptors, const struct stat &File,
    bool (*Suits)(int) = [](int) { return true; }) {
  struct stat Own{};
  for (int Each = 0; Each < LastingLimit; ++Each)
    if (Descriptors[Each] && fstat(Each, &Own) == 0 &&
        Own.st_dev == File.st_dev && Own.st_ino == File.st_ino && Suits(Each))
      return Each;
  return -1;
}

bool mayBeLocked(int Number) {
  struct stat File{};
  return fstat(Number, &File) == 0 && findOpen(Locking, File) >= 0;
}

} // namespace

bool programHasLocked() { return Locker != 0 && Locker == getpid(); }

void beforeRecordLock(int Number) {
  pid_t Nobody = 0;
  Locker.compare_exchange_strong(Nobody, getpid());
  if (!programHasLocked() || !fitsInSet(Number))
    return;
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(SetsLock);
  Locking[Number] = true;
}

void beforeClosing(int Number) {
  if (!fitsInSet(Number))
    return;
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(SetsLock);
  if (Spares[Number]) {
    Spares[Number] = false;
    setLasting(Number, false);
  }
  if (!Locking[Number])
    return;
  Locking[Number] = false;
  struct stat File{};
  if (fstat(Number, &File) != 0)
    return;
  // The program's own close ends all its locks on the file.
  for (int Spare = 0; (Spare = findOpen(Spares, File)) >= 0;) {
    Spares[Spare] = false;
    closeLasting(Spare);
  }
}

void closeKeepingLocks(int Number) {
  if (!programHasLocked() || !fitsInSet(Number))
    return closeLasting(Number);
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(SetsLock);
  if (!mayBeLocked(Number))
    return closeLasting(Number);
  // To move it to a high number would close it.
  setLasting(Number, true);
  Spares[Number] = true;
}

int takeSpareReader(const std::string &Path) {
  struct stat File{};
  if (!programHasLocked() || stat(Path.c_str(), &File) != 0)
    return -1;
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(SetsLock);
  const int Spare = findOpen(Spares, File, [](int Each) {
    return (fcntl(Each, F_GETFL) & (O_ACCMODE | O_DIRECT)) == O_RDONLY;
  });
  if (Spare >= 0)
    Spares[Spare] = false;
  return Spare;
}

} // namespace cuint
