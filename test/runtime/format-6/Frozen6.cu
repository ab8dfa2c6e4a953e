// For three ranks. Prints "consistent". Its checkpoint has a rank without a
// GPU, which has drawn a number and received from any source. See Frozen6.cuh
// before changing anything.
#include "Frozen6.cuh"

#include <cstdio>
#include <cuint/cuint.h>
#include <mpi.h>
#include <random>

int main() {
  int Rank = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &Rank);
  unsigned Amount = Rank == 0 ? std::random_device()() : 0, Sum = 0;
  if (Rank == 0) {
    for (unsigned Place = 0; Place < 2; ++Place) {
      MPI_Status Status;
      MPI_Recv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &Status);
      const unsigned Own = Amount + Place;
      MPI_Send(&Own, 1, MPI_UNSIGNED, Status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    }
  } else {
    MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&Amount, 1, MPI_UNSIGNED, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  unsigned *Total = nullptr;
  if (Rank != 0) {
    cudaMalloc(&Total, sizeof Sum);
    cudaMemset(Total, 0, sizeof Sum);
    add<<<1, 1>>>(Total, Amount);
    cudaMemcpy(&Sum, Total, sizeof Sum, cudaMemcpyDefault);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (Rank != 0) {
    cuint_request_stop();
    add<<<1, 1>>>(Total, Sum);
    cudaMemcpy(&Sum, Total, sizeof Sum, cudaMemcpyDefault);
  }
  MPI_Allreduce(MPI_IN_PLACE, &Sum, 1, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
  if (Rank == 0)
    std::puts(Sum == 4 * Amount + 2 ? "consistent" : "mixed");
  MPI_Finalize();
}
