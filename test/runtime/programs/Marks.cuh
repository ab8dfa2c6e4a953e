// The kernels of Marks.cu.
#pragma once

#include "Work.cuh"

__device__ Word Carried = 11;

/// The order of launches shows in the result, and so does one that is repeated.
__global__ void mix(const Word *From, Word *To, Word Drive) {
  const Word Index = blockNumber();
  To[Index] =
      From[Index] * 6364136223846793005 + From[(Index + 1) % BinCount] + Drive;
  atomicAdd(&Carried, To[Index]);
}

__global__ void tally(Word *Bins, Word Seed) { addToBins(Bins, Seed, Slow); }

struct Linked {
  const char *Label;
  Word *Bins;
  Word Blocks;
};

__global__ void tallyThrough(Linked *Head, int Ticks) {
  addToBins(Head->Bins, 1, Ticks);
  if (threadIdx.x == 0)
    atomicAdd(&Head->Blocks, Word{1});
}

__global__ void count(Word *Total) {
  static Word Calls = 0;
  *Total += ++Calls;
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(mix);
  STAND_IN_KERNEL(tally);
  STAND_IN_KERNEL(tallyThrough);
  STAND_IN_KERNEL(count);
  STAND_IN_VARIABLE(Carried);
  STAND_IN_INITIAL_VALUE(Carried);
}
#endif
