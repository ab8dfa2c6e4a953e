// Uploads read-only tables from ordinary memory, looks things up in them in one
// launch, and downloads the output.
//
// usage: Transfer TABLE-BYTES OUTPUT-BYTES STEPS [stop]
// With "stop", it sends itself SIGTERM once the launch has ended.
#include "Common.cuh"

#include <csignal>
#include <memory>
#include <thread>
#include <vector>

constexpr int Threads = 256;

__global__ void lookUp(const Word *Tables, Word Entries, Word *Output,
                       int Steps) {
  const Word Own = Word{blockIdx.x} * Threads + threadIdx.x;
  Output[Own] = churn(Tables[churn(Own, 2) % Entries], Steps);
}

/// On several threads, so that little of the process's time is the host's.
void fill(Word *Values, size_t Count) {
  constexpr size_t Parts = 8;
  std::vector<std::thread> Fillers;
  for (size_t Part = 0; Part < Parts; ++Part)
    Fillers.emplace_back([=] {
      for (size_t Index = Count * Part / Parts;
           Index < Count * (Part + 1) / Parts; ++Index)
        Values[Index] = churn(Index, 2);
    });
  for (std::thread &Each : Fillers)
    Each.join();
}

int main(int Count, char **Words) {
  if (Count < 4)
    return 2;
  const size_t Entries = std::atoll(Words[1]) / sizeof(Word);
  const size_t Blocks = std::atoll(Words[2]) / sizeof(Word) / Threads;
  const size_t Outputs = Blocks * Threads;
  const std::unique_ptr<Word[]> Tables(new Word[Entries]);
  const std::unique_ptr<Word[]> Output(new Word[Outputs]);
  fill(Tables.get(), Entries);

  check(cudaFree(nullptr));
  Word *OnDevice = nullptr;
  Word *Results = nullptr;
  printTime("upload", [&] {
    check(cudaMalloc(&OnDevice, Entries * sizeof(Word)));
    check(cudaMalloc(&Results, Outputs * sizeof(Word)));
    check(cudaMemcpy(OnDevice, Tables.get(), Entries * sizeof(Word),
                     cudaMemcpyHostToDevice));
  });
  printTime("kernel", [&] {
    lookUp<<<Blocks, Threads>>>(OnDevice, Entries, Results,
                                std::atoi(Words[3]));
  });
  if (Count > 4)
    std::raise(SIGTERM);
  printTime("download", [&] {
    check(cudaMemcpy(Output.get(), Results, Outputs * sizeof(Word),
                     cudaMemcpyDeviceToHost));
  });
  Word Sum = 0;
  for (size_t Index = 0; Index < Outputs; Index += 1021)
    Sum = churn(Sum ^ Output[Index], 1);
  printResult(Sum);
}
