#include "CommandLine.h"
#include "Directory.h"
#include "Process.h"
#include "Report.h"
#include "Text.h"

#include <array>
#include <csignal>
#include <cstdio>

using namespace cuint::tool;

namespace {

int runRehearse(const Strings &Words) {
  const std::optional<Request> Asked = parseRehearse(Words);
  if (!Asked)
    return print(rehearseHelp());
  beginSupervising();
  const Findings Found = rehearse(*Asked);
  endSupervising();
  const Verdict Said = judge(*Asked, Found);
  return print(formatReport(Found, Said), static_cast<int>(Said.Result));
}

/// One that takes a job's directory.
struct Subcommand {
  const char *Name;
  const char *Flags;
  const char *Summary;
  int (*Run)(const DirectoryRequest &Asked);
  /// When the exit status is 0, and when 1.
  const char *Statuses;
};

constexpr const char *IfDone = "0 once that is done, and 1 if it is not";

constexpr std::array<Subcommand, 8> Subcommands{{
    {"status", "[--json] [--watch] ", "show a job and how far its kernel is",
     showStatus,
     "0 if the job is running, and 1 if not. --watch looks each second\n"
     "until it is gone, and gives 0 if it has finished"},
    {"inspect", "[--json] ", "show what a checkpoint holds, and how it resumes",
     inspect, "0 if there is one, and 1 if not"},
    {"verify", "[--json] ", "check every byte of a checkpoint", verify,
     "0 if all is good, and 1 if it is damaged or missing"},
    {"snapshot", "", "save a checkpoint now", steer, IfDone},
    {"stop", "", "save a checkpoint, and end the job", steer, IfDone},
    {"pause", "", "leave the GPU's cores to others", steer, IfDone},
    {"park", "", "pause, and hand the GPU and its memory back", steer, IfDone},
    {"continue", "", "go on after a pause or parking", steer, IfDone},
}};

int runOnDirectory(const Subcommand &Which, const Strings &Words) {
  const std::optional<DirectoryRequest> Asked =
      parseDirectoryRequest(Which.Name, Which.Flags, Words);
  if (!Asked)
    return print(
        std::string("usage: cuint ") + Which.Name + " " + Which.Flags +
        "DIR\n\nWith DIR the job's CUINT_DIR: " + Which.Summary +
        ".\n\nExit status: " + Which.Statuses +
        ".\nIt is 2 if cuint cannot tell, or the command line is wrong.\n");
  // Requests must be withdrawn before a signal ends the process.
  if (Which.Run == steer || Which.Run == showStatus)
    beginSupervising();
  return Which.Run(*Asked);
}

std::string mainHelp() {
  std::string Text = "usage: cuint SUBCOMMAND [OPTIONS] DIR\n"
                     "       cuint rehearse [OPTIONS] -- COMMAND [ARGS...]\n"
                     "       cuint --help | --version\n\n";
  const auto Add = [&](std::string Name, const char *Summary) {
    Name.resize(10, ' ');
    Text += "  " + Name + Summary + "\n";
  };
  for (const Subcommand &Each : Subcommands)
    Add(Each.Name, Each.Summary);
  Add("rehearse", "stop and kill a short job, and report whether it resumes");
  return Text + "\n'cuint SUBCOMMAND --help' tells more.\n";
}

int dispatch(const Strings &Words) {
  if (Words.size() < 2)
    throw Problem("no subcommand is given; see 'cuint --help'");
  if (Words[1] == "--help" || Words[1] == "-h")
    return print(mainHelp());
  if (Words[1] == "--version")
    return print("cuint " CUINT_VERSION "\n");
  const Strings Rest(Words.begin() + 2, Words.end());
  if (Words[1] == "rehearse")
    return runRehearse(Rest);
  for (const Subcommand &Each : Subcommands)
    if (Words[1] == Each.Name)
      return runOnDirectory(Each, Rest);
  throw Problem("unknown subcommand " + inQuotes(Words[1]) +
                "; see 'cuint --help'");
}

} // namespace

int main(int Count, char **Words) {
  try {
    return dispatch({Words, Words + Count});
  } catch (const Cancelled &Cause) {
    // A shell's loop ends on Ctrl-C only if its command dies of the signal.
    endSupervising();
    std::raise(Cause.Signal);
  } catch (const std::exception &Error) {
    std::fprintf(stderr, "cuint: error: %s\n", Error.what());
  }
  return static_cast<int>(Outcome::Unclear);
}
