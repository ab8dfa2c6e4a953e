// One launch of 770,000 blocks that compute for a few milliseconds each. Prints
// a checksum, the launch's time and the time of one wave of blocks.
//
// usage: Tally [tally | total]
#include <chrono>
#include <cstdio>
#include <cstring>

using Word = unsigned long long;

constexpr int BinCount = 4096;

__device__ Word churn(Word Value, int Steps) {
  for (int Step = 0; Step < Steps; ++Step)
    Value = Value * 6364136223846793005ULL + (Value >> 33) + 1;
  return Value;
}

__device__ Word blockNumber() {
  return blockIdx.x + gridDim.x * (blockIdx.y + Word{gridDim.y} * blockIdx.z);
}

__global__ void tally(Word *Bins, int Steps, int Salt) {
  __shared__ Word Partial;
  const Word Block = blockNumber();
  const unsigned Thread = threadIdx.x + blockDim.x * threadIdx.y;
  if (Block % 97 == 0)
    return;
  if (Thread == 0)
    Partial = 0;
  __syncthreads();
  atomicAdd(&Partial, churn(Block * 256 + Thread + Salt, Steps));
  __syncthreads();
  if (Thread == 0)
    atomicAdd(&Bins[Block % BinCount], Partial);
}

/// The same loop in other surroundings, which ptxas schedules differently.
__global__ void total(Word *Bins, int Steps, int) {
  __shared__ Word Partial;
  const Word Block = blockNumber();
  if (threadIdx.x == 0)
    Partial = 0;
  __syncthreads();
  atomicAdd(&Partial, churn(Block * blockDim.x + threadIdx.x, Steps));
  __syncthreads();
  if (threadIdx.x == 0)
    atomicAdd(Bins, Partial);
}

int main(int Count, char **Words) {
  const auto Kernel =
      Count > 1 && std::strcmp(Words[1], "total") == 0 ? total : tally;
  const dim3 Grid(1000, 70, 11);
  constexpr int Threads = 256;
  Word *Bins = nullptr;
  int Processors = 0;
  int BlocksEach = 0;
  cudaMalloc(&Bins, BinCount * sizeof(Word));
  cudaMemset(Bins, 0, BinCount * sizeof(Word));
  cudaDeviceGetAttribute(&Processors, cudaDevAttrMultiProcessorCount, 0);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&BlocksEach, Kernel, Threads,
                                                0);
  cudaDeviceSynchronize();

  // The host's clock, so that all the runtime does for the launch counts.
  const auto Start = std::chrono::steady_clock::now();
  Kernel<<<Grid, Threads>>>(Bins, 40000, 5);
  cudaDeviceSynchronize();
  const std::chrono::duration<double, std::milli> Time =
      std::chrono::steady_clock::now() - Start;

  Word Sum = 0;
  cudaMemcpy(&Sum, Bins, sizeof Sum, cudaMemcpyDeviceToHost);
  if (const cudaError_t Status = cudaGetLastError()) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(Status));
    return 1;
  }
  std::printf("%llx %f %f\n", Sum, Time.count(),
              Time.count() * Processors * BlocksEach /
                  (Grid.x * Grid.y * Grid.z));
}
