// What the benchmark's programs have in common. Each prints lines of a name and
// a value; "result" must be the same in every build.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>

using Word = unsigned long long;

inline void check(cudaError_t Status) {
  if (Status != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(Status));
    std::exit(1);
  }
}

template <typename T> T *deviceZeros(size_t Count) {
  T *Memory = nullptr;
  check(cudaMalloc(&Memory, Count * sizeof(T)));
  check(cudaMemset(Memory, 0, Count * sizeof(T)));
  return Memory;
}

template <typename T> T download(const T *Value) {
  T Copy{};
  check(cudaMemcpy(&Copy, Value, sizeof Copy, cudaMemcpyDeviceToHost));
  return Copy;
}

inline void print(const char *Name, double Value) {
  std::printf("%s %f\n", Name, Value);
  std::fflush(stdout);
}

inline void printResult(Word Sum) { std::printf("result %llx\n", Sum); }

inline double millisecondsSince(std::chrono::steady_clock::time_point Start) {
  return std::chrono::duration<double, std::milli>(
             std::chrono::steady_clock::now() - Start)
      .count();
}

/// Prints the milliseconds from the start of Work to an idle GPU. It goes by
/// the host's clock, so that all the runtime does for a launch counts.
template <typename Callable> void printTime(const char *Name, Callable Work) {
  const auto Start = std::chrono::steady_clock::now();
  Work();
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  print(Name, millisecondsSince(Start));
}

__host__ __device__ inline Word churn(Word Value, int Steps) {
  for (int Step = 0; Step < Steps; ++Step)
    Value = Value * 6364136223846793005ULL + (Value >> 33) + 1;
  return Value;
}
