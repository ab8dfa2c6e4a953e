// A compare-and-swap that compares with what it last saw fails only when
// another thread has just made progress. If success ends the loop, the loop
// waits for no one. Nor does one that goes on to another word after a failure,
// as lock-free sets and lists do.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_RETRY_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_RETRY_H

#include "Atomics.h"
#include "Influence.h"

namespace interruptify {

enum class Retry : uint8_t {
  No,
  /// The swap is no cause of waiting, but other reads in the loop may be.
  Sometimes,
  /// Each trip tries the swap or leaves, so the loop cannot wait.
  EveryTrip,
};

/// Part is in Loop.
Retry retryBy(const clang::Stmt &Part, const LoopParts &Loop,
              const clang::FunctionDecl &Function);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_RETRY_H
