#include "JobFiles.h"

#include "Text.h"
#include "files/EarlierRuns.h"

namespace cuint::tool {
namespace {

constexpr const char *RegularFile = "(a file)";

std::string kindOf(const std::string &Path) {
  switch (std::error_code Missing;
          std::filesystem::symlink_status(Path, Missing).type()) {
  case std::filesystem::file_type::not_found:
    return NoFile;
  case std::filesystem::file_type::regular:
    return RegularFile;
  case std::filesystem::file_type::directory:
    return "(a directory)";
  case std::filesystem::file_type::symlink:
    return "(a link to " + printable(std::filesystem::read_symlink(Path)) + ")";
  default:
    return "(a special file)";
  }
}

} // namespace

Strings JobFiles::histories() const {
  // Each is named by the time at which its process ended.
  std::map<uint64_t, std::string, std::greater<>> ByTime;
  for (const auto &Entry :
       std::filesystem::directory_iterator(Runs.historyDirectory()))
    ByTime[std::strtoull(Entry.path().filename().c_str(), nullptr, 10)] =
        Entry.path();
  Strings All;
  for (const auto &[Time, Path] : ByTime)
    All.push_back(Path);
  return All;
}

std::set<std::string> JobFiles::changedPaths() const {
  std::set<std::string> Paths;
  for (const std::string &Each : histories())
    Paths.merge(pathsInHistory(Each));
  return Paths;
}

bool JobFiles::takeReference() {
  bool HasLines = false;
  for (const std::string &Path : changedPaths()) {
    const Reference &Kept = References[Path] = {kindOf(Path), Runs.newPath()};
    if (Kept.Kind == RegularFile) {
      std::filesystem::copy_file(Path, Kept.Copy);
      HasLines |= hasLines(Kept.Copy, Filter);
    }
  }
  return HasLines;
}

FileDifferences JobFiles::compare() const {
  std::map<std::string, Reference> Expected = References;
  for (const std::string &Path : changedPaths())
    Expected.emplace(Path, Reference{NoFile, ""});
  FileDifferences Found;
  for (const auto &[Path, Wanted] : Expected) {
    const std::string Name =
        inQuotes(std::filesystem::path(Path)
                     .lexically_proximate(std::filesystem::current_path())
                     .string());
    if (const std::string Kind = kindOf(Path); Kind != Wanted.Kind)
      Found[Path] = {Name, Wanted.Kind, Kind};
    else if (auto Mismatch = Kind == RegularFile
                                 ? compareFiles(Wanted.Copy, Path, Name, Filter)
                                 : std::nullopt)
      Found[Path] = *Mismatch;
  }
  return Found;
}

void JobFiles::putBack() const {
  for (const std::string &Each : histories())
    undoHistory(Each);
}

} // namespace cuint::tool
