// A coupled map lattice whose whole field, 16 MiB, goes to the host on every
// step. Without the mark, the journal would have to keep all 78 GiB of that.
//
//   cuda-interruptify nvcc -O2 -arch=native frames.cu -o frames
//   CUINT_DIR=ckpt ./frames [STEPS]
#include "../common.cuh"

#include <cuint/cuint.h>

constexpr int Cells = 4 << 20;

__global__ void seed(float *Field) {
  Field[threadNumber()] = 0.1f + threadNumber() % 1009 / 1300.0f;
}

// Cells of one parity take in their neighbours, which are of the other.
__global__ void advance(float *Field, int Parity, float Growth) {
  const int Cell = 2 * threadNumber() + Parity;
  const float Near =
      Field[(Cell + 1) % Cells] + Field[(Cell + Cells - 1) % Cells];
  const float Mixed = 0.9f * Field[Cell] + 0.05f * Near;
  Field[Cell] = Growth * Mixed * (1 - Mixed);
}

int main(int Count, char **Words) {
  const long Steps = countFrom(Count, Words, 5000);
  float *Field, *Frame;
  CHECK(cudaMalloc(&Field, Cells * sizeof(float)));
  CHECK(cudaMallocHost(&Frame, Cells * sizeof(float)));
  seed<<<Cells / 256, 256>>>(Field);

  struct {
    long Step;
    double Mean, Total;
  } State{};
  cuint_state("statistics", &State, sizeof State);
  for (; State.Step < Steps; ++State.Step) {
    cuint_mark();
    advance<<<Cells / 512, 256>>>(Field, State.Step % 2, 3.7f + State.Mean / 5);
    CHECK(cudaMemcpy(Frame, Field, Cells * sizeof(float), cudaMemcpyDefault));
    State.Mean = 0;
    for (int Cell = State.Step % 1024; Cell < Cells; Cell += 1024)
      State.Mean += Frame[Cell] / (Cells / 1024);
    State.Total += State.Mean;
  }
  std::printf("mean over all steps %.17g\n", State.Total / Steps);
}
