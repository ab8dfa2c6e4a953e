// The SNP example as it is, timed from when CUDA has started. That start varies
// by more than the cost in question.
#define check checkInExample
#define main runExample
#include "../examples/snp/snp.cu"
#undef main
#undef check

#include "Common.cuh"

int main(int Count, char **Arguments) {
  check(cudaFree(nullptr));
  int Status = 0;
  printTime("example", [&] { Status = runExample(Count, Arguments); });
  return Status;
}
