// Device code that decides when a block stops, and finds its slot.
#ifndef CUINT_SUSPEND_CUH
#define CUINT_SUSPEND_CUH

#include "frame.cuh"

#define CUINT_INLINE __device__ __forceinline__
#define CUINT_HELPER static CUINT_INLINE __attribute__((unused))

namespace cuint {

// A test may supply its own, to run kernels on the host.
#ifndef CUINT_HAS_PRIMITIVES
// These are read afresh, so that no register holds them through the loop.
#define CUINT_READ(Name)                                                       \
  ({                                                                           \
    unsigned cuint_value;                                                      \
    asm volatile("mov.u32 %0, %%" Name ";" : "=r"(cuint_value));               \
    cuint_value;                                                               \
  })
CUINT_HELPER unsigned threadNumber() {
  return CUINT_READ("tid.x") +
         blockDim.x * (CUINT_READ("tid.y") + blockDim.y * CUINT_READ("tid.z"));
}
CUINT_HELPER unsigned long long blockNumber() {
  return CUINT_READ("ctaid.x") +
         1ULL * gridDim.x *
             (CUINT_READ("ctaid.y") + gridDim.y * CUINT_READ("ctaid.z"));
}
CUINT_HELPER unsigned cycles() { return CUINT_READ("clock"); }
CUINT_HELPER unsigned stripLength(unsigned Trips) { return Trips; }
CUINT_HELPER char *endOfStaticShared() {
  extern __shared__ char cuint_dynamic_shared[];
  return cuint_dynamic_shared;
}
// __isShared() and its kin would be answered from what the compiler infers.
#define CUINT_LIES_IN(Space)                                                   \
  ({                                                                           \
    unsigned cuint_answer;                                                     \
    asm("{ .reg .pred p; isspacep." Space " p, %1; selp.u32 %0, 1, 0, p; }"    \
        : "=r"(cuint_answer)                                                   \
        : "l"(Address));                                                       \
    cuint_answer != 0;                                                         \
  })
CUINT_HELPER bool liesInSharedWindow(unsigned long long Address) {
  return CUINT_LIES_IN("shared");
}
CUINT_HELPER bool liesInLocalWindow(unsigned long long Address) {
  return CUINT_LIES_IN("local");
}
template <typename T> CUINT_HELPER T *global(T *Pointer) {
  return static_cast<T *>(
      __cvta_global_to_generic(reinterpret_cast<size_t>(Pointer)));
}
template <typename T> CUINT_HELPER T *afresh(T *Pointer) {
  asm volatile("" : "+l"(Pointer));
  return global(Pointer);
}
#undef CUINT_LIES_IN
#undef CUINT_READ
#endif

/// Unlike a constant, it brings no warning of unreachable code.
CUINT_HELPER bool always() { return true; }
CUINT_HELPER bool clear(bool &Flag) { return Flag = false; }

CUINT_HELPER bool isArmed() { return cuint_gate.DoneMask != nullptr; }

CUINT_HELPER const Control &control() {
  return *reinterpret_cast<const Control *>(
      afresh(const_cast<const int *>(cuint_gate.StopFlag)));
}

CUINT_HELPER char *sharedMemory() {
  return endOfStaticShared() - control().StaticSharedBytes;
}

// A launch with frames has fewer than 2^32 blocks.
CUINT_HELPER unsigned keyOfBlock() {
  return static_cast<unsigned>(blockNumber()) + 1;
}

/// Where the search for a block's slot begins.
CUINT_HELPER unsigned homeOf(unsigned Key, const FramePool &Pool) {
  return Key <= Pool.Capacity
             ? Key - 1
             : static_cast<unsigned>(
                   1ULL * (Key * 0x9e3779b9U) * Pool.Capacity >> 32);
}

/// No entry is freed during a round, so all of a block's threads get the same
/// answer. Null if the pool is full.
template <bool Claims> CUINT_HELPER char *slotOfBlock() {
  const Control &All = control();
  const FramePool &Pool = Claims ? All.Suspended : All.Resumed;
  const unsigned Key = keyOfBlock();
  unsigned Index = homeOf(Key, Pool);
  const unsigned First = Index;
#pragma unroll 1
  for (;;) {
    const unsigned Owner = Claims
                               ? atomicCAS(global(Pool.Owners + Index), 0U, Key)
                               : *global(Pool.Owners + Index);
    if (Owner == Key || (Claims && Owner == 0))
      return global(Pool.Slots + 1ULL * Index * All.SlotBytes);
    Index = Index + 1 == Pool.Capacity ? 0 : Index + 1;
    if (Claims && Index == First)
      return nullptr;
  }
}

CUINT_HELPER unsigned ownerAt(const FramePool &Pool, unsigned Index) {
  return *static_cast<volatile unsigned *>(global(Pool.Owners + Index));
}

/// Returns the block's slot in Pool, or null if it has none. If
/// it Claims one, null also means that another block has just been quicker.
///
/// The atomic must stay outside the loop. Otherwise ptxas expects threads to
/// diverge in the user's loop around it, and adds barriers to each inner loop.
template <bool Claims> CUINT_HELPER char *findSlot(const FramePool &Pool) {
  const unsigned Key = keyOfBlock();
  unsigned Index = homeOf(Key, Pool);
#pragma unroll 1
  for (unsigned Left = Pool.Capacity;; --Left) {
    if (Left == 0)
      return nullptr;
    const unsigned Owner = ownerAt(Pool, Index);
    if (Owner == Key || Owner == 0)
      break;
    Index = Index + 1 == Pool.Capacity ? 0 : Index + 1;
  }
  // Working the key out again saves registers.
  const unsigned Own = keyOfBlock();
  const unsigned Owner = Claims
                             ? atomicCAS(global(Pool.Owners + Index), 0U, Own)
                             : ownerAt(Pool, Index);
  return Owner == Own || (Claims && Owner == 0)
             ? global(Pool.Slots + 1ULL * Index * control().SlotBytes)
             : nullptr;
}

CUINT_HELPER char *frameIn(char *Slot) {
  return Slot + control().FirstFrame + threadNumber() * control().FrameBytes;
}

/// The thread's part, if it is number Rank of Count.
CUINT_HELPER void copyShared(char *To, const char *From, unsigned Rank,
                             unsigned Count) {
  const unsigned Length = control().SharedBytes;
#pragma unroll 1
  for (unsigned At = Rank; At < Length; At += Count)
    To[At] = From[At];
}

/// For all the threads that are left, once each has written its frame.
CUINT_HELPER void saveShared() {
  char *const Slot = slotOfBlock<true>();
  const unsigned Count = __syncthreads_count(1);
  // The counter is in the padding before the first frame.
  const unsigned Rank = atomicAdd(
      reinterpret_cast<unsigned *>(Slot + control().FirstFrame) - 1, 1U);
  copyShared(Slot, sharedMemory(), Rank, Count);
}

/// The gate, and then the way back for a suspended block: it restores shared
/// memory and gives the thread's position. False if the thread is to return.
template <bool HasShared> CUINT_HELPER bool admit(unsigned &Position) {
  if (!isArmed())
    return true;
  BlockState &Entry = cuint_gate.DoneMask[blockNumber()];
  const BlockState Before = Entry;
  const bool IsFirst = (threadIdx.x | threadIdx.y | threadIdx.z) == 0;
  const int Raised = IsFirst ? *cuint_gate.StopFlag : 0;
  if (__syncthreads_or(Before + Raised > 0))
    return false;
  if (IsFirst)
    Entry = BlockDone;
  if (Before != BlockSuspended)
    return true;
  char *const Slot = slotOfBlock<false>();
  if (HasShared) {
    copyShared(sharedMemory(), Slot, threadNumber(),
               blockDim.x * blockDim.y * blockDim.z);
    __syncthreads();
  }
  Position = *reinterpret_cast<const unsigned *>(frameIn(Slot));
  return Position != 0;
}

CUINT_HELPER bool isAskedToSuspend() {
  return static_cast<const volatile int &>(control().SuspendFlag) != 0;
}

/// In an armed kernel, returns the block's slot if this thread has stopped in
/// the function that it has just called, and null otherwise.
CUINT_HELPER char *slotIfStopped() {
  char *const Slot =
      isAskedToSuspend() ? findSlot<false>(control().Suspended) : nullptr;
  return Slot && *reinterpret_cast<unsigned *>(frameIn(Slot)) != 0 ? Slot
                                                                   : nullptr;
}

/// The block's slot if it is to stop, or null.
template <bool InStep> CUINT_HELPER char *askToStop() {
  if (!isArmed())
    return nullptr;
  const bool Raised = isAskedToSuspend();
  if (InStep)
    return __syncthreads_or(Raised) != 0 ? slotOfBlock<true>() : nullptr;
  // A thread that stops alone can try again at its next test.
  return Raised ? findSlot<true>(control().Suspended) : nullptr;
}

/// Counts the trips to the next look at the clock, in one register. Their
/// number doubles while trips are quick, and the flag is read once in a tick.
class Pace {
public:
  /// The first test passes, so that each round gets a trip done.
  CUINT_INLINE explicit Pace(bool Restores)
      : Bits(Restores ? RestoreMark : OneTrip | tick()) {}

  CUINT_INLINE bool isDue() {
    return __builtin_expect((Bits -= OneTrip) < 0, 0);
  }
  CUINT_INLINE unsigned trips() const {
    return 1U << ((Bits & RestoreMark) >> TickBits);
  }
  /// Once it is due: whether this is the first test of a resumed thread.
  CUINT_INLINE bool mustRestore() {
    if ((Bits & RestoreMark) != RestoreMark)
      return false;
    Bits = tick();
    return true;
  }
  /// Once it is due: whether to read the flag.
  template <bool InStep> CUINT_INLINE bool restart() {
    const int Now = tick();
    const int Ticks = (Now - Bits) & TickMask;
    int Log = (Bits & RestoreMark) >> TickBits;
    const bool Asks = isArmed() && any<InStep>(Ticks != 0);
    if (!Asks)
      Log += Log < MaxLog ? 1 : 0;
    else if (any<InStep>(Ticks > 1))
      Log /= 2;
    Bits = (OneTrip << Log) - OneTrip + (Log << TickBits) + Now;
    return Asks;
  }

private:
  // From the top: trips left, the logarithm of their number, the last tick.
  enum : int {
    TickBits = 14,
    TickMask = (1 << TickBits) - 1,
    RestoreMark = 15 << TickBits,
    OneTrip = 16 << TickBits,
    MaxLog = 8,
  };

  /// A tick is 2^18 cycles, or about 0.15 ms.
  static CUINT_INLINE int tick() {
    return static_cast<int>(cycles() >> (32 - TickBits));
  }
  template <bool InStep> static CUINT_INLINE bool any(bool Vote) {
    return InStep ? __syncthreads_or(Vote) != 0 : Vote;
  }

  int Bits;
};

template <unsigned Length> struct UnsignedOf {
  typedef unsigned char Type;
};
template <> struct UnsignedOf<2> {
  typedef unsigned short Type;
};
template <> struct UnsignedOf<4> {
  typedef unsigned Type;
};
template <> struct UnsignedOf<8> {
  typedef unsigned long long Type;
};

/// Where a strip of Trips trips ends. Whatever Step is, that lies between Index
/// and Bound, which has not been passed.
template <bool Rises, bool Inclusive, typename IndexType, typename BoundType,
          typename StepType>
CUINT_HELPER auto endOfStrip(IndexType Index, BoundType Bound, StepType Step,
                             unsigned Trips) -> decltype(Index + Bound) {
  typedef decltype(Index + Bound) Common;
  typedef typename UnsignedOf<sizeof(Common)>::Type Unsigned;
  const Unsigned From = static_cast<Unsigned>(static_cast<Common>(Index));
  const Unsigned To = static_cast<Unsigned>(static_cast<Common>(Bound));
  const Unsigned Last = static_cast<Unsigned>(Step) * Trips - 1;
  if (Last >= (Rises ? To - From : From - To))
    return static_cast<Common>(Bound);
  const Unsigned Span = Inclusive ? Last : Last + 1;
  return static_cast<Common>(Rises ? From + Span : From - Span);
}

} // namespace cuint

#endif // CUINT_SUSPEND_CUH
