// Follows the values of some reads through one loop, ignoring the order of
// statements, to see whether they decide when the loop ends.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_INFLUENCE_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_INFLUENCE_H

#include "../Access.h"

#include <map>

namespace interruptify {

struct LoopParts {
  const clang::Stmt *Condition = nullptr;
  const clang::Stmt *Increment = nullptr;
  const clang::Stmt *Body = nullptr;
  const clang::Stmt *ConditionVariable = nullptr;
};

std::optional<LoopParts> asLoop(const clang::Stmt &Part);

class Influence {
public:
  using Test = llvm::function_ref<bool(const clang::Stmt &)>;

  /// What is set under an influenced branch is influenced too.
  Influence(const LoopParts &Loop, Test Source);

  bool decidesExit() const { return DecidesExit; }

private:
  struct Scope {
    /// Whether this code runs depends on a source.
    bool Guarded = false;
    /// The statements inside the loop that break and continue belong to.
    const clang::Stmt *OwnsBreak = nullptr;
    const clang::Stmt *OwnsContinue = nullptr;
  };
  /// Null stands for *this and all else that has no variable.
  using Variables = llvm::SmallPtrSet<const clang::VarDecl *, 8>;

  /// Value may be null.
  bool reaches(const clang::Stmt *Value);
  bool isInfluenced(const clang::VarDecl &Variable);
  /// The variables that a local pointer, reference or object may refer to, at
  /// any remove.
  const Variables &referentsOf(const clang::VarDecl &Holder);
  void influence(const Root &Target);
  /// A callee can pass values on through whatever it may write.
  void influenceOutputs(const clang::Expr &Call);
  void noteWrites(const clang::Stmt &Part, bool Guarded);
  void walk(const clang::Stmt *Part, Scope Around);

  Test IsSource;
  Variables Influenced;
  /// Only what these point to is influenced, and not the numbers in them.
  Variables Beyond;
  std::map<const clang::VarDecl *, Variables> Referents;
  /// Inner loops and switches that an influenced jump may cut short.
  llvm::SmallPtrSet<const clang::Stmt *, 4> CutShort;
  bool CalleeMaySetGlobals = false;
  /// An influenced `continue` may have skipped what is being walked.
  bool Skippable = false;
  bool DecidesExit = false;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_INFLUENCE_H
