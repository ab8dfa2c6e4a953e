// Prints "consistent". With an argument it is open. See Frozen3.cuh before
// changing anything.
#include "Frozen3.cuh"

#include <cstdio>
#include <cuint/cuint.h>
#include <random>
#include <utility>

int main(int Count, char **) {
  const unsigned Seed = std::random_device()();
  constexpr size_t Size = 300 * sizeof(unsigned);
  static struct {
    unsigned *From, *To, *Late;
    unsigned Step, Drive, Before, Now;
  } State;
  for (unsigned **Array : {&State.From, &State.To}) {
    Count > 1 ? cudaMallocManaged(Array, Size) : cudaMalloc(Array, Size);
    cudaMemset(*Array, 0, Size);
  }
  cuint_state("all", &State, sizeof State);
  for (; State.Step <= 21; ++State.Step) {
    cuint_mark();
    if (State.Step == 3)
      cudaMalloc(&State.Late, Size);
    if (State.Step == 19)
      cuint_request_snapshot();
    State.Drive = Seed + std::random_device()();
    advance<<<300, 1>>>(State.From, State.To, State.Drive,
                        State.Step == 20 ? 2000000 : 0);
    State.Before += State.Now * 3 + State.Drive;
    std::swap(State.Before, State.Now);
    std::swap(State.From, State.To);
  }
  unsigned Values[300];
  bool Same = cudaMemcpy(Values, State.From, Size, cudaMemcpyDefault) == 0 &&
              cudaFree(State.Late) == 0;
  for (const unsigned Value : Values)
    Same &= Value == State.Now;
  std::puts(Same ? "consistent" : "mixed");
}
