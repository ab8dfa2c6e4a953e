// Where a loop's test goes: on each trip, or between strips.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LOOPFORM_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LOOPFORM_H

#include "Scope.h"

namespace interruptify {

/// Sets all of the span that depends only on the loop's text: its role, its
/// ends and its unrolling. None if it cannot be edited.
std::optional<Span> formOf(const Node &Loop, const KernelText &Text);

/// None unless the loop counts towards a bound that it cannot change.
std::optional<Strips> stripsOf(const Node &Loop, const Scope &Around,
                               const KernelText &Text, Toolbox &Tools);

/// None if a trip takes so long that a test on each costs little.
std::optional<Bursts> burstsOf(const Node &Loop, const KernelText &Text,
                               Toolbox &Tools);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LOOPFORM_H
