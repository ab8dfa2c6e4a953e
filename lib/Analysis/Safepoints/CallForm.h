// How a resumed thread gets back into a function that it had stopped in: it
// runs the call's statement again, which must do nothing twice.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_CALLFORM_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_CALLFORM_H

#include "Scope.h"

namespace interruptify {

/// The call in one instance of its caller.
struct CallTwin {
  const clang::CallExpr *Call;
  const clang::FunctionDecl *Caller;
};

struct CallForm {
  /// Call, AroundCall or Declaration.
  Span::Role Is = Span::Call;
  llvm::SmallVector<CallTwin, 2> Each;
  /// Around the call itself, unless that is the whole statement. It lacks all
  /// but its role and its ends.
  std::optional<Span> Wrapper;
  /// Around the arguments that a resumed thread does not compute.
  std::vector<Span> Bypasses;

  /// If so, the rest is not set.
  const char *Refusal = nullptr;
};

CallForm formOfCall(const Node &Statement, const Scope &Around,
                    const KernelText &Text, Toolbox &Tools);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_CALLFORM_H
