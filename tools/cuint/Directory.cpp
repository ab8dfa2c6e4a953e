#include "Directory.h"

#include "Process.h"
#include "Running.h"
#include "Text.h"
#include "store/JobDirectories.h"
#include "store/Store.h"
#include "support/ThreadPool.h"

#include <cerrno>
#include <dirent.h>

namespace cuint::tool {

Strings jobsIn(const std::string &Root) {
  Strings Jobs;
  for (const std::string &Each : jobDirectoriesIn(Root))
    if (const auto Files = visitDirectory(Each);
        Files->stateOf(LockName) ||
        !numbersOf(FileKind::Manifest, Files->list()).empty())
      Jobs.push_back(Each);
  return Jobs.empty() ? Strings{Root} : Jobs;
}

std::string headingOf(const std::string &Directory) {
  return "== " + commandIn(Directory) + " (in " + inQuotes(Directory) + ")";
}

/// Runs the subcommand on each of the Jobs, and returns the worst status.
static int onEach(DirectoryRequest Asked, const Strings &Jobs,
                  int (*Subcommand)(const DirectoryRequest &)) {
  int Worst = 0;
  for (const std::string &Each : Jobs) {
    if (Jobs.size() > 1 && !Asked.AsJson)
      print(printable(headingOf(Each)) + "\n");
    Asked.Directory = Each;
    Worst = std::max(Worst, Subcommand(Asked));
  }
  return Worst;
}

/// Returns those of the jobs that pass the test, or else the first.
static Strings
chosenFrom(const Strings &Jobs,
           const std::function<bool(const std::string &)> &IsChosen) {
  Strings Chosen;
  std::copy_if(Jobs.begin(), Jobs.end(), std::back_inserter(Chosen), IsChosen);
  return Chosen.empty() ? Strings{Jobs.front()} : Chosen;
}

int runOnDirectory(const DirectoryRequest &Asked) {
  DIR *const Listing = opendir(Asked.Directory.c_str());
  if (!Listing && errno == EACCES)
    throw Problem("cannot read " + inQuotes(Asked.Directory) +
                  ": only a job's owner can see or steer it");
  if (!Listing)
    throw systemProblem("read " + inQuotes(Asked.Directory));
  closedir(Listing);
  const Strings Jobs = jobsIn(Asked.Directory);
  if (Asked.Verb == "verify")
    startThreadPool();
  if (Asked.Verb == "inspect" || Asked.Verb == "verify")
    return onEach(Asked,
                  chosenFrom(Jobs,
                             [](const std::string &Each) {
                               return !Store(visitDirectory(Each)).empty();
                             }),
                  Asked.Verb == "inspect" ? inspect : verify);
  // Requests must be withdrawn before a signal ends the process.
  beginSupervising();
  if (Asked.Verb == "status")
    return showStatus(Asked);
  return onEach(Asked, chosenFrom(Jobs, isRunning), steer);
}

} // namespace cuint::tool
