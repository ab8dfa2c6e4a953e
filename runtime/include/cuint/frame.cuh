// What the rewriter, the kernels and the runtime agree on about frames, where
// suspended blocks keep their state. safepoint.cuh explains the whole.
#ifndef CUINT_FRAME_CUH
#define CUINT_FRAME_CUH

#include "kernel.cuh"

namespace cuint {

/// A hash table of blocks' slots, probed linearly. A slot is the block's shared
/// memory, and then a frame for each thread.
struct FramePool {
  /// One more than the block's index, or 0.
  unsigned *Owners;
  char *Slots;
  unsigned Capacity;
};

/// What Gate::StopFlag points at.
struct Control {
  int StopFlag;
  /// Running blocks are to stop at their next safepoint.
  int SuspendFlag;
  /// The last round's blocks are read from one, and this round's go to the
  /// other, which starts as zeros.
  FramePool Resumed;
  FramePool Suspended;
  unsigned SlotBytes;
  unsigned FrameBytes;
  unsigned FirstFrame;
  unsigned StaticSharedBytes;
  unsigned SharedBytes;
};

/// A frame begins with a word for the thread's position, 0 if it has left the
/// kernel. Words for pointers follow, and then the other variables' bytes.
// NOLINTNEXTLINE(performance-enum-size): constants for arithmetic
enum : unsigned { FrameWord = 8, FrameAlignment = 16 };

/// The top 16 bits of a saved pointer. Without one of these, it is as it was.
enum PointerTag : unsigned short {
  /// The rest is an offset in the block's shared memory, plus PointerBias.
  InSharedMemory = 0xc001,
  /// The rest is an address in local memory, outside the variables of the
  /// function that has saved it. It holds only in this process.
  InOtherFunction = 0xc002,
  /// The low 32 bits are a signed offset from the variable whose number is
  /// added to this tag.
  InLocalVariable = 0xc100,
};
// NOLINTNEXTLINE(performance-enum-size): likewise
enum : unsigned long long { PointerTagShift = 48, PointerBias = 1ULL << 23 };

/// What the place of each variable in shared memory depends on.
enum SharedLayout : unsigned char {
  NoSharedMemory,
  OneSharedObject,
  SharedLayoutOfCompiler,
  SharedLayoutOfLinker,
};

} // namespace cuint

#endif // CUINT_FRAME_CUH
