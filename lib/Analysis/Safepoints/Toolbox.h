// The analyses that the stages of this one share, for one pass.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TOOLBOX_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TOOLBOX_H

#include "LongCalls.h"
#include "Purity.h"
#include "SyncEffects.h"
#include "Uses.h"

namespace interruptify {

/// What a function gets from its callers. The default is a kernel's. Parameters
/// are known by their places, and the object of a method by an invalid one.
struct Entrance {
  using Parameters = std::set<clang::SourceLocation>;

  bool IsCallee = false;
  /// Nothing that follows its call keeps it from waiting for other threads.
  bool MayMeet = true;
  /// A resumed thread may be given other values for these.
  Parameters Stale;
  /// These may differ among a block's threads: in general, and if those that
  /// load from one address agree.
  std::array<Parameters, 2> Varying;
};

struct Toolbox {
  const clang::ASTContext &Context;
  SyncEffectFinder Syncs;
  const ParsedPass &Parsed;
  UseFinder Uses{};
  CostFinder Costs{Context};
  PurityFinder Purity{Costs};
  LongCalls Calls{Costs, Parsed};
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TOOLBOX_H
