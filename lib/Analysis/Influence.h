// Follows the values of some reads through one loop, ignoring the order of
// statements, to see whether they decide when the loop ends.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_INFLUENCE_H
#define INTERRUPTIFY_LIB_ANALYSIS_INFLUENCE_H

#include "Access.h"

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
    /// break and continue belong to a statement inside the loop.
    bool OwnsBreak = false;
    bool OwnsContinue = false;
  };

  /// Value may be null.
  bool reaches(const clang::Stmt *Value) const;
  bool isInfluenced(const clang::VarDecl &Variable) const;
  void influence(const Root &Target);
  /// A callee can pass values on through whatever it may write.
  void influenceOutputs(const clang::CallExpr &Call);
  void noteWrites(const clang::Stmt &Part, bool Guarded);
  void walk(const clang::Stmt *Part, Scope Around);

  Test IsSource;

  /// Null stands for *this and all else that has no variable.
  llvm::SmallPtrSet<const clang::VarDecl *, 8> Influenced;
  bool CalleeMaySetGlobals = false;
  /// An influenced `continue` may have skipped what is being walked.
  bool Skippable = false;
  bool DecidesExit = false;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_INFLUENCE_H
