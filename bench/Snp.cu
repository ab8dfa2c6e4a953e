// The SNP example as it is, timed from its first allocation to its end. The
// host's work before that, and CUDA's start, vary by more than the cost in
// question.
#include "Common.cuh"

#include <optional>

static std::optional<std::chrono::steady_clock::time_point> Start;

template <typename T> cudaError_t timedMalloc(T **Memory, size_t Size) {
  if (!Start)
    Start = std::chrono::steady_clock::now();
  return cudaMalloc(Memory, Size);
}

#define check checkInExample
#define cudaMalloc timedMalloc
#define main runExample
#include "../examples/snp/snp.cu"
#undef main
#undef cudaMalloc
#undef check

int main(int Count, char **Arguments) {
  check(cudaFree(nullptr));
  const int Status = runExample(Count, Arguments);
  if (Start)
    print("example", millisecondsSince(*Start));
  return Status;
}
