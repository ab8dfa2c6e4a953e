#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LIVENESS_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LIVENESS_H

#include "../Access.h"

namespace interruptify {

enum class FirstUse : uint8_t { None, MayRead, Overwrites };

/// What Code does first with the value that Variable has before it. Code may be
/// null. This holds only for a variable whose address is not kept.
FirstUse firstUse(const clang::VarDecl &Variable, const clang::Stmt *Code);

/// The same from the start of a loop's trip, whichever part of it comes first.
bool tripMayRead(const clang::VarDecl &Variable, const clang::Stmt &Loop);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LIVENESS_H
