#include "files/EarlierRuns.h"

#include "files/Disk.h"
#include "files/Reconcile.h"
#include "files/Rollback.h"
#include "support/Algorithms.h"
#include "support/Report.h"

#include <fcntl.h>
#include <filesystem>
#include <unistd.h>

namespace cuint {
namespace {

constexpr const char *MainLog = "log";
/// While this exists, it stands for the ranks' logs.
constexpr const char *MergedLog = "log.merged";
constexpr const char *RankLogPrefix = "log-";
constexpr const char *FinishedName = "/finished";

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

/// Copies those files to where they outlast the job.
void keepForGood(FileTracker &Files, const std::vector<std::string> &Names) {
  const std::string Directory =
      parentOf(Files.stash().directory()) + "/cuint.kept";
  Stash Lasting(Directory, 0);
  for (const std::string &Name : Names)
    if (const std::string Path = Files.history().absolute(Name);
        const auto Status = statusOf(Path))
      Lasting.copy(Descriptor(Path, O_RDONLY).get(),
                   {0, static_cast<uint64_t>(Status->st_size)}, Path, 0);
  warn("the last attempt's machine may have failed, so it is not certain that "
       "only the job has changed " +
       describePaths(Names) + ". Before the rollback, copies are put in " +
       inQuotes(Directory) + "; remove that when you have checked the result");
}

std::unique_ptr<FileTracker> trackerFor(const HistoryPlace &Place,
                                        const std::string &LogName,
                                        std::optional<LogContents> Earlier) {
  auto Files = std::make_unique<FileTracker>(Place.Directory, LogName,
                                             Place.Base, Place.Limit, false);
  if (!Earlier)
    return Files;
  Files->stash().OnlyForgets = true;
  const ForeignChanges Found = reconcile(*Files, std::move(*Earlier));
  if (!Found.InDoubt.empty())
    keepForGood(*Files, Found.InDoubt);
  if (!Found.LeftAlone.empty())
    warn("someone else has changed " + describePaths(Found.LeftAlone) +
         ", so what earlier attempts have written there stays, and may be "
         "written twice");
  FileHistory &History = Files->history();
  History.keepEpochs(
      [&](KeptEpochs &Epochs) { Epochs.Found = History.current(); });
  Files->stash().OnlyForgets = false;
  return Files;
}

/// Returns false if no rank has left a log.
bool mergeRanks(const HistoryPlace &Place) {
  const std::vector<std::string> Paths = logsIn(Place.Directory, true);
  if (!statusOf(Place.Directory + "/" + MergedLog)) {
    if (Paths.empty())
      return false;
    std::vector<LogContents> Logs;
    Logs.reserve(Paths.size());
    for (const std::string &Path : Paths)
      // The job has been copied with its checkpoint, and the original's files
      // are not its own.
      if (KeptEpochs &Epochs = Logs.emplace_back(readLog(Path)).Epochs;
          Epochs.Directory != Place.Directory && Place.MayHaveMoved)
        Epochs.Base = Place.Base;
    const auto Files = trackerFor(Place, MergedLog, mergeLogs(Logs));
    Files->history().rewrite();
    if (!Files->history().fault().empty())
      throw Failure(Files->history().fault());
  }
  for (const std::string &Path : Paths)
    require(unlink(Path.c_str()) == 0, "remove", Path);
  syncPaths({Place.Directory});
  return true;
}

std::unique_ptr<FileTracker> resumeLog(const HistoryPlace &Place,
                                       const std::string &Name) {
  const std::string Path = Place.Directory + "/" + Name;
  return trackerFor(Place, Name,
                    statusOf(Path) ? std::optional(readLog(Path))
                                   : std::nullopt);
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

std::unique_ptr<FileTracker> takeUpHistory(const HistoryPlace &Place) {
  // The ranks began from a finished rollback, so the log of that has served.
  if (const std::string Merged = Place.Directory + "/" + MergedLog;
      mergeRanks(Place))
    require(std::rename(Merged.c_str(),
                        (Place.Directory + "/" + MainLog).c_str()) == 0,
            "rename", Merged);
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

std::unique_ptr<FileTracker> beginRankHistory(const HistoryPlace &Place) {
  return std::make_unique<FileTracker>(
      Place.Directory, RankLogPrefix + std::to_string(randomNumber()),
      Place.Base, Place.Limit, true);
}

void undoRanksAttempt(const HistoryPlace &Place) {
  if (mergeRanks(Place)) {
    rollBack(*resumeLog(Place, MergedLog), FirstEpoch);
    const std::string Merged = Place.Directory + "/" + MergedLog;
    require(unlink(Merged.c_str()) == 0, "remove", Merged);
  }
  const std::string Path = Place.Directory + "/" + MainLog;
  if (!statusOf(Path))
    return;
  FileTracker Files(Place.Directory, MainLog, Place.Base, Place.Limit, false);
  reconcile(Files, readLog(Path));
  rollBack(Files, Files.history().epochs().Found);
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
  for (const std::string &Each : logsIn(Directory, false)) {
    const LogContents Log = readLog(Each);
    for (const auto &[Name, Path] : Log.Paths)
      if (const auto File = Log.Files.find(Path.Now.File);
          !Path.Past.empty() ||
          (File != Log.Files.end() && !File->second.first.Past.empty()))
        Paths.insert(absoluteIn(Log.Epochs.Base, Name));
  }
  return Paths;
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
