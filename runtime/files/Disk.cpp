#include "files/Disk.h"

#include "host/LastingDescriptors.h"
#include "host/RecordLocks.h"
#include "store/FileSystem.h"

#include <cerrno>
#include <climits>
#include <cstring>
#include <fcntl.h>

#include <array>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vector>

namespace cuint {

/// Returns -1 on failure.
static int openOwn(const std::string &Path, int Flags, mode_t Mode = 0) {
  const int Spare =
      (Flags & ~O_NOFOLLOW) == O_RDONLY ? takeSpareReader(Path) : -1;
  return Spare >= 0 ? Spare
                    : moveAboveStandardStreams(::open(
                          Path.c_str(), Flags | O_CLOEXEC | O_NONBLOCK, Mode));
}

Descriptor::Descriptor(std::string Where, int Flags, mode_t Mode)
    : Path(std::move(Where)), Number(openOwn(Path, Flags, Mode)) {
  require(Number >= 0, "open", Path);
}

Descriptor::~Descriptor() {
  if (Number >= 0)
    closeKeepingLocks(Number);
}

Descriptor &Descriptor::keep() {
  Number = makeLasting(Number);
  return *this;
}

void require(bool IsDone, const char *Action, const std::string &Path) {
  if (!IsDone)
    throw Failure(std::string("cannot ") + Action + " " + inQuotes(Path) +
                  ": " + std::strerror(errno));
}

std::optional<struct stat> statusOf(const std::string &Path) {
  struct stat Status{};
  if (lstat(Path.c_str(), &Status) == 0)
    return Status;
  require(errno == ENOENT || errno == ENOTDIR, "examine", Path);
  return std::nullopt;
}

std::string targetOf(const std::string &Path) {
  std::array<char, PATH_MAX> Text;
  return {Text.data(),
          static_cast<size_t>(std::max<ssize_t>(
              0, readlink(Path.c_str(), Text.data(), Text.size())))};
}

bool areDuplicates(int First, int Second) {
  const int Flags = fcntl(First, F_GETFL);
  if (fcntl(Second, F_GETFL) != Flags ||
      fcntl(First, F_SETFL, Flags ^ O_NONBLOCK) != 0)
    return false;
  const bool HasFollowed = fcntl(Second, F_GETFL) != Flags;
  fcntl(First, F_SETFL, Flags);
  return HasFollowed;
}

std::string pathOfDescriptor(int Number) {
  return "/proc/self/fd/" + std::to_string(Number);
}

/// A write beyond RLIMIT_FSIZE would raise a signal.
static void requireBelowLimit(uint64_t End, const std::string &Path) {
  rlimit Limit{};
  const bool IsBelow =
      getrlimit(RLIMIT_FSIZE, &Limit) != 0 || End <= Limit.rlim_cur;
  errno = EFBIG;
  require(IsBelow, "write", Path);
}

void writeBytes(int To, std::string_view Bytes, uint64_t Offset,
                const std::string &Path) {
  requireBelowLimit(Offset + Bytes.size(), Path);
  for (size_t Done = 0; Done < Bytes.size();) {
    const ssize_t Count = pwrite(To, &Bytes[Done], Bytes.size() - Done,
                                 static_cast<off_t>(Offset + Done));
    require(Count > 0, "write", Path);
    Done += Count;
  }
}

void copyBytes(int From, Range Bytes, const Descriptor &To, uint64_t Offset) {
  requireBelowLimit(Offset + Bytes.Size, To.path());
  auto In = static_cast<off_t>(Bytes.Start);
  auto Out = static_cast<off_t>(Offset);
  const auto End = static_cast<off_t>(Bytes.Start + Bytes.Size);
  // That shares the blocks where the file system can, but may refuse to cross
  // to another.
  while (In < End && syscall(SYS_copy_file_range, From, &In, To.get(), &Out,
                             End - In, 0) > 0) {
  }
  for (std::vector<char> Buffer(std::min<off_t>(End - In, 1 << 20));
       In < End;) {
    errno = ENODATA;
    const ssize_t Read = pread(From, Buffer.data(),
                               std::min<size_t>(End - In, Buffer.size()), In);
    const ssize_t Written =
        Read > 0 ? pwrite(To.get(), Buffer.data(), Read, Out) : -1;
    require(Written > 0, "copy to", To.path());
    In += Written;
    Out += Written;
  }
}

void syncPaths(const std::set<std::string> &Paths) {
  // One sync of a whole file system takes less time than very many of single
  // files.
  constexpr size_t MostSingly = 64;
  std::set<dev_t> Synced;
  for (const std::string &Path : Paths) {
    struct stat Status{};
    if (lstat(Path.c_str(), &Status) != 0 || Synced.count(Status.st_dev) != 0)
      continue;
    const int File = openOwn(Path, O_RDONLY | O_NOFOLLOW);
    if (File < 0)
      continue;
    const bool IsWhole =
        Paths.size() > MostSingly && Synced.insert(Status.st_dev).second;
    const bool IsDone =
        (IsWhole ? syncfs(File) : fsync(File)) == 0 || errno == EINVAL;
    const int Error = errno;
    closeKeepingLocks(File);
    errno = Error;
    require(IsDone, "sync", Path);
  }
}

uint64_t randomNumber() {
  uint64_t Number = 0;
  require(getentropy(&Number, sizeof Number) == 0, "read", "/dev/urandom");
  // It leaves room to count, and is still short as LEB128.
  return Number >> 16 | 1;
}

uint64_t wallClock() {
  timespec Now{};
  readSystemClock(CLOCK_REALTIME, &Now);
  return nanosOf(Now);
}

uint64_t touch(int File) {
  struct stat Status{};
  const bool IsTouched =
      futimens(File, nullptr) == 0 && fstat(File, &Status) == 0;
  return std::max<uint64_t>(IsTouched ? nanosOf(Status.st_mtim) : 0,
                            wallClock());
}

} // namespace cuint
