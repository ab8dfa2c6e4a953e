// The kernels of Ranks.cu.
#pragma once

#include "Work.cuh"

/// Edges holds what has come from the left, and what goes to the right.
__global__ void advance(Word *Bins, Word *Edges, Word Seed, int Ticks) {
  addToBins(Bins, Seed + Edges[0], Ticks);
  atomicAdd(&Edges[1], contribution(Seed, 0) + Edges[0]);
}

/// Gives another value in each run. Sums holds all that has come and gone.
__global__ void improvise(Word *Sums, Word *Edges) {
  Sums[0] += Edges[0];
  Edges[1] = contribution(clock64(), Slow);
  Sums[1] += Edges[1];
}

__global__ void compute(Word *Bins, Word Seed, int Ticks) {
  addToBins(Bins, Seed, Ticks);
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(advance);
  STAND_IN_KERNEL(improvise);
  STAND_IN_KERNEL(compute);
}
#endif
