// Launches of one wave of blocks, which only safepoints can stop. Prints a
// checksum and the launch's time.
//
// usage: Loops sample | relax | nested | search | scale
#include <chrono>
#include <cstdio>
#include <cstring>
#include <curand_kernel.h>
#include <vector>

using Word = unsigned long long;

constexpr int Threads = 256;

__device__ long long firstIndex() {
  return blockIdx.x * 1LL * Threads + threadIdx.x;
}

/// Monte Carlo in a grid-stride loop, and then a reduction.
__global__ void sample(Word *Out, long long Count) {
  __shared__ Word Total;
  curandStatePhilox4_32_10_t Random;
  curand_init(7, firstIndex(), 0, &Random);
  Word Hits = 0;
  Total = 0;
  for (long long Index = firstIndex(); Index < Count;
       Index += gridDim.x * Threads) {
    const float X = curand_uniform(&Random), Y = curand_uniform(&Random);
    Hits += X * X + Y * Y <= 1;
  }
  __syncthreads();
  atomicAdd(&Total, Hits);
  __syncthreads();
  Out[firstIndex()] = Total;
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

int main(int Count, char **Words) {
  const auto Is = [&](const char *Name) {
    return Count > 1 && std::strcmp(Words[1], Name) == 0;
  };
  constexpr int Blocks = 512;
  constexpr long long Size = 1 << 27;
  Word *Out = nullptr;
  cudaMalloc(&Out, Size * sizeof(Word));
  cudaMemset(Out, 0, Size * sizeof(Word));
  cudaDeviceSynchronize();

  const auto Start = std::chrono::steady_clock::now();
  if (Is("sample"))
    sample<<<Blocks, Threads>>>(Out, 200000000000);
  else if (Is("relax"))
    relax<<<Blocks, Threads>>>(Out, 8000000);
  else if (Is("nested"))
    nested<<<Blocks, Threads>>>(Out, 1000000, 100);
  else if (Is("search"))
    search<<<Blocks, Threads>>>(Out, 15000000);
  else
    scale<<<Blocks, Threads>>>(Out, 800 * Size, Size - 1);
  cudaDeviceSynchronize();
  const std::chrono::duration<double, std::milli> Time =
      std::chrono::steady_clock::now() - Start;

  std::vector<Word> Results(Blocks * Threads);
  cudaMemcpy(Results.data(), Out, Results.size() * sizeof(Word),
             cudaMemcpyDeviceToHost);
  if (const cudaError_t Status = cudaGetLastError()) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(Status));
    return 1;
  }
  Word Sum = 0;
  for (const Word Each : Results)
    Sum = Sum * 1000003 + Each;
  std::printf("%llx %f\n", Sum, Time.count());
}
