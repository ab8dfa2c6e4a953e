// Prints 134850 twice. See Frozen.cuh before changing anything.
#include "Frozen.cuh"

#include <cstdio>
#include <numeric>

int main() {
  unsigned Host[300];
  std::iota(Host, Host + 300, 0);
  Step Next{1, nullptr};
  cudaMalloc(&Next.Values, sizeof Host);
  cudaMemcpy(Next.Values, Host, sizeof Host, cudaMemcpyHostToDevice);
  advance<<<300, 1>>>(Next);
  cudaMemcpy(Host, Next.Values, sizeof Host, cudaMemcpyDeviceToHost);
  unsigned Total = 0;
  cudaMemcpyFromSymbol(&Total, Sum, sizeof Total);
  std::printf("%u %u\n", std::accumulate(Host, Host + 300, 0U), Total);
}
