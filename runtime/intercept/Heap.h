#ifndef CUINT_INTERCEPT_HEAP_H
#define CUINT_INTERCEPT_HEAP_H

namespace cuint {

/// Makes the program's heap allocations start as zeros. Programs upload arrays
/// that they have set only in part, and the rest would differ in a rerun.
void zeroHeapFromNowOn();

} // namespace cuint

#endif // CUINT_INTERCEPT_HEAP_H
