#include "Numbering.h"

#include "clang/Basic/LangOptions.h"
#include "clang/Lex/Lexer.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace clang;

namespace interruptify {
namespace {

/// Undoes the escapes of a file name in a line marker.
std::string unescaped(StringRef Name) {
  std::string Plain;
  while (!Name.empty()) {
    unsigned char Letter = 0;
    if (Name.consume_front("\\") &&
        !Name.take_front(3).getAsInteger(8, Letter)) {
      Plain += static_cast<char>(Letter);
      Name = Name.substr(3);
    } else {
      Plain += Name.take_front();
      Name = Name.substr(1);
    }
  }
  return Plain;
}

class Numberer {
public:
  Numberer(ArrayRef<std::string> Directories, Transcript &Into) : Seen(Into) {
    for (const std::string &Directory : Directories)
      Toolkit.push_back(Seen.pathOf(Directory) + "/");
  }

  std::optional<std::string> number(StringRef Text) {
    LangOptions Language;
    Language.CPlusPlus = Language.CPlusPlus11 = Language.CPlusPlus14 = true;
    Language.LineComment = Language.RawStringLiterals = true;
    Language.DollarIdents = true;
    Lexer Tokens({}, Language, Text.begin(), Text.begin(), Text.end());
    size_t Counted = 0;
    size_t EndOfDirective = 0;
    for (Token Next; Tokens.LexFromRawLexer(Next), Next.isNot(tok::eof);) {
      const size_t At = Tokens.getCurrentBufferOffset() - Next.getLength();
      if (At < EndOfDirective)
        continue;
      const StringRef Passed = Text.slice(std::exchange(Counted, At), At);
      Result += Passed;
      Line += Passed.count('\n');
      if (Next.is(tok::hash) && Next.isAtStartOfLine()) {
        EndOfDirective = Text.find('\n', At);
        follow(Text.slice(At + 1, EndOfDirective));
      } else if (IsUsers) {
        mark(Next, Passed.contains('\n'));
      }
    }
    Result += Text.substr(Counted);
    return HasDeviceCode ? std::optional(std::move(Result)) : std::nullopt;
  }

private:
  /// A line marker is `LINE "FILE" FLAGS`, where the flag 3 means a system
  /// header, or else the expansion of one's macro in the user's file.
  void follow(StringRef Directive) {
    Directive = Directive.ltrim();
    unsigned Next = 0;
    if (Directive.consumeInteger(10, Next))
      return;
    const auto [Name, Flags] = Directive.split('"').second.rsplit('"');
    Line = Next - 1;
    File = unescaped(Name);
    const StringRef Path = Seen.pathOf(File);
    IsUsers = UsersFiles.contains(File) ||
              (!Flags.contains('3') &&
               llvm::none_of(Toolkit, [&](StringRef Directory) {
                 return Path.starts_with(Directory);
               }));
  }

  void mark(const Token &Next, bool StartsLine) {
    const char *Sign = tok::getPunctuatorSpelling(Next.getKind());
    const StringRef Word = Next.is(tok::raw_identifier)
                               ? Next.getRawIdentifier()
                               : StringRef(Sign ? Sign : "");
    // __global__ and __device__ have become attributes by now.
    HasDeviceCode |=
        FollowsParenthesis && (Word == "global" || Word == "device");
    FollowsParenthesis = Word == "(";
    UsersFiles.insert(File);
    const unsigned Index = Seen.add(File, Line, Word);
    if (std::exchange(Marked, Index) != Index || StartsLine)
      Result += ("\n# " + Twine(Index + 1) + " \"" + PlacesFile + "\"\n").str();
  }

  Transcript &Seen;
  std::vector<std::string> Toolkit;
  /// Those that have had a token outside a system header.
  llvm::StringSet<> UsersFiles;
  std::string File;
  unsigned Line = 0;
  bool IsUsers = false;
  unsigned Marked = UINT_MAX;
  bool FollowsParenthesis = false;
  bool HasDeviceCode = false;
  std::string Result;
};

} // namespace

std::optional<std::string>
numberPlaces(StringRef Text, ArrayRef<std::string> Toolkit, Transcript &Into) {
  return Numberer(Toolkit, Into).number(Text);
}

} // namespace interruptify
