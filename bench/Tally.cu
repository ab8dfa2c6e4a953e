// One launch of 770,000 blocks that compute for a few milliseconds each. Prints
// a checksum, the launch's time and the time of one wave of blocks.
#include <chrono>
#include <cstdio>

using Word = unsigned long long;

__global__ void tally(Word *Total, int Steps) {
  __shared__ Word Partial;
  const Word Block =
      blockIdx.x + gridDim.x * (blockIdx.y + Word{gridDim.y} * blockIdx.z);
  if (threadIdx.x == 0)
    Partial = 0;
  __syncthreads();
  Word Value = Block * blockDim.x + threadIdx.x;
  for (int Step = 0; Step < Steps; ++Step)
    Value = Value * 6364136223846793005ULL + (Value >> 33) + 1;
  atomicAdd(&Partial, Value);
  __syncthreads();
  if (threadIdx.x == 0)
    atomicAdd(Total, Partial);
}

int main() {
  const dim3 Grid(1000, 70, 11);
  constexpr int Threads = 256;
  Word *Total = nullptr;
  int Processors = 0;
  int BlocksEach = 0;
  cudaMalloc(&Total, sizeof(Word));
  cudaMemset(Total, 0, sizeof(Word));
  cudaDeviceGetAttribute(&Processors, cudaDevAttrMultiProcessorCount, 0);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&BlocksEach, tally, Threads, 0);
  cudaDeviceSynchronize();

  // The host's clock, so that all the runtime does for the launch counts.
  const auto Start = std::chrono::steady_clock::now();
  tally<<<Grid, Threads>>>(Total, 40000);
  cudaDeviceSynchronize();
  const std::chrono::duration<double, std::milli> Time =
      std::chrono::steady_clock::now() - Start;

  Word Sum = 0;
  cudaMemcpy(&Sum, Total, sizeof Sum, cudaMemcpyDeviceToHost);
  if (const cudaError_t Status = cudaGetLastError()) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(Status));
    return 1;
  }
  std::printf("%llx %f %f\n", Sum, Time.count(),
              Time.count() * Processors * BlocksEach /
                  (Grid.x * Grid.y * Grid.z));
}
