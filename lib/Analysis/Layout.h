#ifndef INTERRUPTIFY_LIB_ANALYSIS_LAYOUT_H
#define INTERRUPTIFY_LIB_ANALYSIS_LAYOUT_H

#include "Walk.h"

namespace interruptify {

/// What each byte of Kernel's parameters is, in the notation of
/// cuint::KernelRecord. IsUsed tells whether its code may read a parameter or
/// a field.
std::string
parameterLayouts(const clang::FunctionDecl &Kernel,
                 llvm::function_ref<bool(const clang::ValueDecl &)> IsUsed);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_LAYOUT_H
