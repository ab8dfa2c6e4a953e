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

struct Tagged {
  unsigned Value;
  __device__ explicit Tagged(unsigned) : Value(1) {}
  __device__ Tagged(Word Given) : Value(Given + 2) {}
};

struct Halves {
  unsigned Low[2], High[2];
};

__device__ inline void stir(unsigned *Four, unsigned Trip) {
  Four[Trip % 4] = mix(Four[Trip % 4] + Trip);
}

/// It points at itself.
struct Running {
  unsigned Values[2], *At;
  __device__ explicit Running(unsigned Start) : Values{Start}, At(Values) {}
  Running(const Running &) = delete;
};

__device__ inline Running startRunning() { return Running(threadIdx.x); }

struct Tight {
  unsigned Reach : 24;
  char Flag;
  char Gap;
  Word Sum __attribute__((packed));
};

/// Habits that compilers put up with.
__global__ void habits(Word *Out, unsigned Trips) {
  const Tagged Start = static_cast<unsigned>(Out[threadIdx.x]);
  unsigned Left[4] = {Start.Value}, Right[4] = {};
  unsigned *FromOne = Left, *Other = Right;
  --FromOne;
  --Other;
  Halves Both = {};
  unsigned Trip = 0, Tries = 0;
  while (Trip < 2) {
    stir(Both.Low, ++Tries);
    FromOne[1 + Tries % 4] += mix(Other[1] + Tries);
    unsigned *const Old = FromOne;
    FromOne = Other;
    Other = Old;
    if (Tries < Trips)
      continue;
    ++Trip;
  }
  Out[threadIdx.x] = mix(Left[0] + Left[3]) + mix(Right[0] + Right[3]) +
                     mix(Both.Low[0]) + Both.High[1];
}

__global__ void oddTypes(Word *Out, unsigned Trips) {
  const Running Total = startRunning();
  Tight Window = {Trips, 0, 0, 0};
  for (int Place = -2; Place < Window.Reach; ++Place) {
    *Total.At = mix(*Total.At + Place);
    Window.Sum += *Total.At;
  }
  Out[threadIdx.x] = Window.Sum + Total.Values[0];
}

/// It names its owner in one of two ways.
struct Parcel {
  Word Value;
  const void *Pointer;
  Word Number;
};

/// Only in its first loop does a thread hold the address.
__global__ void carry(Parcel *All, unsigned First, unsigned Second) {
  Parcel Mine = All[blockIdx.x];
  for (unsigned Trip = 0; Trip < First; ++Trip)
    Mine.Value = mix(Mine.Value + Trip);
  All[blockIdx.x] = Mine;
  for (unsigned Trip = 0; Trip < Second; ++Trip)
    All[blockIdx.x].Value = mix(All[blockIdx.x].Value + Trip);
}

__global__ void carryShared(Parcel *All, unsigned Trips) {
  __shared__ Word Owner;
  Owner = All->Number;
  for (unsigned Trip = 0; Trip < Trips; ++Trip)
    All->Value = mix(All->Value + Trip);
  All->Number = Owner;
}

/// It counts with a host pointer, which it never follows.
__global__ void measure(Word *Out, const char *From, const char *To) {
  for (; From < To; ++From)
    *Out = mix(*Out + 1);
}

/// It reads the clock, and so has no safepoint.
__global__ void linger(Word *Out, unsigned Seconds) {
  for (const Word Start = clock64();
       clock64() - Start < Seconds * 2000000000ULL;) {
  }
  ++*Out;
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_BLOCK_KERNEL(reduce);
  STAND_IN_BLOCK_KERNEL(relax);
  STAND_IN_BLOCK_KERNEL(chase);
  STAND_IN_BLOCK_KERNEL(habits);
  STAND_IN_BLOCK_KERNEL(oddTypes);
  STAND_IN_BLOCK_KERNEL(carry);
  STAND_IN_BLOCK_KERNEL(carryShared);
  STAND_IN_BLOCK_KERNEL(measure);
  STAND_IN_KERNEL(linger);
  STAND_IN_VARIABLE(Ring);
  STAND_IN_VARIABLE(Tables);
}
#endif
