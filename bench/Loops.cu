// Kernels with safepoints. Prints the time of each. The first six are launches
// of one wave of blocks, which only safepoints can stop. The last two have many
// blocks whose loops are over at once.
//
// usage: Loops (gridstride | blockloop | relax | nested | search | scale |
//               rows | brief)...
#include "Common.cuh"

#include <curand_kernel.h>
#include <string>
#include <vector>

constexpr int Threads = 256;

__device__ long long firstIndex() {
  return blockIdx.x * 1LL * Threads + threadIdx.x;
}

/// Monte Carlo in a grid-stride loop, and then a reduction.
__global__ void gridstride(Word *Out, long long Count) {
  __shared__ Word WarpSums[Threads / 32];
  curandStatePhilox4_32_10_t Random;
  curand_init(1234, firstIndex(), 0, &Random);
  Word Hits = 0;
  for (long long Index = firstIndex(); Index < Count;
       Index += gridDim.x * 1LL * Threads) {
    const float X = curand_uniform(&Random), Y = curand_uniform(&Random);
    if (X * X + Y * Y > 1)
      continue;
    Hits += Index % 7 + 1;
  }
  for (int Distance = 16; Distance != 0; Distance /= 2)
    Hits += __shfl_down_sync(~0U, Hits, Distance);
  if (threadIdx.x % 32 == 0)
    WarpSums[threadIdx.x / 32] = Hits;
  __syncthreads();
  if (threadIdx.x == 0)
    for (const Word Sum : WarpSums)
      Out[blockIdx.x] += Sum;
}

/// Each block runs a simulation of its own in shared memory.
__global__ void blockloop(Word *Out, int Sweeps) {
  extern __shared__ Word Lattice[];
  Word Energy = 0;
  Lattice[threadIdx.x] = firstIndex();
  __syncthreads();
  for (int Sweep = 0; Sweep < Sweeps; ++Sweep) {
    const Word Next =
        churn(Lattice[threadIdx.x] + Lattice[(threadIdx.x + 1) % Threads], 100);
    __syncthreads();
    Lattice[threadIdx.x] = Next;
    Energy += Next >> 40;
    __syncthreads();
  }
  Out[firstIndex()] = Energy ^ Lattice[threadIdx.x];
}

/// A block in step, with little work between its barriers.
__global__ void relax(Word *Out, int Sweeps) {
  __shared__ unsigned Cells[Threads];
  Cells[threadIdx.x] = firstIndex();
  for (int Sweep = 0; Sweep < Sweeps; ++Sweep) {
    __syncthreads();
    const unsigned Next =
        Cells[(threadIdx.x + 1) % Threads] * 5 + Cells[threadIdx.x] + Sweep;
    __syncthreads();
    Cells[threadIdx.x] = Next;
  }
  Out[firstIndex()] = Cells[threadIdx.x];
}

/// Each trip has a short loop of unknown length.
__global__ void nested(Word *Out, int Trips, int Steps) {
  float Sum = 0;
  for (int Trip = threadIdx.x; Trip < Trips; ++Trip) {
    float Value = Trip & 1023;
    for (int Step = 0; Step < Steps; ++Step)
      Value = fmaf(Value, 0.999F, 0.001F);
    Sum += Value;
  }
  Out[firstIndex()] = __float_as_uint(Sum);
}

/// The worst case: a few instructions in a loop that cannot be cut into strips.
__global__ void search(Word *Out, unsigned Found) {
  unsigned Value = firstIndex();
  while (Found != 0) {
    Value = Value * 1664525 + 1013904223;
    Found -= Value >> 31;
  }
  Out[firstIndex()] = Value;
}

/// Bound by memory.
__global__ void scale(Word *Out, long long Count, long long Mask) {
  for (long long Index = firstIndex(); Index < Count;
       Index += gridDim.x * Threads)
    Out[Index & Mask] += 3;
}

/// Each thread adds up a few values.
__global__ void rows(Word *Out, const Word *Values, long long Stride,
                     int Count) {
  Word Sum = 0;
  for (int Row = 0; Row < Count; ++Row)
    Sum += Values[firstIndex() + Row * Stride];
  Out[firstIndex()] = Sum;
}

/// Only brief() calls it, so that it gets a safepoint.
__device__ Word stirred(Word Value, int Trips) {
  for (int Trip = 0; Trip < Trips; ++Trip)
    Value = Value * 5 + (Value >> 33);
  return Value;
}

/// Each thread calls a function that has a loop, for one trip.
__global__ void brief(Word *Out, int Trips) {
  Out[firstIndex()] = stirred(Out[firstIndex()] + 1, Trips);
}

int main(int Count, char **Words) {
  // A power of two, so that each element of scale() is always one thread's.
  constexpr int Blocks = 512;
  constexpr long long Size = 1 << 27;
  Word *const Out = deviceZeros<Word>(Size);
  // Share is in thousandths of the whole launch.
  const auto Launch = [&](const std::string &Name, int Share) {
    if (Name == "gridstride")
      gridstride<<<Blocks, Threads>>>(Out, 80000000LL * Share);
    else if (Name == "blockloop")
      blockloop<<<Blocks, Threads, Threads * sizeof(Word)>>>(Out, 60 * Share);
    else if (Name == "relax")
      relax<<<Blocks, Threads>>>(Out, 2000 * Share);
    else if (Name == "nested")
      nested<<<Blocks, Threads>>>(Out, 250 * Share, 100);
    else if (Name == "search")
      search<<<Blocks, Threads>>>(Out, 3000 * Share);
    else if (Name == "rows")
      for (int Step = 0; Step < Share / 2; ++Step)
        rows<<<Size / 4 / Threads, Threads>>>(Out, Out + Size / 2, 1024, 5);
    else if (Name == "brief")
      for (int Step = 0; Step < Share / 2; ++Step)
        brief<<<Size / Threads, Threads>>>(Out, 1);
    else
      scale<<<Blocks, Threads>>>(Out, Size / 8 * Share, Size - 1);
  };

  Word Sum = 0;
  std::vector<Word> Results(Blocks * Threads);
  for (int Next = 1; Next < Count; ++Next) {
    // This loads the kernel, and wakes the GPU.
    Launch(Words[Next], 20);
    check(cudaDeviceSynchronize());
    print("starting", 0);
    printTime(Words[Next], [&] { Launch(Words[Next], 1000); });
    check(cudaMemcpy(Results.data(), Out, Results.size() * sizeof(Word),
                     cudaMemcpyDeviceToHost));
    for (const Word Each : Results)
      Sum = Sum * 1000003 + Each;
  }
  printResult(Sum);
}
