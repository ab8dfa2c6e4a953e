// Safepoints in the functions that a kernel calls.
//
// Each function on the way from the kernel to the loop gets positions, as a
// kernel does, and its own part of the frame. It finds its position there when
// it is entered. So a thread must enter it at most once, and only by a call
// that has a position itself. Its text serves all kernels, which must all keep
// to that.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_CALLEES_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_CALLEES_H

#include "Placement.h"

namespace interruptify {

/// One instance of a kernel.
struct Caller {
  const clang::FunctionDecl *Function;
  std::string Symbol;
  bool IsInterruptible;
  /// Those of its definition in the source; null if that can have none.
  Safepoints *Stops;
};

/// Kernels are all of the unit's. Only those without a safepoint get any.
void addSafepointsInCallees(llvm::ArrayRef<Caller> Kernels,
                            SafepointAnalysis &Analysis,
                            const Surroundings &Unit, SourceMap &Map);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_CALLEES_H
