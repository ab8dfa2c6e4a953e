#include "files/MergeFiles.h"

#include "files/FileHistory.h"
#include "support/Algorithms.h"

#include <numeric>

namespace cuint {
namespace {

/// The ranks' records of one file, in the order of their first changes.
using Group = std::vector<StoredFile>;

std::map<size_t, Group> groupByFile(const std::vector<StoredFile> &Views) {
  std::vector<size_t> Parents(Views.size());
  std::iota(Parents.begin(), Parents.end(), 0);
  const auto RootOf = [&](size_t Index) {
    while (Parents[Index] != Index)
      Index = Parents[Index] = Parents[Parents[Index]];
    return Index;
  };
  std::map<std::pair<uint64_t, std::string>, size_t> Firsts;
  for (size_t Index = 0; Index < Views.size(); ++Index)
    if (const auto &[Record, Stamp] = Views[Index]; Stamp.Inode != 0)
      for (const std::string &Name : Record.Aliases)
        Parents[RootOf(Index)] = RootOf(
            Firsts.try_emplace({Stamp.Inode, Name}, Index).first->second);
  std::map<size_t, Group> Groups;
  for (size_t Index = 0; Index < Views.size(); ++Index)
    Groups[RootOf(Index)].push_back(Views[Index]);
  return Groups;
}

/// Gives the file the copies among the ranks' Pieces, and notes the loss of
/// bytes that one has missed before any had kept them.
void addPieces(FileRecord &File, std::vector<Piece> Pieces) {
  sortBy(Pieces, [](const Piece &Each) { return Each.Seen; });
  for (const Piece &Each : Pieces) {
    if (Each.Missed == Loss::None) {
      File.Pieces.push_back(Each);
      continue;
    }
    for (PastContents &Past : File.Past)
      if (const std::vector<Range> Gaps =
              gapsIn(File, FirstEpoch, {Each.Offset, Each.Size});
          !Gaps.empty() && Gaps.front().Start < Past.Size)
        Past.Lost = std::max(Past.Lost, Each.Missed);
  }
}

FileRecord mergeRecords(const Group &Views) {
  FileRecord Whole;
  Whole.Id = Views.front().first.Id;
  Whole.Mode = Views.front().first.Mode;
  std::vector<Piece> Pieces;
  uint64_t Shortest = UINT64_MAX;
  for (const auto &[Part, Stamp] : Views) {
    if (Whole.Link.Name.empty())
      Whole.Link = Part.Link;
    for (const std::string &Name : Part.Aliases)
      if (!isAmong(Name, Whole.Aliases))
        Whole.Aliases.push_back(Name);
    Pieces.insert(Pieces.end(), Part.Pieces.begin(), Part.Pieces.end());
    Shortest = std::min(Shortest, Part.Shortest.value_or(UINT64_MAX));
    for (const PastContents &Each : Part.Past) {
      Shortest = std::min(Shortest, Each.Size);
      PastContents &First =
          Whole.Past.empty() ? Whole.Past.emplace_back(Each) : Whole.Past[0];
      First.Lost = std::max(First.Lost, Each.Lost);
    }
  }
  addPieces(Whole, std::move(Pieces));
  Whole.Shortest = Shortest;
  return Whole;
}

/// Each rank has seen the others' changes. Anyone else's show only in a later
/// time, or in the sum of the appends to the FirstSize.
FileStamp mergeStamps(const Group &Views, uint64_t FirstSize,
                      const struct stat *Status) {
  // A file system's clock is coarse, so several stamps may be the latest.
  const auto Standing = [&](const FileStamp &Each) {
    return std::tuple(Status && fitsStamp(Each, *Status), Each.Modified,
                      Each.Size);
  };
  FileStamp Last = Views.front().second;
  uint64_t Size = FirstSize;
  uint64_t Pending = 0;
  bool IsOpen = false;
  bool HasGrown = false;
  uint16_t IsRewritten = 0;
  for (const auto &[Record, Stamp] : Views) {
    if (Standing(Stamp) > Standing(Last))
      Last = Stamp;
    Size += Stamp.Growth;
    Pending += Stamp.MostSize - Stamp.Size;
    IsOpen |= Stamp.Modified == 0;
    HasGrown |= Stamp.Growth != 0;
    IsRewritten |= Stamp.IsRewritten;
  }
  FileStamp Whole{Last.Inode, Last.Size, Last.MostSize, Last.Modified};
  if (IsOpen)
    Whole = {Last.Inode, 0, UINT64_MAX};
  if (IsRewritten == 0 && HasGrown) {
    Whole.Size = Size;
    Whole.MostSize = Size + Pending;
  }
  return Whole;
}

/// Returns the records of the file that the job has removed before its first
/// Birth with the same name and inode, if there was one.
Group viewsBefore(const FileRecord &Birth, Group Views) {
  eraseIf(Views, [&](const StoredFile &Each) {
    return Each.first.Seen >= Birth.Seen;
  });
  const bool WasRemoved = anyOf(Views, [&](const StoredFile &Each) {
    return Each.first.Removed != 0 && Each.first.Removed < Birth.Seen;
  });
  return WasRemoved ? Views : Group();
}

/// Takes a group in which the job has made one or more files, and returns the
/// records that tell how it has left the last of them. FirstSize is that before
/// their appends.
Group viewsOfLastFile(Group Views, uint64_t &FirstSize) {
  size_t Files = 0;
  uint64_t Begun = 0;
  uint64_t Made = 0;
  for (const auto &[Record, Stamp] : Views)
    if (Record.Born != 0 && Record.Begun < Made) {
      // Several ranks have made the same file at once.
      Begun = std::min(Begun, Record.Begun);
    } else if (Record.Born != 0) {
      Files += Made == 0 && Views.front().first.Seen < Record.Begun ? 2 : 1;
      Begun = Record.Begun;
      Made = Record.Seen;
    }
  const auto IsEarlier = [&](const StoredFile &Each) {
    return Each.first.Seen < Begun;
  };
  // A rank that goes on with its record of an earlier file is surprised by the
  // next, and its appends cannot be told apart.
  const auto MayGoOn = [&](const StoredFile &Each) {
    const FileStamp &Stamp = Each.second;
    return IsEarlier(Each) && Stamp.HasEnded == 0 &&
           (Stamp.IsShared != 0 || Stamp.Modified == 0);
  };
  if (!anyOf(Views, MayGoOn)) {
    eraseIf(Views, IsEarlier);
    FirstSize = 0;
    return Views;
  }
  // Nobody has taken off the size of a file that someone else has removed.
  for (const auto &[Record, Stamp] : Views)
    Files -= std::min<size_t>(Files, Stamp.HasEnded);
  Views.front().second.IsRewritten |= Files > 1 ? 1 : 0;
  return Views;
}

bool hasGuessedTime(const StoredFile &View) {
  const FileRecord &File = View.first;
  return LogicalClock::isGuess(File.Seen) ||
         LogicalClock::isGuess(File.Begun) ||
         LogicalClock::isGuess(File.Removed) ||
         anyOf(File.Pieces, [](const Piece &Each) {
           return LogicalClock::isGuess(Each.Seen);
         });
}

uint64_t firstSizeOf(const FileRecord &File) {
  return File.Past.empty() ? 0 : File.Past[0].Size;
}

void addGroup(MergedFiles &Merged, const Group &Views,
              const struct stat *Status) {
  Merged.HasGap |= Views.size() > 1 && anyOf(Views, hasGuessedTime);
  FileRecord Last = mergeRecords(Views);
  uint64_t FirstId = Last.Id;
  uint64_t FirstSize = firstSizeOf(Last);
  const auto Birth =
      std::find_if(Views.begin(), Views.end(),
                   [](const StoredFile &Each) { return Each.first.Born != 0; });
  for (const auto &[Record, Stamp] : Views)
    if (!Record.Past.empty() &&
        (Birth == Views.end() || Record.Seen < Birth->first.Begun))
      Merged.ChangedInodes.insert(Stamp.Inode);
  if (Birth != Views.end()) {
    FirstId = Last.Id = Birth->first.Id;
    FirstSize = 0;
    Last.Born = FirstEpoch;
    Last.Past.clear();
    Last.Pieces.clear();
    if (const Group Earlier = viewsBefore(Birth->first, Views);
        !Earlier.empty()) {
      FileRecord First = mergeRecords(Earlier);
      First.Link = {};
      FirstId = First.Id;
      FirstSize = firstSizeOf(First);
      Merged.Files[FirstId] = {First, {Birth->second.Inode}};
    }
  }
  FileStamp LastStamp = mergeStamps(Views, FirstSize, Status);
  // Someone else may have removed an earlier file of the group. That is asked
  // only now, since a rank may append to a file before its maker has noted it.
  if (Last.Born != 0 && Status && !fitsStamp(LastStamp, *Status)) {
    const Group Latest = viewsOfLastFile(Views, FirstSize);
    LastStamp = mergeStamps(Latest, FirstSize, Status);
  }
  Merged.Files[Last.Id] = {Last, LastStamp};
  for (const auto &[Record, Stamp] : Views) {
    Merged.FirstIds[Record.Id] = FirstId;
    Merged.LastIds[Record.Id] = Last.Id;
  }
}

} // namespace

MergedFiles mergeFiles(std::vector<StoredFile> Views,
                       const std::map<uint64_t, struct stat> &OnDisk) {
  sortBy(Views, [](const StoredFile &Each) { return Each.first.Seen; });
  MergedFiles Merged;
  for (const auto &[Root, Members] : groupByFile(Views)) {
    const auto Found = OnDisk.find(Members.front().second.Inode);
    addGroup(Merged, Members, Found == OnDisk.end() ? nullptr : &Found->second);
  }
  return Merged;
}

} // namespace cuint
