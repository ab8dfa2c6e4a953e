// The library calls that fill a buffer without reading it, and how much of it
// they fill.
#ifndef INTERRUPTIFY_HOST_PASS_OUTPUTS_H
#define INTERRUPTIFY_HOST_PASS_OUTPUTS_H

#include "clang/AST/Expr.h"

namespace interruptify {

/// Returns the plain name of the function that is called, or "".
llvm::StringRef calleeOf(const clang::CallExpr &Call);

/// An argument of a call, which only writes what that points to.
class Output {
public:
  static std::optional<Output> find(const clang::CallExpr &Call,
                                    const clang::Expr *Argument);

  /// Given the start of Local, whether it writes all that can be read there.
  bool coversVariable(const clang::VarDecl &Local) const;
  /// The same for the elements that a pointer or a container was made with.
  bool coversElements(const clang::VarDecl &Holder) const;
  bool hasSameSize(const Output &Other) const;

private:
  Output(const clang::CallExpr &Writer, unsigned Index);

  const clang::CallExpr *Call;
  /// The arguments that say how much: bytes, or for MPI elements.
  llvm::SmallVector<const clang::Expr *, 2> Sizes;
};

} // namespace interruptify

#endif // INTERRUPTIFY_HOST_PASS_OUTPUTS_H
