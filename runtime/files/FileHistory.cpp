#include "files/FileHistory.h"

#include "files/Disk.h"
#include "support/Algorithms.h"

#include <unistd.h>

namespace cuint {

std::vector<Range> gapsIn(const FileRecord &File, uint64_t Epoch, Range Bytes,
                          size_t Count) {
  std::vector<Range> Held;
  for (size_t Index = 0; Index < std::min(Count, File.Pieces.size()); ++Index)
    if (const Piece &Each = File.Pieces[Index]; Each.Epoch >= Epoch)
      Held.push_back({Each.Offset, Each.Size});
  sortBy(Held, [](const Range &Each) { return Each.Start; });
  const uint64_t End = Bytes.Start + Bytes.Size;
  Held.push_back({End, 0});
  std::vector<Range> Gaps;
  uint64_t At = Bytes.Start;
  for (const Range &Each : Held) {
    if (const uint64_t Until = std::min(Each.Start, End); At < Until)
      Gaps.push_back({At, Until - At});
    At = std::max(At, Each.Start + Each.Size);
  }
  return Gaps;
}

FileHistory::FileHistory(Stash &Kept, const std::string &LogName,
                         const std::string &Base, bool AmongRanks)
    : IsRank(AmongRanks), Copies(Kept),
      LogPath(Kept.directory() + "/" + LogName), NextId(randomNumber()) {
  Epochs.History = NextId++;
  Epochs.Base = Base;
  if (struct stat Status{}; stat(Base.c_str(), &Status) == 0)
    Epochs.BaseInode = Status.st_ino;
  Epochs.Directory = Kept.directory();
}

void FileHistory::load(LogContents Earlier) {
  Current = std::max(Current, lastEpochOf(Earlier)) + 1;
  Earlier.Epochs.Base = Epochs.Base;
  Earlier.Epochs.BaseInode = Epochs.BaseInode;
  Earlier.Epochs.Directory = Epochs.Directory;
  Earlier.Epochs.HasGap |= Earlier.Header.IsCutShort != 0;
  Epochs = std::move(Earlier.Epochs);
  // The checkpoint that was being saved may have become durable.
  if (Epochs.Saving != 0 && !isAmong(Epochs.Saving, Epochs.Saved))
    Epochs.Saved.push_back(Epochs.Saving);
  Epochs.Saving = 0;
  for (auto &[Id, Stored] : Earlier.Files) {
    TrackedFile &File = Files[Id];
    std::tie(File.Record, File.Stamp) = std::move(Stored);
    Copies.adopt(File.Record.Link);
    for (const Piece &Each : File.Record.Pieces)
      Copies.adopt(Each.Copy);
    Doubtful.Files.push_back(Id);
  }
  for (auto &[Name, Stored] : Earlier.Paths) {
    PathRecord &Path = Paths[Name] = std::move(Stored);
    if (TrackedFile *const File = file(Path.Now.File))
      File->Names.push_back(&Path);
    for (const PastEntry &Each : Path.Past)
      count(Each.Was, 1);
    Doubtful.Paths.push_back(Name);
  }
}

void FileHistory::noteGap(const std::string &Reason) {
  if (Epochs.HasGap)
    return;
  warn("a resume cannot put the job's files back, since a change was not "
       "recorded: " +
       Reason);
  keepEpochs([](KeptEpochs &Kept) { Kept.HasGap = true; });
}

TrackedFile *FileHistory::file(uint64_t Id) {
  const auto Found = Id == 0 ? Files.end() : Files.find(Id);
  return Found == Files.end() ? nullptr : &Found->second;
}

TrackedFile &FileHistory::addFile() {
  TrackedFile &File = Files[NextId];
  File.Record.Id = NextId++;
  return File;
}

PathRecord &FileHistory::path(const std::string &Name) {
  const auto [Found, IsNew] = Paths.try_emplace(Name);
  if (IsNew) {
    Found->second.Path = Name;
    Found->second.Seen = tick();
    Doubtful.Paths.push_back(Name);
  }
  return Found->second;
}

void FileHistory::count(const Entry &Named, int Change) {
  TrackedFile *const File = file(Named.File);
  if (!File)
    return;
  File->PastNames += Change;
  if (File->PastNames == 0)
    Doubtful.Files.push_back(Named.File);
}

void FileHistory::setEntry(PathRecord &Path, const Entry &Next, bool IsChange) {
  if (IsChange && (Path.Past.empty() || Path.Past.back().Epoch < Current)) {
    Path.Past.push_back({Current, Path.Now});
    count(Path.Now, 1);
    if (Current != FirstEpoch)
      Changed.Paths.push_back(Path.Path);
  }
  if (TrackedFile *const Old = file(Path.Now.File)) {
    eraseIf(Old->Names, [&](const PathRecord *Each) { return Each == &Path; });
    Doubtful.Files.push_back(Path.Now.File);
  }
  if (TrackedFile *const New = file(Next.File)) {
    New->Names.insert(New->Names.begin(), &Path);
    noteAlias(*New, aliasOf(Path.Path));
    // Tools such as gzip refuse a file that has a second link.
    if (!New->Record.Link.Name.empty())
      Doubtful.Files.push_back(Next.File);
  }
  ++Path.Updates;
  Entry Before = std::exchange(Path.Now, Entry(Next));
  Path.Before = IsChange ? std::move(Before) : Path.Now;
  if (Path.Now.Mode == 0)
    Doubtful.Paths.push_back(Path.Path);
  Buffer.clear();
  encodeRecord(Buffer, Path);
  append();
}

void FileHistory::forgetPast(PathRecord &Path) {
  for (const PastEntry &Each : std::exchange(Path.Past, {}))
    count(Each.Was, -1);
}

void FileHistory::noteChange(TrackedFile &File) {
  FileRecord &Record = File.Record;
  if (Record.Born == Current ||
      (!Record.Past.empty() && Record.Past.back().Epoch == Current))
    return;
  if (Record.Past.empty())
    Record.Seen = tick();
  Record.Past.push_back({Current, File.Stamp.Size, File.Stamp.Modified});
  if (File.Stamp.Stage == Writing::Finished)
    File.Stamp.Stage = Writing::Recurring;
  if (Current != FirstEpoch)
    Changed.Files.push_back(Record.Id);
  store(File);
}

void FileHistory::noteLoss(const TrackedFile &File) {
  const FileRecord &Record = File.Record;
  const uint64_t After = std::max(Record.Born, FirstEpoch);
  const uint64_t UpTo = File.Stamp.Stage != Writing::Finished ? Current
                        : Record.Past.empty() ? 0
                                              : Record.Past.back().Epoch;
  // For ranks, appendEpoch() tells a loss from another rank's doing.
  if (IsRank || File.Names.empty() || File.Stamp.Size == 0 ||
      !keeps(After, UpTo) || anyOf(Epochs.Lost, [&](const LostOutput &Each) {
        return Each.After <= After && UpTo <= Each.UpTo;
      }))
    return;
  keepEpochs([&](KeptEpochs &Kept) {
    eraseIf(Kept.Lost, [&](const LostOutput &Each) {
      return !keeps(Each.After, Each.UpTo);
    });
    Kept.Lost.push_back({After, UpTo, File.Names.front()->Path});
  });
}

void FileHistory::noteAlias(TrackedFile &File, const std::string &Alias) {
  if (!IsRank || isAmong(Alias, File.Record.Aliases))
    return;
  File.Record.Aliases.push_back(Alias);
  store(File);
}

void FileHistory::store(TrackedFile &File) {
  Buffer.clear();
  encodeRecord(Buffer, File.Record, File.Stamp);
  const bool IsAppended = Log.isOpen() && !Log.isBloated();
  append();
  if (IsAppended)
    File.RecordEnd = Log.end();
}

void FileHistory::storeStamp(const TrackedFile &File) {
  if (Log.isOpen() && File.RecordEnd != 0)
    Log.update(File.RecordEnd, File.Stamp);
  else if (Fault.empty() && !Log.isOpen())
    rewrite();
}

void FileHistory::append() {
  if (!Fault.empty())
    return;
  try {
    Log.isOpen() && !Log.isBloated() ? Log.append(LogPath, Buffer) : rewrite();
  } catch (const Failure &Error) {
    fail(Error.what());
  }
}

void FileHistory::rewrite() {
  if (IsRank && Log.hasBeenWritten() && access(LogPath.c_str(), F_OK) != 0 &&
      Order.mayHaveGoneBack())
    noteGap("the order of the ranks' changes was lost with " +
            inQuotes(Copies.directory()));
  std::string Records;
  encodeRecord(Records, Epochs);
  for (auto &[Id, File] : Files) {
    encodeRecord(Records, File.Record, File.Stamp);
    File.RecordEnd = sizeof(LogHeader) + Records.size();
  }
  // A blank record may be waiting for its entry. After a kill, it would say
  // that there was nothing at the path.
  for (const auto &[Name, Path] : Paths)
    if (Path.Now.Mode != 0 || !Path.Past.empty())
      encodeRecord(Records, Path);
  try {
    Copies.create();
    Log.replace(LogPath, Records);
    Fault.clear();
  } catch (const Failure &Error) {
    fail(Error.what());
  }
}

void FileHistory::fail(const std::string &Reason) {
  Fault = Reason;
  Log.abandon(LogPath);
}

static bool saysNothing(const PathRecord &Path) {
  return Path.Now.File == 0 && allOf(Path.Past, [&](const PastEntry &Each) {
           return Each.Was.Mode == 0 && Path.Now.Mode == 0;
         });
}

void FileHistory::tidyPaths() {
  for (const std::string &Name : Doubtful.Paths) {
    const auto Found = Paths.find(Name);
    if (Found == Paths.end() || !saysNothing(Found->second))
      continue;
    if (!IsRank || Found->second.Past.empty())
      Paths.erase(Found);
    else if (const TrackedFile *const Last = file(Found->second.Before.File);
             Last && Last->Record.Born != 0)
      Temporary.push_back(Name);
  }
  // A rank forgets only a name that has served once, and not lately.
  for (; Temporary.size() > 1024; Temporary.pop_front())
    if (const auto Found = Paths.find(Temporary.front());
        Found != Paths.end() && Found->second.Updates == 2)
      Paths.erase(Found);
}

/// Whether no other rank's log can depend on the file's record.
static bool wasPrivate(const TrackedFile &File) {
  return File.Stamp.Inode == 0 ||
         (File.Record.Born != 0 && File.Stamp.HasEnded != 0 &&
          File.Stamp.IsShared == 0);
}

void FileHistory::tidy(uint64_t AlsoFile) {
  Doubtful.Files.push_back(AlsoFile);
  tidyPaths();
  for (const uint64_t Id : Doubtful.Files) {
    TrackedFile *const File = file(Id);
    if (!File || (IsRank && !wasPrivate(*File)))
      continue;
    if (const KeptFile Link = File->Record.Link;
        !Link.Name.empty() && (File->PastNames == 0 || !File->Names.empty())) {
      File->Record.Link = {};
      store(*File);
      Copies.drop(Link);
    }
    if (File->PastNames != 0 || !File->Names.empty() ||
        !File->Descriptors.empty() || File->Writers != 0)
      continue;
    for (const Piece &Each : File->Record.Pieces)
      Copies.drop(Each.Copy);
    Files.erase(Id);
  }
  Doubtful.Paths.clear();
  Doubtful.Files.clear();
}

bool FileHistory::keeps(uint64_t After, uint64_t UpTo) const {
  const auto IsWithin = [&](uint64_t Epoch) {
    return After < Epoch && Epoch <= UpTo;
  };
  return anyOf(std::array{FirstEpoch, Current, Epochs.Saving, Epochs.Found},
               IsWithin) ||
         anyOf(Epochs.Saved, IsWithin) || anyOf(Epochs.Images, IsWithin);
}

void FileHistory::prune(PathRecord &Path) {
  const size_t Count = Path.Past.size();
  uint64_t After = 0;
  eraseIf(Path.Past, [&](const PastEntry &Each) {
    const bool IsNeeded = keeps(std::exchange(After, Each.Epoch), Each.Epoch);
    if (!IsNeeded)
      count(Each.Was, -1);
    return !IsNeeded;
  });
  if (Path.Past.size() != Count)
    setEntry(Path, Path.Now, false);
}

void FileHistory::prune(TrackedFile &File) {
  FileRecord &Record = File.Record;
  const size_t Count = Record.Past.size();
  uint64_t After = Record.Born;
  eraseIf(Record.Past, [&](const PastContents &Each) {
    return !keeps(std::exchange(After, Each.Epoch), Each.Epoch);
  });
  if (Record.Past.size() == Count)
    return;
  std::vector<KeptFile> Unused;
  for (size_t Index = Record.Pieces.size(); Index-- != 0;) {
    const Piece &Candidate = Record.Pieces[Index];
    if (anyOf(Record.Past, [&](const PastContents &Each) {
          return Each.Epoch <= Candidate.Epoch &&
                 Candidate.Offset < Each.Size &&
                 !gapsIn(
                      Record, Each.Epoch,
                      {Candidate.Offset,
                       std::min(Candidate.Size, Each.Size - Candidate.Offset)},
                      Index)
                      .empty();
        }))
      continue;
    Unused.push_back(Candidate.Copy);
    Record.Pieces.erase(Record.Pieces.begin() + static_cast<ptrdiff_t>(Index));
  }
  store(File);
  for (const KeptFile &Each : Unused)
    Copies.drop(Each);
}

void FileHistory::beginEpoch() {
  ++Current;
  const Subset Last = std::exchange(Changed, {});
  for (const std::string &Name : Last.Paths)
    if (const auto Found = Paths.find(Name); Found != Paths.end())
      prune(Found->second);
  for (const uint64_t Id : Last.Files)
    if (TrackedFile *const File = file(Id))
      prune(*File);
  tidy();
}

void FileHistory::keepEpochs(const std::function<void(KeptEpochs &)> &Edit) {
  const KeptEpochs Before = Epochs;
  Edit(Epochs);
  Buffer.clear();
  encodeRecord(Buffer, Epochs);
  append();
  const auto IsDropped = [&](uint64_t Epoch) {
    return Epoch != 0 && !keeps(Epoch - 1, Epoch);
  };
  if (!IsDropped(Before.Saving) && !IsDropped(Before.Found) &&
      !anyOf(Before.Saved, IsDropped) && !anyOf(Before.Images, IsDropped))
    return;
  for (auto &[Name, Path] : Paths)
    prune(Path);
  for (auto &[Id, File] : Files)
    prune(File);
  tidy();
}

} // namespace cuint
