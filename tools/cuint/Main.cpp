#include "CommandLine.h"
#include "Process.h"
#include "Report.h"
#include "Text.h"

#include <array>
#include <csignal>
#include <cstdio>

using namespace cuint::tool;

namespace {

int print(const std::string &Text, int Status = 0) {
  if (std::fputs(Text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw systemProblem("write to standard output");
  return Status;
}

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

struct Subcommand {
  const char *Name;
  const char *Summary;
  int (*Run)(const Strings &Words);
};

constexpr std::array<Subcommand, 1> Subcommands{{
    {"rehearse", "stop and kill a short job, and report whether it resumes",
     runRehearse},
}};

std::string mainHelp() {
  std::string Text = "usage: cuint SUBCOMMAND [ARGS...]\n"
                     "       cuint --help | --version\n\n";
  for (const Subcommand &Each : Subcommands)
    Text += std::string("  ") + Each.Name + "  " + Each.Summary + "\n";
  return Text + "\n'cuint SUBCOMMAND --help' tells more.\n";
}

int dispatch(const Strings &Words) {
  if (Words.size() < 2)
    throw Problem("no subcommand is given; see 'cuint --help'");
  if (Words[1] == "--help" || Words[1] == "-h")
    return print(mainHelp());
  if (Words[1] == "--version")
    return print("cuint " CUINT_VERSION "\n");
  for (const Subcommand &Each : Subcommands)
    if (Words[1] == Each.Name)
      return Each.Run({Words.begin() + 2, Words.end()});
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
