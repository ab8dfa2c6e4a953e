// What the preprocessor knows and the AST does not.
#ifndef INTERRUPTIFY_LIB_FRONTEND_RECORDERS_H
#define INTERRUPTIFY_LIB_FRONTEND_RECORDERS_H

#include "interruptify/Frontend/Parse.h"

#include "clang/Lex/PPCallbacks.h"
#include "clang/Lex/Token.h"

namespace interruptify {

std::unique_ptr<clang::PPCallbacks>
recordInclusions(std::vector<Inclusion> &Into);

/// Fills in a ParsedPass's transcript, braces and kernel heads.
class TokenRecorder {
public:
  TokenRecorder(const clang::SourceManager &Manager, ParsedPass &Into)
      : Sources(Manager), Result(Into) {}

  void see(const clang::Token &Next);

private:
  void transcribe(const clang::Token &Next);
  void followKernelHead(const clang::Token &Next);

  const clang::SourceManager &Sources;
  ParsedPass &Result;
  /// The system header that the last such token was in.
  clang::FileID SystemFile;
  /// Set from __global__ up to the end of that declarator.
  bool InHead = false;
  KernelHead Head;
  /// The last name outside all brackets.
  clang::Token Name{};
  int Parentheses = 0;
  int Angles = 0;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_RECORDERS_H
