// Kernels that are gated by hand. It is built by plain nvcc, and by the tool.
#include "Harness.cuh"
#include "Work.cuh"

#include <cuint/gate.cuh>

#define TALLY(Name)                                                            \
  __global__ void Name(Word *Bins, Word Seed) {                                \
    CUINT_INTERRUPTIBLE;                                                       \
    addToBins(Bins, Seed, Slow);                                               \
  }

TALLY(ordinary)
// clang-format off
extern "C" TALLY(unmangled)
namespace { template <typename> TALLY(instance) }
// clang-format on

__global__ void ungated(Word *Bins, Word Seed) {
  addToBins(Bins, Seed, Slow);
}

template <void (*Kernel)(Word *, Word)> static void launch(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  Kernel<<<longGrid(), 4>>>(Bins, Seed);
  printChecksum(Bins, BinCount);
}

int main(int Count, char **Words) {
  return runScenario({{"ordinary", launch<ordinary>},
                      {"unmangled", launch<unmangled>},
                      {"instance", launch<instance<int>>},
                      {"ungated", launch<ungated>}},
                     Count, Words);
}
