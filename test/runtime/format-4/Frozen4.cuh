// Do not change this code: checkpoint/ was saved by it, in format version 4,
// and every release must resume from there.
#pragma once

#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(Type, Name) extern __shared__ Type Name[]
#endif

struct Walk {
  unsigned Stride;
  unsigned Place;
  float Sum;
};

__device__ unsigned Totals[64];

/// Each part of it adds Trips to a thread's total, and the first one Seed too.
__global__ void wander(const unsigned *Seed, unsigned Trips) {
  DYNAMIC_SHARED(unsigned, Cells);
  const unsigned Start = *Seed;
  unsigned Local[2] = {0, 0};
  unsigned &Chosen = Local[Start % 2];
  Walk State = {1, Start, 0};
  unsigned *Target = Totals + blockIdx.x * 32 + threadIdx.x;
  Cells[threadIdx.x] = 0;
  if (blockIdx.x == 0) {
    for (unsigned Trip = 0; Trip < (threadIdx.x % 2 ? Trips : 1); ++Trip)
      State.Place += threadIdx.x % 2 ? State.Stride : Trips;
  } else {
    State.Place += Trips;
  }
  unsigned *Cell = Cells + threadIdx.x;
  for (unsigned Trip = 0; Trip != Trips; ++Trip) {
    ++*Cell;
    ++Chosen;
    State.Sum += 1;
    Cell = Cells + (Cell - Cells + 1) % 32;
    Target += Trip % 2 ? -1 : 1;
    __syncthreads();
  }
  *Target += State.Place + Cells[threadIdx.x] + Local[0] + Local[1] +
             unsigned(State.Sum);
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_BLOCK_KERNEL(wander);
  STAND_IN_VARIABLE(Totals);
}
#endif
