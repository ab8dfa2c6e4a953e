#include "CommandLine.h"

#include "Text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <strings.h>

namespace cuint::tool {
namespace {

constexpr unsigned MaxStops = 1000;

// Those that the runtime accepts in CUINT_SIGNALS; the default comes first.
constexpr std::array<NamedSignal, 11> StopSignals{{{SIGTERM, "SIGTERM"},
                                                   {SIGHUP, "SIGHUP"},
                                                   {SIGINT, "SIGINT"},
                                                   {SIGQUIT, "SIGQUIT"},
                                                   {SIGUSR1, "SIGUSR1"},
                                                   {SIGUSR2, "SIGUSR2"},
                                                   {SIGALRM, "SIGALRM"},
                                                   {SIGTSTP, "SIGTSTP"},
                                                   {SIGURG, "SIGURG"},
                                                   {SIGXCPU, "SIGXCPU"},
                                                   {SIGPWR, "SIGPWR"}}};

NamedSignal findStopSignal() {
  const char *Setting = std::getenv("CUINT_SIGNALS");
  if (!Setting || !*Setting)
    return StopSignals.front();
  std::string Word = Setting;
  Word.erase(0, Word.find_first_not_of(", "));
  Word.resize(std::min(Word.size(), Word.find_first_of(", ")));
  for (const NamedSignal &Known : StopSignals)
    for (const std::string &Spelling : {Word, "SIG" + Word})
      if (strcasecmp(Spelling.c_str(), Known.Name) == 0 ||
          Word == std::to_string(Known.Number))
        return Known;
  throw Problem("CUINT_SIGNALS=" + std::string(Setting) +
                " does not begin with a signal that can stop a job");
}

void parseStops(const std::string &Text, Request &Into) {
  const char *End = Text.data() + Text.size();
  const auto [Stop, Error] = std::from_chars(Text.data(), End, Into.Stops);
  if (Error != std::errc() || Stop != End || Into.Stops < 1 ||
      Into.Stops > MaxStops)
    throw Problem("--stops=" + Text + " is not valid; use a number from 1 to " +
                  std::to_string(MaxStops));
}

struct Option {
  const char *Name;
  const char *Value;
  void (*Parse)(const std::string &Text, Request &Into);
};

constexpr std::array<Option, 4> RehearseOptions{{
    {"--ignore", "REGEX",
     [](const std::string &Text, Request &Into) {
       Into.Ignored.push_back(Text);
     }},
    {"--file", "PATH",
     [](const std::string &Text, Request &Into) {
       Into.Files.push_back(Text);
     }},
    {"--stops", "N", parseStops},
    {"--dir", "DIR",
     [](const std::string &Text, Request &Into) { Into.Directory = Text; }},
}};

void parseOption(const std::string &Word, Request &Into) {
  const std::string Name = Word.substr(0, Word.find('='));
  for (const Option &Known : RehearseOptions) {
    if (Name != Known.Name)
      continue;
    if (Word.size() <= Name.size() + 1)
      throw Problem(Name + " needs a value, as in " + Name + "=" + Known.Value);
    Known.Parse(Word.substr(Name.size() + 1), Into);
    return;
  }
  throw Problem("unknown option " + inQuotes(Name) +
                "; see 'cuint rehearse --help'");
}

} // namespace

std::optional<Request> parseRehearse(const Strings &Words) {
  Request Asked;
  auto Word = Words.begin();
  for (; Word != Words.end() && *Word != "--"; ++Word) {
    if (*Word == "--help" || *Word == "-h")
      return std::nullopt;
    if (Word->empty() || Word->front() != '-')
      throw Problem("put '--' before the command, as in 'cuint rehearse -- " +
                    *Word + "'");
    parseOption(*Word, Asked);
  }
  if (Words.end() - Word < 2)
    throw Problem("no command is given; see 'cuint rehearse --help'");
  Asked.Command.assign(Word + 1, Words.end());
  Asked.Stop = findStopSignal();
  return Asked;
}

const char *rehearseHelp() {
  return R"(usage: cuint rehearse [OPTIONS] -- COMMAND [ARGS...]

Runs a short job undisturbed, then stopped, then killed, and reports whether it
kept its progress and whether its output matched. Give it an input that takes a
few seconds. Your own CUINT_DIR is not used.

  --ignore=REGEX  leave lines that match, as for grep -E, out of the comparison
  --file=PATH     compare this output file as well as standard output
  --stops=N       stop the job N times, and kill it N times (default: 3)
  --dir=DIR       make the temporary checkpoint directory in DIR
                  (default: $TMPDIR, or /tmp)

--ignore and --file can be repeated.

Exit status: 0 if progress was kept and the output matched, 1 if not, and 2 if
the rehearsal could not tell or the command line is wrong.
)";
}

} // namespace cuint::tool
