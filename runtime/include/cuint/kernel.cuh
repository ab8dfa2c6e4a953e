// All that rewritten code sees of the runtime. It includes nothing and is valid
// C++11. Only the rewriter's output should use these names: they can change
// with the version in the functions' names.
//
// Blocks start in waves, so a block can check a flag as it starts and decline
// to run. The gate's first thread reads the stop flag and the block's entry in
// a mask, and __syncthreads_or gives the whole block one answer.
//
// - The flag is in device memory, and is raised by a copy on a side stream. A
//   flag in mapped host memory would be read over PCIe, one block at a time.
// - A block marks itself done on entry. It ends before a snapshot, or stops at
//   a safepoint and is marked again, so early returns need no edits.
// - One unfinished block in each round ignores the flag, so a job advances
//   however short the interval.
// - The gate's pointers are in a __constant__ variable, null when unarmed, so
//   signatures do not change. The price is that no other kernel may run while
//   it is armed. It uses no shared memory.
// - An armed gate is a call, which ends the thread itself. A return in the
//   kernel would change how ptxas schedules its loops more often. With -rdc, -G
//   or an architecture such as sm_90a, it is inlined.
#ifndef CUINT_KERNEL_CUH
#define CUINT_KERNEL_CUH

#ifdef CUINT_ANALYSIS
#pragma clang system_header
#endif

#if defined(__NVCC__) &&                                                       \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1202
#error "cuda-interruptify needs CUDA 12.2 or later; build with a later nvcc"
#endif

namespace cuint {

/// A block's entry in the mask. It runs unless its entry and the stop flag (0
/// or 1) add up to more than zero.
enum BlockState : signed char {
  /// It stopped at a safepoint, and always runs: its slot lasts one round.
  BlockSuspended = -2,
  /// One block in each round, so that a job advances however often it stops.
  BlockMustRun = -1,
  BlockToDo = 0,
  BlockDone = 1,
};

/// Points into device memory, and is null while the gate is unarmed.
struct Gate {
  const volatile int *StopFlag;
  BlockState *DoneMask;
};

/// The address in Gate::StopFlag has this bit only for a kernel with
/// safepoints.
// NOLINTNEXTLINE(performance-enum-size): a constant for arithmetic
enum : unsigned { SafepointsBit = 8 };

/// What a kernel does that a snapshot of device memory may miss.
enum KernelUse : unsigned char {
  UsesStoredPointers = 1U << 0,
  UsesStaticLocal = 1U << 1,
  UsesDeviceHeap = 1U << 2,
  UsesTextures = 1U << 3,
  UsesPrintf = 1U << 4,
  /// It subtracts or compares pointers.
  UsesPointerDistances = 1U << 5,
  /// It is left alone, but the other bits and the hash cover all that it runs.
  UsesOnlyKnownCode = 1U << 6,
  /// It may store the address of a function or of a virtual table.
  UsesCodeAddresses = 1U << 7,
};

/// What the rewriter learned about one kernel, or one instance of a template.
struct KernelRecord {
  /// The mangled name, only for matching the kernel at registration.
  const char *SymbolName;
  const char *SourceName;
  const char *SourceFile;
  /// 0 for a kernel of a system header, such as Thrust's.
  unsigned SourceLine;
  /// Why the kernel is left alone. Null means that it is interruptible.
  const char *LeftAloneBecause;
  /// KernelUse bits.
  unsigned UseBits;
  /// The bytes of each parameter, as runs such as "4d4x8p", joined by commas:
  /// d data, p a pointer, x padding or a field that the kernel cannot observe.
  /// "?" is a parameter whose layout is not known, and "1~" begins one that
  /// is a guess at how nvcc packs a lambda.
  const char *ParameterLayouts;
  /// Covers the kernel and all that it calls.
  unsigned long long CodeHash;
};

/// Goes with the KernelRecord of that symbol.
struct FrameRecord {
  const char *SymbolName;
  /// Null if the kernel has safepoints. The other fields are then set.
  const char *NoneBecause;
  unsigned FrameBytes;
  unsigned PointerWords;
  /// A SharedLayout, as in frame.cuh.
  unsigned SharedPlaces;
  /// Covers the positions, and what each one saves.
  unsigned long long LayoutHash;
};

/// The LeftAloneBecause of a kernel that has a gate, and a LinkRecord.
#define CUINT_AWAITS_LINKS "it calls a function in another file"

/// A device function that other files can call, or a kernel that calls such
/// functions.
struct LinkRecord {
  const char *SymbolName;
  /// The symbols that it calls in other files, joined by spaces. Null if it may
  /// wait for another block, or cannot have a gate for another reason.
  const char *ImportedSymbols;
};

struct LaunchSite {
  const char *SourceFile;
  unsigned SourceLine;
};

} // namespace cuint

extern "C" {
/// Hands over one file's records. Returns 0, so that it can be an initialiser.
int cuint_v1_register_needs_cuda_interruptify_libs(
    const void *HostGate, const cuint::KernelRecord *KernelRecords,
    unsigned RecordCount);
/// The same. DeviceCompiler tells its releases, and debug builds, apart.
int cuint_v1_frames_needs_cuda_interruptify_libs(
    const void *HostGate, const cuint::FrameRecord *FrameRecords,
    unsigned RecordCount, unsigned DeviceCompiler);
int cuint_v1_links_needs_cuda_interruptify_libs(
    const cuint::LinkRecord *LinkRecords, unsigned RecordCount);
/// Sets the site of this thread's next launches; returns the previous one.
const cuint::LaunchSite *
cuint_v1_site_needs_cuda_interruptify_libs(const cuint::LaunchSite *NewSite);
}

#if defined(__CUDACC__) && !defined(CUINT_ANALYSIS) &&                         \
    !defined(CUINT_CROSS_CHECK)

#ifdef CUINT_CONSTANT_MEMORY_IS_FULL
static __device__ cuint::Gate cuint_gate;
#else
static __constant__ cuint::Gate cuint_gate;
#endif

namespace cuint {

static __device__ __forceinline__ __attribute__((unused)) bool
isArmedForSafepoints() {
  return (reinterpret_cast<unsigned long long>(cuint_gate.StopFlag) &
          SafepointsBit) != 0;
}

// A kernel without safepoints may call a function that has them for another
// kernel. This lets the compiler leave them out.
#if defined(__CUDA_ARCH__) && defined(__NVCC__)
#define CUINT_HAS_NO_SAFEPOINTS                                                \
  __builtin_assume(!::cuint::isArmedForSafepoints());
#else
#define CUINT_HAS_NO_SAFEPOINTS
#endif

/// For an armed gate. Gives every thread of the block the same answer.
static __device__ __forceinline__ __attribute__((unused)) bool isTurnedAway() {
  const unsigned long long GridWidth = gridDim.x;
  BlockState &MaskEntry =
      cuint_gate.DoneMask[blockIdx.x +
                          GridWidth * (blockIdx.y + gridDim.y * blockIdx.z)];
  const bool FirstThread = (threadIdx.x | threadIdx.y | threadIdx.z) == 0;
  if (__syncthreads_or(FirstThread && MaskEntry + *cuint_gate.StopFlag > 0))
    return true;
  // An admitted block always ends before a snapshot, so it is marked now and
  // the kernel's own returns need no edits.
  if (FirstThread)
    MaskEntry = BlockDone;
  return false;
}

// A return from the kernel changes how ptxas shares a later loop among its
// pipelines, often by 3%; an exit in a function of its own rarely does. But a
// call could break a limit on registers under -rdc or -G, and may serialise
// wgmma. Run the benchmark after any change.
#if defined(__CUDA_ARCH__) && !defined(__CUDACC_RDC__) &&                      \
    !defined(__CUDACC_DEBUG__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL) &&       \
    !defined(__CUDA_ARCH_SPECIFIC__) &&                                        \
    !defined(__CUDA_ARCH_FAMILY_SPECIFIC__)
static __device__ __attribute__((noinline, unused)) void exitIfTurnedAway() {
  if (isTurnedAway())
    asm volatile("exit;");
}
#define CUINT_PASS_ARMED_GATE ::cuint::exitIfTurnedAway();
#else
#define CUINT_PASS_ARMED_GATE                                                  \
  if (::cuint::isTurnedAway()) {                                               \
    return;                                                                    \
  }
#endif

/// Names the launch in the same full expression.
class SiteTag {
public:
  __host__ __device__ SiteTag(const char *SourceFile, unsigned SourceLine)
      : ThisSite{SourceFile, SourceLine} {
#ifndef __CUDA_ARCH__
    OuterSite = cuint_v1_site_needs_cuda_interruptify_libs(&ThisSite);
#endif
  }
  __host__ __device__ ~SiteTag() {
#ifndef __CUDA_ARCH__
    cuint_v1_site_needs_cuda_interruptify_libs(OuterSite);
#endif
  }
  SiteTag(const SiteTag &) = delete;
  SiteTag &operator=(const SiteTag &) = delete;

private:
  LaunchSite ThisSite;
  const LaunchSite *OuterSite = nullptr;
};

} // namespace cuint

/// Hidden within a kernel that the rewriter has gated; see gate.cuh.
enum { cuint_has_gate = 0 };

#define CUINT_GATE                                                             \
  enum { cuint_has_gate = 1 };                                                 \
  if (::cuint_gate.DoneMask) {                                                 \
    CUINT_PASS_ARMED_GATE                                                      \
  }                                                                            \
  CUINT_HAS_NO_SAFEPOINTS
#define CUINT_SITE static_cast<void>(::cuint::SiteTag(__FILE__, __LINE__))
#define CUINT_IN_MAIN_FILE (__INCLUDE_LEVEL__ == 0)
#define CUINT_REGISTER(Records)                                                \
  static const int cuint_registered __attribute__((unused)) =                  \
      cuint_v1_register_needs_cuda_interruptify_libs(                          \
          &cuint_gate, Records, sizeof(Records) / sizeof((Records)[0]));
#define CUINT_REGISTER_LINKS(Records)                                          \
  static const int cuint_links_registered __attribute__((unused)) =            \
      cuint_v1_links_needs_cuda_interruptify_libs(                             \
          Records, sizeof(Records) / sizeof((Records)[0]));
#define CUINT_RELEASE                                                          \
  ((__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__) * 1000 +                \
   __CUDACC_VER_BUILD__)
#ifdef __CUDACC_DEBUG__
#define CUINT_DEVICE_COMPILER (CUINT_RELEASE * 2 + 1)
#else
#define CUINT_DEVICE_COMPILER (CUINT_RELEASE * 2)
#endif
#define CUINT_REGISTER_FRAMES(Records)                                         \
  static const int cuint_frames_registered __attribute__((unused)) =           \
      cuint_v1_frames_needs_cuda_interruptify_libs(                            \
          &cuint_gate, Records, sizeof(Records) / sizeof((Records)[0]),        \
          CUINT_DEVICE_COMPILER);

#else

// The rewriter, reading its own output, and a host compiler see the original.
#define CUINT_GATE
#define CUINT_SITE static_cast<void>(0)
#define CUINT_IN_MAIN_FILE 0

#endif

#endif // CUINT_KERNEL_CUH
