// Joins the logs of the ranks of an MPI job, which have only the first epoch,
// and adds them to the job's.
#include "files/Disk.h"
#include "files/Reconcile.h"
#include "support/Algorithms.h"

namespace cuint {
namespace {

using StoredFile = std::pair<FileRecord, FileStamp>;

/// Joins what the ranks have recorded of one file. The first to have changed it
/// comes before the others that have.
StoredFile mergeFile(const std::vector<StoredFile> &Views) {
  StoredFile Whole{{}, Views.front().second};
  auto &[Record, Stamp] = Whole;
  Record.Id = Views.front().first.Id;
  Record.Mode = Views.front().first.Mode;
  uint64_t Appended = 0;
  uint64_t Pending = 0;
  bool IsOpen = false;
  for (const auto &[Part, Seen] : Views) {
    Record.Born = std::max(Record.Born, Part.Born);
    if (Record.Link.Name.empty())
      Record.Link = Part.Link;
    Record.Pieces.insert(Record.Pieces.end(), Part.Pieces.begin(),
                         Part.Pieces.end());
    for (const PastContents &Each : Part.Past) {
      // Of ranks that only append, the first has seen the least, whatever the
      // clocks say.
      if (Record.Past.empty())
        Record.Past.push_back(Each);
      else if (Part.Pieces.empty() && Seen.IsRewritten == 0 &&
               Stamp.IsRewritten == 0 && Each.Size < Record.Past[0].Size)
        Record.Past[0] = {Each.Epoch, Each.Size, Each.Modified,
                          Record.Past[0].Lost};
      Record.Past[0].Lost = std::max(Record.Past[0].Lost, Each.Lost);
    }
    if (std::tie(Seen.Modified, Seen.Size) >
        std::tie(Stamp.Modified, Stamp.Size))
      std::tie(Stamp.Modified, Stamp.Size, Stamp.MostSize) =
          std::tie(Seen.Modified, Seen.Size, Seen.MostSize);
    Stamp.IsRewritten |= Seen.IsRewritten;
    Appended += Seen.Appended;
    Pending += Seen.MostSize - Seen.Size;
    IsOpen |= Seen.Modified == 0;
  }
  sortBy(Record.Pieces, [](const Piece &Each) { return Each.Seen; });
  if (Record.Born != 0) {
    Record.Past.clear();
    Record.Pieces.clear();
  }
  // Each rank has seen the others' changes. Anyone else's show only in the sum
  // of the appends, or in a later time.
  Stamp.IsShared = 0;
  if (IsOpen)
    Stamp = {Stamp.Inode, 0, UINT64_MAX, 0, 0, Stamp.IsRewritten};
  if (Stamp.IsRewritten == 0 && Appended != 0) {
    Stamp.Size = (Record.Past.empty() ? 0 : Record.Past[0].Size) + Appended;
    Stamp.MostSize = Stamp.Size + Pending;
  }
  return Whole;
}

/// Returns when a rank first made a file with each inode's number.
std::map<uint64_t, uint64_t> firstBirths(const std::vector<LogContents> &Logs) {
  std::map<uint64_t, uint64_t> Births;
  for (const LogContents &Log : Logs)
    for (const auto &[Id, File] : Log.Files)
      if (const auto &[Record, Stamp] = File; Record.Born != 0)
        Births[Stamp.Inode] =
            std::min(Record.Seen, valueOr(Births, Stamp.Inode, UINT64_MAX));
  return Births;
}

/// Sorts the ranks' records by the file that they are of. One that has lost its
/// name may have been renamed by another rank, or have passed its inode's
/// number on.
auto groupByFile(const std::vector<LogContents> &Logs) {
  constexpr uint64_t LatestFile = 0;
  constexpr uint64_t OriginalFile = 1;
  const std::map<uint64_t, uint64_t> Births = firstBirths(Logs);
  std::map<std::pair<uint64_t, uint64_t>, std::vector<StoredFile>> Groups;
  for (const LogContents &Log : Logs) {
    std::set<uint64_t> Named;
    std::set<uint64_t> NamedEarlier;
    for (const auto &[Name, Path] : Log.Paths) {
      Named.insert(Path.Now.File);
      NamedEarlier.insert({Path.Before.File, entryAt(Path, FirstEpoch).File});
    }
    for (auto [Id, File] : Log.Files) {
      auto &[Record, Stamp] = File;
      const bool IsLost = Named.count(Id) == 0 && Record.Link.Name.empty();
      const bool IsNew = Record.Born != 0;
      // The rank has only looked at it, and was killed before the path's
      // record.
      if (IsLost && !IsNew && Record.Past.empty() &&
          NamedEarlier.count(Id) == 0)
        continue;
      uint64_t Which = LatestFile;
      if (Stamp.Inode == 0 || (IsLost && IsNew && Stamp.IsShared == 0))
        Which = Id;
      else if (IsLost && !IsNew && Record.Seen < valueOr(Births, Stamp.Inode))
        Which = OriginalFile;
      // The appends may have gone to several files, so their sum is no size.
      if (IsLost && IsNew)
        Stamp.IsRewritten = 1;
      Groups[{Stamp.Inode, Which}].push_back(File);
    }
  }
  return Groups;
}

/// Adds the files to Merged, and returns the Id that each has there.
std::map<uint64_t, uint64_t> mergeFiles(const std::vector<LogContents> &Logs,
                                        LogContents &Merged) {
  std::map<uint64_t, uint64_t> Ids;
  for (auto &[Key, Views] : groupByFile(Logs)) {
    sortBy(Views, [](const StoredFile &Each) { return Each.first.Seen; });
    for (const StoredFile &View : Views)
      Ids[View.first.Id] = Views.front().first.Id;
    Merged.Files[Views.front().first.Id] = mergeFile(Views);
  }
  return Ids;
}

PathRecord mergePath(const std::vector<PathRecord> &Views,
                     const LogContents &Merged, const std::string &Absolute) {
  const auto FileOf = [&](const Entry &Named) {
    const auto Found = Merged.Files.find(Named.File);
    return Found == Merged.Files.end() ? nullptr : &Found->second;
  };
  PathRecord Whole = Views.back();
  // A rank may have found a file that another had just created, whatever their
  // clocks say.
  const auto First =
      std::find_if(Views.begin(), Views.end(), [&](const PathRecord &Each) {
        const StoredFile *const File = FileOf(entryAt(Each, FirstEpoch));
        return !File || File->first.Born == 0;
      });
  Whole.Past = {{FirstEpoch,
                 First == Views.end() ? Entry{} : entryAt(*First, FirstEpoch)}};
  const std::optional<struct stat> Status = statusOf(Absolute);
  for (const PathRecord &View : Views)
    for (const Entry &Named : {View.Before, View.Now})
      if (const StoredFile *const File = FileOf(Named);
          Status && (Named.Mode & S_IFMT) == (Status->st_mode & S_IFMT) &&
          (File ? File->second.Inode == Status->st_ino
                : Named.Target == targetOf(Absolute)))
        Whole.Now = Whole.Before = Named;
  // The other ranks do not know that one has removed the file, or was killed as
  // it made an empty one.
  for (const PathRecord &View : Views) {
    const StoredFile *const File = FileOf(View.Now);
    const bool IsBeingMade = File != nullptr && File->second.Inode == 0;
    if (!Status && (IsBeingMade || View.Now.Mode == 0))
      Whole.Now = Whole.Before = {};
    else if (Status && IsBeingMade && Status->st_size == 0)
      Whole.Now = Whole.Before = View.Now;
  }
  if (isSameEntry(Whole.Past[0].Was, Whole.Now))
    Whole.Past.clear();
  return Whole;
}

/// Adds what has been done to a file in one more epoch to its Earlier records.
void extend(StoredFile &Earlier, const StoredFile &Later) {
  auto &[Record, Stamp] = Earlier;
  const auto &[Next, NextStamp] = Later;
  const bool IsForeign =
      (Next.Past.empty() ? NextStamp.Size : Next.Past[0].Size) != Stamp.Size;
  for (const PastContents &Last : Next.Past) {
    for (PastContents &Each : Record.Past)
      Each.Lost = std::max(Each.Lost, Last.Lost);
    Record.Past.push_back(Last);
  }
  Record.Pieces.insert(Record.Pieces.end(), Next.Pieces.begin(),
                       Next.Pieces.end());
  Record.Mode = Next.Mode;
  if (!Next.Link.Name.empty())
    Record.Link = Next.Link;
  const FileStamp Before = std::exchange(Stamp, NextStamp);
  Stamp.IsOngoing = Before.IsOngoing != 0 || !Next.Past.empty() ? 1 : 0;
  Stamp.IsShared = Before.IsShared != 0 || IsForeign ? 1 : 0;
}

/// Adds the files to History, and returns the Id that each has there.
std::map<uint64_t, uint64_t> appendFiles(LogContents &History,
                                         LogContents &Later, uint64_t Epoch) {
  std::map<uint64_t, uint64_t> IdByInode;
  for (const auto &[Name, Path] : History.Paths)
    if (const auto File = History.Files.find(Path.Now.File);
        File != History.Files.end())
      IdByInode[File->second.second.Inode] = File->first;
  std::map<uint64_t, uint64_t> Ids;
  for (auto &[Id, File] : Later.Files) {
    FileRecord &Record = File.first;
    for (PastContents &Each : Record.Past)
      Each.Epoch = Epoch;
    for (Piece &Each : Record.Pieces)
      Each.Epoch = Epoch;
    const uint64_t Known =
        Record.Born == 0 ? valueOr(IdByInode, File.second.Inode) : 0;
    Record.Born = Record.Born == 0 ? 0 : Epoch;
    Ids[Id] = Known != 0 ? Known : Id;
    if (Known != 0)
      extend(History.Files[Known], File);
    else
      History.Files[Id] = File;
  }
  return Ids;
}

void renumber(PathRecord &Path, const std::map<uint64_t, uint64_t> &Ids) {
  Path.Now.File = valueOr(Ids, Path.Now.File);
  Path.Before.File = valueOr(Ids, Path.Before.File);
  for (PastEntry &Each : Path.Past)
    Each.Was.File = valueOr(Ids, Each.Was.File);
}

} // namespace

void appendEpoch(LogContents &History, LogContents Later) {
  const uint64_t Epoch = lastEpochOf(History) + 1;
  History.Header = Later.Header;
  History.Epochs.HasGap |= Later.Epochs.HasGap;
  const std::map<uint64_t, uint64_t> Ids = appendFiles(History, Later, Epoch);
  for (auto &[Absolute, Next] : Later.Paths) {
    renumber(Next, Ids);
    Next.Path = relativeTo(History.Epochs.Base, Absolute);
    PathRecord &Path = History.Paths[Next.Path];
    // What someone else has put there meanwhile stays.
    if (!isSameEntry(entryAt(Next, FirstEpoch), Path.Now))
      Path.Past.clear();
    for (PastEntry &Each : Next.Past)
      Each.Epoch = Epoch;
    Next.Past.insert(Next.Past.begin(), Path.Past.begin(), Path.Past.end());
    Path = Next;
  }
}

LogContents mergeLogs(const std::vector<LogContents> &Logs) {
  LogContents Merged;
  Merged.Header = Logs.front().Header;
  Merged.Epochs = Logs.front().Epochs;
  const std::map<uint64_t, uint64_t> Ids = mergeFiles(Logs, Merged);
  std::map<std::string, std::vector<PathRecord>> Views;
  for (const LogContents &Log : Logs) {
    if (mayLackRecords(Log.Header)) {
      Merged.Header.IsSealed = 0;
      Merged.Header.Boot = Log.Header.Boot;
    }
    Merged.Header.Heartbeat =
        std::max(Merged.Header.Heartbeat, Log.Header.Heartbeat);
    Merged.Header.MayHaveFinished |= Log.Header.MayHaveFinished;
    Merged.Epochs.HasGap |= Log.Epochs.HasGap || Log.Header.IsCutShort != 0;
    for (const auto &[Name, Stored] : Log.Paths) {
      const std::string Absolute = absoluteIn(Log.Epochs.Base, Name);
      PathRecord &Path = Views[Absolute].emplace_back(Stored);
      Path.Path = Absolute;
      renumber(Path, Ids);
    }
  }
  for (auto &[Name, List] : Views) {
    sortBy(List, [](const PathRecord &Each) { return Each.Seen; });
    Merged.Paths[Name] = mergePath(List, Merged, Name);
  }
  return Merged;
}

} // namespace cuint
