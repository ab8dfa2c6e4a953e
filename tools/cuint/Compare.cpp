#include "Compare.h"

#include "Text.h"

#include <algorithm>
#include <array>
#include <fstream>

namespace cuint::tool {
namespace {

constexpr const char *StandardOutput = "standard output";

struct Line {
  /// The line's text, with its newline if it has one.
  std::string Text;
  size_t Number = 0;

  bool operator==(const Line &Other) const { return Text == Other.Text; }
};

using Lines = std::vector<Line>;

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

Lines readLines(const std::string &Path, const LineFilter &Filter) {
  Lines All;
  LineReader Reader(Path, Filter);
  while (const Line *Each = Reader.next())
    All.push_back(*Each);
  return All;
}

const Line *lineAt(const Lines &All, size_t Index) {
  return Index < All.size() ? &All[Index] : nullptr;
}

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

/// Pieces the reference together from the attempts, in their order.
class Coverage {
public:
  explicit Coverage(Lines Reference) : Reference(std::move(Reference)) {}

  std::optional<Difference> add(const Lines &Printed, bool IsLast) {
    const size_t Head = agreeing(Printed, 0, 0);
    const size_t Rest = Printed.size() - Head;
    // Lines can repeat, so every place that the rest may have come from is
    // tried. The latest that fits covers the most.
    size_t Best = Head;
    size_t BestLength = 0;
    for (size_t At = std::min(Covered + Head, Reference.size()) + 1;
         At-- > Head;) {
      if (!leavesNoGap(Printed, Head, At))
        continue;
      const size_t Length = agreeing(Printed, Head, At);
      if (Length == Rest && (!IsLast || At + Rest == Reference.size())) {
        Covered = std::max(Covered, At + Rest);
        return std::nullopt;
      }
      if (Length > BestLength) {
        Best = At;
        BestLength = Length;
      }
    }
    if (BestLength == 0)
      return explainJump(Printed, Head);
    return differ(lineAt(Reference, Best + BestLength),
                  lineAt(Printed, Head + BestLength), StandardOutput);
  }

private:
  size_t agreeing(const Lines &Printed, size_t From, size_t At) const {
    return commonLength(Printed.begin() + From, Printed.end(),
                        Reference.begin() + At, Reference.end());
  }

  /// Whether an attempt can have gone on at At after its first Head lines. The
  /// last of those may belong to the stretch, and only look like the beginning.
  bool leavesNoGap(const Lines &Printed, size_t Head, size_t At) const {
    return At == Head || At <= Covered ||
           std::equal(Reference.begin() + Covered, Reference.begin() + At,
                      Printed.begin() + (Head - (At - Covered)));
  }

  /// Describes an attempt that goes wrong just where it leaves the beginning.
  Difference explainJump(const Lines &Printed, size_t Head) const {
    const size_t Rest = Printed.size() - Head;
    const size_t Next = std::max(Head, Covered);
    if (Rest == 0 || std::find(Reference.begin() + Next, Reference.end(),
                               Printed[Head]) != Reference.end())
      return differ(lineAt(Reference, Next), nullptr, StandardOutput);
    // What follows the odd line tells which line it stands for.
    size_t Meant = Head;
    for (size_t At = Head, Longest = 0; At <= Next && At < Reference.size();
         ++At)
      if (const size_t Length = agreeing(Printed, Head + 1, At + 1) +
                                (At + Rest == Reference.size() ? 1 : 0);
          Length > Longest) {
        Meant = At;
        Longest = Length;
      }
    return differ(lineAt(Reference, Meant), &Printed[Head], StandardOutput);
  }

  Lines Reference;
  /// How many of the reference's first lines some attempt has printed.
  size_t Covered = 0;
};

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

std::optional<Difference> compareAttempts(const std::string &Reference,
                                          const Strings &Paths,
                                          const LineFilter &Filter) {
  std::optional<Difference> Whole =
      compareFiles(Reference, Paths.back(), StandardOutput, Filter);
  if (!Whole || Paths.size() == 1)
    return Whole;
  Coverage Pieces(readLines(Reference, Filter));
  for (const std::string &Path : Paths) {
    const bool IsLast = &Path == &Paths.back();
    Lines Printed = readLines(Path, Filter);
    if (!IsLast && !Printed.empty() && Printed.back().Text.back() != '\n')
      Printed.pop_back();
    if (std::optional<Difference> Found = Pieces.add(Printed, IsLast))
      return Found;
  }
  return std::nullopt;
}

} // namespace cuint::tool
