#include "Recorders.h"

#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

class InclusionRecorder final : public PPCallbacks {
public:
  explicit InclusionRecorder(std::vector<Inclusion> &Into) : Result(Into) {}

  void InclusionDirective(SourceLocation Hash, const Token &Keyword,
                          StringRef Name, bool Angled, CharSourceRange Range,
                          OptionalFileEntryRef File, StringRef SearchPath,
                          StringRef /*RelativePath*/, const Module * /*Module*/,
                          bool /*ModuleImported*/,
                          SrcMgr::CharacteristicKind Kind) override {
    if (File)
      Result.push_back({Hash, Range, Name.str(), Angled,
                        Keyword.getIdentifierInfo()->isStr("include_next"),
                        false, SearchPath.str(), *File,
                        SrcMgr::isSystem(Kind)});
  }

  // A name in quotes is found in the text, with those that Clang does not see.
  void HasInclude(SourceLocation Where, StringRef Name, bool Angled,
                  OptionalFileEntryRef File,
                  SrcMgr::CharacteristicKind Kind) override {
    if (File && Where.isMacroID() && !Angled)
      Result.push_back({Where, CharSourceRange::getTokenRange(Where),
                        Name.str(), false, false, true, "", *File,
                        SrcMgr::isSystem(Kind)});
  }

private:
  std::vector<Inclusion> &Result;
};

} // namespace

std::unique_ptr<PPCallbacks> recordInclusions(std::vector<Inclusion> &Into) {
  return std::make_unique<InclusionRecorder>(Into);
}

void TokenRecorder::transcribe(const Token &Next) {
  if (Next.isAnnotation() || Next.is(tok::eof) ||
      Next.getLocation().isInvalid())
    return;
  const SourceLocation Where = Sources.getExpansionLoc(Next.getLocation());
  const FileID File = Sources.getFileID(Where);
  if (File == SystemFile)
    return;
  const PresumedLoc Presumed = Sources.getPresumedLoc(Where);
  if (Presumed.isInvalid())
    return;
  if (Sources.isInSystemHeader(Where)) {
    Result.SystemFiles.insert(Result.Text.pathOf(Presumed.getFilename()));
    // Line markers can take preprocessed source in and out of system headers.
    if (File != Sources.getMainFileID())
      SystemFile = File;
    return;
  }
  const char *Sign = tok::getPunctuatorSpelling(Next.getKind());
  const unsigned Place = Result.Text.add(
      Presumed.getFilename(), Presumed.getLine(),
      Next.getIdentifierInfo() ? Next.getIdentifierInfo()->getName()
                               : StringRef(Sign ? Sign : ""));
  Result.PlaceOfToken[Next.getLocation()] = Place;
  if (Place == Result.FirstTokens.size())
    Result.FirstTokens.push_back(Next.getLocation());
}

void TokenRecorder::see(const Token &Next) {
  transcribe(Next);
  const SourceLocation Where = Next.getLocation();
  if (Next.is(tok::string_literal) && Where.isMacroID() &&
      // A literal that the preprocessor has made may have no data of its own.
      StringRef(Sources.getCharacterData(Where), Next.getLength())
          .contains('{'))
    Result.QuotedBraces.push_back(Sources.getExpansionLoc(Where));
  if (Next.is(tok::l_brace))
    Result.Braces.push_back(Where);

  if (InHead) {
    followKernelHead(Next);
  } else if (Next.is(tok::identifier) && Where.isMacroID() &&
             Next.getIdentifierInfo()->isStr("global") &&
             Sources.isInSystemHeader(Sources.getSpellingLoc(Where)) &&
             !Sources.isInSystemHeader(Where)) {
    // This is inside __attribute__((global)).
    Head = KernelHead{"", Where, {}};
    InHead = true;
    Parentheses = 2;
    Angles = 0;
    Name.startToken();
  }
}

void TokenRecorder::followKernelHead(const Token &Next) {
  if (Parentheses == 0 && Angles == 0) {
    if (Next.isOneOf(tok::identifier, tok::kw___attribute))
      Name = Next;
    if (Next.is(tok::l_paren) && Name.is(tok::identifier) && Head.Name.empty())
      Head = {
          Name.getIdentifierInfo()->getName().str(), Name.getLocation(), {}};
  }
  Parentheses += Next.is(tok::l_paren) - Next.is(tok::r_paren);
  if (Parentheses > 0 && Next.isNot(tok::semi))
    return;
  Angles += Next.is(tok::less) - Next.is(tok::greater) -
            2 * Next.is(tok::greatergreater);
  if (Next.is(tok::l_brace)) {
    Head.Brace = Next.getLocation();
    Result.KernelHeads.push_back(Head);
  }
  if (Next.isOneOf(tok::l_brace, tok::semi))
    InHead = false;
}

} // namespace interruptify
