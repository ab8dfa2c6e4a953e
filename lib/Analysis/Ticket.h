#ifndef INTERRUPTIFY_LIB_ANALYSIS_TICKET_H
#define INTERRUPTIFY_LIB_ANALYSIS_TICKET_H

#include "Atomics.h"

namespace interruptify {

/// Whether Call, which does Access, draws from a work counter: each call moves
/// the value on, so a loop that it steers waits for no one.
bool takesTicket(const clang::Stmt &Call, const AtomicAccess &Access,
                 const clang::FunctionDecl &Function);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_TICKET_H
