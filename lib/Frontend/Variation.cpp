#include "Variation.h"

#include "clang/Basic/CharInfo.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace interruptify {
namespace {

class Watcher final : public PPCallbacks {
public:
  Watcher(Preprocessor &Source, ParsedPass &Into)
      : Tokens(Source), Sources(Source.getSourceManager()), Result(Into) {}

  /// A header means the same whichever conditional happens to include it first.
  void LexedFileChanged(FileID /*File*/, LexedFileChangeReason Reason,
                        SrcMgr::CharacteristicKind /*Kind*/, FileID /*Left*/,
                        SourceLocation /*Where*/) override {
    if (Reason == LexedFileChangeReason::EnterFile)
      Open.push_back(Variation::None);
    else if (Open.size() > 1)
      Open.pop_back();
  }

  void MacroExpands(const Token &Name, const MacroDefinition & /*Macro*/,
                    SourceRange /*Range*/,
                    const MacroArgs * /*Arguments*/) override {
    use(Name, true, Tokens.isParsingIfOrElifDirective());
  }
  void Defined(const Token &Name, const MacroDefinition & /*Macro*/,
               SourceRange /*Range*/) override {
    use(Name, false, true);
  }

  void If(SourceLocation /*Where*/, SourceRange Condition,
          ConditionValueKind /*Value*/) override {
    useUndefinedNames(Condition);
    open();
  }
  void Elif(SourceLocation /*Where*/, SourceRange Condition,
            ConditionValueKind /*Value*/, SourceLocation /*If*/) override {
    useUndefinedNames(Condition);
    continueOpen();
  }
  void Ifdef(SourceLocation /*Where*/, const Token &Name,
             const MacroDefinition & /*Macro*/) override {
    use(Name, false, true);
    open();
  }
  void Ifndef(SourceLocation Where, const Token &Name,
              const MacroDefinition &Macro) override {
    Ifdef(Where, Name, Macro);
  }
  using PPCallbacks::Elifdef;
  void Elifdef(SourceLocation /*Where*/, const Token &Name,
               const MacroDefinition & /*Macro*/) override {
    use(Name, false, true);
    continueOpen();
  }
  using PPCallbacks::Elifndef;
  void Elifndef(SourceLocation Where, const Token &Name,
                const MacroDefinition &Macro) override {
    Elifdef(Where, Name, Macro);
  }
  void Else(SourceLocation /*Where*/, SourceLocation /*If*/) override {
    continueOpen();
  }
  void Endif(SourceLocation /*Where*/, SourceLocation /*If*/) override {
    if (Open.size() > 1)
      Latest = Open.pop_back_val();
  }

  void MacroDefined(const Token &Name,
                    const MacroDirective * /*Macro*/) override {
    note(Name.getIdentifierInfo()->getName(), Open.back());
  }
  void MacroUndefined(const Token &Name, const MacroDefinition & /*Macro*/,
                      const MacroDirective *Undefinition) override {
    MacroDefined(Name, Undefinition);
  }
  /// Another pass may not skip this.
  void SourceRangeSkipped(SourceRange Range,
                          SourceLocation /*Endif*/) override {
    if (Latest == Variation::None)
      return;
    for (StringRef Line : llvm::split(textOf(Range), '\n')) {
      Line = Line.ltrim();
      if (!Line.consume_front("#"))
        continue;
      Line = Line.ltrim();
      if (Line.consume_front("define") || Line.consume_front("undef"))
        note(Line.ltrim().take_while(isWordLetter), Latest);
    }
  }

private:
  static bool isWordLetter(char Letter) {
    return isAsciiIdentifierContinue(Letter);
  }

  StringRef textOf(SourceRange Range) const {
    return Lexer::getSourceText(Sources.getExpansionRange(Range), Sources,
                                Tokens.getLangOpts());
  }

  Variation variationOf(StringRef Name, bool ForValue) const {
    if (Name == "__CUDA_ARCH__")
      return ForValue ? Variation::ByArchitecture : Variation::BySide;
    if (Name == "CUDA_DOUBLE_MATH_FUNCTIONS")
      return Variation::BySide;
    if (Name.starts_with("__CUDA_ARCH_") && Name != "__CUDA_ARCH_LIST__")
      return Variation::ByArchitecture;
    return Derived.lookup(Name);
  }

  void note(StringRef Name, Variation Degree) {
    if (Degree != Variation::None)
      Derived[Name] = std::max(Derived[Name], Degree);
  }

  void use(const Token &Name, bool ForValue, bool InCondition) {
    use(variationOf(Name.getIdentifierInfo()->getName(), ForValue),
        Name.getLocation(), InCondition);
  }

  void use(Variation Degree, SourceLocation Where, bool InCondition) {
    if (InCondition)
      Pending = std::max(Pending, Degree);
    if (Degree > Result.Varies && !isInToolkit(Where, Sources, Result))
      Result.Varies = Degree;
  }

  /// They count as 0, and no callback reports them.
  void useUndefinedNames(SourceRange Condition) {
    for (StringRef Rest = textOf(Condition); !Rest.empty();) {
      Rest = Rest.drop_until(isWordLetter);
      const StringRef Name = Rest.take_while(isWordLetter);
      use(variationOf(Name, false), Condition.getBegin(), true);
      Rest = Rest.drop_front(Name.size());
    }
  }

  void open() {
    Open.push_back(Open.back());
    continueOpen();
  }
  void continueOpen() {
    Latest = Open.back() =
        std::max(Open.back(), std::exchange(Pending, Variation::None));
  }

  Preprocessor &Tokens;
  const SourceManager &Sources;
  ParsedPass &Result;
  llvm::StringMap<Variation> Derived;
  /// What decides whether the code in each open conditional is read.
  SmallVector<Variation> Open{Variation::None};
  /// Of the condition that is being read.
  Variation Pending = Variation::None;
  /// Of the conditional that the last directive belonged to.
  Variation Latest = Variation::None;
};

} // namespace

std::unique_ptr<PPCallbacks> watchVariation(Preprocessor &Tokens,
                                            ParsedPass &Result) {
  return std::make_unique<Watcher>(Tokens, Result);
}

} // namespace interruptify
