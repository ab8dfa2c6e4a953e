#include "process/EarlyInputs.h"

#include "process/ProcFiles.h"
#include "support/Algorithms.h"
#include "support/Clock.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace cuint {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t MostScriptBytes = 4 << 20;

/// Returns what could be a path: each text in quotes, and each word.
std::set<std::string> namesIn(const std::string &Text) {
  std::set<std::string> Names;
  for (const char *Separators : {"\"'\n", "\"'`\n\r\t =,:;()[]{}<>|&#"})
    for (size_t Start = 0, End = 0; Start < Text.size(); Start = End + 1) {
      End = std::min(Text.find_first_of(Separators, Start), Text.size());
      if (End != Start && End - Start < PATH_MAX)
        Names.insert(Text.substr(Start, End - Start));
    }
  return Names;
}

/// The paths that a name stands for: "a.b" may import a/__init__.py and a/b.py.
std::vector<std::string> pathsFor(const std::string &Name) {
  std::vector<std::string> Paths{Name};
  if (Name.find_first_of("/ ") != std::string::npos)
    return Paths;
  std::string Module;
  for (const std::string &Part : partsOf(Name, '.'))
    if (!Part.empty()) {
      Module += (Module.empty() ? "" : "/") + Part;
      for (const char *Ending : {".py", "/__init__.py", "/__main__.py"})
        Paths.push_back(Module + Ending);
    }
  return Paths;
}

class Search {
public:
  /// IsGiven: Text is on the command line, so that it may name a script in any
  /// language.
  void follow(const std::string &Text, const fs::path &Beside, bool IsGiven) {
    std::set<fs::path> Places = Roots;
    Places.insert(Beside);
    for (const std::string &Name : namesIn(Text)) {
      if (std::getenv(Name.c_str()) || allOf(Name, [](unsigned char Each) {
            return std::isupper(Each) || std::isdigit(Each) || Each == '_';
          }))
        Variables.insert(Name);
      for (const std::string &Path : pathsFor(Name))
        for (const fs::path &Place : Places)
          visit((Place / Path).lexically_normal(), IsGiven);
    }
  }
  void addRoot(const fs::path &Place) { Roots.insert(Place); }
  EarlyInputs found() const {
    return {{Found.begin(), Found.end()}, {Variables.begin(), Variables.end()}};
  }

private:
  void visit(const fs::path &Path, bool IsGiven) {
    std::error_code Error;
    const uintmax_t Size = fs::file_size(Path, Error);
    if (Error || startsWithAny(Path.native(), {"/proc/", "/sys/", "/dev/"}) ||
        !Found.insert(Path).second || Size > MostScriptBytes ||
        !(IsGiven || Path.extension() == ".py"))
      return;
    const std::string Text = contentsOfFile(Path);
    if (Text.find('\0') != std::string::npos)
      return;
    if (IsGiven)
      addRoot(Path.parent_path());
    follow(Text, Path.parent_path(), false);
  }

  std::set<fs::path> Roots;
  std::set<std::string> Found;
  std::set<std::string> Variables;
};

} // namespace

EarlyInputs findEarlyInputs() {
  std::error_code Ignored;
  const fs::path Here = fs::current_path(Ignored);
  Search All;
  All.addRoot(Here);
  if (const char *const Extra = std::getenv("PYTHONPATH"))
    for (const std::string &Place : partsOf(Extra, ':'))
      All.addRoot(Here / Place);
  const std::vector<std::string> Words =
      partsOf(contentsOfFile("/proc/self/cmdline"), '\0');
  for (size_t Index = 1; Index < Words.size(); ++Index)
    All.follow(Words[Index], Here, true);
  return All.found();
}

// Even where the time of access is seldom kept, it is after a change.
std::string findFreshlyRead(uint64_t Date, const std::set<std::string> &Known) {
  // The field counts ticks since the boot.
  const int64_t Started = static_cast<int64_t>(OwnStatus().field(22)) *
                              (NanosPerSecond / sysconf(_SC_CLK_TCK)) +
                          systemTime(CLOCK_REALTIME) -
                          systemTime(CLOCK_BOOTTIME);
  std::error_code Error;
  unsigned Left = 20000;
  for (fs::recursive_directory_iterator
           Each(fs::current_path(Error),
                fs::directory_options::skip_permission_denied, Error),
       End;
       !Error && Each != End && Left-- != 0; Each.increment(Error)) {
    const std::string Name = Each->path().filename();
    if (Name[0] == '.' || startsWithAny(Name, {"__pycache__", "cuint"}) ||
        Each.depth() > 3)
      Each.disable_recursion_pending();
    else if (struct stat File{};
             stat(Each->path().c_str(), &File) == 0 && S_ISREG(File.st_mode) &&
             static_cast<uint64_t>(nanosOf(File.st_ctim)) > Date &&
             nanosOf(File.st_atim) > std::max(Started, nanosOf(File.st_mtim)) &&
             Known.count(Each->path()) == 0)
      return Each->path();
  }
  return "";
}

} // namespace cuint
