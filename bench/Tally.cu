// Long launches of many blocks, with no snapshot. Prints the time of each, and
// of one of its blocks.
//
// usage: Tally (tally | total) BLOCKS STEPS ...
#include "Paper.cuh"

#include <string>

constexpr int BinCount = 4096;
constexpr int Threads = 256;
constexpr int MostBlocks = 1 << 22;

__device__ Word blockNumber() {
  return blockIdx.x + gridDim.x * (blockIdx.y + Word{gridDim.y} * blockIdx.z);
}

__global__ void tally(Word *Bins, int Steps, int Salt) {
  PAPER_ENTER;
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
  PAPER_LEAVE;
}

/// The same loop in other surroundings, which ptxas schedules differently.
__global__ void total(Word *Bins, int Steps, int) {
  PAPER_ENTER;
  __shared__ Word Partial;
  const Word Block = blockNumber();
  if (threadIdx.x == 0)
    Partial = 0;
  __syncthreads();
  atomicAdd(&Partial, churn(Block * blockDim.x + threadIdx.x, Steps));
  __syncthreads();
  if (threadIdx.x == 0)
    atomicAdd(Bins, Partial);
  PAPER_LEAVE;
}

int main(int Count, char **Words) {
  Word *const Bins = deviceZeros<Word>(BinCount);
  PaperHost Baseline(MostBlocks);
  int Processors = 0;
  check(cudaDeviceGetAttribute(&Processors, cudaDevAttrMultiProcessorCount, 0));

  for (int Next = 1; Next + 2 < Count; Next += 3) {
    const auto Kernel = Words[Next] == std::string("total") ? total : tally;
    const dim3 Grid(1000, 10, std::atoi(Words[Next + 1]) / 10000);
    const int Steps = std::atoi(Words[Next + 2]);
    int BlocksEach = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&BlocksEach, Kernel,
                                                        Threads, 0));
    // This loads the kernel, and wakes the GPU.
    Baseline.beginLaunch();
    Kernel<<<10 * Processors * BlocksEach, Threads>>>(Bins, 12000, 5);
    Baseline.beginLaunch();
    check(cudaDeviceSynchronize());
    printTime("launch", [&] { Kernel<<<Grid, Threads>>>(Bins, Steps, 5); });
    print("waves", 1.0 * Grid.x * Grid.y * Grid.z / (Processors * BlocksEach));
  }
  printResult(download(Bins));
}
