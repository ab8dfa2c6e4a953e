// Only this file includes CLI11, which is slow to compile.
#include "CommandLine.h"

#include "Text.h"
#include "support/Options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

namespace cuint::tool {
namespace {

constexpr unsigned MaxStops = 1000;

struct DirectoryCommand {
  const char *Name;
  const char *Summary;
  /// When the exit status is 0, and when 1.
  const char *Statuses = "0 once that is done, and 1 if it is not";
};

constexpr std::array<DirectoryCommand, 8> DirectoryCommands{{
    {"status", "show a job and how far its kernel is",
     "0 if the job is running, and 1 if not. --watch looks each second\n"
     "until it is gone, and gives 0 if it has finished"},
    {"inspect", "show what a checkpoint holds, and how it resumes",
     "0 if there is one, and 1 if not"},
    {"verify", "check every byte of a checkpoint",
     "0 if all is good, and 1 if it is damaged or missing"},
    {"snapshot", "save a checkpoint now"},
    {"stop", "save a checkpoint, and end the job"},
    {"pause", "leave the GPU's cores to others"},
    {"park", "pause, and hand the GPU and its memory back"},
    {"continue", "go on after a pause or parking"},
}};

constexpr const char *RehearseIntroduction =
    R"(usage: cuint rehearse [OPTIONS] -- COMMAND [ARGS...]

Runs a short job undisturbed, then stopped, then killed, and reports whether it
kept its progress and whether its output matched. Give it an input that takes a
few seconds. Your own CUINT_DIR is not used.
)";

constexpr const char *RehearseFooter = R"(--ignore and --file can be repeated.

Exit status: 0 if progress was kept and the output matched, 1 if not, and 2 if
the rehearsal could not tell or the command line is wrong.
)";

std::string helpRow(std::string Name, size_t Width, const std::string &Text) {
  Name.resize(Width, ' ');
  return "  " + Name + Text + "\n";
}

/// Lays out the help of a command, since CLI11's layout differs by release.
std::string helpOf(const CLI::App &Command, const std::string &Introduction) {
  std::string Rows;
  for (const CLI::App *Each : Command.get_subcommands({}))
    Rows += helpRow(Each->get_name(), 10, Each->get_description());
  for (const CLI::Option *Each : Command.get_options()) {
    const std::string Value = Each->get_type_name();
    if (!Each->get_description().empty())
      Rows += helpRow(Each->get_name() + (Value.empty() ? "" : "=" + Value), 16,
                      Each->get_description());
  }
  return Introduction + (Rows.empty() ? "" : "\n" + Rows) + "\n" +
         Command.get_footer();
}

std::string introductionOf(const CLI::App &Command) {
  if (!Command.get_parent())
    return "usage: cuint SUBCOMMAND [OPTIONS] DIR\n"
           "       cuint rehearse [OPTIONS] -- COMMAND [ARGS...]\n"
           "       cuint --help | --version\n";
  if (Command.get_name() == "rehearse")
    return RehearseIntroduction;
  std::string Usage = "usage: cuint " + Command.get_name();
  for (const CLI::Option *Each : Command.get_options())
    if (!Each->get_description().empty())
      Usage += " [" + Each->get_name() + "]";
  return Usage +
         " DIR\n\nWith DIR the job's CUINT_DIR: " + Command.get_description() +
         ".\n";
}

std::string seeHelp(const CLI::App &Command) {
  return "; see 'cuint " +
         (Command.get_parent() ? Command.get_name() + " " : "") + "--help'";
}

void declareCommands(CLI::App &Tool) {
  // Subcommands inherit these settings. Words that CLI11 does not know are
  // left to operandsOf(), whose messages say what to do.
  Tool.allow_extras()->require_subcommand(0, 1);
  Tool.set_help_flag("-h,--help", "");
  Tool.set_version_flag("--version", std::string())->description("");
  Tool.footer("'cuint SUBCOMMAND --help' tells more.\n");

  for (const DirectoryCommand &Each : DirectoryCommands)
    Tool.add_subcommand(Each.Name, Each.Summary)
        ->footer(std::string("Exit status: ") + Each.Statuses +
                 ".\nIt is 2 if cuint cannot tell, or the command line is "
                 "wrong.\n");
  for (const char *Name : {"status", "inspect", "verify"})
    Tool.get_subcommand(Name)->add_flag("--json", "print one line of JSON");
  Tool.get_subcommand("status")->add_flag("--watch", "look again each second");

  CLI::App *const Rehearse = Tool.add_subcommand(
      "rehearse", "stop and kill a short job, and report whether it resumes");
  Rehearse->footer(RehearseFooter);
  // An option that is bound to a vector would read the pattern [a,b] as a list.
  const auto Add = [&](const char *Name, const char *Value, const char *Text) {
    Rehearse->add_option(Name)->type_name(Value)->description(Text)->take_all();
  };
  Add("--ignore", "REGEX",
      "leave lines that match, as for grep -E, out of the comparison");
  Add("--file", "PATH", "also compare this file, which another program writes");
  Add("--stops", "N", "stop the job N times, and kill it N times (default: 3)");
  Add("--dir", "DIR",
      "make the temporary checkpoint directory in DIR\n"
      "                  (default: $TMPDIR, or /tmp)");
}

/// Returns the words of Command that are not options. Throws Problem for an
/// unknown option.
Strings operandsOf(const CLI::App &Command) {
  Strings Words = Command.remaining();
  for (const std::string &Word : Words)
    if (!Word.empty() && Word.front() == '-')
      throw Problem("unknown option " +
                    inQuotes(Word.substr(0, Word.find('='))) +
                    seeHelp(Command));
  return Words;
}

/// Refuses "--name=", for which CLI11 would take the next word as the value.
void requireValue(const std::string &Word) {
  if (Word.rfind("--", 0) == 0 && Word.find('=') == Word.size() - 1)
    throw Problem(Word.substr(0, Word.size() - 1) + " needs a value after '='");
}

NamedSignal findStopSignal() {
  const char *Setting = std::getenv("CUINT_SIGNALS");
  std::string Word = Setting && *Setting ? Setting : "TERM";
  Word.erase(0, Word.find_first_not_of(", "));
  if (const std::optional<int> Number =
          stopSignalNamed(Word.substr(0, Word.find_first_of(", "))))
    return {*Number, signalName(*Number)};
  throw Problem("CUINT_SIGNALS=" + std::string(Setting) +
                " does not begin with a signal that can stop a job");
}

unsigned parseStops(const std::string &Text) {
  unsigned Stops = 0;
  const char *End = Text.data() + Text.size();
  const auto [Stop, Error] = std::from_chars(Text.data(), End, Stops);
  if (Error != std::errc() || Stop != End || Stops < 1 || Stops > MaxStops)
    throw Problem("--stops=" + Text + " is not valid; use a number from 1 to " +
                  std::to_string(MaxStops));
  return Stops;
}

Request rehearsalRequest(const CLI::App &Command, Strings AfterDashes) {
  if (const Strings Early = operandsOf(Command); !Early.empty())
    throw Problem("put '--' before the command, as in 'cuint rehearse -- " +
                  Early.front() + "'");
  if (AfterDashes.empty())
    throw Problem("no command is given" + seeHelp(Command));
  Request Asked;
  Asked.Command = std::move(AfterDashes);
  Asked.Ignored = Command["--ignore"]->results();
  Asked.Files = Command["--file"]->results();
  for (const std::string &Text : Command["--dir"]->results())
    Asked.Directory = Text;
  for (const std::string &Text : Command["--stops"]->results())
    Asked.Stops = parseStops(Text);
  Asked.Stop = findStopSignal();
  return Asked;
}

DirectoryRequest directoryRequest(const CLI::App &Command,
                                  const Strings &AfterDashes) {
  Strings Names = operandsOf(Command);
  Names.insert(Names.end(), AfterDashes.begin(), AfterDashes.end());
  if (Names.size() != 1)
    throw Problem("name one directory, the job's CUINT_DIR" + seeHelp(Command));
  const auto Has = [&](const char *Name) {
    const CLI::Option *Flag = Command.get_option_no_throw(Name);
    return Flag != nullptr && Flag->as<bool>();
  };
  return {Command.get_name(), Names.front(), Has("--json"), Has("--watch")};
}

} // namespace

std::variant<HelpRequest, Request, DirectoryRequest>
parseCommandLine(const Strings &Words) {
  CLI::App Tool;
  declareCommands(Tool);
  const auto Chosen = [&]() -> const CLI::App & {
    return Tool.get_subcommands().empty() ? Tool : *Tool.get_subcommands()[0];
  };
  // CLI11 does not tell the words after "--" from the operands before it.
  const auto Dashes = std::find(Words.begin(), Words.end(), "--");
  const Strings AfterDashes(Dashes == Words.end() ? Dashes : Dashes + 1,
                            Words.end());
  std::for_each(Words.begin(), Dashes, requireValue);
  try {
    // CLI11 takes the words last first.
    Tool.parse(Strings(std::make_reverse_iterator(Dashes), Words.rend()));
  } catch (const CLI::CallForHelp &) {
    return HelpRequest{helpOf(Chosen(), introductionOf(Chosen()))};
  } catch (const CLI::CallForVersion &) {
    return HelpRequest{"cuint " CUINT_VERSION "\n"};
  } catch (const CLI::ParseError &Error) {
    throw Problem(Error.what() + seeHelp(Chosen()));
  }
  if (const Strings Unknown = Tool.remaining(); !Unknown.empty())
    throw Problem("unknown subcommand " + inQuotes(Unknown.front()) +
                  seeHelp(Tool));
  if (&Chosen() == &Tool)
    throw Problem("no subcommand is given" + seeHelp(Tool));
  if (Chosen().get_name() == "rehearse")
    return rehearsalRequest(Chosen(), AfterDashes);
  return directoryRequest(Chosen(), AfterDashes);
}

} // namespace cuint::tool
