// For a project that cannot run the rewriter: CUINT_INTERRUPTIBLE, as a
// kernel's first statement, gates it by hand. docs/api.md says what that
// promises.
#ifndef CUINT_GATE_CUH
#define CUINT_GATE_CUH

#if defined(__CUDACC__) && !defined(CUINT_ANALYSIS) &&                         \
    !defined(CUINT_CROSS_CHECK) && !defined(CUINT_DISABLE)

#include "kernel.cuh"

// The runtime looks the variable up by its name, to tell such a kernel. A
// second gate would refuse every block that the rewriter's has admitted.
#define CUINT_INTERRUPTIBLE                                                    \
  do {                                                                         \
    static __device__ volatile char cuint_by_hand;                             \
    if (!cuint_has_gate && ::cuint_gate.DoneMask && ::cuint::isTurnedAway()) { \
      if (gridDim.x == 0)                                                      \
        cuint_by_hand = cuint_by_hand ^ 1;                                     \
      return;                                                                  \
    }                                                                          \
  } while (false)

#else
#define CUINT_INTERRUPTIBLE static_cast<void>(0)
#endif

#endif // CUINT_GATE_CUH
