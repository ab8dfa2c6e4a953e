// A quarter of a million random walks. Each round is one long kernel; cuBLAS
// then finds the mean squared distance, which goes to a file. Nothing in here
// knows of checkpoints.
//
//   cuda-interruptify nvcc -O2 -arch=native walk.cu -lcublas -o walk
//   CUINT_DIR=ckpt ./walk
#include <cstdio>
#include <cublas_v2.h>

constexpr int Walkers = 1 << 18;
constexpr int Rounds = 6;
constexpr int Steps = 1 << 24;

__global__ void walk(double *Places, unsigned Round, int Count) {
  const unsigned Own = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long Random = (Own * 0x9e3779b97f4a7c15ULL + Round) | 1;
  int Distance = 0;
  for (int Step = 0; Step < Count; ++Step) {
    Random = Random * 6364136223846793005ULL + 1442695040888963407ULL;
    Distance += Random >> 63 ? 1 : -1;
  }
  Places[Own] += Distance;
}

int main() {
  double *Places = nullptr;
  cublasHandle_t Blas = nullptr;
  std::FILE *Table = std::fopen("walk.csv", "w");
  if (!Table || cudaMalloc(&Places, Walkers * sizeof *Places) ||
      cudaMemset(Places, 0, Walkers * sizeof *Places) || cublasCreate(&Blas))
    return 1;
  for (int Round = 1; Round <= Rounds; ++Round) {
    walk<<<Walkers / 256, 256>>>(Places, 2 * Round, Steps);
    double Squares = 0;
    if (cublasDdot(Blas, Walkers, Places, 1, Places, 1, &Squares))
      return 1;
    std::fprintf(Table, "%d,%.3f\n", Round, Squares / Walkers);
    std::printf("round %d of %d\n", Round, Rounds);
    std::fflush(nullptr);
  }
  return std::fclose(Table);
}
