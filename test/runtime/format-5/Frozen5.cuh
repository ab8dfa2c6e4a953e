// Do not change this code: checkpoint/ was saved by it, in format version 5,
// and every release must resume from there.
#pragma once

constexpr unsigned PerChunk = 1 << 18;

__global__ void add(unsigned *Values, unsigned Amount) {
  Values[blockIdx.x * 1024 + 5] += Amount + blockIdx.x % (PerChunk / 1024);
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE { STAND_IN_KERNEL(add); }
#endif
