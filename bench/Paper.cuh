// The method of Baird, Fensch, Scholz and Šinkarovs, "A Lightweight Approach to
// GPU Resilience" (2018), as a baseline: each block reads a flag in mapped host
// memory as it starts, and writes its entry in a mask as it ends. Without
// -DPAPER, the macros are empty.
#pragma once

#include "Common.cuh"

#ifdef PAPER

struct PaperGate {
  const volatile int *Flag;
  char *Mask;
};

__constant__ PaperGate Paper;

__device__ inline char &ownMaskEntry() {
  return Paper.Mask[blockIdx.x +
                    gridDim.x * (blockIdx.y + Word{gridDim.y} * blockIdx.z)];
}

#define PAPER_ENTER                                                            \
  __shared__ int Declines;                                                     \
  if (threadIdx.x == 0)                                                        \
    Declines = *Paper.Flag | ownMaskEntry();                                   \
  __syncthreads();                                                             \
  if (Declines)                                                                \
  return

#define PAPER_LEAVE                                                            \
  __syncthreads();                                                             \
  if (threadIdx.x == 0)                                                        \
  ownMaskEntry() = 1

class PaperHost {
public:
  explicit PaperHost(size_t MostBlocks)
      : Blocks(MostBlocks), Mask(deviceZeros<char>(Blocks)) {
    check(cudaHostAlloc(&Flag, sizeof *Flag, cudaHostAllocMapped));
    *Flag = 0;
    const PaperGate Gate{Flag, Mask};
    check(cudaMemcpyToSymbol(Paper, &Gate, sizeof Gate));
  }

  void beginLaunch() { check(cudaMemset(Mask, 0, Blocks)); }

  /// Returns once the GPU is idle, with the flag down again.
  void interrupt() {
    *static_cast<volatile int *>(Flag) = 1;
    check(cudaDeviceSynchronize());
    *Flag = 0;
  }

private:
  size_t Blocks;
  char *Mask;
  int *Flag = nullptr;
};

#else

#define PAPER_ENTER static_cast<void>(0)
#define PAPER_LEAVE static_cast<void>(0)

struct PaperHost {
  explicit PaperHost(size_t) {}
  void beginLaunch() {}
};

#endif
