// The kernel of the shared library, also compiled for the stand-in.
#pragma once

#include "Work.cuh"

__global__ void tallyInModule(Word *Bins, Word Seed) {
  addToBins(Bins, Seed, Slow);
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE { STAND_IN_KERNEL(tallyInModule); }
#endif
