// Laplace's equation on a square with one hot edge, by Jacobi sweeps in managed
// memory. The host reads the grid directly, to see how far it has come.
//
//   cuda-interruptify nvcc -O2 -arch=native jacobi.cu -o jacobi
//   CUINT_DIR=ckpt ./jacobi [STEPS]
#include "../common.cuh"

#include <cuint/cuint.h>
#include <utility>

constexpr int Side = 512;
constexpr int Probe = Side / 8 * Side + Side / 2;

__global__ void sweep(const float *Old, float *New) {
  const int Cell = threadNumber(), Row = Cell / Side, Column = Cell % Side;
  if (Row > 0 && Row < Side - 1 && Column > 0 && Column < Side - 1)
    New[Cell] =
        (Old[Cell - 1] + Old[Cell + 1] + Old[Cell - Side] + Old[Cell + Side]) /
        4;
}

int main(int Count, char **Words) {
  const long Sweeps = countFrom(Count, Words, 1000000);
  // The two pointers change places, so they are state too.
  struct {
    long Sweep;
    float *Old, *New;
    double ProbeSum;
  } State{};
  for (float **Grid : {&State.Old, &State.New}) {
    CHECK(cudaMallocManaged(Grid, Side * Side * sizeof(float)));
    for (int Cell = 0; Cell < Side * Side; ++Cell)
      (*Grid)[Cell] = Cell < Side ? 100 : 0;
  }

  cuint_state("solver", &State, sizeof State);
  for (; State.Sweep < Sweeps; ++State.Sweep) {
    cuint_mark();
    sweep<<<Side, Side>>>(State.Old, State.New);
    std::swap(State.Old, State.New);
    if (State.Sweep % 5000 == 0) {
      CHECK(cudaDeviceSynchronize());
      State.ProbeSum += State.Old[Probe];
    }
  }
  CHECK(cudaDeviceSynchronize());
  std::printf("probe %.9g, sum of its readings %.17g\n", State.Old[Probe],
              State.ProbeSum);
}
