// The files that a rehearsed job changes, as its runtime has recorded them.
#ifndef CUINT_TOOL_JOBFILES_H
#define CUINT_TOOL_JOBFILES_H

#include "Compare.h"
#include "Runner.h"

#include <map>
#include <set>

namespace cuint::tool {

/// Differences, by the absolute path of the file that has each.
using FileDifferences = std::map<std::string, Difference>;

/// What a difference shows in place of a file that is not there.
inline constexpr const char *NoFile = "(no such file)";

class JobFiles {
public:
  JobFiles(Runner &Owner, const LineFilter &Lines)
      : Runs(Owner), Filter(Lines) {}

  /// Keeps a copy of what the last job has left, as the reference. Returns
  /// whether that has anything to compare.
  bool takeReference();
  /// Compares what the last job has left with the reference.
  FileDifferences compare() const;
  /// Puts the files back as the last job found them.
  void putBack() const;

private:
  /// Returns the directories of the last job's records, the latest first.
  Strings histories() const;
  std::set<std::string> changedPaths() const;

  Runner &Runs;
  const LineFilter &Filter;
  /// The path of each file's copy, or what else is there.
  struct Reference {
    std::string Kind;
    std::string Copy;
  };
  std::map<std::string, Reference> References;
};

} // namespace cuint::tool

#endif // CUINT_TOOL_JOBFILES_H
