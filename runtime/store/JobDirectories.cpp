#include "store/JobDirectories.h"

#include "store/FileSystem.h"
#include "support/Digest.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <unistd.h>

namespace cuint {

static constexpr std::string_view JobPrefix = "job-";

std::string jobDirectory(const std::string &Root, unsigned Number) {
  return Number == 0
             ? Root
             : Root + "/" + std::string(JobPrefix) + std::to_string(Number);
}

std::vector<std::string> jobDirectoriesIn(const std::string &Root) {
  std::set<unsigned> Numbers{0};
  for (const std::string &Name : visitDirectory(Root)->list())
    if (Name.size() > JobPrefix.size())
      if (const unsigned Number =
              std::strtoul(&Name[JobPrefix.size()], nullptr, 10);
          Root + "/" + Name == jobDirectory(Root, Number) &&
          access((Root + "/" + Name + "/" + CommandsName).c_str(), F_OK) == 0)
        Numbers.insert(Number);
  std::vector<std::string> Directories;
  Directories.reserve(Numbers.size());
  for (const unsigned Number : Numbers)
    Directories.push_back(jobDirectory(Root, Number));
  return Directories;
}

std::string commandLineOf(const std::string &Words) {
  constexpr size_t MostShown = 200;
  std::string Shown = Words.substr(0, std::min(Words.size() - 1, MostShown));
  std::replace_if(
      Shown.begin(), Shown.end(), [](unsigned char Each) { return Each < ' '; },
      ' ');
  return std::to_string(digestOf(Words).Low) + " " + Shown + "\n";
}

std::string commandIn(const std::string &Directory) {
  std::string Line;
  std::getline(std::ifstream(Directory + "/" + CommandsName), Line);
  return Line.substr(Line.find(' ') + 1);
}

} // namespace cuint
