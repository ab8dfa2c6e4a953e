#ifndef INTERRUPTIFY_LIB_ANALYSIS_RECORD_LAYOUT_H
#define INTERRUPTIFY_LIB_ANALYSIS_RECORD_LAYOUT_H

#include "FieldUse.h"

namespace interruptify {

/// What each byte of Kernel's parameters is; see Instance::ParameterLayouts.
std::vector<std::string> parameterLayouts(const clang::FunctionDecl &Kernel,
                                          const FieldUse &Use);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_RECORD_LAYOUT_H
