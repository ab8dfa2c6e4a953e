#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_TICKET_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_TICKET_H

#include "Atomics.h"

namespace interruptify {

/// 1 if Access adds to its memory, -1 if it takes away, and otherwise 0.
int directionOf(const AtomicAccess &Access, const clang::ASTContext &Context);

/// Whether Call, which does Access, draws from a work counter: each call moves
/// the value on, so a loop that it steers waits for no one.
bool takesTicket(const clang::Stmt &Call, const AtomicAccess &Access,
                 const Frame &Context);

/// Whether Access adds a computed real to a sum, as a histogram or a field
/// does. No one waits by that, even if the old sum is looked at.
bool accumulates(const AtomicAccess &Access, const Frame &Context);

/// Whether Function draws a place in a list, perhaps to give it back, and
/// stores nothing but to that place. Its caller learns nothing from the draw.
bool onlyAppends(const clang::FunctionDecl &Function);

/// Frame::Steps for Callee, as Site calls it.
uint64_t stepArguments(const clang::Stmt &Site,
                       const clang::FunctionDecl &Callee, const Frame &Caller);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_TICKET_H
