#include "files/PathResolver.h"

#include "files/Disk.h"
#include "support/Algorithms.h"

#include <array>
#include <climits>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

namespace cuint {

static std::string realPathOf(const char *Path) {
  std::array<char, PATH_MAX> Text;
  return Path && realpath(Path, Text.data()) ? Text.data() : "";
}

PathResolver::PathResolver(std::string Base, const std::string &Own)
    : Within(std::move(Base) + "/") {
  Private.push_back(realPathOf(Own.c_str()) + "/cuint.");
  if (const std::string Cache = realPathOf(std::getenv("CUDA_CACHE_PATH"));
      !Cache.empty() && !startsWithAny(Within, {Cache + "/"}))
    Private.push_back(Cache + "/");
  // Open MPI keeps files of its own in the directory of its session.
  if (const char *const OfLauncher = std::getenv("OMPI_FILE_LOCATION"))
    if (const std::string Session =
            realPathOf(parentOf(parentOf(OfLauncher)).c_str());
        Session.size() > 1 && !startsWithAny(Within, {Session + "/"}))
      Private.push_back(Session + "/");
  const std::string Home = realPathOf(std::getenv("HOME"));
  Private.push_back(Home + "/.nv");
  UserCache = Home + "/.cache/";
}

// Caches are shared with other jobs, and change no result. What lies directly
// in /dev/shm is shared memory.
bool PathResolver::isLeftOut(std::string_view Path) const {
  if (anyOf(Private,
            [&](const std::string &Each) {
              return startsWithAny(Path, {Each});
            }) ||
      Path.find("/__pycache__") != std::string_view::npos)
    return true;
  if (startsWithAny(Path, {Within}))
    return false;
  if (const std::string_view Memory = "/dev/shm/";
      startsWithAny(Path, {Memory}))
    return Path.find('/', Memory.size()) == std::string_view::npos;
  return startsWithAny(Path, {"/dev/", "/proc/", "/sys/", UserCache});
}

std::string PathResolver::resolve(int At, std::string_view Path) {
  Path = Path.substr(0, Path.find_last_not_of('/') + 1);
  const size_t NameStart = Path.rfind('/') + 1;
  const std::string_view Name = Path.substr(NameStart);
  if (Name.empty() || Name == "." || Name == "..")
    return "";
  std::string Whole;
  if (std::array<char, PATH_MAX> Text; Path[0] != '/' && At != AT_FDCWD)
    Whole = targetOf(pathOfDescriptor(At));
  else if (Path[0] != '/' && getcwd(Text.data(), Text.size()))
    Whole = Text.data();
  if (Whole.empty() && Path[0] != '/')
    return "";
  if (NameStart != 0) {
    Whole.append("/").append(Path.substr(0, NameStart));
    std::string &Real = Directories[Whole];
    if (Real.empty())
      Real = realPathOf(Whole.c_str());
    if (Whole = Real; Whole.empty())
      return "";
  }
  Whole.append(Whole == "/" ? "" : "/").append(Name);
  return isLeftOut(Whole) ? "" : Whole;
}

} // namespace cuint
