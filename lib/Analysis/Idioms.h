// Uses of atomics that steer a loop without waiting for anyone.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_IDIOMS_H
#define INTERRUPTIFY_LIB_ANALYSIS_IDIOMS_H

#include "Influence.h"

namespace interruptify {

/// A work counter: each call moves the value on.
bool takesTicket(const clang::CallExpr &Call,
                 const clang::FunctionDecl &Function);

/// An atomicCAS that compares with what it last returned, and so fails only
/// when another thread has just made progress.
bool isRetry(const clang::Stmt &Part, const LoopParts &Loop);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_IDIOMS_H
