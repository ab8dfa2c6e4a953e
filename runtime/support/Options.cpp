#include "support/Options.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <clocale>
#include <cmath>
#include <numeric>

namespace cuint {
namespace {

using std::string_view;

template <typename T> struct Choice {
  string_view Name;
  T Value;
};

// The signals that a process can catch, and that no fault of its own raises.
constexpr std::array<Choice<int>, 11> StopSignals{{{"HUP", SIGHUP},
                                                   {"INT", SIGINT},
                                                   {"QUIT", SIGQUIT},
                                                   {"USR1", SIGUSR1},
                                                   {"USR2", SIGUSR2},
                                                   {"ALRM", SIGALRM},
                                                   {"TERM", SIGTERM},
                                                   {"TSTP", SIGTSTP},
                                                   {"URG", SIGURG},
                                                   {"XCPU", SIGXCPU},
                                                   {"PWR", SIGPWR}}};

bool sameWord(string_view A, string_view B) {
  return std::equal(A.begin(), A.end(), B.begin(), B.end(),
                    [](unsigned char X, unsigned char Y) {
                      return std::tolower(X) == std::tolower(Y);
                    });
}

template <typename T>
bool choose(string_view Text, T &Value,
            std::initializer_list<Choice<T>> Choices) {
  for (const Choice<T> &Candidate : Choices)
    if (sameWord(Text, Candidate.Name)) {
      Value = Candidate.Value;
      return true;
    }
  return false;
}

bool parseInteger(string_view Text, int &Value) {
  const auto [Stop, Error] =
      std::from_chars(Text.data(), Text.data() + Text.size(), Value);
  return Error == std::errc() && Text.substr(Stop - Text.data()).empty();
}

/// Takes a number that is not negative off the start of Text, whatever the
/// program's locale.
bool takeNumber(string_view &Text, double &Number) {
  static const locale_t Plain = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string Digits(
      Text.substr(0, Text.find_first_not_of("0123456789.eE+-")));
  char *Stop = nullptr;
  Number = strtod_l(Digits.c_str(), &Stop, Plain);
  Text.remove_prefix(Stop - Digits.c_str());
  return Stop != Digits.c_str() && Digits[0] != '+' && Number >= 0;
}

bool parseDuration(string_view Text, Duration &Value) {
  constexpr double OneYear = 365 * 24 * 3600.0;
  double Number = 0;
  double Unit = 0;
  if (!takeNumber(Text, Number) ||
      !choose(Text, Unit,
              {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}}) ||
      Number * Unit > OneYear)
    return false;
  Value = Duration(std::llround(Number * Unit * 1e9));
  return true;
}

template <uint64_t Options::*Field>
bool parseSize(string_view Text, Options &Into) {
  double Number = 0;
  string_view Suffix = Text;
  const bool IsNumber = takeNumber(Suffix, Number);
  int Shift = 0;
  const string_view Rest = Suffix.substr(Suffix.empty() ? 0 : 1);
  if (!IsNumber ||
      !(Rest.empty() || sameWord(Rest, "B") || sameWord(Rest, "iB")) ||
      !choose(Suffix.substr(0, 1), Shift,
              {{"", 0}, {"K", 10}, {"M", 20}, {"G", 30}, {"T", 40}}))
    return false;
  Number = std::ldexp(Number, Shift);
  if (Number > 0x1p50)
    return false;
  Into.*Field = static_cast<uint64_t>(Number);
  return true;
}

bool parseInterval(string_view Text, Options &Into) {
  Into.Interval.reset();
  return sameWord(Text, "off") ||
         (parseDuration(Text, Into.Interval.emplace()) &&
          Into.Interval > Duration::zero());
}

bool parseSignals(string_view Text, Options &Into) {
  Into.Signals.clear();
  while (!Text.empty()) {
    const string_view Word = Text.substr(0, Text.find_first_of(", "));
    Text.remove_prefix(std::min(Word.size() + 1, Text.size()));
    if (Word.empty())
      continue;
    const std::optional<int> Signal = stopSignalNamed(Word);
    if (!Signal)
      return false;
    Into.Signals.insert(*Signal);
  }
  return !Into.Signals.empty();
}

template <bool Options::*Field>
bool parseSwitch(string_view Text, Options &Into) {
  return choose(Text, Into.*Field, {{"0", false}, {"1", true}});
}

struct Setting {
  string_view Name;
  string_view Expected;
  bool (*Parse)(string_view Text, Options &Into);
};

constexpr std::array<Setting, 16> Settings{{
    {"CUINT_DIR", "a directory",
     [](string_view Text, Options &Into) {
       Into.Directory = Text;
       return true;
     }},
    {"CUINT_INTERVAL",
     "'off', or a time above zero and up to a year, such as 0.2, 500ms, 30s, "
     "10m or 1h",
     parseInterval},
    {"CUINT_RESUME", "auto, never, must or force",
     [](string_view Text, Options &Into) {
       return choose(Text, Into.Resume,
                     {{"auto", ResumeMode::Auto},
                      {"never", ResumeMode::Never},
                      {"must", ResumeMode::Must},
                      {"force", ResumeMode::Force}});
     }},
    {"CUINT_WAY", "auto, image or replay",
     [](string_view Text, Options &Into) {
       return choose(Text, Into.Way,
                     {{"auto", ResumeWay::Auto},
                      {"image", ResumeWay::Image},
                      {"replay", ResumeWay::Replay}});
     }},
    {"CUINT_SIGNALS",
     "a comma-separated list out of HUP, INT, QUIT, USR1, USR2, ALRM, TERM, "
     "TSTP, URG, XCPU and PWR",
     parseSignals},
    {"CUINT_EXIT_CODE", "a number from 0 to 255",
     [](string_view Text, Options &Into) {
       return parseInteger(Text, Into.ExitCode) && Into.ExitCode >= 0 &&
              Into.ExitCode <= 255;
     }},
    {"CUINT_LATENCY", "a time of up to a year, such as 0, 100ms or 2s",
     [](string_view Text, Options &Into) {
       return parseDuration(Text, Into.Latency);
     }},
    {"CUINT_JOURNAL_LIMIT", "a size of up to 1024T, such as 500M or 20G",
     parseSize<&Options::JournalLimit>},
    {"CUINT_SPARE_LIMIT", "a size of up to 1024T, such as 0 or 4G",
     parseSize<&Options::SpareLimit>},
    {"CUINT_FILES_LIMIT", "a size of up to 1024T, such as 500M or 20G",
     parseSize<&Options::FilesLimit>},
    {"CUINT_FILES", "0 or 1", parseSwitch<&Options::RollsBackFiles>},
    {"CUINT_OUTPUT", "all or new",
     [](string_view Text, Options &Into) {
       return choose(Text, Into.PrintsOnlyNew, {{"all", false}, {"new", true}});
     }},
    {"CUINT_STRICT", "0 or 1", parseSwitch<&Options::Strict>},
    {"CUINT_KEEP", "0 or 1", parseSwitch<&Options::Keep>},
    {"CUINT_MPI", "0 or 1", parseSwitch<&Options::Mpi>},
    {"CUINT_LOG", "quiet, info or debug",
     [](string_view Text, Options &Into) {
       return choose(Text, Into.Log,
                     {{"quiet", LogLevel::Quiet},
                      {"info", LogLevel::Info},
                      {"debug", LogLevel::Debug}});
     }},
}};

size_t editDistance(string_view A, string_view B) {
  std::vector<size_t> Row(B.size() + 1);
  std::iota(Row.begin(), Row.end(), 0);
  for (size_t I = 0; I < A.size(); ++I) {
    size_t Diagonal = Row[0]++;
    for (size_t J = 0; J < B.size(); ++J) {
      const size_t Replace =
          Diagonal + (sameWord(A.substr(I, 1), B.substr(J, 1)) ? 0 : 1);
      Diagonal = Row[J + 1];
      Row[J + 1] = std::min({Replace, Row[J] + 1, Row[J + 1] + 1});
    }
  }
  return Row.back();
}

std::string explainUnknown(string_view Name) {
  const std::string Message =
      std::string(Name) + " is not a setting and has no effect; ";
  std::string All;
  for (const Setting &Known : Settings) {
    if (editDistance(Name, Known.Name) <= 2 ||
        sameWord(Name.substr(0, Known.Name.size()), Known.Name))
      return Message + "did you mean " + std::string(Known.Name) + "?";
    All += (All.empty() ? "" : ", ") + std::string(Known.Name);
  }
  return Message + "the settings are " + All;
}

} // namespace

ParsedOptions parseOptions(const char *const *Environment) {
  ParsedOptions Parsed;
  for (; Environment && *Environment; ++Environment) {
    const string_view Entry = *Environment;
    const string_view Name = Entry.substr(0, Entry.find('='));
    if (!sameWord(Name.substr(0, 6), "CUINT_") ||
        Entry.size() <= Name.size() + 1)
      continue;
    const auto *Known =
        std::find_if(Settings.begin(), Settings.end(),
                     [&](const Setting &Item) { return Item.Name == Name; });
    if (Known == Settings.end())
      Parsed.UnknownNames.push_back(explainUnknown(Name));
    else if (!Known->Parse(Entry.substr(Name.size() + 1), Parsed.Values))
      Parsed.BadValues.push_back(std::string(Entry) + " is not valid; use " +
                                 std::string(Known->Expected));
  }
  return Parsed;
}

std::optional<int> stopSignalNamed(string_view Word) {
  if (sameWord(Word.substr(0, 3), "SIG"))
    Word.remove_prefix(3);
  for (const auto &[Name, Number] : StopSignals)
    if (sameWord(Word, Name) || Word == std::to_string(Number))
      return Number;
  return std::nullopt;
}

std::string signalName(int Signal) {
  if (Signal == OwnRequest)
    return "cuint_request_stop";
  if (Signal == ToolRequest)
    return "'cuint stop'";
  for (const Choice<int> &Known : StopSignals)
    if (Known.Value == Signal)
      return "SIG" + std::string(Known.Name);
  return "signal " + std::to_string(Signal);
}

} // namespace cuint
