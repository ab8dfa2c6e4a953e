// A new run is given other cores and limits. What the program has made of the
// old ones is carried over to those.
#ifndef CUINT_PROCESS_PLACEMENT_H
#define CUINT_PROCESS_PLACEMENT_H

#include <sched.h>

namespace cuint {

/// Notes the limits that the process has been given.
void noteGivenLimits();
/// Notes those that the program has changed, for an image.
void noteChangedLimits();
/// In a restored process: changes them again, as far as this run may.
void restoreChangedLimits();

/// Lets the calling thread run on all the cores that the process has been
/// given. GNU's OpenMP binds the first thread before any other code runs.
void widenAffinity();

/// Returns the cores of Now that stand where those of Own do among Before.
cpu_set_t moveCores(const cpu_set_t &Own, const cpu_set_t &Before,
                    const cpu_set_t &Now);

} // namespace cuint

#endif // CUINT_PROCESS_PLACEMENT_H
