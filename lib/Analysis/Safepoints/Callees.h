// Safepoints in the functions that a kernel calls.
//
// Each function on the way from the kernel to the loop gets positions, as a
// kernel does, and its own part of the frame. It finds its position there when
// it is entered. So a thread must enter it at most once, and only by a call
// that has a position itself. Its text serves all kernels, which must all keep
// to that.
//
// A resumed thread runs the calling statement again. So the call must be in an
// ordinary statement, and the addresses of its objects and references must not
// depend on memory, as that of a[*p] does. Before C++17, the left side of an
// overloaded assignment counts as such an object.
//
// The function finds its position when it is entered, and its text serves all
// kernels. So no kernel may call it twice, or in any other way. If it has a
// barrier or a warp collective, none may follow the call. A stopped thread
// returns zeros, so its result must be one that can be copied.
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
