// Finds the state that a marked loop plainly carries and the program does not
// name, so that its author hears of it at compile time. It may miss some: the
// runtime's check is the one that counts.
#ifndef INTERRUPTIFY_HOST_PASS_UNNAMED_H
#define INTERRUPTIFY_HOST_PASS_UNNAMED_H

#include "Liveness.h"

#include <map>

namespace interruptify {

/// Named has the addresses that the program names. Returns what is missing, as
/// "sum" or "solver.time", with a place where the loop changes it.
std::map<std::string, clang::SourceLocation>
findUnnamed(const Liveness &Flow, llvm::ArrayRef<const clang::Expr *> Named);

} // namespace interruptify

#endif // INTERRUPTIFY_HOST_PASS_UNNAMED_H
