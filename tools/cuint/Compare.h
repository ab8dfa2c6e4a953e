// Compares a job's output with an undisturbed run's.
#ifndef CUINT_TOOL_COMPARE_H
#define CUINT_TOOL_COMPARE_H

#include "CommandLine.h"

#include <list>
#include <regex.h>

namespace cuint::tool {

/// The patterns of --ignore.
class LineFilter {
public:
  explicit LineFilter(const Strings &Sources);

  bool ignores(const std::string &Text) const;

private:
  // std::regex overflows the stack on long lines.
  struct Pattern {
    explicit Pattern(const std::string &Source);
    Pattern(const Pattern &) = delete;
    Pattern &operator=(const Pattern &) = delete;
    ~Pattern() { regfree(&Compiled); }
    regex_t Compiled{};
  };
  std::list<Pattern> Patterns;
};

struct Difference {
  /// Where the difference is, such as "line 7 of standard output".
  std::string Where;
  /// The expected and the found text, ready to be shown.
  std::string Expected;
  std::string Found;
  /// Whether two lines differ, which --ignore could mend.
  bool IsInText = false;
};

/// Whether the filter leaves anything of the file.
bool hasLines(const std::string &Path, const LineFilter &Filter);

/// Compares a file with its reference. Name is what the user calls the file.
std::optional<Difference> compareFiles(const std::string &Reference,
                                       const std::string &Path,
                                       const std::string &Name,
                                       const LineFilter &Filter);

} // namespace cuint::tool

#endif // CUINT_TOOL_COMPARE_H
