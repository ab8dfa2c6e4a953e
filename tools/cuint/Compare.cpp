#include "Compare.h"

#include "Text.h"

#include <algorithm>
#include <array>
#include <fstream>

namespace cuint::tool {
namespace {

struct Line {
  /// The line's text, with its newline if it has one.
  std::string Text;
  size_t Number = 0;
};

class LineReader {
public:
  LineReader(const std::string &Path, const LineFilter &Filter)
      : File(Path), Filter(Filter) {
    if (!File)
      throw systemProblem("read " + inQuotes(Path));
  }

  /// The next line that counts, which lasts until the next call; or null.
  const Line *next() {
    while (std::getline(File, Current.Text)) {
      ++Current.Number;
      if (Filter.ignores(Current.Text))
        continue;
      if (!File.eof())
        Current.Text += '\n';
      return &Current;
    }
    return nullptr;
  }

private:
  std::ifstream File;
  const LineFilter &Filter;
  Line Current;
};

template <typename Iterator>
size_t commonLength(Iterator A, Iterator EndA, Iterator B, Iterator EndB) {
  return std::mismatch(A, EndA, B, EndB).first - A;
}

/// Describes how two lines differ. A null line is one that is missing.
Difference differ(const Line *Expected, const Line *Found,
                  const std::string &Name) {
  const size_t Focus =
      Expected && Found
          ? commonLength(Expected->Text.begin(), Expected->Text.end(),
                         Found->Text.begin(), Found->Text.end())
          : 0;
  const auto Show = [&](const Line *Each) -> std::string {
    if (!Each)
      return "(nothing)";
    return excerpt(Each->Text, Focus) +
           (Each->Text.back() == '\n' ? "" : " (no newline)");
  };
  return {(Expected ? "line " + std::to_string(Expected->Number) : "the end") +
              " of " + Name,
          Show(Expected), Show(Found), Found != nullptr};
}

} // namespace

LineFilter::Pattern::Pattern(const std::string &Source) {
  if (const int Error =
          regcomp(&Compiled, Source.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> Reason{};
    regerror(Error, &Compiled, Reason.data(), Reason.size());
    throw Problem("--ignore=" + Source + " is not valid: " + Reason.data());
  }
}

LineFilter::LineFilter(const Strings &Sources)
    : Patterns(Sources.begin(), Sources.end()) {}

bool LineFilter::ignores(const std::string &Text) const {
  return std::any_of(
      Patterns.begin(), Patterns.end(), [&](const Pattern &Each) {
        return regexec(&Each.Compiled, Text.c_str(), 0, nullptr, 0) == 0;
      });
}

bool hasLines(const std::string &Path, const LineFilter &Filter) {
  LineReader Reader(Path, Filter);
  while (const Line *Each = Reader.next())
    if (Each->Text != "\n")
      return true;
  return false;
}

std::optional<Difference> compareFiles(const std::string &Reference,
                                       const std::string &Path,
                                       const std::string &Name,
                                       const LineFilter &Filter) {
  LineReader Wanted(Reference, Filter);
  LineReader Written(Path, Filter);
  for (;;) {
    const Line *Expected = Wanted.next();
    const Line *Found = Written.next();
    if (!Expected && !Found)
      return std::nullopt;
    if (!Expected || !Found || Expected->Text != Found->Text)
      return differ(Expected, Found, Name);
  }
}

} // namespace cuint::tool
