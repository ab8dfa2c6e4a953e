#include "files/FileWatch.h"

#include "files/DescriptorOrigins.h"
#include "files/Disk.h"
#include "files/GivenStreams.h"
#include "support/Algorithms.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <thread>

namespace cuint {

FileWatch::FileWatch(FileTracker *Files, Transcript *Output,
                     const std::string &Directory)
    : Slots(static_cast<Slot *>(
          mmap(nullptr, SlotCount * sizeof(Slot), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  require(Slots != MAP_FAILED, "watch the files beside", Directory);
  rebind(Files, Output, Directory);
}

void FileWatch::rebind(FileTracker *Files, Transcript *Output,
                       const std::string &Directory) {
  Tracker = Files;
  Printed = Output;
  madvise(Slots, SlotCount * sizeof(Slot), MADV_DONTNEED);
  Paths = Tracker ? std::make_unique<PathCalls>(*Tracker, Directory) : nullptr;
  markDiscardedOutput(givenStream(STDOUT_FILENO));
  Streams = {};
  for (const int Which : {STDOUT_FILENO, STDERR_FILENO})
    if (struct stat Status{}; fstat(givenStream(Which), &Status) == 0)
      Streams[Which] = Status;
}

void FileWatch::adopt(int Number) {
  release(Number);
  struct stat Status{};
  if (!Paths || fstat(Number, &Status) != 0 || !S_ISREG(Status.st_mode) ||
      (fcntl(Number, F_GETFL) & O_ACCMODE) == O_RDONLY ||
      isStandardStream(Status.st_ino, Status.st_dev, STDOUT_FILENO) ||
      isStandardStream(Status.st_ino, Status.st_dev, STDERR_FILENO))
    return;
  withTracker([&](FileTracker &Files) {
    bestEffort([&] {
      Paths->find({AT_FDCWD, targetOf(pathOfDescriptor(Number)).c_str()});
    });
    Files.history().tidy();
  });
  roleOf(Number);
}

void FileWatch::attach(int Number, uint64_t Id, bool Appends) {
  Slot &Own = Slots[Number];
  // A close can go unseen, as by close_range().
  if (Own.Use == Role::File)
    eraseIf(Own.File->Descriptors, [&](int Each) { return Each == Number; });
  Own.File = Tracker->history().file(Id);
  Own.Appends = Appends;
  Own.Use = Role::File;
  Own.File->Descriptors.push_back(Number);
  HighestFile = std::max(HighestFile, Number);
}

// A descriptor that no watched open() has given is known by its inode.
FileWatch::Role FileWatch::roleOf(int Number) {
  Slot *const Own = slotOf(Number);
  if (const Role Known = Own ? Own->Use.load() : Role::Ignored;
      Known != Role::Unknown)
    return Known;
  struct stat Status{};
  // A child of vfork() shares this memory.
  if (getpid() != Owner || fstat(Number, &Status) != 0)
    return Role::Ignored;
  const bool IsOutput =
      isStandardStream(Status.st_ino, Status.st_dev, STDOUT_FILENO) &&
      !isOtherNullDevice(Number) &&
      (originOf(Number) != STDERR_FILENO ||
       !isStandardStream(Status.st_ino, Status.st_dev, STDERR_FILENO));
  if (IsOutput || !S_ISREG(Status.st_mode) || !Tracker)
    return Own->Use = IsOutput && Printed ? Role::Output : Role::Ignored;
  withTracker([&](FileTracker &Files) {
    // The inode may be that of a file which someone else has removed.
    if (const TrackedFile *const File = Files.fileWith(Status);
        !File || !Files.statusOf(*File))
      Own->Use = Role::Ignored;
    else if (Own->Use == Role::Unknown)
      attach(Number, File->Record.Id, (fcntl(Number, F_GETFL) & O_APPEND) != 0);
  });
  return Own->Use;
}

__attribute__((noinline)) void FileWatch::release(int Number) {
  if (releaseIfIdle(Number) || getpid() != Owner)
    return;
  Slot *const Own = slotOf(Number);
  if (Role Use = Role::Output;
      Own->Use.compare_exchange_strong(Use, Role::Unknown))
    return;
  withTracker([&](FileTracker &Files) {
    if (Own->Use.exchange(Role::Unknown) != Role::File)
      return;
    TrackedFile &File = *Own->File;
    Files.check(File, File.Descriptors.size() == 1);
    eraseIf(File.Descriptors, [&](int Each) { return Each == Number; });
    Files.history().tidy(File.Record.Id);
  });
}

long FileWatch::callUnrecorded(const SystemCall &Call,
                               const std::string &Unexamined) {
  const long Result = Call.cancellably();
  if (Result >= 0 && !Unexamined.empty())
    withTracker(
        [&](FileTracker &Files) { Files.history().noteGap(Unexamined); });
  return Result;
}

long FileWatch::open(const PathArgument &Path, int Flags,
                     const SystemCall &Call) {
  const bool Writes = (Flags & O_ACCMODE) != O_RDONLY;
  const bool MayChange = (Writes || (Flags & (O_CREAT | O_TRUNC)) != 0) &&
                         (Flags & (O_PATH | O_DIRECTORY)) == 0;
  bool IsAttached = false;
  const long Number =
      !MayChange
          ? Call.cancellably()
          : changePaths(Call, [&](PathCalls &Calls) -> PathCalls::Result {
              PathRecord *const Found = Calls.find(
                  Path, (Flags & O_NOFOLLOW) == 0 &&
                            (Flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL));
              const TrackedFile *const File =
                  Found ? Tracker->history().file(Found->Now.File) : nullptr;
              if (!Found ||
                  (File && (isStandardStream(File->Stamp.Inode, File->Device,
                                             STDOUT_FILENO) ||
                            isStandardStream(File->Stamp.Inode, File->Device,
                                             STDERR_FILENO))))
                return std::nullopt;
              uint64_t Id = 0;
              const PathCalls::Result Result =
                  Calls.open(*Found, Flags, Call, Id);
              IsAttached = Result && slotOf(static_cast<int>(*Result));
              if (IsAttached)
                attach(static_cast<int>(*Result), Id, (Flags & O_APPEND) != 0);
              return Result;
            });
  if (Slot *const Own = IsAttached ? nullptr : slotOf(static_cast<int>(Number));
      Own && Own->Use != Role::File)
    Own->Use = Writes && isInProgram() ? Role::Unknown : Role::Ignored;
  else if (Own)
    release(static_cast<int>(Number));
  return Number;
}

long FileWatch::writeFile(int To, int64_t Offset, uint64_t Size,
                          const SystemCall &Call) {
  // An image must not come between the record and the write.
  const OutsideProgram Scope;
  const Slot &Own = Slots[To];
  const bool Appends = Own.Appends;
  TrackedFile *File = nullptr;
  uint64_t Start = Offset;
  withTracker([&](FileTracker &Files) {
    if (Own.Use != Role::File)
      return;
    File = Own.File;
    noteChange();
    // Someone may have changed the file since it was opened.
    if (File->Stamp.Modified != 0)
      Files.check(*File, false);
    FileStamp &Stamp = File->Stamp;
    File->IsContended |= File->Writers++ != 0;
    Start = Appends              ? Stamp.MostSize
            : Offset == AtOffset ? lseek(To, 0, SEEK_CUR)
                                 : Offset;
    Files.beforeChange(*File, {Start, Appends ? 0 : Size});
    // Writes that overlap in time may move each other's offsets.
    Stamp.MostSize = File->IsContended && Offset == AtOffset
                         ? std::max(Stamp.MostSize, Start) + Size
                         : std::max(Stamp.MostSize, Start + Size);
    Stamp.IsRewritten |= Appends ? 0 : 1;
    Files.history().storeStamp(*File);
  });
  const long Written = Call();
  const int Error = errno;
  withTracker([&](FileTracker &Files) {
    if (!File)
      return;
    FileStamp &Stamp = File->Stamp;
    const uint64_t Count = std::max(0L, Written);
    if (Appends) {
      Stamp.Size += Count;
      Stamp.Growth += static_cast<int64_t>(Count);
    } else if (Count != 0) {
      Stamp.Size =
          std::max<uint64_t>(Stamp.Size, File->IsContended && Offset == AtOffset
                                             ? lseek(To, 0, SEEK_CUR)
                                             : Start + Count);
    }
    Stamp.MostSize = --File->Writers == 0
                         ? Stamp.Size
                         : std::max(Stamp.MostSize, Stamp.Size);
    Files.history().storeStamp(*File);
  });
  errno = Error;
  return Written;
}

long FileWatch::write(int To, int64_t Offset, const iovec *Data, size_t Count,
                      uint64_t Size, const SystemCall &Call) {
  // The driver's threads wake each other through pipes.
  if (roleOf(To) != Role::Ignored)
    HoldGate::pass();
  const Role Use = Size == 0 ? Role::Ignored : roleOf(To);
  if (Use == Role::File)
    return writeFile(To, Offset, Size, Call);
  if (Use != Role::Output || Offset != AtOffset || !Data)
    return Call.cancellably();
  const Unwatched Scope;
  if (Count == 1)
    return Printed->write(To,
                          {static_cast<const char *>(Data->iov_base), Size});
  std::string Joined;
  for (size_t Index = 0; Index < Count; ++Index)
    Joined.append(static_cast<const char *>(Data[Index].iov_base),
                  Data[Index].iov_len);
  return Printed->write(To, Joined);
}

static long alterFile(FileTracker &Files, TrackedFile &File,
                      const SystemCall &Call,
                      const FileWatch::Preparation &Prepare) {
  Prepare(Files, File);
  Files.history().storeStamp(File);
  const long Result = Call();
  const int Error = errno;
  Files.restamp(File);
  errno = Error;
  return Result;
}

long FileWatch::alter(int Number, const SystemCall &Call,
                      const Preparation &Prepare) {
  std::optional<long> Result;
  if (roleOf(Number) == Role::File)
    withTracker([&](FileTracker &Files) {
      if (TrackedFile *const File =
              Slots[Number].Use == Role::File ? Slots[Number].File : nullptr) {
        Files.check(*File, false);
        Result = alterFile(Files, *File, Call, Prepare);
        noteChange();
      }
    });
  return Result ? *Result : Call();
}

long FileWatch::alter(const PathArgument &Path, bool Follows,
                      const SystemCall &Call, const Preparation &Prepare) {
  return changePaths(Call, [&](PathCalls &Calls) -> PathCalls::Result {
    const PathRecord *const Found = Calls.find(Path, Follows);
    TrackedFile *const File =
        Found ? Tracker->history().file(Found->Now.File) : nullptr;
    return File ? PathCalls::Result(alterFile(*Tracker, *File, Call, Prepare))
                : std::nullopt;
  });
}

std::vector<TrackedFile *> FileWatch::openFiles() {
  std::vector<TrackedFile *> Open;
  for (int Number = 0; Number <= HighestFile; ++Number)
    if (TrackedFile *const File =
            Slots[Number].Use == Role::File ? Slots[Number].File : nullptr;
        File && !File->Descriptors.empty() &&
        File->Descriptors.front() == Number)
      Open.push_back(File);
  return Open;
}

void FileWatch::replaceTracker(const std::function<FileTracker *()> &Replace) {
  const auto IsBeingWritten = [](const auto &Each) {
    return Each.second.Writers != 0;
  };
  std::vector<int> Open;
  for (bool IsDone = false; !IsDone; std::this_thread::yield())
    withTracker([&](FileTracker &Files) {
      IsDone = !anyOf(Files.history().files(), IsBeingWritten);
      if (!IsDone)
        return;
      const std::string Directory = parentOf(Files.stash().directory());
      const std::string Before = Files.history().logPath();
      if (Tracker = Replace(); Tracker->history().logPath() == Before)
        return;
      Paths = std::make_unique<PathCalls>(*Tracker, Directory);
      for (int Number = 0; Number <= HighestFile; ++Number)
        if (Slots[Number].Use == Role::File) {
          Slots[Number].Use = Role::Unknown;
          Open.push_back(Number);
        }
    });
  for (const int Number : Open)
    adopt(Number);
}

FileTracker *FileWatch::freeze() {
  for (int Tries = 0; Tries < 2000; ++Tries, poll(nullptr, 0, 1))
    if (Lock.try_lock())
      return Tracker;
  return nullptr;
}

} // namespace cuint
