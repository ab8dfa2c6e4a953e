// The kernels of Stepping.cu.
#pragma once

#include "Work.cuh"

__device__ Word Carried = 11;
__constant__ Word Drift[2];

/// The order of launches shows in the result, and so does one that is repeated.
__global__ void advance(Word *Values, size_t Count, Word Drive, int Ticks) {
  const Word Term = contribution(Drive + Drift[blockNumber() % 2], Ticks);
  for (size_t Index = blockNumber(); Index < Count; Index += gridDim.x)
    Values[Index] = Values[Index] * 6364136223846793005 + Term;
  atomicAdd(&Carried, Term);
}

__global__ void tally(Word *Bins, Word Seed) { addToBins(Bins, Seed, Slow); }

__global__ void sample(Word *Bins, cudaTextureObject_t Texture, int Ticks) {
  addToBins(Bins, tex2D<int>(Texture, blockNumber() % 8, blockNumber() % 4),
            Ticks);
}

__global__ void awaitFlag(volatile Word *Flag, Word Wanted) {
  while (*Flag != Wanted) {
  }
}

__global__ void addAfterFlag(Word *Sum, volatile Word *Flag, Word Wanted) {
  while (*Flag != Wanted) {
  }
  *Sum += contribution(*Sum, Slow);
}

__global__ void setFlag(Word *Flag, Word Value) { *Flag = Value; }

struct Labelled {
  const char *Label;
  Word Count;
};

__global__ void bump(Labelled *Item) { ++Item->Count; }

__global__ void locate(Word **Where) { *Where = &Carried; }

__global__ void bumpBehind(Word **Where, int Index) { ++(*Where)[Index]; }

__global__ void readAround(Word *Values, size_t Count) {
  const volatile Word *Edge = Values;
  Values[0] += (Edge[-64] | Edge[Count + 64] | 1) & 1;
}

__global__ void crash() { __trap(); }

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(advance);
  STAND_IN_KERNEL(tally);
  STAND_IN_KERNEL(sample);
  STAND_IN_KERNEL(awaitFlag);
  STAND_IN_KERNEL(addAfterFlag);
  STAND_IN_KERNEL(setFlag);
  STAND_IN_KERNEL(bump);
  STAND_IN_KERNEL(locate);
  STAND_IN_KERNEL(bumpBehind);
  STAND_IN_KERNEL(readAround);
  STAND_IN_KERNEL(crash);
  STAND_IN_VARIABLE(Carried);
  STAND_IN_INITIAL_VALUE(Carried);
  STAND_IN_VARIABLE(Drift);
}
#endif
