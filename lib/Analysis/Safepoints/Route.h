// The way of a resumed thread from the kernel's start to each position: what it
// runs again, what it passes over, and what it then restores.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_ROUTE_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_ROUTE_H

#include "CallForm.h"
#include "FrameLayout.h"

namespace interruptify {

struct Route {
  std::vector<Span> Spans;
  std::map<unsigned, PositionLayout> Layouts;
  std::vector<std::pair<const Node *, CallForm>> Calls;
  /// The loops that it cannot reach or restore. If there are any, the rest is
  /// of no use.
  std::vector<std::pair<const Node *, Obstacle>> Lost;
};

/// Body has its positions.
Route findRoute(const Node &Body, const Entrance &Given, const KernelText &Text,
                Toolbox &Tools);

/// Where Kernel takes an address that it must neither save nor store.
std::optional<Obstacle> findUnlistedAddress(const clang::FunctionDecl &Kernel,
                                            Toolbox &Tools);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_ROUTE_H
