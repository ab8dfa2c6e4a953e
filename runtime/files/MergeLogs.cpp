#include "files/MergeLogs.h"

#include "files/Disk.h"
#include "files/LogicalClock.h"
#include "files/LostOutput.h"
#include "files/MergeFiles.h"
#include "support/Algorithms.h"

namespace cuint {
namespace {

/// What is at a path, and the ranks' records of it.
struct PathViews {
  std::optional<struct stat> Status;
  std::vector<PathRecord> Records;
};

void addPaths(LogContents &Log, std::map<std::string, PathViews> &Paths) {
  for (const auto &[Name, Path] : Log.Paths) {
    const std::string Absolute = absoluteIn(Log.Epochs.Base, Name);
    PathViews &Views = Paths[Absolute];
    if (Views.Records.empty())
      Views.Status = statusOf(Absolute);
    Views.Records.emplace_back(Path).Path = Absolute;
    // The rank was killed as it made the file, which another may have found.
    if (const auto File = Log.Files.find(Path.Now.File);
        File != Log.Files.end() && File->second.second.Inode == 0 &&
        Views.Status)
      File->second.second.Inode = Views.Status->st_ino;
  }
}

void renumber(PathRecord &Path, const IdMap &PastIds, const IdMap &Ids) {
  Path.Now.File = valueOr(Ids, Path.Now.File);
  Path.Before.File = valueOr(Ids, Path.Before.File);
  for (PastEntry &Each : Path.Past)
    Each.Was.File = valueOr(PastIds, Each.Was.File);
}

bool isOrderUnknown(const std::vector<PathRecord> &Records) {
  return Records.size() > 1 && anyOf(Records, [](const PathRecord &Each) {
           return LogicalClock::isGuess(Each.Seen);
         });
}

PathRecord mergePath(PathViews Views, const MergedFiles &Merged) {
  const auto FileOf = [&](const Entry &Named) {
    const auto Found = Merged.Files.find(Named.File);
    return Found == Merged.Files.end() ? nullptr : &Found->second;
  };
  auto &[Status, Records] = Views;
  sortBy(Records, [](const PathRecord &Each) { return Each.Seen; });
  for (PathRecord &View : Records) {
    View.Past = {{FirstEpoch, entryAt(View, FirstEpoch)}};
    renumber(View, Merged.FirstIds, Merged.LastIds);
  }
  PathRecord Whole = Records.back();
  // A rank may have found a file that another had just created, however close
  // together their times are.
  const auto First =
      std::find_if(Records.begin(), Records.end(), [&](const PathRecord &Each) {
        const StoredFile *const File = FileOf(Each.Past[0].Was);
        return !File || File->first.Born == 0;
      });
  Whole.Past[0].Was = First == Records.end() ? Entry{} : First->Past[0].Was;
  // The disk tells which rank has had the last word.
  const auto IsThere = [&, &Status = Status](const Entry &Named) {
    const StoredFile *const File = FileOf(Named);
    if (!Status)
      return Named.Mode == 0 || (File && File->second.Inode == 0);
    return (Named.Mode & S_IFMT) == (Status->st_mode & S_IFMT) &&
           (S_ISREG(Named.Mode) ? File && File->second.Inode == Status->st_ino
                                : Named.Target == targetOf(Whole.Path));
  };
  // In a copy of the job, only sizes and times tell the files apart.
  const auto Likeness = [&, &Status = Status](const Entry &Named) {
    const StoredFile *const File = FileOf(Named);
    const bool Fits = File && Status && S_ISREG(Status->st_mode) &&
                      fitsStamp(File->second, *Status);
    const bool IsSame = IsThere(Named);
    return std::tuple(IsSame && Fits, Fits && File->second.Modified != 0,
                      IsSame, Fits);
  };
  std::tuple Best(false, false, false, true);
  for (const PathRecord &View : Records)
    for (const Entry &Named : {View.Before, View.Now})
      if (Likeness(Named) >= Best) {
        Best = Likeness(Named);
        Whole.Now = Whole.Before = Status ? Named : Entry{};
      }
  if (isSameEntry(Whole.Past[0].Was, Whole.Now))
    Whole.Past.clear();
  return Whole;
}

/// Gives Log the Files that its paths name. One that the job has neither found
/// nor made is someone else's, and stays.
void addFiles(LogContents &Log, const std::map<uint64_t, StoredFile> &Files) {
  for (const auto &[Name, Path] : Log.Paths)
    if (const auto File = Files.find(entryAt(Path, FirstEpoch).File);
        File != Files.end())
      Log.Files.insert(*File);
  for (auto &[Name, Path] : Log.Paths)
    if (const auto File = Files.find(Path.Now.File); File != Files.end()) {
      const auto [Added, IsNew] = Log.Files.insert(*File);
      auto &[Record, Stamp] = Added->second;
      Stamp.IsShared |= IsNew && Record.Born == 0 ? 1 : 0;
      if (Stamp.IsShared != 0)
        Path.Past.clear();
    }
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
  Record.Shortest = Next.Shortest;
  if (!Next.Link.Name.empty())
    Record.Link = Next.Link;
  const FileStamp Before = std::exchange(Stamp, NextStamp);
  Stamp.Stage = Next.Past.empty() ? Before.Stage : Writing::Recurring;
  Stamp.IsShared = Before.IsShared != 0 || IsForeign ? 1 : 0;
}

/// Adds the files to History, and returns the Id that each has there.
IdMap appendFiles(LogContents &History, LogContents &Later, uint64_t Epoch) {
  std::map<std::pair<uint64_t, std::string>, uint64_t> KnownIds;
  for (const auto &[Name, Path] : History.Paths)
    if (const auto File = History.Files.find(Path.Now.File);
        File != History.Files.end())
      for (const std::string &Alias : {aliasOf(Name), std::string(AnyName)})
        KnownIds[{File->second.second.Inode, Alias}] = File->first;
  for (auto &[Id, File] : History.Files)
    File.first.Shortest.reset();
  IdMap Ids;
  for (auto &[Id, File] : Later.Files) {
    FileRecord &Record = File.first;
    for (PastContents &Each : Record.Past)
      Each.Epoch = Epoch;
    for (Piece &Each : Record.Pieces)
      Each.Epoch = Epoch;
    uint64_t Known = 0;
    for (const std::string &Alias : std::exchange(Record.Aliases, {}))
      if (Record.Born == 0)
        Known = valueOr(KnownIds, {File.second.Inode, Alias}, Known);
    Record.Born = Record.Born == 0 ? 0 : Epoch;
    Ids[Id] = Known != 0 ? Known : Id;
    if (Known != 0)
      extend(History.Files[Known], File);
    else
      History.Files[Id] = File;
  }
  return Ids;
}

} // namespace

LogContents mergeLogs(std::vector<LogContents> Logs) {
  LogContents Merged;
  Merged.Header = Logs.front().Header;
  Merged.Epochs = Logs.front().Epochs;
  std::map<std::string, PathViews> Paths;
  std::vector<StoredFile> Views;
  for (LogContents &Log : Logs) {
    if (mayLackRecords(Log.Header)) {
      Merged.Header.IsSealed = 0;
      Merged.Header.Boot = Log.Header.Boot;
    }
    Merged.Header.Heartbeat =
        std::max(Merged.Header.Heartbeat, Log.Header.Heartbeat);
    Merged.Header.MayHaveFinished |= Log.Header.MayHaveFinished;
    Merged.Epochs.HasGap |= Log.Epochs.HasGap || Log.Header.IsCutShort != 0;
    addPaths(Log, Paths);
    for (auto &[Id, File] : Log.Files)
      Views.push_back(std::move(File));
  }
  std::map<uint64_t, struct stat> OnDisk;
  for (const auto &[Name, Path] : Paths)
    if (Path.Status)
      OnDisk[Path.Status->st_ino] = *Path.Status;
  const MergedFiles Files = mergeFiles(std::move(Views), OnDisk);
  Merged.Epochs.HasGap |= Files.HasGap;
  for (auto &[Name, Path] : Paths) {
    Merged.Epochs.HasGap |= isOrderUnknown(Path.Records);
    Merged.Paths[Name] = mergePath(std::move(Path), Files);
  }
  addFiles(Merged, Files.Files);
  Merged.ChangedInodes = Files.ChangedInodes;
  return Merged;
}

void appendEpoch(LogContents &History, LogContents Later) {
  const uint64_t Epoch = lastEpochOf(History) + 1;
  History.Header = Later.Header;
  History.Epochs.HasGap |= Later.Epochs.HasGap;
  const std::vector<UnfinishedFile> Unfinished =
      unfinishedFiles(History, Later);
  const IdMap Ids = appendFiles(History, Later, Epoch);
  for (auto &[Absolute, Next] : Later.Paths) {
    renumber(Next, Ids, Ids);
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
  noteLossAmongRanks(History, Unfinished, Epoch);
}

} // namespace cuint
