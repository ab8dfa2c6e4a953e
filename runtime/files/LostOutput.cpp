#include "files/LostOutput.h"

#include "files/Disk.h"
#include "support/Algorithms.h"

namespace cuint {
namespace {

/// Whether someone else has removed or shortened the file in that Epoch. Status
/// is that of the path at which the ranks have left it.
bool isLost(const LogContents &History, const UnfinishedFile &Earlier,
            uint64_t Epoch, const std::optional<struct stat> &Status) {
  const auto &[Record, Stamp] = History.Files.at(Earlier.Id);
  // A rank that has had no room for a copy has recorded that.
  if (const PastContents *const Past = pastAt(Record.Past, Epoch);
      Past && Past->Lost != Loss::None)
    return false;
  // The failure of a machine shortens files too, which reconcile() allows for.
  if (Status && static_cast<uint64_t>(Status->st_size) < Stamp.Size &&
      !mayLackRecords(History.Header))
    return true;
  const uint64_t Intact =
      Status || !Record.Link.Name.empty()
          ? std::min(Record.Shortest.value_or(UINT64_MAX), Earlier.Size)
          : 0;
  return !gapsIn(Record, Epoch, {Intact, Earlier.Size - Intact}).empty();
}

/// Returns what a jump to that Epoch must do at a Path that has been rolled
/// back, unless that is nothing or cannot be done anyway.
std::optional<UndoneOutput> undoneAt(FileHistory &History,
                                     const PathRecord &Path, uint64_t Epoch) {
  const TrackedFile *const Now = History.file(Path.Now.File);
  const TrackedFile *const Then = History.file(entryAt(Path, Epoch).File);
  if (!Now || !Then || Then->Stamp.IsShared != 0)
    return std::nullopt;
  const PastContents *const Past = pastAt(Then->Record.Past, Epoch);
  if (Past && Past->Lost != Loss::None)
    return std::nullopt;
  const uint64_t Size = Past ? Past->Size : Then->Stamp.Size;
  const bool IsAppended =
      Then == Now && Size >= Now->Stamp.Size &&
      allOf(Now->Record.Pieces, [&](const Piece &Each) {
        return Each.Epoch < Epoch || Each.Offset >= Now->Stamp.Size;
      });
  if (IsAppended && Size == Now->Stamp.Size)
    return std::nullopt;
  return UndoneOutput{Epoch, Path.Path, Size, IsAppended ? 0 : Then->Record.Id};
}

} // namespace

std::string findLostOutput(const LogContents &Earlier, const std::string &Base,
                           uint64_t Epoch) {
  for (const LostOutput &Each : Earlier.Epochs.Lost)
    if (Each.After < Epoch && Epoch <= Each.UpTo)
      return Each.Path;
  // A kill may have come before a rename, so a file has two possible names.
  std::map<uint64_t, uint64_t> Sizes;
  for (const auto &[Name, Path] : Earlier.Paths)
    if (const auto Status =
            Epoch == 0 ? std::nullopt : statusOf(absoluteIn(Base, Name)))
      for (const uint64_t Id : {Path.Now.File, Path.Before.File})
        Sizes[Id] = std::max<uint64_t>(Sizes[Id], Status->st_size);
  for (const auto &[Name, Path] : Earlier.Paths) {
    const auto Found =
        Epoch == 0 ? Earlier.Files.end() : Earlier.Files.find(Path.Now.File);
    if (Found == Earlier.Files.end())
      continue;
    const auto &[File, Stamp] = Found->second;
    const PastContents *const Past = pastAt(File.Past, Epoch);
    if ((Past || Stamp.Stage != Writing::Finished) && File.Born < Epoch &&
        File.Link.Name.empty() &&
        Sizes[File.Id] < std::min(Stamp.Size, Past ? Past->Size : UINT64_MAX))
      return Name;
  }
  return "";
}

std::vector<UnfinishedFile> unfinishedFiles(const LogContents &History,
                                            const LogContents &Later) {
  std::vector<UnfinishedFile> Files;
  for (const auto &[Absolute, Next] : Later.Paths) {
    const auto Path =
        History.Paths.find(relativeTo(History.Epochs.Base, Absolute));
    const auto File = Path == History.Paths.end()
                          ? History.Files.end()
                          : History.Files.find(Path->second.Now.File);
    if (File == History.Files.end())
      continue;
    if (const FileStamp &Stamp = File->second.second;
        Stamp.Size != 0 && (Stamp.Stage != Writing::Finished ||
                            Later.ChangedInodes.count(Stamp.Inode) != 0))
      Files.push_back({Path->first, File->first, Stamp.Size});
  }
  return Files;
}

void noteLossAmongRanks(LogContents &History,
                        const std::vector<UnfinishedFile> &Files,
                        uint64_t Epoch) {
  std::map<uint64_t, std::string> Places;
  for (const auto &[Name, Path] : History.Paths)
    Places[Path.Now.File] = Name;
  KeptEpochs &Kept = History.Epochs;
  eraseIf(Kept.Lost, [&](const LostOutput &Each) {
    return allOf(Kept.Saved, [&](uint64_t Mark) { return Mark > Each.UpTo; });
  });
  std::optional<LostOutput> Oldest;
  for (const UnfinishedFile &Each : Files) {
    const uint64_t After =
        std::max(History.Files.at(Each.Id).first.Born, FirstEpoch);
    const auto Place = Places.find(Each.Id);
    if ((!Oldest || After < Oldest->After) &&
        isLost(History, Each, Epoch,
               Place == Places.end()
                   ? std::nullopt
                   : statusOf(absoluteIn(Kept.Base, Place->second))))
      Oldest = {After, Epoch, Each.Path};
  }
  if (Oldest)
    Kept.Lost.push_back(*Oldest);
}

void noteUndoneOutput(FileHistory &History,
                      const std::set<std::string> &Changed) {
  // If an earlier attempt has not come to its jump, the history may be spoilt.
  std::set<std::pair<uint64_t, std::string>> Known;
  for (const UndoneOutput &Each : History.epochs().Undone)
    Known.emplace(Each.Epoch, Each.Path);
  std::vector<UndoneOutput> Added;
  for (const auto &[Name, Path] : History.paths())
    for (const uint64_t Epoch : History.epochs().Saved)
      if (Changed.count(Name) != 0 && Known.count({Epoch, Name}) == 0)
        if (const auto Undone = undoneAt(History, Path, Epoch))
          Added.push_back(*Undone);
  if (!Added.empty())
    History.keepEpochs([&](KeptEpochs &Kept) {
      Kept.Undone.insert(Kept.Undone.end(), Added.begin(), Added.end());
    });
}

std::string findUndoneOutput(FileHistory &History, uint64_t Epoch,
                             const std::set<std::string> &Left) {
  for (const UndoneOutput &Each : History.epochs().Undone) {
    if (Each.Epoch != Epoch)
      continue;
    const auto Status = statusOf(History.absolute(Each.Path));
    if (!Status || static_cast<uint64_t>(Status->st_size) != Each.Size ||
        (Each.File != 0 &&
         (Left.count(Each.Path) != 0 ||
          entryAt(History.path(Each.Path), Epoch).File != Each.File)))
      return Each.Path;
  }
  return "";
}

} // namespace cuint
