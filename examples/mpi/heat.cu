// Heat spreads over a plate, of which each rank has a band of rows. The ranks
// exchange their edge rows at each step. Nothing here knows of checkpoints.
//
//   cuda-interruptify nvcc -O2 -arch=sm_90 -ccbin mpicxx heat.cu -o heat
//   CUINT_DIR=ckpt mpirun -n 4 -x CUINT_DIR ./heat
#include "../common.cuh"

#include <mpi.h>
#include <utility>
#include <vector>

constexpr int Width = 2048;
constexpr int Rows = 1024;
/// A band has a row above and below it, for its neighbours' edges.
constexpr size_t Cells = size_t{Rows + 2} * Width;

__global__ void spread(const float *Old, float *New) {
  const int Cell = Width + threadNumber();
  const int Column = Cell % Width;
  if (Column > 0 && Column < Width - 1)
    New[Cell] = 0.25f * (Old[Cell - 1] + Old[Cell + 1] + Old[Cell - Width] +
                         Old[Cell + Width]);
}

/// Sends the row Edge to one rank, and fills Halo from another.
static void shift(const float *Edge, int To, float *Halo, int From) {
  std::vector<float> Row(Width);
  CHECK(cudaMemcpy(Row.data(), Edge, Width * sizeof(float), cudaMemcpyDefault));
  MPI_Sendrecv_replace(Row.data(), Width, MPI_FLOAT, To, 0, From, 0,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(cudaMemcpy(Halo, Row.data(), Width * sizeof(float), cudaMemcpyDefault));
}

int main(int Count, char **Words) {
  MPI_Init(&Count, &Words);
  const long Steps = countFrom(Count, Words, 4000);
  int Rank = 0, Size = 0, Devices = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &Rank);
  MPI_Comm_size(MPI_COMM_WORLD, &Size);
  CHECK(cudaGetDeviceCount(&Devices));
  CHECK(cudaSetDevice(Rank % Devices));

  std::vector<float> Band(Cells);
  for (size_t Cell = 0; Cell < Cells; ++Cell)
    Band[Cell] = static_cast<float>((Cell / 300 + Rank) % 7 * Rank);
  float *Old = nullptr, *New = nullptr;
  for (float **Grid : {&Old, &New}) {
    CHECK(cudaMalloc(Grid, Cells * sizeof(float)));
    CHECK(cudaMemcpy(*Grid, Band.data(), Cells * sizeof(float),
                     cudaMemcpyDefault));
  }

  const int Above = (Rank + Size - 1) % Size, Below = (Rank + 1) % Size;
  for (long Step = 0; Step < Steps; ++Step) {
    shift(Old + Width, Above, Old + (Rows + 1) * Width, Below);
    shift(Old + Rows * Width, Below, Old, Above);
    spread<<<Rows * Width / 256, 256>>>(Old, New);
    std::swap(Old, New);
  }

  CHECK(cudaMemcpy(Band.data(), Old, Cells * sizeof(float), cudaMemcpyDefault));
  double Energy = 0;
  for (size_t Cell = Width; Cell < Cells - Width; ++Cell)
    Energy += Band[Cell] * Band[Cell];
  std::vector<double> All(Size);
  MPI_Gather(&Energy, 1, MPI_DOUBLE, All.data(), 1, MPI_DOUBLE, 0,
             MPI_COMM_WORLD);
  for (int Each = 0; Rank == 0 && Each < Size; ++Each)
    std::printf("band %d: %.17g\n", Each, All[Each]);
  MPI_Finalize();
}
