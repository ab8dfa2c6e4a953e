// Function pointers and virtual functions.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_RECORD_CODEADDRESSES_H
#define INTERRUPTIFY_LIB_ANALYSIS_RECORD_CODEADDRESSES_H

#include "../Access.h"

namespace interruptify {

/// Whether Part calls through a pointer or a virtual table.
bool isIndirectCall(const clang::Stmt &Part);

/// Whether Part may leave the address of a function or of a virtual table in
/// memory that outlives the block. Such addresses differ from run to run.
bool storesCodeAddress(const clang::Stmt &Part, const Frame &Context);

/// Whether Method overrides Base, at any remove.
bool overrides(const clang::CXXMethodDecl &Method,
               const clang::FunctionDecl &Base);

/// Where the indirect calls of one translation unit may go.
class CallTargets {
public:
  explicit CallTargets(clang::ASTContext &Tree) : Context(Tree) {}

  struct Answer {
    /// Some may lack a body.
    std::vector<const clang::FunctionDecl *> Functions;
    /// No other file could add to them, even if it were linked with this one.
    bool Closed = false;
  };
  /// Part is an indirect call.
  Answer of(const clang::Stmt &Part);

private:
  void search();
  void addOverriders(const clang::CXXMethodDecl &Base, Answer &Result) const;

  clang::ASTContext &Context;
  bool Searched = false;
  std::vector<const clang::FunctionDecl *> AddressTaken;
  std::vector<const clang::CXXMethodDecl *> Virtual;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_RECORD_CODEADDRESSES_H
