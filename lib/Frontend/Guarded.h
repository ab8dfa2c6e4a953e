// Runs Clang where deep code has room, and where a crash does not end the tool.
#ifndef INTERRUPTIFY_LIB_FRONTEND_GUARDED_H
#define INTERRUPTIFY_LIB_FRONTEND_GUARDED_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace interruptify {

/// Runs Work on a thread with a very large stack, and waits for it. Fails if
/// Work crashes, also by using up that stack; what it owned is then leaked.
llvm::Error runGuarded(llvm::function_ref<void()> Work);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_GUARDED_H
