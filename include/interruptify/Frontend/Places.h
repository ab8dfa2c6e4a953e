// Names for pieces of source text that mean the same to Clang and to nvcc,
// whose columns differ once macros are expanded.
#ifndef INTERRUPTIFY_FRONTEND_PLACES_H
#define INTERRUPTIFY_FRONTEND_PLACES_H

#include "llvm/ADT/StringRef.h"

#include <map>
#include <string>
#include <vector>

namespace interruptify {

/// A line as the preprocessor numbers it: #line counts, and all of a macro's
/// expansion is where the macro is used.
struct TextLine {
  /// A real path, if there is such a file.
  std::string File;
  unsigned Number = 0;
};

inline bool operator<(const TextLine &A, const TextLine &B) {
  return A.Number != B.Number ? A.Number < B.Number : A.File < B.File;
}

/// A stretch of one line, whose code is compiled either all or not at all. A
/// new one starts after `;`, `{`, `}`, `else` and `if constexpr (...)`.
struct TextPlace {
  TextLine Line;
  /// Counts from 0 on each line.
  unsigned Part = 0;
};

/// The user's code as one compiler has seen it, after preprocessing.
class Transcript {
public:
  struct LineFacts {
    /// Indices of places(). A header that is read twice has them twice.
    std::vector<unsigned> Places;
    /// Its identifiers, but for the names of attributes.
    std::vector<std::string> Words;
  };

  /// Relative file names start at Directory, or else in the working directory.
  explicit Transcript(std::string Directory = "")
      : Start(std::move(Directory)) {}

  /// Takes the next token, and returns the index of its place. Word is its
  /// spelling if it is an identifier, a keyword or a sign, and else empty.
  unsigned add(llvm::StringRef File, unsigned Line, llvm::StringRef Word);

  /// The name that a TextLine has for File.
  const std::string &pathOf(llvm::StringRef File);

  /// In the order of the tokens.
  const std::vector<TextPlace> &places() const { return Places; }
  /// Null if the line has no tokens.
  const LineFacts *find(const TextLine &Line) const;

private:
  bool endsPlace(llvm::StringRef Word);

  std::string Start;
  std::map<std::string, std::string, std::less<>> Paths;
  std::vector<TextPlace> Places;
  std::map<TextLine, LineFacts> Lines;

  std::string Previous;
  bool PlaceHasEnded = false;
  bool InAttribute = false;
  unsigned Parentheses = 0;
  /// The depth of parentheses outside each open `if constexpr (`.
  std::vector<unsigned> Conditions;
};

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_PLACES_H
