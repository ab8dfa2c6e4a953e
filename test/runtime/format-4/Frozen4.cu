// Prints "consistent". With an argument it is open. See Frozen4.cuh before
// changing anything.
#include "Frozen4.cuh"

#include <cstdio>

int main(int Count, char **) {
  constexpr unsigned Seed = 12345, Trips = 1000;
  void *Managed = nullptr;
  if (Count > 1)
    cudaMallocManaged(&Managed, 8);
  unsigned *OnDevice = nullptr;
  cudaMalloc(&OnDevice, sizeof Seed);
  cudaMemcpy(OnDevice, &Seed, sizeof Seed, cudaMemcpyDefault);
  wander<<<2, 32, 128>>>(OnDevice, Trips);
  unsigned Values[64];
  bool Same = cudaMemcpyFromSymbol(Values, Totals, sizeof Values) == 0;
  for (const unsigned Value : Values)
    Same &= Value == Seed + 4 * Trips;
  std::puts(Same ? "consistent" : "mixed");
}
