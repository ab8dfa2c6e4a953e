#include "KernelText.h"

#include "clang/AST/Expr.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Lex/Lexer.h"

using namespace clang;

namespace interruptify {

KernelText::KernelText(const ASTContext &Context, SourceLocation Brace)
    : Sources(Context.getSourceManager()), Language(Context.getLangOpts()),
      File(Sources.getFileID(Sources.getExpansionLoc(Brace))) {}

Gap KernelText::offsetOf(SourceLocation Where) const {
  return Where.isValid() && Sources.getFileID(Where) == File
             ? Gap(Sources.getFileOffset(Where))
             : std::nullopt;
}

Gap KernelText::after(SourceLocation Where) const {
  const Gap Start = offsetOf(Where);
  return Start
             ? Gap(*Start + Lexer::MeasureTokenLength(Where, Sources, Language))
             : std::nullopt;
}

SourceLocation KernelText::inFile(SourceLocation Last) const {
  return Last.isFileID() ||
                 Lexer::isAtEndOfMacroExpansion(Last, Sources, Language, &Last)
             ? Last
             : SourceLocation();
}

// The rewriter's own macros, in its earlier output, are as good as absent.
std::optional<Token> KernelText::tokenAfter(SourceLocation Last) const {
  Last = inFile(Last);
  const auto Advance = [&] {
    std::optional<Token> Next = Lexer::findNextToken(Last, Sources, Language);
    Last =
        Next && Next->isNot(tok::eof) ? Next->getLocation() : SourceLocation();
    return Next;
  };
  while (Last.isValid()) {
    std::optional<Token> Next = Advance();
    if (!Next || Next->isNot(tok::raw_identifier) ||
        !Next->getRawIdentifier().starts_with("CUINT_SP_"))
      return Next;
    if (*Sources.getCharacterData(Next->getEndLoc()) != '(')
      continue;
    int Depth = 0;
    do
      if (const std::optional<Token> Inner = Advance())
        Depth += Inner->is(tok::l_paren) - Inner->is(tok::r_paren);
    while (Depth > 0 && Last.isValid());
  }
  return std::nullopt;
}

Gap KernelText::between(SourceLocation Last, SourceLocation Next) const {
  const Gap End = after(Sources.getExpansionRange(Last).getEnd());
  return End && End <= offsetOf(Sources.getExpansionLoc(Next)) ? End
                                                               : std::nullopt;
}

Gap KernelText::afterStatement(SourceLocation Last, SourceLocation Next) const {
  if (!between(Last, Next))
    return std::nullopt;
  const char Ending = *Sources.getCharacterData(Last);
  const SourceLocation Written = Sources.getExpansionRange(Last).getEnd();
  if (const std::optional<Token> Following = tokenAfter(Written);
      Ending != ';' && Following && Following->is(tok::semi))
    return between(Following->getLocation(), Next);
  // A macro that goes on after the statement's last token has the semicolon.
  return Ending == ';' || Ending == '}' || inFile(Last).isInvalid()
             ? between(Last, Next)
             : std::nullopt;
}

Gap KernelText::before(SourceLocation Last,
                       ArrayRef<tok::TokenKind> Wanted) const {
  const std::optional<Token> Next = tokenAfter(Last);
  return Next && llvm::is_contained(Wanted, Next->getKind())
             ? after(inFile(Last))
             : std::nullopt;
}

Gap KernelText::before(SourceLocation First) const {
  return First.isFileID() || Lexer::isAtStartOfMacroExpansion(First, Sources,
                                                              Language, &First)
             ? offsetOf(First)
             : std::nullopt;
}

std::optional<std::string> KernelText::spelling(const Expr &Value) const {
  const StringRef Text = Lexer::getSourceText(
      CharSourceRange::getTokenRange(Value.getSourceRange()), Sources,
      Language);
  if (Text.empty() || Text.find_first_of("\n\r#\\\"'") != StringRef::npos ||
      Text.contains("/*") || Text.contains("//"))
    return std::nullopt;
  return Text.str();
}

} // namespace interruptify
