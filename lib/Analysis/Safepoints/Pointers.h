// Ways in which a pointer gets where a resume cannot find and correct it.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_POINTERS_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_POINTERS_H

#include "../Access.h"

namespace interruptify {

/// Whether the memory is certainly a variable of the thread's own.
bool isLocal(const Root &Memory);

/// Whether Part may put a pointer in memory that is not a local variable, or in
/// one whose type does not show it. A method's own object is left to its
/// callers.
bool storesPointer(const clang::Stmt &Part,
                   const clang::FunctionDecl &Function);

/// Whether Part shows the bytes of a pointer as something else.
bool exposesAddress(const clang::Stmt &Part);

/// Whether Part is data that moves from run to run and that nvcc does not list
/// for the runtime: a string, a static local, or a constant of the host's.
bool isUnlisted(const clang::Stmt &Part);
/// Whether Part names a variable that may start out pointing to such data.
bool leadsToUnlisted(const clang::Stmt &Part);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_POINTERS_H
