// The analyses that the stages of this one share, for one pass.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TOOLBOX_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TOOLBOX_H

#include "Purity.h"
#include "SyncEffects.h"
#include "Uses.h"

namespace interruptify {

struct Toolbox {
  const clang::ASTContext &Context;
  SyncEffectFinder Syncs;
  UseFinder Uses{};
  CostFinder Costs{Context};
  PurityFinder Purity{Costs};
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TOOLBOX_H
