#include "files/ProgramFiles.h"

#include "files/Disk.h"
#include "files/GivenStreams.h"
#include "files/LostOutput.h"
#include "files/OpenFiles.h"
#include "files/Rollback.h"
#include "files/SetUpNames.h"
#include "support/Algorithms.h"

#include <fcntl.h>
#include <poll.h>

namespace cuint {
namespace {

void requireWhole(FileHistory &History, uint64_t Epoch, bool IsForced) {
  if (IsForced)
    return;
  if (History.epochs().HasGap)
    throw Refusal{"some of the job's changes to files could not be recorded, "
                  "so they cannot be undone",
                  true};
  if (const std::string Path = findPatchedFile(History, Epoch); !Path.empty())
    throw Refusal{"the job has overwritten more of " + inQuotes(Path) +
                      " than could be kept, so it cannot be put back",
                  true};
}

RollbackResult rollBackAndWarn(FileTracker &Files, uint64_t Epoch,
                               const std::set<std::string> &Spared = {}) {
  RollbackResult Result = rollBack(Files, Epoch, Spared);
  if (!Result.Left.empty())
    warn("cannot put back " +
         describePaths({Result.Left.begin(), Result.Left.end()}) +
         ": someone else has changed or removed what is there, or its contents "
         "were too large to keep");
  return Result;
}

/// Puts the files back as they were at the Mark, under the names that this
/// run's set-up has Made. Returns the paths that have changed.
std::set<std::string> rollBackToMark(FileTracker &Files, MarkedOutput &Mark,
                                     const std::vector<std::string> &Made,
                                     const FileSettings &Settings) {
  FileHistory &History = Files.history();
  if (History.epochs().History != Mark.History ||
      !History.keeps(Mark.Epoch - 1, Mark.Epoch)) {
    if (!Settings.IsForced)
      throw Refusal{"the record of the files that the job had written by its "
                    "mark is gone from " +
                        inQuotes(Settings.Place.Directory),
                    true};
    Mark.Offsets.clear();
    return {};
  }
  requireWhole(History, Mark.Epoch, Settings.IsForced);
  const NewNames Names = pairNames(Mark.MadeInSetUp, Made);
  RollbackResult Result = rollBackAndWarn(Files, Mark.Epoch, Names.Unpaired);
  if (const std::string Path =
          findUndoneOutput(History, Mark.Epoch, Result.Left);
      !Path.empty() && !Settings.IsForced)
    throw Refusal{"another process has changed " + inQuotes(Path) +
                      " during the set-up, so it lacks what the job had "
                      "written there by its mark; have the program itself "
                      "make that file, and not a child process",
                  true};
  giveNewNames(Files, Names, Mark.Offsets);
  History.keepEpochs([&](KeptEpochs &Epochs) {
    Epochs.Undone.clear();
    eraseIf(Epochs.Saved, [&](uint64_t Each) { return Each == Mark.Epoch; });
    Epochs.Saved.push_back(Mark.Epoch);
  });
  return std::move(Result.Changed);
}

/// Returns the Paths of all ranks in order, as they count from Base.
std::vector<std::string> gatherPaths(Peers &Ranks, const std::string &Base,
                                     const std::vector<std::string> &Paths) {
  std::string Own;
  for (const std::string &Each : Paths)
    Own += absoluteIn(Base, Each) + '\0';
  std::set<std::string> All;
  for (const std::string &Text : Ranks.gather(Own))
    for (size_t At = 0; At < Text.size(); At = Text.find('\0', At) + 1)
      All.insert(relativeTo(Base, &Text[At]));
  return {All.begin(), All.end()};
}

} // namespace

std::unique_ptr<FileTracker>
takeUpForImage(HistoryPlace Place, const MarkedOutput &Saved, bool IsForced) {
  forgetFinished(Place.Directory);
  Place.NeededEpoch = IsForced ? 0 : Saved.Epoch;
  return takeUpHistory(Place);
}

void rollBackToImage(std::unique_ptr<FileTracker> Files,
                     const MarkedOutput &Saved, bool IsForced) {
  FileHistory &History = Files->history();
  const uint64_t Epoch = std::max(FirstEpoch, Saved.Epoch);
  if (Saved.Epoch != 0 && (History.epochs().History != Saved.History ||
                           !History.keeps(Epoch - 1, Epoch))) {
    if (IsForced)
      return;
    throw Refusal{
        "the record of the files that the job had written is gone from " +
            inQuotes(Files->stash().directory()),
        true};
  }
  requireWhole(History, Epoch, IsForced);
  const std::set<std::string> Changed = rollBackAndWarn(*Files, Epoch).Changed;
  if (!Changed.empty())
    debug("put " + describePaths({Changed.begin(), Changed.end()}) +
          " back as at the save");
}

// If it were inlined, the compiler could read the thread's variable before the
// caller's tests.
__attribute__((noinline)) FileWatch *ProgramFiles::watch() {
  return Unwatched::isSet() ? nullptr : Active.load();
}

void ProgramFiles::disown() {
  Active = nullptr;
  dropGivenStreams();
}

std::set<std::string> ProgramFiles::rollBackToStart(FileTracker &Files) const {
  requireWhole(Files.history(), FirstEpoch, Settings.IsForced);
  if (Files.history().epochs().HasGap)
    Files.history().keepEpochs(
        [](KeptEpochs &Epochs) { Epochs.HasGap = false; });
  try {
    std::set<std::string> Changed = rollBackAndWarn(Files, FirstEpoch).Changed;
    noteUndoneOutput(Files.history(), Changed);
    if (!Changed.empty())
      info("put " + describePaths({Changed.begin(), Changed.end()}) +
           " back as the job first found " +
           (Changed.size() == 1 ? "it" : "them") +
           "; what earlier attempts wrote is kept in " +
           inQuotes(Settings.Place.Directory) + " until the job ends");
    return Changed;
  } catch (const Failure &) {
    undo(Files, false);
    throw;
  }
}

void ProgramFiles::begin(FileSettings Chosen) {
  Settings = std::move(Chosen);
  Settings.Place.StartsOver = !Settings.IsResuming;
  Settings.Place.Replays = Settings.IsResuming;
  Settings.Place.NeedsMark =
      Settings.IsResuming && !Settings.IsForced && Settings.HasMarks;
  const HistoryPlace &Place = Settings.Place;
  IsCatchingUp = Settings.IsResuming;

  std::optional<Refusal> Refused;
  // The program's heap then looks the same in each attempt, as 'setarch -R' is
  // meant to have it.
  auto *const Thread = new Worker;
  Thread->start("cuint-files");
  Thread->run([&] {
    try {
      const OpenDescriptors Inherited = describeDescriptors();
      if (Settings.IsFirst && hasFinished(Place.Directory))
        Settings.IsResuming ? forgetFinished(Place.Directory)
                            : removeHistory(Place.Directory);
      if (Settings.RollsBack && Settings.IsFirst) {
        auto Files = takeUpHistory(Place);
        const std::set<std::string> Changed = rollBackToStart(*Files);
        Tracker = std::move(Files);
        followFiles(Inherited, Tracker->history(), Changed, {});
        if (!Settings.IsResuming)
          bestEffort([&] { noteTakenFiles(*Tracker); });
      }
      if (Settings.RollsBack && Settings.IsRank)
        Tracker = beginRankHistory(Place);
      keepGivenStreams(
          fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
          fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
      if (!Settings.TranscriptName.empty())
        Output = std::make_unique<Transcript>(
            Place.Directory + "/" + Settings.TranscriptName,
            Settings.PrintsOnlyNew, Settings.IsResuming);
      Watch = std::make_unique<FileWatch>(Tracker.get(), Output.get(),
                                          parentOf(Place.Directory));

      for (const auto &[Number, Path] : Inherited.Paths)
        Watch->adopt(Number);
    } catch (const Failure &Cause) {
      Refused = {Cause.what()};
      if (Tracker && !Settings.IsRank)
        bestEffort([&] { undo(*Tracker, false); });
    } catch (const Refusal &Why) {
      Refused = Why;
    }
  });
  Thread->wait();
  if (Refused)
    throw Refusal(*Refused);
  if (Settings.HasMarks)
    watchFileStreams();
  Active = Watch.get();
  if (Tracker && Thread->hasThread())
    Thread->run([this] { attend(); });
}

// Records that were not synced at once are synced here.
void ProgramFiles::attend() {
  const auto Rest = [] {
    const Holdable Scope;
    poll(nullptr, 0, 3000);
  };
  for (uint64_t Seen = 0;; Rest()) {
    const uint64_t Before = std::exchange(Seen, Watch->changes());
    bool IsDue = Seen != Before;
    Watch->withTracker([&](FileTracker &Files) {
      Watch->forgetDirectories();
      IsDue |= !Files.Mapped.empty();
      if (IsDue)
        checkOpenFiles(*Watch, Files, false);
    });
    if (IsDue)
      bestEffort([&] { syncRecords(false); });
  }
}

void ProgramFiles::syncRecords(bool WithOutput) {
  const std::lock_guard<std::mutex> Held(Syncing);
  std::set<std::string> Paths;
  std::vector<int> Open;
  uint64_t End = 0;
  int Log = -1;
  Watch->withTracker([&](FileTracker &Files) {
    FileHistory &History = Files.history();
    // Someone may have removed the directory while the job runs.
    if (!History.fault().empty() ||
        (History.log().isOpen() && WithOutput && !statusOf(History.logPath())))
      History.rewrite();
    if (!History.fault().empty())
      throw Failure(History.fault());
    Paths = Files.takeUnsynced(WithOutput, Open);
    if (History.log().isOpen()) {
      History.log().beat();
      Log = History.log().descriptor();
      End = History.log().end();
    }
  });
  syncPaths(Paths);
  // A descriptor that has been closed meanwhile may be anything by now.
  for (const int Number : Open)
    require(fsync(Number) == 0 ||
                (errno != EIO && errno != ENOSPC && errno != EDQUOT),
            "sync", targetOf(pathOfDescriptor(Number)));
  if (Log < 0)
    return;
  const bool IsSynced = fsync(Log) == 0;
  const int Error = errno;
  Watch->withTracker([&](FileTracker &Files) {
    // A log that has been written anew has been synced too.
    if (ChangeLog &Now = Files.history().log();
        Now.isOpen() && Now.descriptor() == Log && End <= Now.end()) {
      errno = Error;
      require(IsSynced, "sync", Files.history().logPath());
      Now.header().SyncedEnd = std::max(Now.header().SyncedEnd, End);
    }
  });
}

const char *ProgramFiles::flushForMark(bool IsNeeded) {
  if (!Watch)
    return nullptr;
  const Clock::time_point Began = Clock::now();
  if (!IsNeeded && !Marking.allows(Began))
    return "";
  const char *const Reason =
      !Writers.await(*Watch)
          ? "another thread goes on writing files for over 10 s after a mark"
      : !flushStreams() ? "a stream that holds output has been moved, or is "
                          "locked by another thread; flush it"
                        : nullptr;
  Marking.spend(Began);
  return Reason;
}

bool ProgramFiles::hasFileAtTwoOffsets() {
  bool IsFound = false;
  if (Watch)
    Watch->withTracker([&](FileTracker & /*Files*/) {
      IsFound = anyOf(Watch->openFiles(), [](const TrackedFile *File) {
        return File->Descriptors.size() > 1 && offsetsIn(*File).size() > 1;
      });
    });
  return IsFound;
}

void ProgramFiles::endSetUp() {
  SetUp.PrintedInSetUp = Output ? Output->position() : 0;
  if (Watch)
    Watch->withTracker([&](FileTracker &Files) {
      SetUp.MadeInSetUp = pathsMadeBy(Files.history());
    });
  ChangedBefore = changedPaths();
  for (const std::string &Path : ChangedBefore)
    if (std::string Target = targetOf(Path); !Target.empty())
      LinksOfSetUp[Path] = std::move(Target);
}

MarkedOutput ProgramFiles::takeMark() {
  MarkedOutput Mark = SetUp;
  if (!Watch)
    return Mark;
  Clock::time_point Began = Clock::now();
  markFiles(*Watch, Mark);
  Watch->withTracker([&](FileTracker &Files) {
    Began -= std::exchange(Files.KeepingTime, {});
  });
  Marking.spend(Began);

  Mark.Printed = Output ? Output->position() : 0;
  return Mark;
}

MarkedOutput ProgramFiles::takeMark(Peers &Ranks, bool IsLastSaved) {
  MarkedOutput Mark = SetUp;
  Mark.Printed = Output ? Output->position() : 0;
  if (!Tracker)
    return Mark;
  onAllOrNone(Ranks, [&] {
    syncRecords(true);
    Watch->withTracker([&](FileTracker &Files) {
      checkOpenFiles(*Watch, Files, false);
      if (!Files.Mapped.empty())
        throw Failure("a rank has a file mapped for writing");
      Mark.Offsets = offsetsOfOpenFiles(*Watch);
    });
  });
  const std::string &Base = Settings.Place.Base;
  ChangedBefore = changedPaths();
  std::vector<std::string> Made = Mark.MadeInSetUp;
  eraseIf(Made, [&](const std::string &Path) {
    return ChangedBefore.count(absoluteIn(Base, Path)) == 0;
  });
  Made = gatherPaths(Ranks, Base, Made);
  for (const std::string &Path : Made)
    ChangedBefore.insert(absoluteIn(Base, Path));
  const std::lock_guard<std::mutex> Held(Syncing);
  withJobHistory(
      Ranks, *Watch, Tracker, Settings.Place,
      [&](FileTracker &Files) {
        FileHistory &History = Files.history();
        if (History.paths().empty() && Made.empty())
          return;
        Mark.History = History.epochs().History;
        Mark.Epoch = History.current();
        History.keepEpochs([&](KeptEpochs &Epochs) {
          if (IsLastSaved && Epochs.Saved.size() > 2)
            Epochs.Saved.erase(Epochs.Saved.begin(), Epochs.Saved.end() - 2);
          Epochs.Saved.push_back(Mark.Epoch);
        });
      },
      [](FileHistory & /*Next*/) {});
  for (uint64_t *const Number : {&Mark.History, &Mark.Epoch})
    *Number = std::stoull(Ranks.gather(std::to_string(*Number)).front());
  return Mark;
}

void ProgramFiles::jumpWith(Peers &Ranks, const MarkedOutput &Mark) {
  const std::string &Base = Settings.Place.Base;
  const OpenDescriptors Open = describeDescriptors();
  MarkedOutput Whole = Mark;
  Whole.MadeInSetUp = gatherPaths(Ranks, Base, Mark.MadeInSetUp);
  const std::vector<std::string> Made =
      gatherPaths(Ranks, Base, SetUp.MadeInSetUp);
  const std::set<std::string> Tracked = trackedPaths();
  const std::lock_guard<std::mutex> Held(Syncing);
  withJobHistory(
      Ranks, *Watch, Tracker, Settings.Place,
      [&](FileTracker &Files) { rollBackToMark(Files, Whole, Made, Settings); },
      [&](FileHistory &Next) {
        std::set<std::string> Written;
        for (const std::string &Path : Tracked)
          Written.insert(Next.relative(Path));
        followFiles(Open, Next, Written, Whole.Offsets);
      });
}

void ProgramFiles::jump(const MarkedOutput &Mark, const OutputState &Saved,
                        Peers &Ranks) {
  if (!Watch)
    return;
  std::vector<int> Replaced;
  if (Mark.Epoch != 0 && Settings.IsRank && Tracker)
    jumpWith(Ranks, Mark);
  else if (Mark.Epoch != 0)
    Watch->withTracker([&](FileTracker &Files) {
      const OpenDescriptors Open = describeDescriptors();
      checkOpenFiles(*Watch, Files, false);
      MarkedOutput Renamed = Mark;
      const std::set<std::string> Changed =
          rollBackToMark(Files, Renamed, SetUp.MadeInSetUp, Settings);
      Replaced = followFiles(Open, Files.history(), Changed, Renamed.Offsets);
    });
  for (const int Number : Replaced)
    Watch->adopt(Number);
  forgetStreamOffsets();
  SetUp.PrintedInSetUp = Mark.PrintedInSetUp;
  if (const Unwatched Scope; Output)
    Output->jump(Saved.Transcript, Mark.PrintedInSetUp, Mark.Printed);
}

std::set<std::string> ProgramFiles::changedPaths() {
  std::set<std::string> Changed = ChangedBefore;
  if (Watch)
    Watch->withTracker([&](FileTracker &Files) {
      FileHistory &History = Files.history();
      for (const auto &[Name, Path] : History.paths())
        if (const TrackedFile *const File = History.file(Path.Now.File);
            !Path.Past.empty() || (File && !File->Record.Past.empty()))
          Changed.insert(History.absolute(Name));
    });
  for (const auto &[Path, Target] : LinksOfSetUp)
    if (targetOf(Path) == Target)
      Changed.erase(Path);
  return Changed;
}

std::set<std::string> ProgramFiles::trackedPaths() {
  std::set<std::string> Tracked;
  if (Watch)
    Watch->withTracker([&](FileTracker &Files) {
      for (const auto &[Name, Path] : Files.history().paths())
        Tracked.insert(Files.history().absolute(Name));
    });
  return Tracked;
}

std::set<std::string> ProgramFiles::changedByRanks() const {
  const Unwatched Scope;
  std::set<std::string> Changed;
  if (Settings.IsRank)
    bestEffort([&] { Changed = pathsInMainLog(Settings.Place.Directory); });
  return Changed;
}

MarkedOutput ProgramFiles::takeImage() {
  MarkedOutput Now;
  markFiles(*Watch, Now);
  Now.Offsets.clear();
  Watch->withTracker([&](FileTracker &Files) {
    FileHistory &History = Files.history();
    if (Now.Epoch != 0)
      History.keepEpochs(
          [&](KeptEpochs &Epochs) { Epochs.Images.push_back(Now.Epoch); });
  });
  Now.Printed = Output ? Output->position() : 0;
  return Now;
}

void ProgramFiles::resume(const Options &Chosen, const std::string &Directory,
                          const Checkpoint &Saved) {
  const ImageState &Image = imageOf(Saved);
  HistoryPlace &Place = Settings.Place;
  Place = {Directory, Place.Base, Chosen.FilesLimit};
  Settings.IsResuming = true;
  ImageEpoch = Image.Output.Epoch;
  const Unwatched Scope;
  if (Tracker) {
    Tracker.reset();
    Tracker = takeUpHistory(Place);
  }
  if (Output) {
    Output.reset();
    Output = std::make_unique<Transcript>(
        Directory + "/" + Settings.TranscriptName, Chosen.PrintsOnlyNew, true);
    Output->resumeAt(Saved.Output.Transcript, Image.Output.Printed);
  }
  Watch->rebind(Tracker.get(), Output.get(), parentOf(Directory));
  adoptOpenFiles(*Watch, Image.Process);
}

void ProgramFiles::beforeCall() {
  if (Output && Output->awaitsRepeats()) {
    flushStandardOutput();
    Output->endRepeats();
  }
}

void ProgramFiles::afterCall() {
  if (Output && SkipsOutput && !Output->awaitsRepeats())
    PrintedAtLastCall = Output->position() + bufferedOutput();
}

void ProgramFiles::expect(const OutputState &Saved) {
  IsCatchingUp = true;
  if (Output && Saved.Printed != 0)
    Output->mute();
}

void ProgramFiles::arrive(const OutputState *Saved) {
  if (!IsCatchingUp.exchange(false) || !Output)
    return;
  if (Saved && Saved->Printed != 0) {
    flushStandardOutput();
    SkipsOutput = true;
    PrintedAtLastCall = Saved->AtLastCall;
  }
  const Unwatched Scope;
  Output->arrive(Saved);
}

void ProgramFiles::capture(Checkpoint &Saved) {
  if (!Watch)
    return;
  if (Output)
    Saved.Output.Transcript = Output->idForCheckpoint();
  if (Output && SkipsOutput) {
    if (Settings.RollsBack && !Watch->isOutput(STDOUT_FILENO))
      warn("the program has reopened its standard output, so a resume does "
           "not repeat what finished kernels have printed there");
    flushProgramOutput();
    Saved.Output.Printed = Output->position() + bufferedOutput();
    Saved.Output.AtLastCall = std::min(PrintedAtLastCall, Saved.Output.Printed);
  }
  // The first rank has kept the epoch, in the job's history.
  if (const uint64_t Epoch =
          Saved.Mark && !Settings.IsRank ? Saved.Mark->Output.Epoch : 0)
    Watch->withTracker([&](FileTracker &Files) {
      Files.history().keepEpochs(
          [&](KeptEpochs &Epochs) { Epochs.Saving = Epoch; });
    });
}

void ProgramFiles::sync() {
  if (Watch)
    syncRecords(true);
  if (Output)
    Output->sync();
}

void ProgramFiles::noteSaved(const Checkpoint &Saved) {
  if (Watch)
    Watch->withTracker([&](FileTracker &Files) {
      const uint64_t Before = std::exchange(
          ImageEpoch, Saved.Image ? Saved.Image->Output.Epoch : 0);
      if (!Files.history().epochs().Images.empty())
        Files.history().keepEpochs([&](KeptEpochs &Epochs) {
          eraseIf(Epochs.Images, [&](uint64_t Each) {
            return Each != Before && Each != ImageEpoch;
          });
        });
      if (Files.history().epochs().Saving != 0)
        Files.history().keepEpochs([](KeptEpochs &Epochs) {
          Epochs.Saved.erase(Epochs.Saved.begin(),
                             Epochs.Saved.end() -
                                 (Epochs.Saved.empty() ? 0 : 1));
          Epochs.Saved.push_back(std::exchange(Epochs.Saving, 0));
        });
    });
}

bool ProgramFiles::hasMissedRollback() {
  bool IsStale = false;
  if (Tracker && Settings.IsRank && !Settings.IsFirst)
    bestEffort([&] {
      IsStale = hasLogOfGoneRank(Settings.Place.Directory,
                                 Tracker->history().logPath());
    });
  return IsStale;
}

void ProgramFiles::stopForRanks() {
  flushProgramOutput();
  close(End::Interrupted);
}

void ProgramFiles::undoForRanks() {
  try {
    if (const Unwatched Scope; Tracker && Settings.IsResuming)
      undoAttempt(Settings.Place);
  } catch (const Failure &Error) {
    warn(std::string("cannot put the files back as this run found them: ") +
         Error.what());
  }
}

void ProgramFiles::undo(FileTracker &Files, bool SparesChanges) const {
  FileHistory &History = Files.history();
  try {
    const std::set<std::string> Spared =
        SparesChanges ? pathsChangedSince(History, FirstEpoch)
                      : std::set<std::string>();
    History.beginEpoch();
    rollBack(Files, std::max(FirstEpoch, History.epochs().Found), Spared);
  } catch (const Failure &Error) {
    warn(std::string("cannot put the files back as this run found them: ") +
         Error.what() + ". What is missing is in " +
         inQuotes(Settings.Place.Directory));
  }
}

bool ProgramFiles::close(End How) {
  const bool HasFinished = How >= End::Failed && !IsCatchingUp;
  // A signal handler may have interrupted a change.
  if (!Watch || Unwatched::isSet() || IsClosed.exchange(true))
    return HasFinished;
  Unwatched::setForGood();
  if (Output && IsCatchingUp && How >= End::Failed)
    Output->showHidden();
  FileTracker *const Files = Watch->freeze();
  if (!Files)
    return HasFinished;
  checkOpenFiles(*Watch, *Files, true);
  if (IsCatchingUp && !Settings.IsRank)
    undo(*Files, How == End::Succeeded);
  FileHistory &History = Files->history();
  if (!History.fault().empty())
    History.rewrite();
  if (ChangeLog &Log = History.log(); Log.isOpen()) {
    Log.beat();
    Log.header().HasFinished = HasFinished;
    Log.header().MayHaveFinished = How == End::Unclear;
    // The seal must not reach the disk before the last records. A job that has
    // ended well is about to remove them.
    if (How != End::Succeeded && fsync(Log.descriptor()) == 0)
      Log.header().IsSealed = 1;
  }
  return HasFinished;
}

} // namespace cuint
