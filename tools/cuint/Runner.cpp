#include "Runner.h"

#include "Process.h"
#include "Text.h"
#include "files/EarlierRuns.h"
#include "store/JobDirectories.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <sys/stat.h>
#include <unistd.h>

namespace cuint::tool {
namespace {

namespace fs = std::filesystem;

// The user's values would change what is rehearsed, or how it is observed.
constexpr std::array Overridden{
    "CUINT_DIR",    "CUINT_INTERVAL",      "CUINT_RESUME",
    "CUINT_KEEP",   "CUINT_STRICT",        "CUINT_EXIT_CODE",
    "CUINT_OUTPUT", "INTERRUPTIFY_REPORT", "INTERRUPTIFY_REHEARSAL"};

fs::path makeScratch(std::string Parent) {
  if (Parent.empty()) {
    const char *Usual = std::getenv("TMPDIR");
    Parent = Usual && *Usual ? Usual : "/tmp";
  }
  // The job may change its directory.
  std::string Path = fs::absolute(Parent) / "cuint-rehearse-XXXXXX";
  if (!mkdtemp(Path.data()))
    throw systemProblem("make a directory in " + inQuotes(Parent));
  return Path;
}

uint64_t bytesUnder(const fs::path &Folder) {
  uint64_t Bytes = 0;
  std::error_code Missing;
  for (const auto &Entry : fs::recursive_directory_iterator(Folder, Missing))
    if (Entry.is_regular_file())
      Bytes += Entry.file_size();
  return Bytes;
}

template <typename Iterator>
const Event *findEvent(Iterator From, const Iterator &To, EventKind Kind) {
  From = std::find_if(From, To,
                      [&](const Event &Each) { return Each.Kind == Kind; });
  return From == To ? nullptr : &*From;
}

} // namespace

const Event *Attempt::first(EventKind Kind) const {
  return findEvent(Events.begin(), Events.end(), Kind);
}

const Event *Attempt::last(EventKind Kind) const {
  return findEvent(Events.rbegin(), Events.rend(), Kind);
}

bool Attempt::failed() const {
  return TimedOut || first(EventKind::Error) ||
         (!WasInterrupted && Status != 0);
}

Runner::Runner(const Request &Asked)
    : Command(Asked.Command), Scratch(makeScratch(Asked.Directory)) {
  fs::create_directory(historyDirectory());
  struct stat Input{};
  if (fstat(STDIN_FILENO, &Input) != 0)
    return;
  if (S_ISREG(Input.st_mode))
    InputStart = lseek(STDIN_FILENO, 0, SEEK_CUR);
  else
    WithholdsInput = !S_ISCHR(Input.st_mode) || isatty(STDIN_FILENO);
}

Runner::~Runner() {
  std::error_code Ignored;
  fs::remove_all(Scratch, Ignored);
}

std::string Runner::newPath() { return Scratch / std::to_string(++Paths); }

void Runner::removeCheckpoints(const RunPlan &Plan) const {
  const fs::path Root = Scratch / Plan.Checkpoints;
  for (const std::string &Job :
       fs::exists(Root) ? jobDirectoriesIn(Root) : Strings()) {
    std::error_code Missing;
    fs::rename(historyDirectoryIn(Job),
               fs::path(historyDirectory()) /
                   std::to_string(Clock::now().time_since_epoch().count()),
               Missing);
  }
  fs::remove_all(Root);
}

Strings Runner::environment(const RunPlan &Plan,
                            const std::string &Report) const {
  Strings All{"INTERRUPTIFY_REPORT=" + Report,
              "INTERRUPTIFY_REHEARSAL=" + historyDirectory()};
  if (!Plan.Checkpoints.empty()) {
    All.push_back("CUINT_DIR=" + (Scratch / Plan.Checkpoints).string());
    All.push_back("CUINT_INTERVAL=" + Plan.Interval);
  }
  for (char **Entry = environ; *Entry; ++Entry)
    if (const std::string_view Text = *Entry;
        std::count(Overridden.begin(), Overridden.end(),
                   Text.substr(0, Text.find('='))) == 0 &&
        (!Plan.Replays || Text.rfind("CUINT_WAY=", 0) != 0))
      All.emplace_back(Text);
  if (Plan.Replays)
    All.emplace_back("CUINT_WAY=replay");
  return All;
}

Attempt Runner::run(const RunPlan &Plan) {
  Attempt Run;
  Run.OutputPath = newPath();
  Run.ErrorPath = newPath();
  const std::string Report = newPath();
  if (!std::ofstream(Report))
    throw systemProblem("write " + inQuotes(Report));
  EventReader Reader(Report);
  if (InputStart && lseek(STDIN_FILENO, *InputStart, SEEK_SET) < 0)
    throw systemProblem("rewind standard input");

  Run.Began = now();
  ProcessTree Job({Command, environment(Plan, Report), InputStart.has_value(),
                   Run.OutputPath, Run.ErrorPath});
  while (!Job.wait()) {
    Reader.readInto(Run.Events);
    Run.TimedOut = now() - Run.Began > Plan.Limit;
    // A kill is repeated, since a process can fork as the first is sent.
    if (Run.TimedOut || (Run.Signalled && Plan.Signal == SIGKILL)) {
      Job.send(SIGKILL);
    } else if (!Run.Signalled && Plan.IsDue && Plan.IsDue(Run)) {
      Job.send(Plan.Signal);
      Run.Signalled = now();
    } else if (Run.Signalled && Plan.Signal == SIGTSTP) {
      // That signal suspends a wrapper.
      Job.send(SIGCONT);
    }
  }
  Run.Ended = now();
  Reader.readInto(Run.Events);
  Run.Status = Job.status();
  // A wrapper can hide the status of a stop, but not its events.
  Run.WasInterrupted =
      Run.Signalled &&
      (Run.first(EventKind::Stopped) || Run.first(EventKind::Unsaved) ||
       Run.Status != 0 || Plan.Signal == SIGKILL);
  if (!Plan.Checkpoints.empty())
    Run.DiskBytes = bytesUnder(Scratch / Plan.Checkpoints);
  return Run;
}

} // namespace cuint::tool
