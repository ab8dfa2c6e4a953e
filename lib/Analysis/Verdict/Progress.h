#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_PROGRESS_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_PROGRESS_H

#include "Influence.h"

namespace interruptify {

/// Whether the loop's own work bears on when it ends: a counter, a search, a
/// walk along pointers, a store, or a call that could do any of these.
bool drivesItself(const LoopParts &Loop, const Frame &Context);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_PROGRESS_H
