// Kernels that stop at safepoints.
#pragma once

#include "Loops.h"

using Word = unsigned long long;

constexpr unsigned Lanes = 64;

__device__ unsigned Ring[Lanes * 4];
__constant__ unsigned Tables[2][4];

/// Threads on their own, and then a reduction.
__global__ void reduce(Word *Out, unsigned Trips) {
  __shared__ Word Sums[2];
  __shared__ unsigned Salt;
  if (threadIdx.x == 0)
    Salt = ++Out[blockIdx.x];
  __syncthreads();
  Word Sum = 0;
  for (unsigned Trip = 0; Trip < Trips >> threadIdx.x % 3; ++Trip)
    Sum += mix(Sum + Trip + Salt);
  for (unsigned Step = 16; Step != 0; Step /= 2)
    Sum += __shfl_xor_sync(~0U, Sum, Step);
  if (threadIdx.x % 32 == 0)
    Sums[threadIdx.x / 32] = Sum;
  __syncthreads();
  if (threadIdx.x == 0)
    Out[blockIdx.x] += Sums[0] * 3 + Sums[1];
}

/// A block in step, which swaps two halves of its shared memory.
__global__ void relax(Word *Out, unsigned Trips) {
  DYNAMIC_SHARED(unsigned, Cells);
  unsigned *From = Cells, *To = Cells + Lanes;
  From[threadIdx.x] = threadIdx.x + blockIdx.x;
  do {
    __syncthreads();
    To[threadIdx.x] = mix(From[threadIdx.x] + From[(threadIdx.x + 1) % Lanes]);
    unsigned *const Old = From;
    From = To;
    To = Old;
  } while (--Trips != 0);
  atomicAdd(Out + blockIdx.x, Word{From[threadIdx.x]});
}

/// Its pointers lead to memory that is elsewhere in the next process.
__global__ void chase(Word *Out, unsigned Trips) {
  Word *Slot = Out + threadIdx.x;
  unsigned *Place = Ring + threadIdx.x;
  const unsigned *Table = Tables[Out[0] == 1];
  for (unsigned Trip = 0; Trip < Trips; ++Trip) {
    *Place = mix(*Place + Table[Trip % 4] + Trip);
    *Slot += *Place;
    Place += Trip % 4 == 3 ? -3 * int{Lanes} : int{Lanes};
    Slot += Trip % 2 == 1 ? -int{Lanes} : int{Lanes};
  }
}

/// It reads the clock, and so has no safepoint.
__global__ void linger(Word *Out, unsigned Seconds) {
  for (const long long Start = clock64();
       clock64() - Start < Seconds * 2000000000LL;) {
  }
  ++*Out;
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_BLOCK_KERNEL(reduce);
  STAND_IN_BLOCK_KERNEL(relax);
  STAND_IN_BLOCK_KERNEL(chase);
  STAND_IN_KERNEL(linger);
  STAND_IN_VARIABLE(Ring);
  STAND_IN_VARIABLE(Tables);
}
#endif
