// Do not change this code: checkpoint/ was saved by it, in format version 2,
// and every release must resume from there.
#pragma once

__device__ unsigned Sum = 5;

__global__ void advance(unsigned *Values, const unsigned *Table, unsigned Drive,
                        int Ticks) {
  for (const long long Start = clock64(); clock64() - Start < Ticks;) {
  }
  Values[blockIdx.x] = Values[blockIdx.x] * 3 + Table[blockIdx.x % 4] + Drive;
  atomicAdd(&Sum, Values[blockIdx.x]);
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(advance);
  STAND_IN_VARIABLE(Sum);
}
#endif
