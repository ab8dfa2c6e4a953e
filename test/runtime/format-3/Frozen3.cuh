// Do not change this code: checkpoint/ was saved by it, in format version 3,
// and every release must resume from there.
#pragma once

__global__ void advance(const unsigned *From, unsigned *To, unsigned Drive,
                        int Ticks) {
  for (const long long Start = clock64(); clock64() - Start < Ticks;) {
  }
  To[blockIdx.x] += From[blockIdx.x] * 3 + Drive;
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE { STAND_IN_KERNEL(advance); }
#endif
