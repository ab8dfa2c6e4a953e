#include "files/FileTracker.h"

#include "files/Disk.h"
#include "support/Algorithms.h"

#include <cstring>
#include <fcntl.h>
#include <unistd.h>

namespace cuint {
namespace {

uint64_t keyOf(const struct stat &Status) {
  return Status.st_ino ^ Status.st_dev * 0x9e3779b97f4a7c15;
}

bool isSameFile(const TrackedFile &File, const struct stat &Status) {
  return S_ISREG(Status.st_mode) && File.Stamp.Inode == Status.st_ino &&
         File.Device == Status.st_dev;
}

} // namespace

TrackedFile *FileTracker::fileWith(const struct stat &Status) {
  TrackedFile *const File = History.file(valueOr(ByInode, keyOf(Status)));
  return File && isSameFile(*File, Status) ? File : nullptr;
}

TrackedFile &FileTracker::expectFile() {
  TrackedFile &File = History.addFile();
  File.Record.Born = History.current();
  File.Record.Seen = File.Record.Begun = Notes.lastVacancy();
  File.Record.Mode = S_IRUSR | S_IWUSR;
  History.store(File);
  return File;
}

void FileTracker::identify(TrackedFile &File, const struct stat &Status,
                           bool IsBeingWritten) {
  // Most entries are of files that are gone.
  if (ByInode.size() > 2 * History.files().size() + 1024)
    eraseEntriesIf(
        ByInode, [&](const auto &, uint64_t Id) { return !History.file(Id); });
  ByInode[keyOf(Status)] = File.Record.Id;
  File.Device = Status.st_dev;
  File.Record.Mode = Status.st_mode & ALLPERMS;
  cuint::restamp(File.Stamp, Status, IsBeingWritten);
  // Until just now, the inode may have been that of another rank's file.
  File.Record.Seen = History.tick();
  if (!History.IsRank || File.Record.Born == 0)
    return History.storeStamp(File);
  History.store(File);
}

void FileTracker::noteLinks(TrackedFile &File, const struct stat &Status) {
  if (File.IsLinked = Status.st_nlink > 1; File.IsLinked)
    History.noteAlias(File, AnyName);
}

Entry FileTracker::adopt(const std::string &Path, const struct stat &Status) {
  if (!S_ISREG(Status.st_mode))
    return {Status.st_mode, 0, S_ISLNK(Status.st_mode) ? targetOf(Path) : ""};
  // An inode's number is used again once its file is gone.
  TrackedFile *File = fileWith(Status);
  if (!File || (Status.st_nlink == 1 && File->Descriptors.empty())) {
    File = &History.addFile();
    if (Path.empty())
      Notes.noteImport(*File, Status.st_size);
    identify(*File, Status, false);
    History.store(*File);
  } else if (History.IsRank) {
    check(*File, Status, false);
  }
  noteLinks(*File, Status);
  return entryOfFile(File->Record.Id);
}

PathRecord &FileTracker::observe(const std::string &Name) {
  const std::string Absolute = History.absolute(Name);
  const std::optional<struct stat> Status = Notes.look(Absolute);
  PathRecord &Path = History.path(Name);
  if (TrackedFile *const File = History.file(Path.Now.File);
      File && Status && isSameFile(*File, *Status)) {
    check(*File, *Status, false);
    noteLinks(*File, *Status);
    // The file may have lost its other names unseen.
    std::iter_swap(File->Names.begin(),
                   std::find(File->Names.begin(), File->Names.end(), &Path));
    return Path;
  }
  if (const TrackedFile *const Gone = History.file(Path.Now.File);
      Gone && Gone->Names.size() == 1)
    History.noteLoss(*Gone);
  const Entry Found = Status ? adopt(Absolute, *Status) : Entry{};
  if (isSameEntry(Found, Path.Now))
    return Path;
  const bool WasKnown = Path.Now.Mode != 0 || !Path.Past.empty();
  // A directory or a FIFO that is only looked at needs no record in the log.
  if (!WasKnown && Found.File == 0) {
    Path.Now = Path.Before = Found;
    return Path;
  }
  TrackedFile *const File = History.file(Found.File);
  // Whether another rank has made the change shows when the logs are merged.
  if (History.IsRank) {
    if (File)
      Notes.noteFound(*File, Absolute, !WasKnown);
    History.setEntry(Path, Found, WasKnown);
    return Path;
  }
  // What someone else has put here stays.
  if (File && Path.Now.Mode != 0) {
    File->Stamp.IsShared = 1;
    History.storeStamp(*File);
  }
  if (Status)
    History.forgetPast(Path);
  History.setEntry(Path, Found, false);
  return Path;
}

std::string FileTracker::locate(const TrackedFile &File) const {
  return !File.Names.empty() ? History.absolute(File.Names.front()->Path)
         : !File.Record.Link.Name.empty() ? Copies.pathOf(File.Record.Link)
                                          : "";
}

std::optional<struct stat> FileTracker::examine(const TrackedFile &File) const {
  std::optional<struct stat> Status;
  if (File.Descriptors.empty())
    Status = cuint::statusOf(locate(File));
  else if (fstat(File.Descriptors.front(), &Status.emplace()) != 0)
    throw Failure(std::string("its size is unknown: ") + std::strerror(errno));
  return Status && isSameFile(File, *Status) ? Status : std::nullopt;
}

std::optional<struct stat>
FileTracker::statusOf(const TrackedFile &File) const {
  std::optional<struct stat> Status;
  bestEffort([&] { Status = examine(File); });
  return Status;
}

void FileTracker::check(TrackedFile &File, const struct stat &Status,
                        bool IsDone) {
  File.Record.Mode = Status.st_mode & ALLPERMS;
  const bool Fits = fitsStamp(File.Stamp, Status);
  File.Stamp.IsShared |= Fits ? 0 : 1;
  if (static_cast<uint64_t>(Status.st_size) < File.Stamp.Size) {
    History.noteLoss(File);
    Notes.noteShrinking(File, Status.st_size);
  }
  // What is appended to a removed file is part of no size.
  File.Stamp.IsRewritten |= Status.st_nlink == 0 ? 1 : 0;
  if (File.Writers == 0 && (!Fits || IsDone))
    cuint::restamp(File.Stamp, Status,
                   File.Stamp.Modified == 0 && (!IsDone || File.IsMapped));
  if (!Fits || IsDone)
    History.storeStamp(File);
}

void FileTracker::check(TrackedFile &File, bool IsDone) {
  if (const std::optional<struct stat> Status = statusOf(File))
    check(File, *Status, IsDone);
}

void FileTracker::restamp(TrackedFile &File) {
  if (const std::optional<struct stat> Status = statusOf(File))
    cuint::restamp(File.Stamp, *Status, File.IsMapped || File.Writers != 0);
  History.storeStamp(File);
}

void FileTracker::keepGap(TrackedFile &File, const Range &Gap) {
  if (!IsRollingBack && !Copies.hasRoomFor(Gap.Size))
    throw Failure("the copies would pass CUINT_FILES_LIMIT");
  const Clock::time_point Began = Clock::now();
  const int Own = File.Descriptors.empty() ? -1 : File.Descriptors.front();
  std::optional<Descriptor> Opened;
  if (Own < 0 || (fcntl(Own, F_GETFL) & (O_ACCMODE | O_DIRECT)) != O_RDWR)
    Opened.emplace(Own < 0 ? locate(File) : pathOfDescriptor(Own), O_RDONLY);
  const KeptFile Copy = Copies.copy(Opened ? Opened->get() : Own, Gap,
                                    locate(File), IsRollingBack ? 0 : Gap.Size);
  Notes.noteKept(File, Copy);
  File.Record.Pieces.push_back(
      {History.current(), Gap.Start, Gap.Size, Copy, History.tick()});
  KeepingTime += IsRollingBack || History.current() == FirstEpoch
                     ? Duration(0)
                     : Clock::now() - Began;
  History.store(File);
}

// Another rank may cut or remove the file at any moment. Whether it has kept
// what is missing shows when the logs are merged.
void FileTracker::keepWhatIsLeft(TrackedFile &File, Range Gap, Loss Kind) {
  const auto Shrinks = [&] {
    const std::optional<struct stat> Status = examine(File);
    const uint64_t End = Gap.Start + Gap.Size;
    const uint64_t Cut =
        std::max<uint64_t>(Gap.Start, Status ? Status->st_size : 0);
    if (Cut >= End)
      return false;
    Gap.Size = Cut - Gap.Start;
    if (Status) {
      File.Record.Pieces.push_back({History.current(), Cut, End - Cut,
                                    KeptFile(), History.tick(), Kind});
      History.store(File);
    }
    return true;
  };
  for (Shrinks(); Gap.Size != 0;)
    try {
      return keepGap(File, Gap);
    } catch (const Failure &) {
      if (!Shrinks())
        throw;
    }
}

void FileTracker::keepBytes(TrackedFile &File, const Range &Bytes, Loss Kind) {
  for (PastContents &Past : File.Record.Past) {
    const uint64_t End =
        std::min(Past.Size, Bytes.Start + std::min(Bytes.Size, Past.Size));
    if (Bytes.Start >= End || Past.Lost != Loss::None ||
        gapsIn(File.Record, Past.Epoch, {Bytes.Start, End - Bytes.Start})
            .empty())
      continue;
    // Each copy is as large as the earlier ones together, so that there are
    // few.
    uint64_t Unit = 64 << 10;
    for (const Piece &Each : File.Record.Pieces)
      Unit += Each.Epoch >= Past.Epoch ? Each.Size : 0;
    const uint64_t Start = Kind == Loss::Patched && End != Past.Size
                               ? Bytes.Start - Bytes.Start % Unit
                               : Bytes.Start;
    const Range Wanted{Start, std::min(Past.Size, std::max(End, Start + Unit)) -
                                  Start};
    // Another rank has made the file. If it has not, the merged log tells of
    // the loss.
    if (!Notes.isWorthKeeping(File, Wanted.Size)) {
      Past.Lost = Kind;
      return History.store(File);
    }
    try {
      for (const Range &Gap : gapsIn(File.Record, Past.Epoch, Wanted))
        History.IsRank ? keepWhatIsLeft(File, Gap, Kind) : keepGap(File, Gap);
    } catch (const Failure &Error) {
      if (IsRollingBack)
        throw;
      Past.Lost = Kind;
      History.store(File);
      if (!std::exchange(HasWarnedOfLoss, true))
        warn("a resume cannot put " + inQuotes(locate(File)) +
             " back as it was: " + Error.what());
    }
  }
}

void FileTracker::beforeChange(TrackedFile &File, const Range &Bytes,
                               Loss Kind) {
  History.noteChange(File);
  keepBytes(File, Bytes, Kind);
  File.Stamp.Modified = 0;
  if (!std::exchange(File.IsUnsynced, true)) {
    // A job that never saves must not fill its memory with temporary files.
    if (UnsyncedFiles.size() > 2 * History.files().size() + 1024)
      eraseIf(UnsyncedFiles, [&](uint64_t Id) { return !History.file(Id); });
    UnsyncedFiles.push_back(File.Record.Id);
  }
  commit();
}

void FileTracker::beforeResize(TrackedFile &File, uint64_t Size) {
  beforeChange(File, {Size, UINT64_MAX},
               Size == 0 ? Loss::Replaced : Loss::Patched);
  File.Stamp.Size = std::min(File.Stamp.Size, Size);
  File.Stamp.MostSize = std::max(File.Stamp.MostSize, Size);
  File.Stamp.IsRewritten = 1;
  History.storeStamp(File);
}

void FileTracker::keepWhole(TrackedFile &File, const std::string &Path) {
  if (const uint64_t Charge = IsRollingBack ? 0 : File.Stamp.Size;
      IsRollingBack || Copies.hasRoomFor(Charge))
    File.Record.Link = Copies.link(History.absolute(Path), Charge);
  // Another rank may have replaced the file just now.
  if (KeptFile &Link = File.Record.Link; History.IsRank && !Link.Name.empty())
    if (const auto Linked = cuint::statusOf(Copies.pathOf(Link));
        !Linked || !isSameFile(File, *Linked))
      Copies.drop(std::exchange(Link, {}));
  Notes.noteKept(File, File.Record.Link);
  if (!File.Record.Link.Name.empty())
    return History.store(File);
  History.noteChange(File);
  keepBytes(File, {0, UINT64_MAX}, Loss::Replaced);
  Notes.noteRemovalByCopy(File);
  // The record has the file's permissions, for a copy to be made.
  History.store(File);
}

bool FileTracker::mustKeep(const TrackedFile &File,
                           const PathRecord &LostName) const {
  // Another rank may have removed the file's other names.
  if (History.IsRank)
    return File.Record.Link.Name.empty() &&
           Notes.isWorthKeeping(File, File.Stamp.Size);
  return File.Names.size() == 1 &&
         (File.PastNames != 0 || LostName.Past.empty() ||
          LostName.Past.back().Epoch < History.current());
}

std::vector<TrackedFile *> FileTracker::record(const PathChanges &Changes) {
  // A rename gives a file another name in the same list.
  std::vector<uint64_t> Named;
  for (const auto &[Path, Next] : Changes)
    if (Changes.size() > 1)
      Named.push_back(Next.File);
  std::sort(Named.begin(), Named.end());
  std::vector<TrackedFile *> Ending;
  for (const auto &[Path, Next] : Changes) {
    if (const TrackedFile *const Moved = History.file(Next.File))
      Notes.noteMove(*Moved);
    TrackedFile *const File = History.file(Path->Now.File);
    if (!File || std::binary_search(Named.begin(), Named.end(), Path->Now.File))
      continue;
    if (mustKeep(*File, *Path))
      keepWhole(*File, Path->Path);
    if (Notes.noteLostName(*File))
      Ending.push_back(File);
  }
  // New names come first, so that after a kill no file is without one.
  for (const bool IsRemoval : {false, true})
    for (const auto &[Path, Next] : Changes) {
      if ((Next.Mode == 0) != IsRemoval)
        continue;
      History.setEntry(*Path, Next, true);
      const size_t Slash = Path->Path.rfind('/');
      const std::string_view Parent =
          Slash == std::string::npos
              ? "."
              : std::string_view(Path->Path).substr(0, Slash + 1);
      if (UnsyncedDirectories.count(Parent) == 0)
        UnsyncedDirectories.emplace(Parent);
    }
  commit();
  return Ending;
}

void FileTracker::revert(const PathChanges &Changes) {
  for (const auto &[Path, Next] : Changes)
    History.setEntry(*Path, Path->Before, false);
}

// A record outlives a kill at once. Against the loss of the machine it is
// synced here while that is cheap, and else within seconds.
void FileTracker::commit() {
  ChangeLog &Log = History.log();
  if (Log.isOpen() && std::exchange(CommittedEnd, Log.end()) != Log.end())
    if (const Clock::time_point Now = Clock::now(); Syncing.allows(Now)) {
      try {
        std::vector<int> None;
        syncPaths(takeUnsynced(false, None));
        require(fsync(Log.descriptor()) == 0, "sync", Copies.directory());
        Log.header().SyncedEnd = Log.end();
      } catch (const Failure &Error) {
        History.fail(Error.what());
      }
      Syncing.spend(Now);
    }
  if (History.fault().empty())
    return;
  if (IsRollingBack)
    throw Failure(History.fault());
  if (!std::exchange(HasWarnedOfFault, true))
    warn("the job's changes to files cannot be recorded, and nothing is saved "
         "while that lasts: " +
         History.fault());
}

std::set<std::string> FileTracker::takeUnsynced(bool WithOutput,
                                                std::vector<int> &Open) {
  std::set<std::string> Paths;
  Copies.takeUnsynced(Paths);
  if (!WithOutput)
    return Paths;
  for (const std::string &Directory : std::exchange(UnsyncedDirectories, {}))
    Paths.insert(History.absolute(Directory));
  for (const uint64_t Id : std::exchange(UnsyncedFiles, {}))
    if (TrackedFile *const File = History.file(Id)) {
      // A mapping changes the file unseen.
      if (File->IsUnsynced = File->IsMapped; File->IsMapped)
        UnsyncedFiles.push_back(Id);
      if (File->Descriptors.empty())
        Paths.insert(locate(*File));
      else
        Open.push_back(File->Descriptors.front());
    }
  return Paths;
}

} // namespace cuint
