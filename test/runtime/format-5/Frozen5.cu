// Prints "consistent". Its checkpoint has two equal chunks in the file of an
// earlier generation, and leaves the table to the rerun. With an argument it
// uploads that first, as for the checkpoint "large-upload" of format 4. See
// Frozen5.cuh before changing anything.
#include "Frozen5.cuh"

#include <cstdio>
#include <cuint/cuint.h>
#include <numeric>
#include <vector>

int main(int Words, char **) {
  std::vector<unsigned> Table(17 * PerChunk + 3);
  std::vector<unsigned> Expected(2 * PerChunk);
  std::iota(Table.begin(), Table.end(), 1U << 20);
  unsigned *Pair = nullptr, *Count = nullptr, *Late = nullptr;
  cudaMalloc(&Pair, Expected.size() * 4);
  cudaMalloc(&Count, 64);
  cudaMalloc(&Late, Table.size() * 4);
  cudaMemset(Pair, 0, Expected.size() * 4);
  cudaMemset(Count, 0, 64);
  const auto Upload = [&] {
    cudaMemcpy(Late, Table.data(), Table.size() * 4, cudaMemcpyDefault);
  };
  if (Words > 1)
    Upload();
  add<<<2 * PerChunk / 1024, 1>>>(Pair, 7);
  if (Words == 1)
    Upload();
  for (int Trip = 0; Trip < 2; ++Trip) {
    add<<<1, 1>>>(Count, 1);
    cuint_request_snapshot();
  }
  for (unsigned Block = 0; Block < Expected.size() / 1024; ++Block)
    Expected[Block * 1024 + 5] = 7 + Block % (PerChunk / 1024);

  const auto Holds = [](const unsigned *Memory, const auto &Wanted) {
    std::vector<unsigned> Found(Wanted.size());
    cudaMemcpy(Found.data(), Memory, Found.size() * 4, cudaMemcpyDefault);
    return Found == Wanted;
  };
  std::puts(Holds(Count + 5, std::vector<unsigned>{2}) &&
                    Holds(Pair, Expected) && Holds(Late, Table)
                ? "consistent"
                : "mixed");
}
