// Device code that takes time, and whose result shows a block that ran twice or
// never.
#pragma once

using Word = unsigned long long;

constexpr unsigned BinCount = 256;
/// Somewhat less than a millisecond.
constexpr int Slow = 1000000;

__device__ inline Word blockNumber() {
  return blockIdx.x + gridDim.x * (blockIdx.y + Word{gridDim.y} * blockIdx.z);
}

__device__ inline Word contribution(Word Seed, Word Ticks) {
  // Unsigned, since the clock of a shared GPU can go back by many seconds.
  if (threadIdx.x == 0)
    for (const Word Start = clock64(); clock64() - Start < Ticks;) {
    }
  const Word Mixed =
      (blockNumber() * 64 + threadIdx.x + Seed) * 0x9e3779b97f4a7c15;
  return Mixed ^ Mixed >> 29;
}

__device__ inline void addToBins(Word *Bins, Word Seed, int Ticks) {
  atomicAdd(&Bins[blockNumber() % BinCount], contribution(Seed, Ticks));
}
