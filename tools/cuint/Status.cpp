// 'cuint status'.
#include "Directory.h"
#include "Json.h"
#include "Process.h"
#include "Running.h"
#include "Stored.h"
#include "Text.h"
#include "store/JobDirectories.h"
#include "store/RankStores.h"

#include <algorithm>
#include <set>
#include <sys/ioctl.h>
#include <unistd.h>

namespace cuint::tool {
namespace {

struct ProcessView {
  std::optional<uint64_t> Rank;
  std::string State;
  /// The process's status; empty unless it has answered.
  ControlMessage Said;
};

struct JobView {
  std::vector<ProcessView> Processes;
  std::string Program;
  std::optional<double> SavedAgo;
  std::string Directory;
};

bool isGone(const ProcessView &Which) {
  return Which.State == "dead" || Which.State == "none";
}

/// Ranks wait for each other, so the one that is most held up speaks for the
/// job.
const ProcessView &leaderOf(const JobView &Job) {
  for (const char *State :
       {"unresponsive", "stopping", "parked", "paused", "catching-up"})
    for (const ProcessView &Each : Job.Processes)
      if (Each.State == State)
        return Each;
  const auto Found =
      std::find_if_not(Job.Processes.begin(), Job.Processes.end(), isGone);
  return Found == Job.Processes.end() ? Job.Processes.front() : *Found;
}

JobView lookAt(const std::string &Directory) {
  const std::vector<JobProcess> All = scanProcesses(Directory);
  JobView Job{{}, "", ageOfNewest(Directory), Directory};
  uint64_t Ranks = 0;
  for (const JobProcess &Each : All)
    if (Each.Status) {
      Ranks = std::max(Ranks, Each.Status->number("ranks"));
      if (Job.Program.empty())
        Job.Program = Each.Status->text("program");
    }
  for (const JobProcess &Each : All) {
    // An earlier job may have had more.
    if (Ranks != 0 && Each.Rank >= Ranks)
      continue;
    const ControlMessage Said = Each.Status.value_or(ControlMessage());
    const bool HasEnded = Each.Rank ? hasRankEnded(Directory, *Each.Rank)
                                    : !Job.SavedAgo && !Each.Owner;
    Job.Processes.push_back({Each.Rank,
                             Each.Status      ? Said.text("state")
                             : wasAlive(Each) ? "unresponsive"
                             : HasEnded       ? "none"
                                              : "dead",
                             Said});
  }
  return Job;
}

std::optional<uint64_t> numberIn(const ControlMessage &Said,
                                 std::string_view Name) {
  return Said.text(Name).empty() ? std::nullopt
                                 : std::optional(Said.number(Name));
}

std::optional<double> secondsIn(const ControlMessage &Said,
                                std::string_view Name) {
  const std::optional<uint64_t> Nanos = numberIn(Said, Name);
  return Nanos ? std::optional(static_cast<double>(*Nanos) / NanosPerSecond)
               : std::nullopt;
}

std::optional<double> secondsToStop(const JobView &Job) {
  std::optional<double> Most;
  for (const ProcessView &Each : Job.Processes)
    Most = std::max(Most, secondsIn(Each.Said, "stop"));
  return Most;
}

/// Returns why the job keeps no progress, "" if it does, and nothing if no
/// process has told.
std::optional<std::string> lossOf(const JobView &Job) {
  std::optional<std::string> Loss;
  for (const ProcessView &Each : Job.Processes)
    if (numberIn(Each.Said, "keeps") && Loss.value_or("").empty())
      Loss = (Each.Rank && Each.Said.number("keeps") == 0
                  ? "on rank " + std::to_string(*Each.Rank) + ", "
                  : "") +
             Each.Said.text("loss");
  return Loss;
}

std::string jsonOf(const JobView &Job) {
  const std::optional<std::string> Loss = lossOf(Job);
  Json Processes = Json::array();
  for (const ProcessView &Each : Job.Processes) {
    if (!Each.Rank && isGone(Each))
      continue;
    Json Kernels = Json::array();
    for (const ControlMessage &Launch : Each.Said.split("kernel"))
      Kernels.push_back(
          kernelAsJson(Launch.text("kernel"), Launch.text("site"),
                       {{"blocks", Launch.number("blocks")},
                        {"blocks_started", Launch.number("started")},
                        {"seconds_left", orNull(secondsIn(Launch, "left"))}}));
    Processes.push_back({{"rank", orNull(Each.Rank)},
                         {"state", Each.State},
                         {"host", nullIfEmpty(Each.Said.text("host"))},
                         {"pid", orNull(numberIn(Each.Said, "pid"))},
                         {"launches", orNull(numberIn(Each.Said, "launches"))},
                         {"kernels", Kernels}});
  }
  return oneLine({{"state", leaderOf(Job).State},
                  {"program", nullIfEmpty(Job.Program)},
                  {"directory", Job.Directory},
                  {"command", nullIfEmpty(commandIn(Job.Directory))},
                  {"keeps_progress", Loss ? Json(Loss->empty()) : Json()},
                  {"why_not", nullIfEmpty(Loss.value_or(""))},
                  {"checkpoint_age_seconds", orNull(Job.SavedAgo)},
                  {"stop_seconds", orNull(secondsToStop(Job))},
                  {"processes", Processes}});
}

std::string progressOf(const ControlMessage &Launch, bool WithBar) {
  constexpr size_t Width = 24;
  const uint64_t Blocks = std::max<uint64_t>(1, Launch.number("blocks"));
  const uint64_t Started = std::min(Blocks, Launch.number("started"));
  const std::string Name = inQuotes(Launch.text("kernel"));
  // The mask does not tell how far a running block is.
  if (Started == Blocks)
    return Name + " (" + Launch.text("site") + "): all " +
           countOf(Blocks, "block") + " started";
  std::string Text = std::to_string(Started * 100 / Blocks) + "% of " +
                     countOf(Blocks, "block");
  if (const std::optional<double> Left = secondsIn(Launch, "left"))
    Text += ", " + describeSpan(*Left) + " left";
  if (!WithBar)
    return Name + " (" + Launch.text("site") + "): " + Text;
  std::string Bar(Started * Width / Blocks, '#');
  Bar.resize(Width, '-');
  return "[" + Bar + "] " + Text + ": " + Name;
}

Strings linesOf(const JobView &Job, bool WithBar) {
  Strings Lines;
  for (const ProcessView &Each : Job.Processes) {
    const ControlMessage &Said = Each.Said;
    std::string Line =
        Each.Rank ? "rank " + std::to_string(*Each.Rank) + ": " : "";
    if (Each.State == "none")
      Line += Each.Rank ? "ended" : "no job: none has begun, or it has ended";
    else if (Each.State == "dead")
      Line += "dead: no process has this directory";
    else if (Each.State == "unresponsive")
      Line += "unresponsive: it may be suspended";
    else
      Line += Each.State + ": " + inQuotes(Said.text("program")) +
              ", process " + Said.text("pid") + " on " + Said.text("host") +
              ", after " + describeLaunches(Said.number("launches"));
    Lines.push_back(Line);
    for (const ControlMessage &Launch : Said.split("kernel"))
      Lines.push_back("  " + progressOf(Launch, WithBar));
  }
  if (const std::optional<std::string> Loss = lossOf(Job))
    Lines.push_back(Loss->empty() ? "progress is being kept"
                                  : "progress is NOT being kept: " + *Loss);
  if (leaderOf(Job).State != "none")
    Lines.push_back(Job.SavedAgo
                        ? "saved " + describeSpan(*Job.SavedAgo) + " ago"
                        : "no checkpoint");
  if (const std::optional<double> Time = secondsToStop(Job))
    Lines.back() += "; a stop would take about " + describeSpan(*Time);
  return Lines;
}

/// On a terminal, each picture replaces the last.
class Screen {
public:
  explicit Screen(bool MayRedraw)
      : Redraws(MayRedraw && isatty(STDOUT_FILENO)) {}

  void show(Strings Lines) {
    winsize Size{};
    const bool IsBounded = Redraws &&
                           ioctl(STDOUT_FILENO, TIOCGWINSZ, &Size) == 0 &&
                           Size.ws_row > 2 && Size.ws_col > 1;
    if (IsBounded && Lines.size() >= Size.ws_row)
      Lines.erase(Lines.begin() + (Size.ws_row - 2), Lines.end() - 1);
    std::string Text =
        Shown == 0 ? "" : "\r\033[" + std::to_string(Shown) + "A\033[J";
    for (const std::string &Line : Lines)
      Text +=
          printable(IsBounded ? Line.substr(0, Size.ws_col - 1) : Line) + "\n";
    print(Text);
    Shown = Redraws ? Lines.size() : 0;
  }

private:
  bool Redraws;
  size_t Shown = 0;
};

} // namespace

int showStatus(const DirectoryRequest &Asked) {
  Screen Out(Asked.Watches && !Asked.AsJson);
  for (bool HasSeenIt = false;; HasSeenIt = true) {
    const Strings Directories = jobsIn(Asked.Directory);
    Strings Lines;
    std::set<std::string> States;
    for (const std::string &Each : Directories) {
      const JobView Job = lookAt(Each);
      if (Directories.size() > 1 && !Asked.AsJson)
        Lines.push_back(headingOf(Each));
      for (std::string &Line :
           Asked.AsJson ? Strings{jsonOf(Job)} : linesOf(Job, Asked.Watches))
        Lines.push_back(std::move(Line));
      States.insert(leaderOf(Job).State);
    }
    Out.show(Lines);
    if (States.size() == States.count("dead") + States.count("none"))
      return HasSeenIt && States.count("dead") == 0 ? 0 : 1;
    if (!Asked.Watches)
      return States.count("unresponsive") != 0 ? 2 : 0;
    sleepUnlessCancelled(1);
  }
}

} // namespace cuint::tool
