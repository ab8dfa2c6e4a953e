// Included first, this lets the host compiler build a header of kernels, gate
// and all, for the stand-in. The header lists what it defines, under STAND_IN.
// A block's threads run one after another, so the kernels must have no barrier
// but the gate's.
#ifndef CUINT_TEST_STANDIN_DEVICECODE_H
#define CUINT_TEST_STANDIN_DEVICECODE_H

#include "Machine.h"

#include <chrono>
#include <tuple>

#define STAND_IN
#define __CUDACC__
#undef __global__
#undef __device__
#undef __host__
#undef __constant__
#undef __forceinline__
#define __global__ static
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define threadIdx (standin::position().Thread)
#define blockIdx (standin::position().Block)
#define blockDim (standin::position().BlockSize)
#define gridDim (standin::position().GridSize)

/// In the gate, only the first thread has anything to say.
inline int __syncthreads_or(int Vote) {
  thread_local int FirstVote;
  if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0)
    FirstVote = Vote;
  return FirstVote;
}

inline long long clock64() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

template <typename T> T atomicAdd(T *Target, T Value) {
  return __atomic_fetch_add(Target, Value, __ATOMIC_SEQ_CST);
}

#include <cuint/kernel.cuh>

namespace standin {

template <typename... Parameters, size_t... Indices>
HostKernel describeKernel(void (*Function)(Parameters...),
                          std::index_sequence<Indices...>) {
  return {{sizeof(Parameters)...}, [Function](void **Arguments) {
            const std::tuple<Parameters...> Copies{
                *static_cast<Parameters *>(Arguments[Indices])...};
            return [Function, Copies] { std::apply(Function, Copies); };
          }};
}

template <typename... Parameters>
void addKernel(const char *Name, void (*Function)(Parameters...)) {
  Machine::get().kernels()[Name] =
      describeKernel(Function, std::index_sequence_for<Parameters...>());
}

} // namespace standin

#define STAND_IN_DEVICE_CODE                                                   \
  __attribute__((constructor)) static void listDeviceCode()
#define STAND_IN_KERNEL(Name) standin::addKernel(#Name, Name)
#define STAND_IN_VARIABLE(Name)                                                \
  standin::Machine::get().variables()[#Name] = (void *)&(Name)

__attribute__((constructor)) static void listGate() {
  STAND_IN_VARIABLE(cuint_gate);
}

#endif // CUINT_TEST_STANDIN_DEVICECODE_H
