// Holds a gated kernel at a chosen point, so that a test's stop finds it there
// however the threads are scheduled.
//
// Kernels pause only while the file STAND_IN_PAUSE exists, and only those whose
// names begin with STAND_IN_PAUSE_KERNEL. A kernel pauses at most once each
// time that it is launched or relaunched:
//  - a STAND_IN_KERNEL, once it has run STAND_IN_PAUSE_BLOCKS blocks;
//  - a STAND_IN_BLOCK_KERNEL, inside its blocks, once their threads have had
//    STAND_IN_PAUSE_TURNS turns. A turn ends at a barrier or a safepoint.
// It then adds the event "stand-in-paused" to the runtime's report, and waits
// until the runtime raises the gate's stop flag or the file is removed.
#ifndef CUINT_TEST_STANDIN_PAUSE_H
#define CUINT_TEST_STANDIN_PAUSE_H

#include <cstdint>

namespace cuint_stand_in {

/// The pause of one launch.
class Pause {
public:
  /// The pointers are those of the kernel's gate, and null if it is unarmed.
  Pause(const char *Kernel, const volatile int *StopFlag, const void *DoneMask);

  /// Blocks that an earlier launch has done do not count.
  void beforeBlock(uint64_t Number);
  /// Turn counts from the start of the youngest block.
  void beforeTurn(uint64_t Turn);

private:
  void wait();

  const char *Name;
  const volatile int *Flag;
  const signed char *Mask;
  bool IsAhead;
  uint64_t BlocksRun = 0;
};

} // namespace cuint_stand_in

#endif // CUINT_TEST_STANDIN_PAUSE_H
