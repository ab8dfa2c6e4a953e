// The kernels of Hosted.cu.
#pragma once

#include "Work.cuh"

__global__ void stirCell(Word *Cells, Word Index, Word Drive) {
  Cells[Index] = Cells[Index] * 31 + Drive;
}

__global__ void fillBins(Word *Bins, Word Seed) { addToBins(Bins, Seed, Slow); }

/// Through Host, it reaches memory that only an image holds.
__global__ void fillThrough(Word **Host, Word Seed) {
  addToBins(*Host, Seed, Slow);
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(stirCell);
  STAND_IN_KERNEL(fillBins);
  STAND_IN_KERNEL(fillThrough);
}
#endif
