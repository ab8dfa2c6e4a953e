#ifndef INTERRUPTIFY_LIB_ANALYSIS_RECORD_CODEHASH_H
#define INTERRUPTIFY_LIB_ANALYSIS_RECORD_CODEHASH_H

#include "../Walk.h"

namespace interruptify {

/// A hash of what a function computes, with its constants and types but not
/// its callees' bodies. Comments, layout, paths and line numbers do not count.
/// Checkpoints store these values, so a change here makes reruns refuse them.
uint64_t hashCode(const clang::FunctionDecl &Function);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_RECORD_CODEHASH_H
