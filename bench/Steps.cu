// A hundred thousand launches of about ten microseconds, each with new
// arguments. With STOP_AT, it sends itself SIGTERM after that many.
#include "Common.cuh"

#include <csignal>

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

int main() {
  const char *const Point = std::getenv("STOP_AT");
  const int StopAt = Point ? std::atoi(Point) : -1;
  unsigned *const Values = deviceZeros<unsigned>(Blocks * Threads);
  advance<<<Blocks, Threads>>>(Values, 0);
  check(cudaDeviceSynchronize());
  printTime("launches", [&] {
    for (int Step = 1; Step <= Launches; ++Step) {
      advance<<<Blocks, Threads>>>(Values, Step);
      if (Step == StopAt)
        std::raise(SIGTERM);
    }
  });
  printResult(download(Values));
}
