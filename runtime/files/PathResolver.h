// Gives each path that the program names the one form by which it is recorded.
#ifndef CUINT_FILES_PATHRESOLVER_H
#define CUINT_FILES_PATHRESOLVER_H

#include <string>
#include <unordered_map>
#include <vector>

namespace cuint {

class PathResolver {
public:
  /// Base is the job's working directory, and Own the directory of its
  /// checkpoint.
  PathResolver(std::string Base, const std::string &Own);

  /// Returns the absolute path, with all links followed but one at its end. At
  /// is as for openat(). Returns "" for a path that is not to be rolled back,
  /// or whose directory does not exist.
  std::string resolve(int At, std::string_view Path);
  /// Directories or links may have changed.
  void forget() { Directories.clear(); }

  /// Whether an absolute Path without links is one that is not rolled back.
  bool isLeftOut(std::string_view Path) const;

private:
  const std::string Within;
  /// Paths that begin with one of these are left out, even in the working
  /// directory.
  std::vector<std::string> Private;
  std::string UserCache;
  std::unordered_map<std::string, std::string> Directories;
};

} // namespace cuint

#endif // CUINT_FILES_PATHRESOLVER_H
