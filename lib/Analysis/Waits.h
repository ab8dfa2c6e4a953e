// Finds loops whose end depends on memory that another block or the host may
// change. It errs towards finding one: a kernel that is wrongly left alone only
// loses its protection, while one that is wrongly interrupted hangs.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_WAITS_H
#define INTERRUPTIFY_LIB_ANALYSIS_WAITS_H

#include "Walk.h"

namespace interruptify {

class WaitFinder {
public:
  /// The first such loop in Function itself; invalid if it has none.
  clang::SourceLocation findWait(const clang::FunctionDecl &Function);

  /// What a call may do, in the function or in any that it calls.
  struct Effects {
    /// Reads memory in a way that can see another block's writes.
    bool ReadsAfresh = false;
    /// Makes the caller's plain reads such reads.
    bool Fences = false;
  };
  Effects effectsOf(const clang::FunctionDecl &Function);

private:
  llvm::DenseMap<const clang::FunctionDecl *, Effects> Known;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_WAITS_H
