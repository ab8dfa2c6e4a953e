#include "files/Rollback.h"

#include "files/Disk.h"
#include "support/Algorithms.h"

#include <fcntl.h>
#include <list>
#include <unistd.h>

namespace cuint {
namespace {

bool canBeMade(const Entry &Named) {
  return Named.Mode == 0 || S_ISREG(Named.Mode) || S_ISDIR(Named.Mode) ||
         S_ISLNK(Named.Mode) || S_ISFIFO(Named.Mode);
}

bool isForUpdates(int Number) {
  return (fcntl(Number, F_GETFL) & O_ACCMODE) == O_RDWR;
}

class Rollback {
public:
  Rollback(FileTracker &Owner, uint64_t Target)
      : Tracker(Owner), History(Owner.history()), Epoch(Target) {
    Tracker.IsRollingBack = true;
  }
  Rollback(const Rollback &) = delete;
  Rollback &operator=(const Rollback &) = delete;
  ~Rollback() { Tracker.IsRollingBack = false; }

  RollbackResult run(const std::set<std::string> &Spared) {
    for (const std::string &Name : pathsChangedSince(History, Epoch))
      if (Spared.count(Name) == 0)
        plan(Tracker.observe(Name));
    // A step may need another first: a directory's contents go before it, and a
    // file that moves is not copied. Only a cycle of renames needs force.
    std::list<std::string> Open;
    for (const auto &[Name, Named] : Wanted)
      Open.push_back(Name);
    for (bool Forces = false; !Open.empty(); Open.reverse()) {
      const size_t Before = Steps;
      Open.remove_if([&](const std::string &Name) {
        return advance(History.path(Name), Forces);
      });
      if (Steps == Before && Forces)
        break;
      Forces = Steps == Before;
    }
    Result.Left.insert(Open.begin(), Open.end());
    for (const std::string &Name : Open)
      if (S_ISDIR(History.path(Name).Now.Mode) && Wanted.at(Name).Mode == 0)
        Tracker.Lingering.insert(Name);
    History.tidy();
    return std::move(Result);
  }

private:
  /// Whether the file's contents in the epoch can be put together.
  bool isAvailable(const TrackedFile &File) const {
    const PastContents *const Past = pastAt(File.Record.Past, Epoch);
    if (!Past)
      return !Tracker.locate(File).empty();
    const std::vector<Range> Gaps = gapsIn(File.Record, Epoch, {0, Past->Size});
    return Past->Lost == Loss::None &&
           (Gaps.empty() ||
            (!Tracker.locate(File).empty() &&
             File.Stamp.Size >= Gaps.back().Start + Gaps.back().Size)) &&
           allOf(File.Record.Pieces, [&](const Piece &Each) {
             return Each.Epoch < Epoch ||
                    statusOf(Tracker.stash().pathOf(Each.Copy));
           });
  }

  void plan(const PathRecord &Path) {
    const Entry &Then = entryAt(Path, Epoch);
    const TrackedFile *const Old = History.file(Then.File);
    const TrackedFile *const New = History.file(Path.Now.File);
    if (!canBeMade(Then) || !canBeMade(Path.Now))
      return;
    if ((New && New->Stamp.IsShared != 0) ||
        (S_ISREG(Then.Mode) &&
         (!Old || Old->Stamp.IsShared != 0 || !isAvailable(*Old)))) {
      Result.Left.insert(Path.Path);
      return;
    }
    Wanted[Path.Path] = Then;
    if (Old && Old != New)
      Moving.insert(Then.File);
  }

  /// Returns false, with errno set, if Operation fails.
  template <typename Callable>
  bool tryStep(const PathChanges &Changes, const Callable &Operation) {
    if (Tracker.apply(Changes, Operation) < 0)
      return false;
    ++Steps;
    for (const auto &[Path, Next] : Changes)
      Result.Changed.insert(Path->Path);
    return true;
  }

  /// Returns true once the path is as it should be.
  bool advance(PathRecord &Path, bool Forces) {
    const Entry Then = Wanted.at(Path.Path);
    TrackedFile *const Present = History.file(Path.Now.File);
    // A mapping would not follow the path to another file, nor would a
    // database's locks.
    if (Present &&
        (Present->IsMapped || anyOf(Present->Descriptors, isForUpdates)) &&
        Then.File != 0 && Then.File != Path.Now.File) {
      writeContents(*History.file(Then.File), *Present, Path.Path);
      return true;
    }
    if (!isSameEntry(Path.Now, Then) &&
        (!vacate(Path, Forces) || !place(Path, Then)))
      return false;
    if (TrackedFile *const Old = History.file(Then.File);
        Old && Then.File == Path.Now.File && pastAt(Old->Record.Past, Epoch))
      writeContents(*Old, *Old, Path.Path);
    return true;
  }

  bool vacate(PathRecord &Path, bool Forces) {
    if (Path.Now.Mode == 0)
      return true;
    if (Moving.count(Path.Now.File) != 0 && !Forces)
      return false;
    const std::string Name = History.absolute(Path.Path);
    const bool IsDirectory = S_ISDIR(Path.Now.Mode);
    const bool IsDone = tryStep({{&Path, {}}}, [&] {
      return IsDirectory ? rmdir(Name.c_str()) : unlink(Name.c_str());
    });
    require(IsDone || errno == ENOTEMPTY || errno == EEXIST, "remove", Name);
    return IsDone;
  }

  bool place(PathRecord &Path, const Entry &Then) {
    if (Then.Mode == 0)
      return true;
    const std::string Name = History.absolute(Path.Path);
    if (const auto Parent = statusOf(parentOf(Name));
        !Parent || !S_ISDIR(Parent->st_mode))
      return false;
    if (S_ISREG(Then.Mode)) {
      placeFile(Path, *History.file(Then.File), Name);
      Moving.erase(Then.File);
      return true;
    }
    require(tryStep({{&Path, Then}},
                    [&] {
                      return S_ISLNK(Then.Mode)
                                 ? symlink(Then.Target.c_str(), Name.c_str())
                             : S_ISDIR(Then.Mode)
                                 ? mkdir(Name.c_str(), Then.Mode & ALLPERMS)
                                 : mkfifo(Name.c_str(), Then.Mode & ALLPERMS);
                    }),
            "create", Name);
    return true;
  }

  void placeFile(PathRecord &Path, TrackedFile &File, const std::string &Name) {
    const Entry Then = entryOfFile(File.Record.Id);
    for (PathRecord *const Other : std::vector(File.Names))
      if (const auto Found = Wanted.find(Other->Path);
          Found != Wanted.end() && Found->second.File != Then.File &&
          tryStep({{Other, {}}, {&Path, Then}}, [&] {
            return rename(History.absolute(Other->Path).c_str(), Name.c_str());
          }))
        return;
    const std::string Source = Tracker.locate(File);
    if (!Source.empty() && tryStep({{&Path, Then}}, [&] {
          return link(Source.c_str(), Name.c_str());
        }))
      return;
    // The file's names go on sharing their contents.
    if (const TrackedFile *const Made =
            History.file(valueOr(Remade, Then.File));
        Made && tryStep({{&Path, entryOfFile(Made->Record.Id)}}, [&] {
          return link(History.absolute(Made->Names.back()->Path).c_str(),
                      Name.c_str());
        }))
      return;
    TrackedFile &Copy = Tracker.expectFile();
    Remade[Then.File] = Copy.Record.Id;
    struct stat Status{};
    require(tryStep({{&Path, entryOfFile(Copy.Record.Id)}},
                    [&] {
                      const int Made = open(
                          Name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          S_IRUSR | S_IWUSR);
                      return Made < 0 ? -1 : close(Made);
                    }) &&
                lstat(Name.c_str(), &Status) == 0,
            "create", Name);
    Tracker.identify(Copy, Status, true);
    writeContents(File, Copy, Path.Path);
    require(chmod(Name.c_str(), File.Record.Mode) == 0 || errno == EPERM,
            "change", Name);
  }

  /// Gives To, which Path names, the contents that From had in the epoch. They
  /// may be one file.
  void writeContents(const TrackedFile &From, TrackedFile &To,
                     const std::string &Path) {
    // A change to To adds to its record.
    const FileRecord Source = From.Record;
    const PastContents *const Found = pastAt(Source.Past, Epoch);
    const PastContents Past =
        Found ? *Found
              : PastContents{Epoch, From.Stamp.Size, From.Stamp.Modified};
    std::vector<std::tuple<std::string, Range, uint64_t>> Parts;
    for (size_t Index = 0; Index < Source.Pieces.size(); ++Index)
      if (const Piece &Each = Source.Pieces[Index];
          Each.Epoch >= Epoch && Each.Offset < Past.Size)
        for (const Range &Gap :
             gapsIn(Source, Epoch,
                    {Each.Offset, std::min(Each.Size, Past.Size - Each.Offset)},
                    Index))
          Parts.emplace_back(Tracker.stash().pathOf(Each.Copy), Gap,
                             Gap.Start - Each.Offset);
    if (&From != &To)
      for (const Range &Gap : gapsIn(Source, Epoch, {0, Past.Size}))
        Parts.emplace_back(Tracker.locate(From), Gap, Gap.Start);
    else if (To.Stamp.Size == Past.Size && Parts.empty())
      return;

    const Descriptor Out(History.absolute(Path), O_WRONLY | O_NOFOLLOW);
    Result.Changed.insert(Path);
    ++Steps;
    for (const auto &[Holder, Bytes, Offset] : Parts)
      Tracker.beforeChange(To, Bytes);
    Tracker.beforeResize(To, Past.Size);
    for (const auto &[Holder, Bytes, Offset] : Parts)
      copyBytes(Descriptor(Holder, O_RDONLY).get(), {Offset, Bytes.Size}, Out,
                Bytes.Start);
    require(ftruncate(Out.get(), static_cast<off_t>(Past.Size)) == 0, "shorten",
            Out.path());
    // Only the owner may set the time, and the contents matter more.
    if (const timespec Time = timespecOf(static_cast<int64_t>(Past.Modified));
        Past.Modified != 0)
      futimens(Out.get(), std::array{timespec{0, UTIME_OMIT}, Time}.data());
    Tracker.restamp(To);
  }

  FileTracker &Tracker;
  FileHistory &History;
  const uint64_t Epoch;
  std::map<std::string, Entry> Wanted;
  /// The files that are wanted at a path which does not name them.
  std::set<uint64_t> Moving;
  /// The Id of the copy that stands for each file which is gone.
  std::map<uint64_t, uint64_t> Remade;
  size_t Steps = 0;
  RollbackResult Result;
};

} // namespace

std::set<std::string> pathsChangedSince(FileHistory &History, uint64_t Epoch) {
  std::set<std::string> Names;
  for (const auto &[Name, Path] : History.paths())
    if (const TrackedFile *const File = History.file(Path.Now.File);
        !isSameEntry(entryAt(Path, Epoch), Path.Now) ||
        (File && pastAt(File->Record.Past, Epoch)))
      Names.insert(Name);
  return Names;
}

std::string findPatchedFile(FileHistory &History, uint64_t Epoch) {
  for (const auto &[Name, Path] : History.paths())
    if (const TrackedFile *const File = History.file(entryAt(Path, Epoch).File))
      if (const PastContents *const Past = pastAt(File->Record.Past, Epoch);
          Past && Past->Lost == Loss::Patched)
        return Name;
  return "";
}

RollbackResult rollBack(FileTracker &Tracker, uint64_t Epoch,
                        const std::set<std::string> &Spared) {
  return Rollback(Tracker, Epoch).run(Spared);
}

} // namespace cuint
