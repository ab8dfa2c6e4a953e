// Finds the places in a kernel's file where code can be put between two tokens.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_KERNELTEXT_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_KERNELTEXT_H

#include "clang/AST/ASTContext.h"
#include "clang/Lex/Token.h"

namespace interruptify {

/// An offset in the file. None where a macro's text or another file is in the
/// way.
using Gap = std::optional<unsigned>;

class KernelText {
public:
  KernelText(const clang::ASTContext &Context, clang::SourceLocation Brace);

  /// Just after the token Last, if the token Next comes later in the file.
  Gap between(clang::SourceLocation Last, clang::SourceLocation Next) const;
  /// The same after a statement's semicolon, if it has one.
  Gap afterStatement(clang::SourceLocation Last,
                     clang::SourceLocation Next) const;
  /// Just after Last, if the file has one of Wanted next.
  Gap before(clang::SourceLocation Last,
             llvm::ArrayRef<clang::tok::TokenKind> Wanted) const;
  /// Just before First, which is in the file or begins a macro that is.
  Gap before(clang::SourceLocation First) const;
  /// Just after Last, likewise.
  Gap behind(clang::SourceLocation Last) const { return after(inFile(Last)); }
  /// The token that the file has after Last, or after the macro that it ends.
  std::optional<clang::Token> tokenAfter(clang::SourceLocation Last) const;
  /// None unless it is one plain line, which can be repeated elsewhere.
  std::optional<std::string> spelling(const clang::Expr &Value) const;
  Gap offsetOf(clang::SourceLocation Where) const;

private:
  /// Invalid unless Last is in the file, or ends a macro that is.
  clang::SourceLocation inFile(clang::SourceLocation Last) const;
  Gap after(clang::SourceLocation Where) const;

  const clang::SourceManager &Sources;
  const clang::LangOptions &Language;
  clang::FileID File;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_KERNELTEXT_H
