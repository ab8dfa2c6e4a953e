#include "files/SetUpNames.h"

#include "files/Disk.h"
#include "files/EarlierRuns.h"
#include "files/PathCalls.h"
#include "support/Algorithms.h"

#include <cstdio>
#include <fcntl.h>

namespace cuint {

std::vector<std::string> pathsMadeBy(FileHistory &History) {
  constexpr size_t MostPaths = 1000;
  std::vector<std::string> Made;
  for (const auto &[Name, Path] : History.paths())
    if (Path.Now.Mode != 0 && entryAt(Path, FirstEpoch).Mode == 0)
      Made.push_back(Name);
  std::sort(Made.begin(), Made.end());
  Made.resize(std::min(Made.size(), MostPaths));
  return Made;
}

NewNames pairNames(const std::vector<std::string> &Saved,
                   const std::vector<std::string> &Own) {
  std::vector<std::string> Old;
  std::vector<std::string> New;
  std::set_difference(Saved.begin(), Saved.end(), Own.begin(), Own.end(),
                      std::back_inserter(Old));
  std::set_difference(Own.begin(), Own.end(), Saved.begin(), Saved.end(),
                      std::back_inserter(New));
  NewNames Names;
  for (size_t Index = 0; Old.size() == New.size() && Index < Old.size();
       ++Index)
    Names.Pairs.emplace_back(Old[Index], New[Index]);
  if (Old.size() != New.size())
    Names.Unpaired.insert(New.begin(), New.end());
  if (!Old.empty() && !Names.Unpaired.empty())
    warn("the set-up has made " + describePaths(New) +
         ", and that of the saved run " + describePaths(Old) +
         ". Those keep what was written before the mark");
  return Names;
}

void giveNewNames(FileTracker &Files, const NewNames &Names,
                  std::vector<FileOffset> &Offsets) {
  FileHistory &History = Files.history();
  PathCalls Calls(Files, parentOf(Files.stash().directory()));
  std::map<std::string, std::string> Moved;
  for (const auto &[Old, New] : Names.Pairs) {
    // Its directory may have been renamed already.
    const auto Parent = Moved.find(parentOf(History.absolute(Old)));
    const std::string From = Parent == Moved.end()
                                 ? History.absolute(Old)
                                 : Parent->second + Old.substr(Old.rfind('/'));
    const std::string To = Moved[History.absolute(Old)] = History.absolute(New);
    if (From != To && statusOf(From) && !statusOf(To))
      require(Calls.rename({AT_FDCWD, From.c_str()}, {AT_FDCWD, To.c_str()}, 0,
                           SystemCall(SYS_renameat, AT_FDCWD, From.c_str(),
                                      AT_FDCWD, To.c_str()))
                      .value_or(0) == 0,
              "rename", From);
    for (FileOffset &Each : Offsets)
      if (Each.Path == Old)
        Each.Path = New;
  }
  History.tidy();
}

} // namespace cuint
