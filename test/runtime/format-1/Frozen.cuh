// Do not change this code: checkpoint/ was saved by it, in format version 1,
// and every release must resume from there.
#pragma once

struct Step {
  char Shift;
  unsigned *Values;
};

__device__ unsigned Sum;

__global__ void advance(Step Next) {
  for (const long long Start = clock64(); clock64() - Start < 1000000;) {
  }
  Next.Values[blockIdx.x] = Next.Values[blockIdx.x] * 3 + Next.Shift;
  atomicAdd(&Sum, Next.Values[blockIdx.x]);
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(advance);
  STAND_IN_VARIABLE(Sum);
}
#endif
