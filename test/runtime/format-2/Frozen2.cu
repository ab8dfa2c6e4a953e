// Prints "consistent". See Frozen2.cuh before changing anything.
#include "Frozen2.cuh"

#include <chrono>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <random>

int main() {
  const unsigned Seed = std::time(nullptr) + std::random_device()();
  const unsigned HostTable[4] = {Seed, 1, 2, 3};
  unsigned Expected[300] = {}, *Pinned, *Values, *Table, *Spare, Total = 5,
           Drive = 0;
  size_t Free, All;
  float Time;
  cudaStream_t Stream;
  cudaEvent_t Start, End;
  cudaStreamCreateWithFlags(&Stream, cudaStreamNonBlocking);
  cudaEventCreate(&Start);
  cudaEventCreate(&End);
  cudaHostAlloc(&Pinned, sizeof Expected, 0);
  cudaMalloc(&Values, sizeof Expected);
  cudaMalloc(&Table, sizeof HostTable);
  cudaMemset(Values, 0, sizeof Expected);
  cudaMemcpy(Table, HostTable, sizeof HostTable, cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  cudaEventRecord(Start, Stream);
  for (int Step = 0; Step <= 20; ++Step) {
    advance<<<300, 1, 0, Stream>>>(Values, Table, Drive,
                                   Step == 20 ? 1000000 : 0);
    for (unsigned Index = 0; Index < 300; ++Index)
      Total += Expected[Index] =
          Expected[Index] * 3 + HostTable[Index % 4] + Drive;
    cudaMallocAsync(&Spare, 8, Stream);
    cudaMemcpyAsync(Pinned, Values, 8, cudaMemcpyDefault, Stream);
    cudaMemcpyAsync(Spare, Pinned, 8, cudaMemcpyDefault, Stream);
    cudaFreeAsync(Spare, Stream);
    cudaLaunchHostFunc(Stream, [](void *) {}, nullptr);
    cudaEventRecord(End, Stream);
    while (cudaEventQuery(End) == cudaErrorNotReady)
      ++Drive;
    cudaEventElapsedTime(&Time, Start, End);
    cudaMemGetInfo(&Free, &All);
    Drive += Pinned[1] + Free + unsigned(Time * 1000) +
             std::chrono::steady_clock::now().time_since_epoch().count();
  }
  cudaMemcpy(Pinned, Values, sizeof Expected, cudaMemcpyDeviceToHost);
  cudaMemcpyFromSymbol(&Drive, Sum, sizeof Drive);
  std::puts(Drive == Total &&
                    std::memcmp(Pinned, Expected, sizeof Expected) == 0
                ? "consistent"
                : "mixed");
}
