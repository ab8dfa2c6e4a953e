#include "files/Reconcile.h"

#include "files/Disk.h"
#include "support/Algorithms.h"

#include <fcntl.h>
#include <unistd.h>

namespace cuint {
namespace {

/// How much later than the log's heartbeat a file of the job's may have been
/// modified. It covers a network file system's delays.
constexpr uint64_t HeartbeatSlack = 60 * NanosPerSecond;

/// Returns how far the clock of the Directory's server is ahead of the one that
/// gives the heartbeats in LogDirectory, or 0 if that cannot be learned. The
/// clocks are taken to differ as they did in the last attempt.
uint64_t leadOf(const std::string &Directory, const std::string &LogDirectory) {
  uint64_t Lead = 0;
  bestEffort([&] {
    const uint64_t There = touch(Descriptor(Directory, O_RDONLY).get());
    const uint64_t Here = touch(Descriptor(LogDirectory, O_RDONLY).get());
    Lead = There - std::min(There, Here);
  });
  return Lead;
}

class Reconciler {
public:
  Reconciler(FileTracker &Owner, const LogContents &Earlier)
      : Tracker(Owner), History(Owner.history()),
        LastSign(Earlier.Header.Heartbeat + HeartbeatSlack),
        MayLackRecords(mayLackRecords(Earlier.Header)),
        IsCopy(Earlier.Epochs.BaseInode != History.epochs().BaseInode) {}

  void settle(PathRecord &Path) {
    const std::string Absolute = History.absolute(Path.Path);
    const std::optional<struct stat> Status = statusOf(Absolute);
    if (!Status) {
      // A jump or an image must not take the file for one that the job has
      // removed.
      if (const KeptEpochs &Kept = History.epochs(); Path.Now.Mode != 0)
        History.setEntry(Path, {},
                         (!Kept.Saved.empty() || !Kept.Images.empty()) &&
                             !Path.Past.empty() && Path.Now.File != 0);
      return;
    }
    // Two files that are written in quick succession can differ only in their
    // inodes. But an unpacked copy of one may have got the other's.
    const bool PrefersBefore =
        hasInode(Path.Before, *Status) && !hasInode(Path.Now, *Status);
    for (const Entry &Expected :
         {PrefersBefore ? Path.Before : Path.Now, Path.Now, Path.Before})
      if (fits(Expected, Absolute, *Status))
        return accept(Path, Expected, *Status);
    const TrackedFile *const File = History.file(Path.Now.File);
    const bool WasChanged =
        anyOf(Path.Past,
              [](const PastEntry &Each) { return Each.Was.Mode != 0; }) ||
        (Path.Now.Mode != 0 && !Path.Past.empty()) ||
        (File && (!File->Record.Past.empty() || File->Stamp.IsShared != 0));
    if (WasChanged && MayLackRecords && S_ISREG(Status->st_mode) &&
        isRecent(Absolute, *Status) && (!File || File->Stamp.IsShared == 0)) {
      // A file that has only lost its end holds nothing of anyone else's.
      const bool IsKnown = hasInode(Path.Now, *Status);
      if (!IsKnown ||
          static_cast<uint64_t>(Status->st_size) >= File->Stamp.Size)
        Result.InDoubt.push_back(Path.Path);
      return accept(Path, IsKnown ? Path.Now : Tracker.adopt(Absolute, *Status),
                    *Status);
    }
    if (WasChanged)
      Result.LeftAlone.push_back(Path.Path);
    History.forgetPast(Path);
    History.setEntry(Path, Tracker.adopt(Absolute, *Status), false);
  }

  /// Stamps change only now, since a file can have two names.
  ForeignChanges finish() {
    for (auto &[Id, File] : History.files()) {
      const auto Found = Accepted.find(Id);
      const std::optional<struct stat> Status =
          Found != Accepted.end() ? Found->second
          : File.Record.Link.Name.empty()
              ? std::nullopt
              : statusOf(Tracker.stash().pathOf(File.Record.Link));
      if (Status)
        Tracker.identify(File, *Status, false);
      else
        Tracker.stash().drop(std::exchange(File.Record.Link, {}));
    }
    History.tidy();
    std::sort(Result.LeftAlone.begin(), Result.LeftAlone.end());
    return Result;
  }

private:
  bool isRecent(const std::string &Path, const struct stat &Status) const {
    const uint64_t Modified = nanosOf(Status.st_mtim);
    return Modified <= LastSign ||
           Modified - LastSign <=
               leadOf(parentOf(Path), Tracker.stash().directory());
  }

  bool hasInode(const Entry &Expected, const struct stat &Status) {
    const TrackedFile *const File = History.file(Expected.File);
    return File != nullptr && File->Stamp.Inode == Status.st_ino;
  }

  // A finished file is known by its size and time, so that it can be copied.
  bool fits(const Entry &Expected, const std::string &Path,
            const struct stat &Status) {
    if ((Expected.Mode & S_IFMT) != (Status.st_mode & S_IFMT))
      return false;
    const TrackedFile *const File = History.file(Expected.File);
    if (!File)
      return !S_ISREG(Status.st_mode) &&
             (!S_ISLNK(Status.st_mode) || Expected.Target == targetOf(Path));
    const FileStamp &Stamp = File->Stamp;
    return Stamp.IsShared == 0 && fitsStamp(Stamp, Status) &&
           (Stamp.Modified != 0 ||
            (isRecent(Path, Status) &&
             (Stamp.Inode == 0 || Stamp.Inode == Status.st_ino || IsCopy)));
  }

  void accept(PathRecord &Path, const Entry &Found, const struct stat &Status) {
    if (!isSameEntry(Found, Path.Now))
      History.setEntry(Path, Found, false);
    Path.Before = Path.Now;
    if (Found.File != 0)
      Accepted[Found.File] = Status;
  }

  FileTracker &Tracker;
  FileHistory &History;
  const uint64_t LastSign;
  const bool MayLackRecords;
  const bool IsCopy;
  std::unordered_map<uint64_t, std::optional<struct stat>> Accepted;
  ForeignChanges Result;
};

} // namespace

// A job that has been copied has its files with it. One that is only started
// from elsewhere has left them behind.
std::string chooseBase(const LogContents &Earlier, const std::string &Base,
                       const std::string &Directory) {
  const KeptEpochs &Epochs = Earlier.Epochs;
  const auto IsHere = [&](const auto &Each) {
    const auto File = Earlier.Files.find(Each.second.Now.File);
    const auto Status = Each.first[0] == '/' || File == Earlier.Files.end()
                            ? std::nullopt
                            : statusOf(absoluteIn(Base, Each.first));
    return Status && File->second.second.Modified != 0 &&
           fitsStamp(File->second.second, *Status);
  };
  return Epochs.Base == Base || Epochs.Directory != Directory ||
                 access(Epochs.Base.c_str(), F_OK) != 0 ||
                 anyOf(Earlier.Paths, IsHere)
             ? Base
             : Epochs.Base;
}

ForeignChanges reconcile(FileTracker &Tracker, LogContents Earlier) {
  Reconciler Each(Tracker, Earlier);
  Tracker.history().load(std::move(Earlier));
  for (auto &[Name, Path] : Tracker.history().paths())
    Each.settle(Path);
  return Each.finish();
}

} // namespace cuint
