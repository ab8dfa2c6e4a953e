// Ten million trips of an empty marked loop. Prints the
// nanoseconds that one takes. With an argument, it is not replayable.
#include <chrono>
#include <cstdio>
#include <cuint/cuint.h>

constexpr long Trips = 10000000;

__global__ void touch(int *Value) { ++*Value; }

int main(int Count, char **) {
  int *Value = nullptr;
  Count > 1 ? cudaMallocManaged(&Value, sizeof *Value)
            : cudaMalloc(&Value, sizeof *Value);
  touch<<<1, 1>>>(Value);

  volatile long Trip = 0;
  cuint_state("trip", const_cast<long *>(&Trip), sizeof Trip);
  auto Start = std::chrono::steady_clock::now();
  for (; Trip <= Trips; Trip = Trip + 1) {
    cuint_mark();
    // The first mark takes stock of the set-up.
    if (Trip == 0)
      Start = std::chrono::steady_clock::now();
  }
  const std::chrono::duration<double, std::nano> Time =
      std::chrono::steady_clock::now() - Start;
  std::printf("trip %f\n", Time.count() / Trips);
}
