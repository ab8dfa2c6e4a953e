#include "Inputs.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace interruptify {
namespace {

/// Replaces the last whole word Old, which may be in quotes.
bool replaceWord(std::string &Text, StringRef Old, StringRef New) {
  const auto Ends = [&](size_t At) {
    return At >= Text.size() || isSpace(Text[At]);
  };
  for (const std::string &Spelling : {Old.str(), ("\"" + Old + "\"").str()})
    for (size_t At = Text.size(); At-- > 0;)
      if (Ends(At - 1) && Ends(At + Spelling.size()) &&
          StringRef(Text).substr(At).starts_with(Spelling)) {
        Text.replace(At, Spelling.size(), ("\"" + New + "\"").str());
        return true;
      }
  return false;
}

class Replacer {
public:
  Replacer(StringRef From, StringRef To, StringRef Scratch)
      : Source(From), Copy(To), Directory(Scratch) {}

  bool replaceIn(MutableArrayRef<std::string> Words) {
    const auto Follows = [&](size_t Index, StringRef Short, StringRef Long) {
      return Index != 0 &&
             (Words[Index - 1] == Short || Words[Index - 1] == Long);
    };
    for (size_t Index = Words.size(); Index-- > 0;) {
      StringRef Word = Words[Index];
      if (Word == Source &&
          !Follows(Index, "-MT", "--dependency-target-name")) {
        Words[Index] = Copy;
        return true;
      }
      if (!Word.consume_front("-optf=") &&
          !Word.consume_front("--options-file=") &&
          !Follows(Index, "-optf", "--options-file"))
        continue;
      for (const StringRef File : split(Word, ','))
        if (const std::optional<std::string> Edited = editedCopyOf(File)) {
          Words[Index].replace(File.data() - Words[Index].data(), File.size(),
                               *Edited);
          return true;
        }
    }
    return false;
  }

private:
  /// The rest of the text stays as it is, for nvcc to read in its own way.
  std::optional<std::string> editedCopyOf(StringRef File) {
    const auto Buffer = MemoryBuffer::getFile(File);
    if (!Buffer)
      return std::nullopt;
    std::string Text = (*Buffer)->getBuffer().str();
    const Strings Before = splitWords(Text);
    Strings After = Before;
    if (!replaceIn(After))
      return std::nullopt;
    const auto [Old, New] =
        std::mismatch(Before.begin(), Before.end(), After.begin());
    if (!replaceWord(Text, *Old, *New))
      return std::nullopt;
    std::string Path = (Directory + ".options" + Twine(Count++)).str();
    if (errorToBool(writeToOutput(Path, [&](raw_ostream &Out) {
          Out << Text;
          return Error::success();
        })))
      return std::nullopt;
    return Path;
  }

  StringRef Source;
  StringRef Copy;
  StringRef Directory;
  unsigned Count = 0;
};

} // namespace

Error replaceInput(Strings &Command, StringRef Source, StringRef Copy,
                   StringRef Directory) {
  if (Replacer(Source, Copy, Directory)
          .replaceIn(MutableArrayRef(Command).drop_front()))
    return Error::success();
  return createStringError(
      "it is not named on the command line or in an options file");
}

} // namespace interruptify
