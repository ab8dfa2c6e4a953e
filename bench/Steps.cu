// A hundred thousand launches of about ten microseconds. Prints a checksum, and
// the milliseconds from the first launch to an idle GPU. With an argument, it
// sends itself SIGTERM after that many launches.
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>

constexpr int Launches = 100000;
constexpr int Blocks = 128;
constexpr int Threads = 128;

__global__ void advance(unsigned *Values, unsigned Drive) {
  unsigned &Own = Values[blockIdx.x * blockDim.x + threadIdx.x];
  unsigned Value = Own;
  for (int Round = 0; Round < 1000; ++Round)
    Value = (Value ^ Value >> 15) * 0x2c1b3c6d + Drive;
  Own = Value;
}

int main(int Count, char **Words) {
  const int StopAt = Count > 1 ? std::atoi(Words[1]) : -1;
  unsigned *Values = nullptr;
  cudaMalloc(&Values, Blocks * Threads * sizeof *Values);
  cudaMemset(Values, 1, Blocks * Threads * sizeof *Values);
  advance<<<Blocks, Threads>>>(Values, 0);
  cudaDeviceSynchronize();

  const auto Start = std::chrono::steady_clock::now();
  for (int Step = 1; Step <= Launches; ++Step) {
    advance<<<Blocks, Threads>>>(Values, Step);
    if (Step == StopAt)
      std::raise(SIGTERM);
  }
  cudaDeviceSynchronize();
  const std::chrono::duration<double, std::milli> Time =
      std::chrono::steady_clock::now() - Start;

  unsigned First = 0;
  if (cudaMemcpy(&First, Values, sizeof First, cudaMemcpyDefault) !=
      cudaSuccess)
    return 1;
  std::printf("%x %f\n", First, Time.count());
}
