// Included first, this lets the host compiler build a header of kernels, gate
// and all, for the stand-in. The header lists what it defines, under STAND_IN.
// The threads of a STAND_IN_KERNEL run one after another, so it must have no
// barrier but the gate's. Those of a STAND_IN_BLOCK_KERNEL take turns.
#ifndef CUINT_TEST_STANDIN_DEVICECODE_H
#define CUINT_TEST_STANDIN_DEVICECODE_H

#include "Fibers.h"

#include <cstring>
#include <texture_types.h>
#include <tuple>
#include <utility>

#define STAND_IN
#define __CUDACC__
#undef __global__
#undef __device__
#undef __host__
#undef __constant__
#undef __forceinline__
#undef __shared__
#undef __launch_bounds__
#undef __maxnreg__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __CUDACC_VER_MAJOR__ 0
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
// GCC drops the section in a template, which must use the dynamic part.
#define __shared__ static __attribute__((section("standin_shared")))
#define DYNAMIC_SHARED(Type, Name)                                             \
  Type *const Name =                                                           \
      reinterpret_cast<Type *>(cuint_stand_in::dynamicSharedMemory())
#define __global__ static
#define __device__
#define __host__
#define __forceinline__ inline
#define threadIdx (cuint_stand_in::position().Thread)
#define blockIdx (cuint_stand_in::position().Block)
#define blockDim (cuint_stand_in::position().BlockSize)
#define gridDim (cuint_stand_in::position().GridSize)

inline void __syncthreads(int Site = __builtin_LINE()) {
  cuint_stand_in::meetBlock(false, Site);
}

inline int __syncthreads_count(int Vote, int Site = __builtin_LINE()) {
  return cuint_stand_in::meetBlock(Vote, Site);
}

inline int __syncthreads_or(int Vote, int Site = __builtin_LINE()) {
  if (cuint_stand_in::isInFiber())
    return cuint_stand_in::meetBlock(Vote, Site) != 0;
  // In the gate, only the first thread has anything to say.
  // The name keeps the check at a mark from taking it for the program's.
  thread_local int cuint_first_vote; // NOLINT(readability-identifier-naming)
  if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0)
    cuint_first_vote = Vote;
  return cuint_first_vote;
}

inline long long clock64() { return cuint_stand_in::deviceTicks(); }

inline void __trap() { cuint_stand_in::currentDevice()->Faulted = true; }

template <typename T> T tex2D(unsigned long long Handle, float X, float Y) {
  const cuint_stand_in::Texture &Source =
      cuint_stand_in::Machine::get().textures()[Handle - 1];
  return Source.Values[int(Y) * Source.Width + int(X)];
}

template <typename T> T atomicAdd(T *Target, T Value) {
  return __atomic_fetch_add(Target, Value, __ATOMIC_SEQ_CST);
}

inline float atomicAdd(float *Target, float Value) {
  return std::exchange(*Target, *Target + Value);
}

template <typename T> T atomicCAS(T *Target, T Expected, T Value) {
  return __sync_val_compare_and_swap(Target, Expected, Value);
}

inline unsigned standInThread() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

template <typename T> T __shfl_sync(unsigned, T Value, unsigned Lane) {
  uint64_t Bits = 0;
  std::memcpy(&Bits, &Value, sizeof Value);
  Bits = cuint_stand_in::meetWarp(Bits, Lane);
  std::memcpy(&Value, &Bits, sizeof Value);
  return Value;
}

template <typename T> T __shfl_xor_sync(unsigned Mask, T Value, unsigned Bits) {
  return __shfl_sync(Mask, Value, standInThread() % 32 ^ Bits);
}

template <typename T>
T __shfl_down_sync(unsigned Mask, T Value, unsigned Step) {
  return __shfl_sync(Mask, Value, standInThread() % 32 + Step);
}

// A stream's thread takes its device's gate as a kernel starts.
#define __constant__ thread_local
#include <cuint/kernel.cuh>
#undef __constant__
#define __constant__

#define CUINT_HAS_PRIMITIVES
namespace cuint {
inline unsigned threadNumber() { return standInThread(); }
inline unsigned long long blockNumber() {
  return blockIdx.x + 1ULL * gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}
/// It is fast, so that loops look at the flag every few trips.
inline unsigned cycles() {
  thread_local unsigned Now;
  return Now += 1 << 18;
}
inline unsigned stripLength(unsigned) { return 3; }
inline char *endOfStaticShared() {
  return cuint_stand_in::dynamicSharedMemory();
}
inline bool liesInSharedWindow(unsigned long long Address) {
  return Address - reinterpret_cast<uintptr_t>(
                       cuint_stand_in::staticSharedMemory()) <=
         endOfStaticShared() - cuint_stand_in::staticSharedMemory() +
             cuint_stand_in::DynamicSharedBytes;
}
inline bool liesInLocalWindow(unsigned long long Address) {
  return cuint_stand_in::liesInStack(Address);
}
template <typename T> T *global(T *Pointer) { return Pointer; }
template <typename T> T *afresh(T *Pointer) {
  cuint_stand_in::pauseThread();
  return Pointer;
}
} // namespace cuint
#define __CUDA_ARCH__ 900
#include <cuint/safepoint.cuh>
#undef __CUDA_ARCH__

namespace cuint_stand_in {

using GridRunner = void (*)(dim3, dim3, Pause, const std::function<void()> &);

template <typename... Parameters, size_t... Indices>
HostKernel describeKernel(const char *Name, void (*Function)(Parameters...),
                          GridRunner Run, std::index_sequence<Indices...>) {
  return {{sizeof(Parameters)...},
          [Name, Function, Run](dim3 Grid, dim3 Block, void **Arguments) {
            const std::tuple<Parameters...> Copies{
                *static_cast<Parameters *>(Arguments[Indices])...};
            return [=] {
              std::memcpy(&cuint_gate, &currentDevice()->Gate,
                          sizeof cuint_gate);
              Run(Grid, Block,
                  Pause(Name, cuint_gate.StopFlag, cuint_gate.DoneMask),
                  [&] { std::apply(Function, Copies); });
            };
          }};
}

template <typename... Parameters>
void addKernel(const char *Name, void (*Function)(Parameters...),
               GridRunner Run = runGrid) {
  Machine::get().kernels()[Name] = describeKernel(
      Name, Function, Run, std::index_sequence_for<Parameters...>());
}

} // namespace cuint_stand_in

/// Stands for a rebuild with another initialiser.
#define STAND_IN_INITIAL_VALUE(Name)                                           \
  Name = cuint_stand_in::setting("STAND_IN_" #Name, Name)
#define STAND_IN_DEVICE_CODE                                                   \
  __attribute__((constructor)) static void listDeviceCode()
#define STAND_IN_KERNEL(Name) cuint_stand_in::addKernel(#Name, Name)
#define STAND_IN_BLOCK_KERNEL(Name)                                            \
  cuint_stand_in::addKernel(#Name, Name, cuint_stand_in::runGridInFibers)
#define STAND_IN_VARIABLE(Name)                                                \
  cuint_stand_in::Machine::get().variables()[#Name] = (void *)&(Name)

#endif // CUINT_TEST_STANDIN_DEVICECODE_H
