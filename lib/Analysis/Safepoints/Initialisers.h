// How a resumed thread gets past a declaration whose initialiser it cannot run.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_INITIALISERS_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_INITIALISERS_H

#include "Scope.h"

namespace interruptify {

/// The spans that make the initialiser of Written, whose instances are Each,
/// give a harmless value. None if there are no such. A Binding lacks its number
/// and its targets. In the first clause of a for, nvcc does not let an
/// initialiser ask for its variable's type.
std::optional<std::vector<Span>>
bypassInitialiser(const clang::VarDecl &Written,
                  llvm::ArrayRef<const clang::VarDecl *> Each, bool IsInFor,
                  const KernelText &Text, Toolbox &Tools);

/// Whether zeros can stand for one, and be copied.
bool canBeBlank(clang::QualType Type);

/// Whether a temporary that has no name of its own lives as long as Variable.
bool keepsTemporary(const clang::VarDecl &Variable);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_INITIALISERS_H
