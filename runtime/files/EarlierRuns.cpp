#include "files/EarlierRuns.h"

#include "files/Disk.h"
#include "files/LostOutput.h"
#include "files/MergeLogs.h"
#include "files/Reconcile.h"
#include "files/Rollback.h"
#include "support/Algorithms.h"
#include "support/Report.h"

#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace cuint {
namespace {

constexpr const char *MainLog = "log";
/// While this exists, it stands for the main log and those of the ranks.
constexpr const char *MergedLog = "log.merged";
constexpr const char *RankLogPrefix = "log-";
constexpr const char *FinishedName = "/finished";
constexpr const char *TakenName = "/taken";

std::vector<std::string> logsIn(const std::string &Directory,
                                bool OnlyOfRanks) {
  std::vector<std::string> Paths;
  if (statusOf(Directory))
    for (const std::string &Name : visitDirectory(Directory)->list())
      if ((startsWithAny(Name, {RankLogPrefix}) &&
           Name.find('.') == std::string::npos) ||
          (!OnlyOfRanks && (Name == MainLog || Name == MergedLog)))
        Paths.push_back(Directory + "/" + Name);
  return Paths;
}

std::string lastingDirectoryBeside(const std::string &Directory) {
  return parentOf(Directory) + "/cuint.kept";
}

/// Copies those files to where they outlast the job.
void keepForGood(FileTracker &Files, const std::vector<std::string> &Names,
                 const char *Why) {
  const std::string Directory =
      lastingDirectoryBeside(Files.stash().directory());
  Stash Lasting(Directory, 0);
  for (const std::string &Name : Names)
    if (const std::string Path = Files.history().absolute(Name);
        const auto Status = statusOf(Path))
      if (S_ISREG(Status->st_mode))
        Lasting.copy(Descriptor(Path, O_RDONLY).get(),
                     {0, static_cast<uint64_t>(Status->st_size)}, Path, 0);
  warn(Why + describePaths(Names) +
       ". Before the rollback, copies are put in " + inQuotes(Directory) +
       "; remove that when you have checked the result");
}

std::unique_ptr<FileTracker> trackerFor(const HistoryPlace &Place,
                                        const std::string &LogName,
                                        std::optional<LogContents> Earlier) {
  const std::string Base =
      Earlier ? chooseBase(*Earlier, Place.Base, Place.Directory) : Place.Base;
  auto Files = std::make_unique<FileTracker>(Place.Directory, LogName, Base,
                                             Place.Limit, false);
  if (!Earlier)
    return Files;
  KeptEpochs &Kept = Earlier->Epochs;
  const uint64_t LastMark =
      Kept.Saved.empty() ? Kept.Saving : Kept.Saved.back();
  if (const std::string Lost = findLostOutput(
          *Earlier, Base, Place.NeedsMark ? LastMark : Place.NeededEpoch);
      !Lost.empty())
    throw Refusal{"someone has removed or shortened " + inQuotes(Lost) +
                      ", whose contents " +
                      (Place.NeedsMark ? "a jump to the checkpoint's mark"
                                       : "the job's image") +
                      " needs",
                  true};
  // The records will no longer show the loss, and the replay may be cut short.
  if (Place.Replays)
    eraseIf(Kept.Images, [&](uint64_t Epoch) {
      return !findLostOutput(*Earlier, Base, Epoch).empty();
    });
  const bool MayHaveFinished =
      Earlier->Header.MayHaveFinished != 0 && Place.StartsOver;
  Files->stash().OnlyForgets = true;
  const ForeignChanges Found = reconcile(*Files, std::move(*Earlier));
  if (const std::set<std::string> Changed =
          MayHaveFinished ? pathsChangedSince(Files->history(), FirstEpoch)
                          : std::set<std::string>();
      !Changed.empty())
    keepForGood(*Files, {Changed.begin(), Changed.end()},
                "the last attempt ended with status 0 after it had handled a "
                "signal, so it may have finished writing ");
  else if (!Found.InDoubt.empty())
    keepForGood(*Files, Found.InDoubt,
                "the last attempt's machine may have failed, so it is not "
                "certain that only the job has changed ");
  if (!Found.LeftAlone.empty())
    warn("someone else has changed " + describePaths(Found.LeftAlone) +
         ", so what earlier attempts have written there stays, and may be "
         "written twice");
  FileHistory &History = Files->history();
  History.beginEpoch();
  if (!Place.IsRunning)
    History.keepEpochs(
        [&](KeptEpochs &Epochs) { Epochs.Found = History.current(); });
  Files->stash().OnlyForgets = false;
  return Files;
}

/// A file that a rollback has removed before a run that started over.
struct TakenFile {
  std::string Path;
  uint64_t Id = 0;
  /// Its names in the stash.
  std::vector<std::string> Kept;
  CUINT_STORED(Path, Id, Kept)
};

/// Returns those that no attempt has made again, by their paths.
std::map<std::string, TakenFile> unrepeatedFiles(const std::string &Directory) {
  std::map<std::string, TakenFile> Left;
  std::ifstream List(Directory + TakenName, std::ios::binary);
  bestEffort([&] {
    for (TapeReader In(std::string(std::istreambuf_iterator<char>(List), {}));
         In.left() != 0;) {
      TakenFile Each;
      readTagged(In, Each);
      if (!statusOf(Each.Path))
        Left[Each.Path] = Each;
    }
  });
  for (const std::string &Name :
       Left.empty() ? std::vector<std::string>() : logsIn(Directory, false)) {
    const LogContents Log = readLog(Name);
    for (const auto &[Path, Id] : Log.LastFiles)
      if (const auto Found = Left.find(absoluteIn(Log.Epochs.Base, Path));
          Found != Left.end() && Id != Found->second.Id)
        Left.erase(Found);
  }
  return Left;
}

/// The logs will soon have forgotten the temporary files that were made again.
void updateTakenFiles(const std::string &Directory) {
  if (!statusOf(Directory + TakenName))
    return;
  std::string Records;
  for (const auto &[Path, Each] : unrepeatedFiles(Directory))
    writeTagged(Records, Each);
  const Descriptor List(Directory + TakenName, O_WRONLY | O_NOFOLLOW);
  writeBytes(List.get(), Records, 0, List.path());
  require(ftruncate(List.get(), static_cast<off_t>(Records.size())) == 0,
          "shorten", List.path());
}

// A run that starts over may have other inputs, and write other files. Those of
// the earlier run are then results of their own.
void keepUnrepeated(const std::string &Directory) {
  const std::map<std::string, TakenFile> Left = unrepeatedFiles(Directory);
  const std::string Lasting = lastingDirectoryBeside(Directory);
  std::vector<std::string> Paths;
  for (const auto &[Path, Each] : Left)
    for (const std::string &Name : Each.Kept)
      if (const std::string From = Directory + "/" + Name; statusOf(From)) {
        openDirectory(Lasting);
        require(std::rename(From.c_str(), (Lasting + "/" + Name).c_str()) == 0,
                "rename", From);
        Paths.push_back(Path);
      }
  if (!Paths.empty())
    warn("an earlier attempt wrote " + describePaths(Paths) +
         ", and this run has not. That is kept in " + inQuotes(Lasting) +
         "; remove it if it is of no use");
}

/// Returns the main log, with the ranks' logs at those Paths as a new epoch.
LogContents readMerged(const HistoryPlace &Place,
                       const std::vector<std::string> &Paths) {
  std::vector<LogContents> Logs;
  Logs.reserve(Paths.size());
  for (const std::string &Path : Paths)
    // The job has been copied with its checkpoint, and the original's files
    // are not its own.
    if (KeptEpochs &Epochs = Logs.emplace_back(readLog(Path)).Epochs;
        Epochs.Directory != Place.Directory && Place.MayHaveMoved)
      Epochs.Base = Place.Base;
  LogContents Whole;
  if (!Logs.empty())
    Whole.Epochs = Logs.front().Epochs;
  if (const std::string Main = Place.Directory + "/" + MainLog;
      statusOf(Main)) {
    Whole = readLog(Main);
    Whole.Epochs.Base = chooseBase(Whole, Place.Base, Place.Directory);
    Whole.Epochs.Directory = Place.Directory;
  }
  if (!Logs.empty())
    appendEpoch(Whole, mergeLogs(std::move(Logs)));
  return Whole;
}

/// Adds the logs that ranks have left to the main one. Returns false if there
/// are none.
bool mergeRanks(const HistoryPlace &Place) {
  const std::string Main = Place.Directory + "/" + MainLog;
  const std::string Merged = Place.Directory + "/" + MergedLog;
  const std::vector<std::string> Paths = logsIn(Place.Directory, true);
  if (!Paths.empty())
    writeMergedLog(Place);
  if (!statusOf(Merged))
    return false;
  for (const std::string &Path : Paths)
    require(unlink(Path.c_str()) == 0, "remove", Path);
  removeSigns(Place.Directory);
  syncPaths({Place.Directory});
  require(std::rename(Merged.c_str(), Main.c_str()) == 0, "rename", Merged);
  return true;
}

std::unique_ptr<FileTracker> resumeLog(const HistoryPlace &Place,
                                       const std::string &Name) {
  const std::string Path = Place.Directory + "/" + Name;
  return trackerFor(Place, Name,
                    statusOf(Path) ? std::optional(readLog(Path))
                                   : std::nullopt);
}

std::set<std::string> pathsInLog(const std::string &LogPath) {
  std::set<std::string> Paths;
  const LogContents Log = readLog(LogPath);
  for (const auto &[Name, Path] : Log.Paths)
    if (const auto File = Log.Files.find(Path.Now.File);
        !Path.Past.empty() ||
        (File != Log.Files.end() && !File->second.first.Past.empty()))
      Paths.insert(absoluteIn(Log.Epochs.Base, Name));
  return Paths;
}

} // namespace

std::string describePaths(const std::vector<std::string> &Paths) {
  constexpr size_t MostNamed = 3;
  std::string Text;
  for (size_t Index = 0; Index < std::min(Paths.size(), MostNamed); ++Index)
    Text += (Index == 0                  ? ""
             : Index + 1 == Paths.size() ? " and "
                                         : ", ") +
            inQuotes(Paths[Index]);
  return Paths.size() <= MostNamed
             ? Text
             : Text + " and " + std::to_string(Paths.size() - MostNamed) +
                   " more";
}

void writeMergedLog(const HistoryPlace &Place) {
  const std::vector<std::string> Paths = logsIn(Place.Directory, true);
  const std::string Merged = Place.Directory + "/" + MergedLog;
  if (logsIn(Place.Directory, false).empty() || statusOf(Merged))
    return;
  try {
    const auto Files = trackerFor(Place, MergedLog, readMerged(Place, Paths));
    Files->history().rewrite();
    if (!Files->history().fault().empty())
      throw Failure(Files->history().fault());
  } catch (...) {
    unlink(Merged.c_str());
    throw;
  }
}

std::unique_ptr<FileTracker> takeUpHistory(const HistoryPlace &Place) {
  bestEffort([&] { updateTakenFiles(Place.Directory); });
  mergeRanks(Place);
  auto Files = resumeLog(Place, MainLog);
  std::set<std::string> Needed;
  for (const auto &[Id, File] : Files->history().files()) {
    Needed.insert(File.Record.Link.Name);
    for (const Piece &Each : File.Record.Pieces)
      Needed.insert(Each.Copy.Name);
  }
  if (statusOf(Place.Directory))
    Files->stash().trim(Needed);
  return Files;
}

void noteTakenFiles(FileTracker &Files) {
  FileHistory &History = Files.history();
  std::string Records;
  for (const auto &[Name, Path] : History.paths())
    if (const TrackedFile *const File =
            History.file(entryAt(Path, History.epochs().Found).File);
        File && Path.Now.Mode == 0 && File->Names.empty()) {
      TakenFile Taken{History.absolute(Name), File->Record.Id, {}};
      if (!File->Record.Link.Name.empty())
        Taken.Kept.push_back(File->Record.Link.Name);
      for (const Piece &Each : File->Record.Pieces)
        if (Each.Epoch >= History.epochs().Found)
          Taken.Kept.push_back(Each.Copy.Name);
      writeTagged(Records, Taken);
    }
  if (Records.empty())
    return;
  const Descriptor List(Files.stash().directory() + TakenName,
                        O_WRONLY | O_CREAT | O_NOFOLLOW);
  writeBytes(List.get(), Records, lseek(List.get(), 0, SEEK_END), List.path());
}

std::unique_ptr<FileTracker> beginRankHistory(const HistoryPlace &Place) {
  return std::make_unique<FileTracker>(
      Place.Directory, RankLogPrefix + std::to_string(randomNumber()),
      Place.Base, Place.Limit, true);
}

void undoAttempt(HistoryPlace Place) {
  Place.IsRunning = true;
  Place.NeedsMark = false;
  const bool HasRanks = mergeRanks(Place);
  const std::string Path = Place.Directory + "/" + MainLog;
  if (!statusOf(Path))
    return;
  FileTracker Files(Place.Directory, MainLog, Place.Base, Place.Limit, false);
  LogContents Earlier = readLog(Path);
  // The job is still alive, whatever any clock says.
  Earlier.Header.Heartbeat = INT64_MAX;
  reconcile(Files, std::move(Earlier));
  if (const uint64_t Found = Files.history().epochs().Found;
      Found != 0 || HasRanks)
    rollBack(Files, std::max(FirstEpoch, Found));
}

bool hasLogOfGoneRank(const std::string &Directory, const std::string &OwnLog) {
  return anyOf(logsIn(Directory, true), [&](const std::string &Path) {
    return Path != OwnLog && !isLogInUse(Path);
  });
}

bool hasFinished(const std::string &Directory) {
  return access((Directory + FinishedName).c_str(), F_OK) == 0;
}

void noteFinished(const std::string &Directory, bool HasCheckpoint) {
  if (!statusOf(Directory) ||
      !allOf(logsIn(Directory, true), [](const std::string &Path) {
        return readLog(Path).Header.HasFinished != 0;
      }))
    return;
  if (!HasCheckpoint && !isRehearsal())
    keepUnrepeated(Directory);
  // A rehearsal compares the files, and puts them back for its next run.
  if (const char *const Rehearsal = rehearsalDirectory();
      Rehearsal && !HasCheckpoint)
    std::rename(
        Directory.c_str(),
        (Rehearsal +
         ("/" + std::to_string(Clock::now().time_since_epoch().count())))
            .c_str());
  if (HasCheckpoint)
    const Descriptor Made(Directory + FinishedName, O_WRONLY | O_CREAT);
  else
    removeHistory(Directory);
}

void forgetFinished(const std::string &Directory) {
  unlink((Directory + FinishedName).c_str());
}

std::set<std::string> pathsInHistory(const std::string &Directory) {
  std::set<std::string> Paths;
  for (const std::string &Each : logsIn(Directory, false))
    Paths.merge(pathsInLog(Each));
  return Paths;
}

std::set<std::string> pathsInMainLog(const std::string &Directory) {
  const std::string Path = Directory + "/" + MainLog;
  return statusOf(Path) ? pathsInLog(Path) : std::set<std::string>();
}

void undoHistory(const std::string &Directory) {
  const std::vector<std::string> Logs = logsIn(Directory, false);
  if (!Logs.empty())
    rollBack(*takeUpHistory(
                 {Directory, readLog(Logs.front()).Epochs.Base, 0, false}),
             FirstEpoch);
  removeHistory(Directory);
}

// The logs go last. A job that is killed before then starts over with a
// rollback, and not on top of its own output.
void removeHistory(const std::string &Directory) {
  bestEffort([&] {
    if (statusOf(Directory))
      for (const std::string &Name : visitDirectory(Directory)->list())
        if (!startsWithAny(Name, {MainLog}))
          unlink((Directory + "/" + Name).c_str());
  });
  std::error_code Ignored;
  std::filesystem::remove_all(Directory, Ignored);
}

} // namespace cuint
