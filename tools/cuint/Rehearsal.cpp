#include "Rehearsal.h"

#include "JobFiles.h"
#include "Text.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <sys/stat.h>
#include <tuple>

namespace cuint::tool {
namespace {

/// Changes whenever a file is written, even with the same contents.
using FileStamp = std::optional<std::tuple<ino_t, off_t, time_t, long>>;

FileStamp stampOf(const std::string &Path) {
  struct stat Status{};
  if (stat(Path.c_str(), &Status) != 0 || !S_ISREG(Status.st_mode))
    return std::nullopt;
  return {{Status.st_ino, Status.st_size, Status.st_ctim.tv_sec,
           Status.st_ctim.tv_nsec}};
}

/// A --file. It is never removed, so an earlier run's must not pass for new.
struct OutputFile {
  std::string Path;
  std::string Reference;
  FileStamp Before;

  bool wasWritten() const {
    const FileStamp After = stampOf(Path);
    return After && After != Before;
  }
};

Strings lastLinesOf(const std::string &Path) {
  constexpr size_t Count = 3;
  Strings Last;
  std::ifstream File(Path);
  for (std::string Text; std::getline(File, Text);) {
    if (Last.size() == Count)
      Last.erase(Last.begin());
    Last.push_back(excerpt(Text));
  }
  return Last;
}

class Rehearsal {
public:
  explicit Rehearsal(const Request &Asked)
      : Asked(Asked), Filter(Asked.Ignored), Runs(Asked) {
    for (const std::string &Path : Asked.Files)
      Files.push_back({Path, Runs.newPath(), {}});
    Found.WithheldInput = Runs.withholdsInput();
  }

  Findings perform() {
    if (runPlain() && runProtected()) {
      runStopped();
      runKilled();
    }
    return std::move(Found);
  }

private:
  void beginJob(const std::string &What) {
    std::fprintf(stderr, "cuint: running the job %s\n", What.c_str());
    Changed.putBack();
    for (OutputFile &File : Files)
      File.Before = stampOf(File.Path);
  }

  Attempt attempt(const RunPlan &Plan) {
    Attempt Run = Runs.run(Plan);
    // The runtime's own errors come as events.
    if (Run.failed() && !Run.first(EventKind::Error) && Found.LastWords.empty())
      Found.LastWords = lastLinesOf(Run.ErrorPath);
    return Run;
  }

  /// Returns the first difference in a file that undisturbed runs leave alike.
  std::optional<Difference> firstThatCounts(const FileDifferences &All) const {
    for (const auto &[Path, Mismatch] : All)
      if (Found.VaryingFiles.count(Path) == 0 &&
          (Mismatch.Expected != NoFile || !NamesVary))
        return Mismatch;
    return std::nullopt;
  }

  /// Compares standard output, and the files that the user has named.
  std::optional<Difference> compare(const Attempt &Last) const {
    if (auto Mismatch = compareFiles(Found.Plain.OutputPath, Last.OutputPath,
                                     "standard output", Filter))
      return Mismatch;
    for (const OutputFile &File : Files) {
      if (!File.wasWritten())
        return Difference{inQuotes(File.Path), "(written)", "(not written)"};
      if (auto Mismatch = compareFiles(File.Reference, File.Path,
                                       inQuotes(File.Path), Filter))
        return Mismatch;
    }
    return std::nullopt;
  }

  bool runPlain() {
    beginJob("undisturbed, without CUINT_DIR");
    RunPlan Plan;
    // If the runtime is active, it is on a directory that the command chose.
    // Running on could use up and remove a checkpoint of the user's.
    Plan.Signal = SIGKILL;
    Plan.IsDue = [](const Attempt &Run) { return startOfWork(Run) != nullptr; };
    Found.Plain = attempt(Plan);
    if (startOfWork(Found.Plain))
      throw Problem("the command sets CUINT_DIR itself; make it leave that "
                    "variable as it finds it, set or not");
    if (Found.Plain.failed())
      return false;
    Found.HasOutput = hasLines(Found.Plain.OutputPath, Filter);
    const bool HasFiles = Changed.takeReference();
    Found.HasOutput |= HasFiles;
    for (const OutputFile &File : Files) {
      if (!File.wasWritten()) {
        Found.UnwrittenFile = File.Path;
        return false;
      }
      std::filesystem::copy_file(File.Path, File.Reference);
      Found.HasOutput |= hasLines(File.Reference, Filter);
    }
    return true;
  }

  bool runProtected() {
    beginJob("undisturbed, with CUINT_DIR");
    RunPlan Plan;
    Plan.Checkpoints = "undisturbed";
    Plan.Limit = limitAfter(Found.Plain);
    const Attempt &Run = Found.Protected.emplace(attempt(Plan));
    Runs.removeCheckpoints(Plan);
    const Event *Start = startOfWork(Run);
    if (Run.failed() || !Start)
      return false;
    StartKind = Start->Kind;
    Found.Work = Run.Ended - Start->Time;
    Slice = Found.Work / slicesFor(Asked.Stops);
    Limit = limitAfter(Run);
    if (Slice < MinSlice)
      return false;

    Found.Mismatch = compare(Run);
    const FileDifferences InFiles = Changed.compare();
    if (!Found.Mismatch && InFiles.empty())
      return true;
    beginJob("once more without CUINT_DIR, since the output differs");
    if (auto Again = compare(attempt({}))) {
      Found.Mismatch = std::move(Again);
      Found.IsRepeatable = false;
    }
    for (const auto &[Path, Mismatch] : Changed.compare()) {
      Found.VaryingFiles.emplace(Path, Mismatch);
      NamesVary |= Mismatch.Expected == NoFile;
    }
    if (!Found.Mismatch)
      Found.Mismatch = firstThatCounts(InFiles);
    return true;
  }

  void runStopped() {
    RunPlan Plan;
    Plan.Checkpoints = "stopped";
    runTrial(Asked.Stop, Plan,
             [&](const Attempt &, double Worked) { return Worked >= Slice; });
  }

  void runKilled() {
    // Not a whole fraction, or each kill would come just as a save is due.
    const double Interval = Slice / 3.5;
    // A kill before the first save shows nothing, so a slow save is waited for.
    const double LongestWait =
        1.25 * Slice + 2 * Found.Trials.front().Made.StopTime;
    RunPlan Plan;
    Plan.Checkpoints = "killed";
    Plan.Interval = std::to_string(Interval);
    // The job falls back to its marks when an image does not fit, and only a
    // jump shows whether they name all its state.
    for (const Attempt &Run : Found.Trials.front().Attempts)
      Plan.Replays |= Run.first(EventKind::Marked) != nullptr;
    runTrial(
        {SIGKILL, "SIGKILL"}, Plan, [&](const Attempt &Run, double Worked) {
          return Worked >= (Run.first(EventKind::Saved) ? Slice : LongestWait);
        });
  }

  /// IsDue is given the seconds of new work that the attempt has done.
  void runTrial(const NamedSignal &Signal, RunPlan Plan,
                const std::function<bool(const Attempt &, double)> &IsDue) {
    beginJob("with " + std::to_string(Asked.Stops) + " x " + Signal.Name);
    Trial Job;
    Job.Signal = Signal;
    bool HasCheckpoint = false;
    Plan.Signal = Signal.Number;
    Plan.Limit = Limit;
    Plan.IsDue = [&](const Attempt &Run) {
      const Event *From = endOfCatchingUp(Run);
      if (!From && !HasCheckpoint)
        From = Run.first(StartKind);
      return From && Job.Attempts.size() < Asked.Stops &&
             IsDue(Run, now() - From->Time);
    };

    for (bool GoesOn = true; GoesOn;) {
      Attempt &Run = Job.Attempts.emplace_back(attempt(Plan));

      HasCheckpoint |= Run.first(EventKind::Saved) != nullptr;
      // The runtime removes the checkpoint last, so this job had finished.
      if (Run.WasInterrupted && HasCheckpoint && Run.DiskBytes == 0 &&
          !Run.first(EventKind::Stopped)) {
        Job.CameLate = true;
        Run.WasInterrupted = false;
        Run.Status = 0;
      }
      GoesOn = Run.WasInterrupted && !Run.failed();
    }
    Runs.removeCheckpoints(Plan);
    Job.Made = measureProgress(Job.Attempts);
    // A job that was never interrupted has nothing to show by its output.
    Job.WasCompared = Found.HasOutput && !Found.Mismatch &&
                      Job.Attempts.size() > 1 && !Job.Attempts.back().failed();
    if (Job.WasCompared)
      Job.Mismatch = compare(Job.Attempts.back());
    if (Job.WasCompared && !Job.Mismatch)
      Job.Mismatch = firstThatCounts(Changed.compare());
    // Output that is whole shows that a late signal did no harm.
    Job.CameLate &= Job.Mismatch.has_value();
    if (Job.CameLate) {
      Job.WasCompared = false;
      Job.Mismatch.reset();
    }
    Found.Trials.push_back(std::move(Job));
  }

  static double limitAfter(const Attempt &Undisturbed) {
    return 60 + 10 * Undisturbed.duration();
  }

  const Request &Asked;
  LineFilter Filter;
  Runner Runs;
  std::vector<OutputFile> Files;
  JobFiles Changed{Runs, Filter};
  /// Each run makes files of other names, as with a time in them.
  bool NamesVary = false;
  Findings Found;
  /// The event that marks the start of this program's work.
  EventKind StartKind = EventKind::Working;
  /// Seconds of work between two interruptions.
  double Slice = 0;
  double Limit = 0;
};

} // namespace

Findings rehearse(const Request &Asked) { return Rehearsal(Asked).perform(); }

} // namespace cuint::tool
