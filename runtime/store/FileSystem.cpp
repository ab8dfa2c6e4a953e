#include "store/FileSystem.h"
#include "host/LastingDescriptors.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <mutex>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <system_error>
#include <unistd.h>

namespace cuint {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char *Action, const fs::path &Path, int Error) {
  const std::string Text = std::string("cannot ") + Action + " " +
                           inQuotes(Path) + ": " +
                           std::generic_category().message(Error);
  if (Error == ENOSPC || Error == EDQUOT)
    throw NoRoom(Text);
  throw Failure(Text);
}

template <typename Call>
auto attempt(const char *Action, const fs::path &Path, Call SystemCall) {
  for (;;) {
    const auto Result = SystemCall();
    if (Result >= 0)
      return Result;
    if (errno != EINTR)
      fail(Action, Path, errno);
  }
}

/// Returns nothing only if there is surely no such file.
std::optional<struct stat> examine(const fs::path &Path,
                                   int (*Stat)(const char *, struct stat *)) {
  struct stat Status{};
  if (Stat(Path.c_str(), &Status) == 0)
    return Status;
  if (errno != ENOENT && errno != ENOTDIR)
    fail("examine", Path, errno);
  return std::nullopt;
}

int openAboveStandardStreams(const fs::path &Path, int Flags) {
  return makeLasting(moveAboveStandardStreams(
      ::open(Path.c_str(), Flags | O_CLOEXEC, S_IRUSR | S_IWUSR)));
}

class PosixFile final : public File {
public:
  PosixFile(fs::path Where, int Flags)
      : Path(std::move(Where)), Access(Flags & O_ACCMODE),
        Descriptor(attempt("open", Path, [&] {
          return openAboveStandardStreams(Path, Flags);
        })) {}
  ~PosixFile() override {
    closeLasting(Descriptor);
    if (Uncached >= 0)
      closeLasting(Uncached);
  }

  uint64_t size() override { return status().st_size; }

  bool isPrivate() override {
    const struct stat Status = status();
    return Status.st_uid == geteuid() &&
           (Status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  }

  void read(uint64_t Offset, void *Data, size_t Size) override {
    for (size_t Done = 0; Done < Size;) {
      const ssize_t Count = attempt("read", Path, [&] {
        return pread(Descriptor, static_cast<char *>(Data) + Done, Size - Done,
                     static_cast<off_t>(Offset + Done));
      });
      if (Count == 0)
        throw Failure(inQuotes(Path) + " is cut short");
      Done += Count;
    }
  }

  void write(uint64_t Offset, const void *Data, size_t Size) override {
    requireBelowLimit(Offset + Size);
    for (size_t Done = 0; Done < Size;)
      Done += attempt("write", Path, [&] {
        return pwrite(Descriptor, static_cast<const char *>(Data) + Done,
                      Size - Done, static_cast<off_t>(Offset + Done));
      });
  }

  void readDirect(uint64_t Offset, void *Data, size_t Size) override {
    if (!tryDirect(pread, Offset, Data, Size))
      read(Offset, Data, Size);
  }

  void writeDirect(uint64_t Offset, const void *Data, size_t Size) override {
    requireBelowLimit(Offset + Size);
    if (tryDirect(pwrite, Offset, Data, Size))
      return;
    write(Offset, Data, Size);
    // The disk then works while the next bytes are fetched. Without a wait,
    // this leaves any error for fsync to report.
    sync_file_range(Descriptor, static_cast<off_t>(Offset),
                    static_cast<off_t>(Size), SYNC_FILE_RANGE_WRITE);
  }

  void truncate(uint64_t Size) override {
    attempt("shorten", Path,
            [&] { return ftruncate(Descriptor, static_cast<off_t>(Size)); });
  }

  void discard(uint64_t Offset, uint64_t Size) override {
    if (status().st_nlink == 1)
      fallocate(Descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(Offset), static_cast<off_t>(Size));
  }

  // Freeing can take half a second for each GiB. An io_uring keeps the files
  // that are registered with it, and Linux takes it apart on a thread of its
  // own.
  void freeAfterExit() override {
    constexpr long SetUpRing = 425, RegisterWithRing = 427, RegisterFiles = 2;
    // A network disk would keep the file under another name, and a filter on
    // system calls may kill for these.
    if (size() < 1 << 30 || major(status().st_dev) == 0 ||
        prctl(PR_GET_SECCOMP) != 0)
      return;
    std::array<uint64_t, 15> Parameters{};
    if (const long Ring = syscall(SetUpRing, 1, Parameters.data()); Ring >= 0)
      syscall(RegisterWithRing, Ring, RegisterFiles, &Descriptor, 1);
  }

  void sync() override {
    attempt("sync", Path, [&] { return fsync(Descriptor); });
  }

  void syncAsDirectory() const {
    // EINVAL: this file system has no such operation, and needs none.
    attempt("sync", Path,
            [&] { return fsync(Descriptor) == 0 || errno == EINVAL ? 0 : -1; });
  }

  // A POSIX record lock works on NFS, ends with its process, and does not pass
  // to children.
  bool tryLock() const {
    flock Whole = lockOfBytes(F_WRLCK);
    if (fcntl(Descriptor, F_SETLK, &Whole) == 0)
      return true;
    if (errno == EACCES || errno == EAGAIN)
      return false;
    warn("cannot lock " + inQuotes(Path) + " (" +
         std::generic_category().message(errno) +
         "); make sure that no other job uses this directory");
    return true;
  }

  bool stillHasItsName() override {
    const std::optional<struct stat> Named = examine(Path, stat);
    return Named && Named->st_ino == status().st_ino;
  }

private:
  /// Throws if End is past RLIMIT_FSIZE, where a write would raise SIGXFSZ.
  void requireBelowLimit(uint64_t End) const {
    rlimit Limit{};
    if (getrlimit(RLIMIT_FSIZE, &Limit) == 0 && End > Limit.rlim_cur)
      fail("write", Path, EFBIG);
  }

  void openUncached() {
    Uncached = openAboveStandardStreams(Path, Access | O_DIRECT | O_NONBLOCK);
    struct stat Second{};
    CanBeDirect = Uncached >= 0 && fstat(Uncached, &Second) == 0 &&
                  Second.st_ino == status().st_ino;
  }

  /// Tries direct I/O. After any failure, the caller's buffered call tells why.
  template <typename Call, typename Bytes>
  bool tryDirect(Call Transfer, uint64_t Offset, Bytes *Data, size_t Size) {
    // No page of the cache then holds both kinds of bytes.
    constexpr uint64_t Alignment = 64 << 10;
    if ((Offset | Size) % Alignment != 0)
      return false;
    std::call_once(Opening, [&] { openUncached(); });
    if (!CanBeDirect)
      return false;
    const ssize_t Count =
        Transfer(Uncached, Data, Size, static_cast<off_t>(Offset));
    if (Count < 0 && errno == EINVAL)
      CanBeDirect = false;
    return Count == static_cast<ssize_t>(Size);
  }

  struct stat status() const {
    struct stat Status{};
    attempt("examine", Path, [&] { return fstat(Descriptor, &Status); });
    return Status;
  }

  fs::path Path;
  int Access;
  int Descriptor;
  std::once_flag Opening;
  int Uncached = -1;
  std::atomic<bool> CanBeDirect{false};
};

/// Creates Directory and its parents. False if the disk is full or read-only.
bool createDurably(const fs::path &Directory) {
  std::error_code Error;
  // One look, since another rank may be making it.
  const fs::file_status Found = fs::status(Directory, Error);
  if (fs::is_directory(Found))
    return true;
  if (fs::exists(Found))
    fail("use", Directory, ENOTDIR);
  if (!createDurably(Directory.parent_path()))
    return false;
  if (mkdir(Directory.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    if (errno == ENOSPC || errno == EDQUOT || errno == EROFS)
      return false;
    fail("create", Directory, errno);
  }
  if (access(Directory.parent_path().c_str(), R_OK) == 0)
    PosixFile(Directory.parent_path(), O_RDONLY).syncAsDirectory();
  return true;
}

class PosixDirectory final : public FileSystem {
public:
  PosixDirectory(fs::path Where, bool Own)
      : Root(std::move(Where)), IsOwn(Own) {}

  std::vector<std::string> list() override {
    // Someone may have removed it while the job runs.
    if (IsOwn && !createDurably(Root))
      return {};
    std::vector<std::string> Names;
    std::error_code Error;
    for (fs::directory_iterator Entry(Root, Error), End; !Error && Entry != End;
         Entry.increment(Error))
      Names.push_back(Entry->path().filename());
    if (Error)
      fail("list", Root, Error.value());
    return Names;
  }

  std::optional<FileState> stateOf(const std::string &Name) override {
    const std::optional<struct stat> Status = examine(Root / Name, stat);
    if (!Status)
      return std::nullopt;
    return FileState{static_cast<uint64_t>(Status->st_size),
                     Status->st_ino + nanosOf(Status->st_mtim)};
  }

  uint64_t room() override {
    struct statvfs Status{};
    return statvfs(Root.c_str(), &Status) == 0 && Status.f_blocks != 0
               ? Status.f_bavail * Status.f_frsize
               : uint64_t{1} << 60;
  }

  std::unique_ptr<File> create(const std::string &Name) override {
    return std::make_unique<PosixFile>(Root / Name, O_RDWR | O_CREAT | O_EXCL);
  }

  std::unique_ptr<File> open(const std::string &Name) override {
    // Opening a pipe by that name must not hang.
    return std::make_unique<PosixFile>(Root / Name, O_RDONLY | O_NONBLOCK);
  }

  std::unique_ptr<File> openToChange(const std::string &Name) override {
    return std::make_unique<PosixFile>(Root / Name, O_RDWR | O_NOFOLLOW);
  }

  void rename(const std::string &From, const std::string &To) override {
    attempt("rename", Root / From, [&] {
      return std::rename((Root / From).c_str(), (Root / To).c_str());
    });
  }

  void remove(const std::string &Name) override {
    if (const std::optional<struct stat> Status = examine(Root / Name, lstat);
        Status && S_ISREG(Status->st_mode))
      attempt("remove", Root / Name, [&] {
        return unlink((Root / Name).c_str()) == 0 || errno == ENOENT ? 0 : -1;
      });
  }

  void syncNames() override { PosixFile(Root, O_RDONLY).syncAsDirectory(); }

  bool tryLock(const std::string &Name) override {
    createDurably(Root);
    Lock.reset();
    // A job that finishes removes the file, perhaps between our open and lock.
    do {
      Lock = std::make_unique<PosixFile>(Root / Name,
                                         O_RDWR | O_CREAT | O_NOFOLLOW);
      if (!Lock->tryLock()) {
        Lock.reset();
        return false;
      }
    } while (!Lock->stillHasItsName());
    return true;
  }

  bool hasLock() override { return Lock && Lock->stillHasItsName(); }

private:
  fs::path Root;
  bool IsOwn;
  std::unique_ptr<PosixFile> Lock;
};

} // namespace

std::unique_ptr<FileSystem> openDirectory(const std::string &Directory) {
  std::error_code Error;
  const fs::path Root = fs::absolute(Directory, Error);
  if (Error)
    fail("find", Directory, Error.value());
  createDurably(Root);
  return std::make_unique<PosixDirectory>(Root, true);
}

std::unique_ptr<FileSystem> visitDirectory(const std::string &Directory) {
  return std::make_unique<PosixDirectory>(Directory, false);
}

flock lockOfBytes(short Kind, uint64_t First, uint64_t Count) {
  flock Region{};
  Region.l_type = Kind;
  Region.l_start = static_cast<off_t>(First);
  Region.l_len = static_cast<off_t>(Count);
  return Region;
}

int moveAboveStandardStreams(int Descriptor) {
  if (Descriptor < 0 || Descriptor > STDERR_FILENO)
    return Descriptor;
  const int Moved = fcntl(Descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(Descriptor);
  return Moved;
}

void refreshNames(const std::string &Directory) {
  if (const int Descriptor =
          open(Directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
      Descriptor >= 0)
    close(Descriptor);
}

} // namespace cuint
