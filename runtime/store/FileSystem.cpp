#include "store/FileSystem.h"

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <sys/resource.h>
#include <sys/stat.h>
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

/// If a standard stream is closed, what is printed there must not land in the
/// file.
int openAboveStandardStreams(const fs::path &Path, int Flags) {
  const int Lowest = ::open(Path.c_str(), Flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (Lowest < 0 || Lowest > STDERR_FILENO)
    return Lowest;
  const int Moved = fcntl(Lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(Lowest);
  return Moved;
}

class PosixFile final : public File {
public:
  PosixFile(fs::path Where, int Flags)
      : Path(std::move(Where)), Descriptor(attempt("open", Path, [&] {
          return openAboveStandardStreams(Path, Flags);
        })) {}
  PosixFile(const PosixFile &) = delete;
  PosixFile &operator=(const PosixFile &) = delete;
  ~PosixFile() override { close(Descriptor); }

  uint64_t size() override { return status().st_size; }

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
    // Writing past the limit would kill the job with SIGXFSZ.
    rlimit Limit{};
    if (getrlimit(RLIMIT_FSIZE, &Limit) == 0 && Offset + Size > Limit.rlim_cur)
      fail("write", Path, EFBIG);
    for (size_t Done = 0; Done < Size;)
      Done += attempt("write", Path, [&] {
        return pwrite(Descriptor, static_cast<const char *>(Data) + Done,
                      Size - Done, static_cast<off_t>(Offset + Done));
      });
  }

  void truncate(uint64_t Size) override {
    attempt("shorten", Path,
            [&] { return ftruncate(Descriptor, static_cast<off_t>(Size)); });
  }

  void startSync(uint64_t Offset, uint64_t Size) override {
    // Without a wait, this leaves any error for fsync to report.
    sync_file_range(Descriptor, static_cast<off_t>(Offset),
                    static_cast<off_t>(Size), SYNC_FILE_RANGE_WRITE);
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
    flock Whole{};
    Whole.l_type = F_WRLCK;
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
    struct stat Named{};
    return stat(Path.c_str(), &Named) == 0 && Named.st_ino == status().st_ino;
  }

private:
  struct stat status() const {
    struct stat Status{};
    attempt("examine", Path, [&] { return fstat(Descriptor, &Status); });
    return Status;
  }

  fs::path Path;
  int Descriptor;
};

/// False if the disk is full or read-only.
bool createDurably(const fs::path &Directory) {
  std::error_code Error;
  if (fs::is_directory(Directory, Error))
    return true;
  if (fs::exists(Directory, Error))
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
  explicit PosixDirectory(fs::path Where) : Root(std::move(Where)) {}

  std::vector<std::string> list() override {
    // Someone may have removed it while the job runs.
    if (!createDurably(Root))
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
    std::error_code Error;
    if (fs::is_regular_file(fs::symlink_status(Root / Name, Error)))
      attempt("remove", Root / Name,
              [&] { return unlink((Root / Name).c_str()); });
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
  std::unique_ptr<PosixFile> Lock;
};

} // namespace

std::unique_ptr<FileSystem> openDirectory(const std::string &Directory) {
  std::error_code Error;
  const fs::path Root = fs::absolute(Directory, Error);
  if (Error)
    fail("find", Directory, Error.value());
  createDurably(Root);
  return std::make_unique<PosixDirectory>(Root);
}

} // namespace cuint
