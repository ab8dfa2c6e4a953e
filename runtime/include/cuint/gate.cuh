// For a project that cannot run the rewriter: CUINT_INTERRUPTIBLE, as a
// kernel's first statement, gates it by hand.
//
// Build with: nvcc -forward-unknown-to-host-compiler sim.cu $(pkg-config
// --cflags --libs cuint)
//
// You vouch for what the tool would have checked: no block waits for another,
// and the kernel uses no static locals, device heap, textures or surfaces, and
// stores no function pointers.
//
// The program is not replayable. A resume is refused after any rebuild, and if
// any byte of the interrupted launch's arguments differs, so clear a struct
// that has padding with memset.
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
