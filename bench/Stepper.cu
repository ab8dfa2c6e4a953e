// Time-steppers that ask much of the runtime.
//
// usage: Stepper (managed | download | rewrite) STEPS
//   managed   launches of about 6 µs on managed memory
//   download  steps of about 7 ms, each of which downloads 8 MB
//   rewrite   steps that each rewrite 8 GiB
// With STOP_AT, it sends itself SIGTERM after that many.
#include "Common.cuh"

#include <csignal>
#include <string>
#include <vector>

constexpr int Threads = 256;

__global__ void stir(Word *Values, int Rounds) {
  const Word Index = Word{blockIdx.x} * Threads + threadIdx.x;
  Values[Index] = churn(Values[Index] + Index, Rounds);
}

__global__ void rewrite(Word *Values) {
  const Word Index = Word{blockIdx.x} * Threads + threadIdx.x;
  Values[Index] = churn(Values[Index] + Index, 1);
}

int main(int Count, char **Words) {
  if (Count != 3)
    return 2;
  const std::string Kind = Words[1];
  const long Steps = std::atol(Words[2]);
  const char *const Point = std::getenv("STOP_AT");
  const long StopAt = Point ? std::atol(Point) : -1;
  const size_t Size = Kind == "managed"    ? 1 << 14
                      : Kind == "download" ? 1 << 20
                                           : 1 << 30;
  const int Rounds = Kind == "managed" ? 300 : 18000;
  const bool Rewrites = Kind == "rewrite";
  Word *Values = nullptr;
  if (Kind == "managed")
    check(cudaMallocManaged(&Values, Size * sizeof(Word)));
  else
    check(cudaMalloc(&Values, Size * sizeof(Word)));
  check(cudaMemset(Values, 0, Size * sizeof(Word)));
  std::vector<Word> Field(Kind == "download" ? Size : 0);
  Word Sum = 0;
  printTime("steps", [&] {
    for (long Step = 1; Step <= Steps; ++Step) {
      if (Rewrites)
        rewrite<<<Size / Threads, Threads>>>(Values);
      else
        stir<<<Size / Threads, Threads>>>(Values, Rounds);
      if (!Field.empty()) {
        check(cudaMemcpy(Field.data(), Values, Size * sizeof(Word),
                         cudaMemcpyDeviceToHost));
        Sum += Field[Step % Size];
      }
      if (Step == StopAt)
        std::raise(SIGTERM);
    }
  });
  printResult(Sum + download(Values + Size - 1));
}
