// Included first, this lets the host compiler build a header of kernels, gate
// and all, for the stand-in. The header lists what it defines, under STAND_IN.
// A block's threads run one after another, so the kernels must have no barrier
// but the gate's.
#ifndef CUINT_TEST_STANDIN_DEVICECODE_H
#define CUINT_TEST_STANDIN_DEVICECODE_H

#include "Machine.h"

#include <cstring>
#include <texture_types.h>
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

inline long long clock64() { return standin::deviceTime() * 3 / 2; }

inline void __trap() { standin::currentDevice()->Faulted = true; }

template <typename T> T tex2D(unsigned long long Handle, float X, float Y) {
  const standin::Texture &Source =
      standin::Machine::get().textures()[Handle - 1];
  return Source.Values[int(Y) * Source.Width + int(X)];
}

template <typename T> T atomicAdd(T *Target, T Value) {
  return __atomic_fetch_add(Target, Value, __ATOMIC_SEQ_CST);
}

// A stream's thread takes its device's gate as a kernel starts.
#define __constant__ thread_local
#include <cuint/kernel.cuh>
#undef __constant__
#define __constant__

namespace standin {

template <typename... Parameters, size_t... Indices>
HostKernel describeKernel(void (*Function)(Parameters...),
                          std::index_sequence<Indices...>) {
  return {{sizeof(Parameters)...},
          [Function](dim3 Grid, dim3 Block, void **Arguments) {
            const std::tuple<Parameters...> Copies{
                *static_cast<Parameters *>(Arguments[Indices])...};
            return [=] {
              std::memcpy(&cuint_gate, &currentDevice()->Gate,
                          sizeof cuint_gate);
              runGrid(Grid, Block, [&] { std::apply(Function, Copies); });
            };
          }};
}

template <typename... Parameters>
void addKernel(const char *Name, void (*Function)(Parameters...)) {
  Machine::get().kernels()[Name] =
      describeKernel(Function, std::index_sequence_for<Parameters...>());
}

} // namespace standin

/// Stands for a rebuild with another initialiser.
#define STAND_IN_INITIAL_VALUE(Name)                                           \
  Name = standin::setting("STAND_IN_" #Name, Name)
#define STAND_IN_DEVICE_CODE                                                   \
  __attribute__((constructor)) static void listDeviceCode()
#define STAND_IN_KERNEL(Name) standin::addKernel(#Name, Name)
#define STAND_IN_VARIABLE(Name)                                                \
  standin::Machine::get().variables()[#Name] = (void *)&(Name)

#endif // CUINT_TEST_STANDIN_DEVICECODE_H
