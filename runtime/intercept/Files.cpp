// The C library's calls that change files, and the one that ends the process.
#include "files/DescriptorOrigins.h"
#include "files/OpenFiles.h"
#include "files/ProgramFiles.h"
#include "host/LastingDescriptors.h"
#include "host/RecordLocks.h"
#include "host/ReservationHint.h"
#include "host/Signals.h"
#include "intercept/StartUp.h"
#include "process/Identity.h"
#include "process/InputLog.h"

#include <climits>
#include <fcntl.h>
#include <linux/falloc.h>
#include <sys/mman.h>
#include <utime.h>

namespace cuint {
namespace {

void (*BeforeExit)(int Status) = nullptr;

/// Has Body hand the call, to a member of PathCalls, if files are watched.
template <typename Callable>
long onPaths(const SystemCall &Call, const Callable &Body) {
  FileWatch *const Watch = ProgramFiles::watch();
  return Watch ? Watch->changePaths(
                     Call, [&](PathCalls &Calls) { return Body(Calls, Call); })
               : Call();
}

long openFor(const void *Caller, int At, const char *Path, int Flags,
             mode_t Mode) {
  const bool HasMode =
      (Flags & O_CREAT) != 0 || (Flags & O_TMPFILE) == O_TMPFILE;
  const std::string Own = isInProgram() ? pathInOwnProcess(Path) : "";
  Path = Own.empty() ? Path : Own.c_str();
  const SystemCall Call(SYS_openat, At, Path, Flags, HasMode ? Mode : 0);
  FileWatch *const Watch = ProgramFiles::watch();
  const long Number =
      Watch ? Watch->open({At, Path}, Flags, Call) : Call.cancellably();
  noteOpenedDescriptor(Number, Path);
  if (InputLog *const Inputs = Watch ? InputLog::active() : nullptr) {
    if ((Flags & O_CREAT) == 0)
      Inputs->noteTested(Number, At, Path, Caller);
    Inputs->noteOpened(Number, At, Path, Flags);
  }
  return Number;
}
long onOpenAt(int At, const char *Path, int Flags, mode_t Mode) {
  return openFor(__builtin_return_address(0), At, Path, Flags, Mode);
}
// opendir() and glob() come here. So does the C library for its own files, with
// its locks held.
long onOwnOpen(const char *Path, int Flags, mode_t Mode) {
  return (Flags & O_DIRECTORY) != 0
             ? openFor(__builtin_return_address(0), AT_FDCWD, Path, Flags, Mode)
             : syscall(SYS_openat, AT_FDCWD, Path, Flags, Mode);
}
long onOpen(const char *Path, int Flags, mode_t Mode) {
  return openFor(__builtin_return_address(0), AT_FDCWD, Path, Flags, Mode);
}
long onCreat(const char *Path, mode_t Mode) {
  return onOpen(Path, O_CREAT | O_WRONLY | O_TRUNC, Mode);
}

/// The descriptor is about to be closed or replaced.
void releaseDescriptor(int Number) {
  ProgramFiles::release(Number);
  if (programHasLocked() && isInProgram())
    beforeClosing(Number);
}

long onClose(int Number) {
  if (isLasting(Number))
    return 0;
  releaseDescriptor(Number);
  return syscall(SYS_close, Number);
}
// closefrom() comes here too.
long onCloseRange(unsigned First, unsigned Last, int Flags) {
  constexpr long CloseRange = 436;
  for (unsigned Number = First; Number <= Last && Number < LastingLimit;
       ++Number) {
    if (!isLasting(static_cast<int>(Number))) {
      if (Flags == 0)
        releaseDescriptor(static_cast<int>(Number));
      continue;
    }
    if (First < Number && syscall(CloseRange, First, Number - 1, Flags) != 0)
      return -1;
    if (Number == Last)
      return 0;
    First = Number + 1;
  }
  return syscall(CloseRange, First, Last, Flags);
}
long duplicate(int From, const SystemCall &Call) {
  const long Number = copyDescriptor(From, Call);
  if (FileWatch *const Watch = ProgramFiles::watchOf(From);
      Watch && Number >= 0 && isInProgram())
    Watch->noteDuplicate(static_cast<int>(Number));
  return Number;
}
long onDup(int From) { return duplicate(From, SystemCall(SYS_dup, From)); }
long onDup3(int From, int To, int Flags) {
  releaseDescriptor(To);
  return duplicate(From, SystemCall(SYS_dup3, From, To, Flags));
}
long onDup2(int From, int To) {
  return From != To ? onDup3(From, To, 0) : fcntl(From, F_GETFD) < 0 ? -1 : To;
}
long onFcntl(int Number, int Command, long Argument) {
  const SystemCall Call(SYS_fcntl, Number, Command, Argument);
  if (Command == F_DUPFD || Command == F_DUPFD_CLOEXEC)
    return duplicate(Number, Call);
  if ((Command == F_SETLK || Command == F_SETLKW) && isInProgram())
    beforeRecordLock(Number);
  if (Command == F_SETLKW || Command == F_OFD_SETLKW)
    return Call.cancellably();
  // The ID of a group is negative, and could be taken for an error.
  if (f_owner_ex Owner{};
      Command == F_GETOWN &&
      syscall(SYS_fcntl, Number, F_GETOWN_EX, &Owner) == 0 &&
      Owner.type == F_OWNER_PGRP)
    return -Owner.pid;
  return Call();
}

long writeParts(int To, int64_t Offset, const iovec *Parts, int Count,
                const SystemCall &Call) {
  FileWatch *const Watch = ProgramFiles::watchOf(To);
  if (!Watch || !Parts || Count > IOV_MAX || Offset < FileWatch::AtOffset)
    return Call.cancellably();
  uint64_t Size = 0;
  for (int Index = 0; Index < Count; ++Index)
    Size += Parts[Index].iov_len;
  return Watch->write(To, Offset, Parts, Count, Size, Call);
}
long onWrite(int To, void *Data, size_t Size) {
  const iovec Part{Data, Size};
  return writeParts(To, FileWatch::AtOffset, &Part, 1,
                    SystemCall(SYS_write, To, Data, Size));
}
long onPwrite(int To, void *Data, size_t Size, off_t Offset) {
  const iovec Part{Data, Size};
  return writeParts(To, Offset, &Part, Offset < 0 ? 0 : 1,
                    SystemCall(SYS_pwrite64, To, Data, Size, Offset));
}
long onWritev(int To, const iovec *Parts, int Count) {
  return writeParts(To, FileWatch::AtOffset, Parts, Count,
                    SystemCall(SYS_writev, To, Parts, Count));
}
long onPwritev(int To, const iovec *Parts, int Count, off_t Offset) {
  return writeParts(To, Offset, Parts, Offset < 0 ? 0 : Count,
                    SystemCall(SYS_pwritev, To, Parts, Count, Offset, 0));
}
long onPwritev2(int To, const iovec *Parts, int Count, off_t Offset,
                int Flags) {
  return writeParts(
      To, Offset, Parts, Count,
      SystemCall(SYS_pwritev2, To, Parts, Count, Offset, 0, Flags));
}

/// For the calls that copy from one descriptor to another. The kernel takes at
/// most 2 GiB at a time.
long copyTo(int To, const off_t *Offset, size_t Size, const SystemCall &Call) {
  FileWatch *const Watch = ProgramFiles::watchOf(To);
  return Watch ? Watch->write(To, Offset ? *Offset : FileWatch::AtOffset,
                              nullptr, 0, std::min<size_t>(Size, INT_MAX), Call)
               : Call.cancellably();
}
long onSendfile(int To, int From, off_t *Offset, size_t Size) {
  return copyTo(To, nullptr, Size,
                SystemCall(SYS_sendfile, To, From, Offset, Size));
}
template <long Number>
long onCopyRange(int From, off_t *FromOffset, int To, off_t *Offset,
                 size_t Size, unsigned Flags) {
  return copyTo(To, Offset, Size,
                SystemCall(Number, From, FromOffset, To, Offset, Size, Flags));
}

long alter(int Number, const SystemCall &Call,
           const FileWatch::Preparation &Prepare) {
  FileWatch *const Watch = ProgramFiles::watch();
  return Watch ? Watch->alter(Number, Call, Prepare) : Call();
}
long alter(const PathArgument &Path, bool Follows, const SystemCall &Call,
           const FileWatch::Preparation &Prepare) {
  FileWatch *const Watch = ProgramFiles::watch();
  return Watch ? Watch->alter(Path, Follows, Call, Prepare) : Call();
}

FileWatch::Preparation resizing(off_t Size) {
  return [Size](FileTracker &Files, TrackedFile &File) {
    Files.beforeResize(File, Size);
  };
}
long onFtruncate(int Number, off_t Size) {
  return alter(Number, SystemCall(SYS_ftruncate, Number, Size), resizing(Size));
}
long onTruncate(const char *Path, off_t Size) {
  return alter({AT_FDCWD, Path}, true, SystemCall(SYS_truncate, Path, Size),
               resizing(Size));
}

long onFallocate(int Number, int Mode, off_t Offset, off_t Size) {
  return alter(
      Number, SystemCall(SYS_fallocate, Number, Mode, Offset, Size),
      [&](FileTracker &Files, TrackedFile &File) {
        const uint64_t End = Offset + Size;
        if ((Mode & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) != 0)
          Files.beforeResize(File, Offset);
        else if ((Mode & ~FALLOC_FL_KEEP_SIZE) != 0)
          Files.beforeChange(File, {static_cast<uint64_t>(Offset),
                                    static_cast<uint64_t>(Size)});
        Files.beforeChange(File, {});
        File.Stamp.MostSize =
            std::max(File.Stamp.MostSize +
                         ((Mode & FALLOC_FL_INSERT_RANGE) != 0 ? Size : 0),
                     End);
        File.Stamp.IsRewritten = 1;
      });
}
// Where the file system cannot reserve blocks, the file is only made long
// enough.
int onPosixFallocate(int Number, off_t Offset, off_t Size) {
  const int Before = errno;
  struct stat Status{};
  const bool IsDone = onFallocate(Number, 0, Offset, Size) == 0 ||
                      (errno == EOPNOTSUPP && fstat(Number, &Status) == 0 &&
                       (Status.st_size >= Offset + Size ||
                        onFtruncate(Number, Offset + Size) == 0));
  const int Error = std::exchange(errno, Before);
  return IsDone ? 0 : Error;
}

// malloc() comes here too, so memory without a file must take the short way.
long onMmap(void *Place, size_t Size, int Access, int Flags, int Number,
            off_t Offset) {
  if (!Place)
    Place = ReservationHint::addressFor(Size, Access, Flags);
  const SystemCall Call(SYS_mmap, Place, Size, Access, Flags, Number, Offset);
  if ((Flags & MAP_ANONYMOUS) != 0 || (Flags & MAP_SHARED) == 0 ||
      (Access & PROT_WRITE) == 0)
    return Call();
  return alter(
      Number, Call,
      mapping({static_cast<uint64_t>(Offset), roundUp(Size, getpagesize())}));
}

// A time that the job sets must not look like someone else's change.
long setTimes(int At, const char *Path, const timespec *Times, int Flags) {
  const SystemCall Call(SYS_utimensat, At, Path, Times, Flags);
  const auto Prepare = [](FileTracker &Files, TrackedFile &File) {
    Files.beforeChange(File, {});
  };
  return Path ? alter({At, Path}, (Flags & AT_SYMLINK_NOFOLLOW) == 0, Call,
                      Prepare)
              : alter(At, Call, Prepare);
}
long onFutimens(int Number, const timespec *Times) {
  return setTimes(Number, nullptr, Times, 0);
}
long onUtimes(const char *Path, const timeval *Times) {
  std::array<timespec, 2> Exact{};
  for (size_t Index = 0; Times && Index < Exact.size(); ++Index)
    Exact[Index] = {Times[Index].tv_sec, Times[Index].tv_usec * 1000};
  return setTimes(AT_FDCWD, Path, Times ? Exact.data() : nullptr, 0);
}
long onUtime(const char *Path, const utimbuf *Times) {
  return onUtimes(Path, Times ? std::array{timeval{Times->actime, 0},
                                           timeval{Times->modtime, 0}}
                                    .data()
                              : nullptr);
}

long onUnlinkAt(int At, const char *Path, int Flags) {
  return onPaths(SystemCall(SYS_unlinkat, At, Path, Flags),
                 [&](PathCalls &Calls, const SystemCall &Call) {
                   return Calls.remove({At, Path}, Call);
                 });
}
long onUnlink(const char *Path) { return onUnlinkAt(AT_FDCWD, Path, 0); }
long onRmdir(const char *Path) {
  return onUnlinkAt(AT_FDCWD, Path, AT_REMOVEDIR);
}

long make(const PathArgument &Path, const Entry &Made, const SystemCall &Real) {
  return onPaths(Real, [&](PathCalls &Calls, const SystemCall &Call) {
    return Calls.make(Path, Made, Call);
  });
}
long onMkdirAt(int At, const char *Path, mode_t Mode) {
  return make({At, Path}, {S_IFDIR | (Mode & ALLPERMS)},
              SystemCall(SYS_mkdirat, At, Path, Mode));
}
long onMkdir(const char *Path, mode_t Mode) {
  return onMkdirAt(AT_FDCWD, Path, Mode);
}
long onSymlinkAt(const char *Target, int At, const char *Path) {
  return make({At, Path}, {S_IFLNK, 0, Target ? Target : ""},
              SystemCall(SYS_symlinkat, Target, At, Path));
}
long onSymlink(const char *Target, const char *Path) {
  return onSymlinkAt(Target, AT_FDCWD, Path);
}
long onMknodAt(int At, const char *Path, mode_t Mode, dev_t Device) {
  const SystemCall Call(SYS_mknodat, At, Path, Mode, Device);
  return S_ISFIFO(Mode) ? make({At, Path}, {Mode}, Call) : Call();
}

long onLinkAt(int FromAt, const char *From, int ToAt, const char *To,
              int Flags) {
  return onPaths(SystemCall(SYS_linkat, FromAt, From, ToAt, To, Flags),
                 [&](PathCalls &Calls, const SystemCall &Call) {
                   return Calls.link({FromAt, From}, {ToAt, To}, Flags, Call);
                 });
}
long onLink(const char *From, const char *To) {
  return onLinkAt(AT_FDCWD, From, AT_FDCWD, To, 0);
}

long onRenameAt2(int FromAt, const char *From, int ToAt, const char *To,
                 unsigned Flags) {
  return onPaths(SystemCall(Flags == 0 ? SYS_renameat : SYS_renameat2, FromAt,
                            From, ToAt, To, Flags),
                 [&](PathCalls &Calls, const SystemCall &Call) {
                   return Calls.rename({FromAt, From}, {ToAt, To}, Flags, Call);
                 });
}
long onRenameAt(int FromAt, const char *From, int ToAt, const char *To) {
  return onRenameAt2(FromAt, From, ToAt, To, 0);
}
long onRename(const char *From, const char *To) {
  return onRenameAt(AT_FDCWD, From, AT_FDCWD, To);
}

void onExit(int Status) {
  BeforeExit(Status);
  syscall(SYS_exit_group, Status);
}

} // namespace

void interceptFiles(void (*Exiting)(int Status)) {
  BeforeExit = Exiting;
  followDescriptors();
  // Libraries for MPI hook mmap() for themselves.
  hookLibc({{"open", onOpen},
            {"openat", onOpenAt},
            {"__open_nocancel", onOwnOpen, true},
            {"creat", onCreat},
            {"close", onClose},
            {"__close_nocancel", onClose},
            {"close_range", onCloseRange},
            {"dup", onDup, true},
            {"dup2", onDup2},
            {"dup3", onDup3},
            {"fcntl", onFcntl, true},
            {"write", onWrite},
            {"pwrite", onPwrite},
            {"writev", onWritev},
            {"pwritev", onPwritev},
            {"pwritev2", onPwritev2},
            {"sendfile", onSendfile},
            {"splice", onCopyRange<SYS_splice>},
            {"copy_file_range", onCopyRange<SYS_copy_file_range>},
            {"ftruncate", onFtruncate},
            {"truncate", onTruncate},
            {"fallocate", onFallocate},
            {"posix_fallocate", onPosixFallocate},
            {"posix_fallocate64", onPosixFallocate},
            {"mmap", onMmap, true},
            {"utimensat", setTimes},
            {"futimens", onFutimens},
            {"utimes", onUtimes},
            {"utime", onUtime},
            {"unlink", onUnlink},
            {"unlinkat", onUnlinkAt},
            {"rmdir", onRmdir},
            {"mkdir", onMkdir},
            {"mkdirat", onMkdirAt},
            {"symlink", onSymlink},
            {"symlinkat", onSymlinkAt},
            {"mknodat", onMknodAt},
            {"link", onLink},
            {"linkat", onLinkAt},
            {"rename", onRename},
            {"renameat", onRenameAt},
            {"renameat2", onRenameAt2},
            {"_exit", onExit}});
}

} // namespace cuint
