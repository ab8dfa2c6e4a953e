#include "interruptify/Frontend/Places.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace interruptify {

const std::string &Transcript::pathOf(StringRef File) {
  if (const auto Known = Paths.find(File); Known != Paths.end())
    return Known->second;
  SmallString<128> Path(File);
  if (!Start.empty())
    sys::path::make_absolute(Start, Path);
  SmallString<128> Real;
  return Paths[File.str()] = sys::fs::real_path(Path, Real) ? File : Real.str();
}

bool Transcript::endsPlace(StringRef Word) {
  if (Word == "(" && Previous == "constexpr")
    Conditions.push_back(Parentheses);
  Parentheses += (Word == "(") - (Word == ")");
  if (Word != ")" || Conditions.empty() || Conditions.back() != Parentheses)
    return is_contained({";", "{", "}", "else"}, Word);
  Conditions.pop_back();
  return true;
}

unsigned Transcript::add(StringRef File, unsigned Line, StringRef Word) {
  const TextLine Here{pathOf(File), Line};
  const bool IsNewLine = Places.empty() || Places.back().Line.Number != Line ||
                         Places.back().Line.File != Here.File;
  LineFacts &Facts = Lines[Here];
  if (IsNewLine || PlaceHasEnded) {
    Facts.Places.push_back(Places.size());
    Places.push_back({Here, IsNewLine ? 0 : Places.back().Part + 1});
  }
  InAttribute = Word == "__attribute__" || (InAttribute && Word != ")");
  if (!InAttribute && !Word.empty() && (Word[0] == '_' || !isPunct(Word[0])))
    Facts.Words.emplace_back(Word);
  PlaceHasEnded = endsPlace(Word);
  Previous = Word;
  return Places.size() - 1;
}

const Transcript::LineFacts *Transcript::find(const TextLine &Line) const {
  const auto Found = Lines.find(Line);
  return Found == Lines.end() ? nullptr : &Found->second;
}

} // namespace interruptify
