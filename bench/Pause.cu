// Interrupts a launch of 500,000 blocks of 100 µs. The blocks themselves
// measure the longest time in which none of them was at work.
//
// usage: Pause SIZE ALLOCATIONS ACTION...
// SIZE is in MiB, or with % a share of the card. The actions are:
//   change=P    writes new data to P percent of the state, in eight stretches
//   pointers    runs a kernel that follows a pointer in device memory
//   snapshot=T  takes one T ms into the launch
//   stop=T      stops the job T ms into the launch
//   wait        says so, and reads a line
#include "Paper.cuh"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <cuint/cuint.h>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <vector>

constexpr int Blocks = 500000;
constexpr int Threads = 256;
constexpr Word BlockNanoseconds = 100000;

struct Beat {
  Word LastEnd;
  Word LongestGap;
};

__device__ Word nanoseconds() {
  Word Now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(Now));
  return Now;
}

__global__ void keepTime(Beat *Shared) {
  PAPER_ENTER;
  const Word Start = nanoseconds();
  if (threadIdx.x == 0)
    if (const Word Before = atomicMax(&Shared->LastEnd, 0);
        Before != 0 && Before < Start)
      atomicMax(&Shared->LongestGap, Start - Before);
  while (nanoseconds() - Start < BlockNanoseconds) {
  }
  if (threadIdx.x == 0)
    atomicMax(&Shared->LastEnd, nanoseconds());
  PAPER_LEAVE;
}

__global__ void scramble(Word *Values, Word Count, Word Salt) {
  const Word Own = Word{blockIdx.x} * Threads + threadIdx.x;
  if (Own < Count)
    Values[Own] = churn(Own + Salt, 3);
}

__global__ void addUp(const Word *Values, Word Count, Word *Sum) {
  const Word Own = Word{blockIdx.x} * Threads + threadIdx.x;
  Word Share = Own < Count ? Values[Own] * (2 * Own + 1) : 0;
  for (int Distance = 16; Distance > 0; Distance /= 2)
    Share += __shfl_down_sync(~0U, Share, Distance);
  if (threadIdx.x % 32 == 0)
    atomicAdd(&Sum[blockIdx.x % Threads], Share);
}

__global__ void follow(Word **Place, Word *Target, int Index) {
  Place[0] = Target;
  ++*Place[Index];
}

class State {
public:
  State(size_t Bytes, size_t Allocations)
      : Each(Bytes / Allocations / sizeof(Word)),
        Arrays(Bytes == 0 ? 0 : Allocations) {
    for (Word *&Array : Arrays)
      Array = deviceZeros<Word>(Each);
  }

  void change(double Percent) {
    constexpr size_t Stretches = 8;
    const size_t Spacing = Each * Arrays.size() / Stretches;
    const auto Length = static_cast<size_t>(Spacing * Percent / 100);
    for (size_t Stretch = 0; Stretch < Stretches; ++Stretch) {
      size_t Next =
          Stretch * Spacing + churn(++Salt, 4) % (Spacing - Length + 1);
      for (const size_t End = Next + Length; Next < End;) {
        const size_t Count = std::min(End - Next, Each - Next % Each);
        scramble<<<blocksFor(Count), Threads>>>(
            Arrays[Next / Each] + Next % Each, Count, (Salt << 40) + Next);
        Next += Count;
      }
    }
  }

  Word checksum() const {
    Word *const Sums = deviceZeros<Word>(Threads);
    for (const Word *Array : Arrays)
      addUp<<<blocksFor(Each), Threads>>>(Array, Each, Sums);
    Word Sum = 0;
    for (int Index = 0; Index < Threads; ++Index)
      Sum += download(Sums + Index);
    return Sum;
  }

  /// Pinned, which is the best case for the paper's method.
  void prepareHostCopy() {
    const size_t Bytes = Each * Arrays.size() * sizeof(Word);
    if (Bytes == 0)
      return;
    OnHost = static_cast<Word *>(std::aligned_alloc(2 << 20, Bytes));
    madvise(OnHost, Bytes, MADV_HUGEPAGE);
    check(cudaHostRegister(OnHost, Bytes, 0));
  }

  void copyToHost() {
    for (size_t Index = 0; Index < Arrays.size(); ++Index)
      check(cudaMemcpy(OnHost + Index * Each, Arrays[Index],
                       Each * sizeof(Word), cudaMemcpyDeviceToHost));
  }

private:
  static unsigned blocksFor(size_t Count) {
    return (Count + Threads - 1) / Threads;
  }

  size_t Each;
  std::vector<Word *> Arrays;
  Word Salt = 0;
  Word *OnHost = nullptr;
};

size_t bytesFor(const char *Size) {
  if (!std::strchr(Size, '%'))
    return std::atoll(Size) << 20;
  size_t Free = 0;
  size_t Total = 0;
  check(cudaMemGetInfo(&Free, &Total));
  return static_cast<size_t>(Total * std::atof(Size) / 100) >> 20 << 20;
}

int main(int Count, char **Words) {
  if (Count < 3)
    return 2;
  State Data(bytesFor(Words[1]), std::atoll(Words[2]));
  Beat *const Shared = deviceZeros<Beat>(1);
  PaperHost Baseline(Blocks);
#ifdef PAPER
  Data.prepareHostCopy();
#endif

  const auto Interrupt = [&](double Delay, bool Stops) {
    check(cudaMemset(Shared, 0, sizeof *Shared));
    Baseline.beginLaunch();
    check(cudaDeviceSynchronize());
    keepTime<<<Blocks, Threads>>>(Shared);
    std::this_thread::sleep_for(
        std::chrono::duration<double, std::milli>(Delay));
#ifdef PAPER
    printTime("drain", [&] { Baseline.interrupt(); });
    if (Stops)
      return;
    Data.copyToHost();
    keepTime<<<Blocks, Threads>>>(Shared);
#else
    if (Stops)
      std::raise(SIGTERM);
    else if (cuint_resumed_snapshot() == 0)
      cuint_request_snapshot();
#endif
    print("pause", download(Shared).LongestGap / 1e6);
  };

  for (int Next = 3; Next < Count; ++Next) {
    const std::string Action(Words[Next], std::strcspn(Words[Next], "="));
    const char *const Equals = std::strchr(Words[Next], '=');
    const double Amount = Equals ? std::atof(Equals + 1) : 0;
    if (Action == "change") {
      Data.change(Amount);
    } else if (Action == "pointers") {
      follow<<<1, 1>>>(deviceZeros<Word *>(1), deviceZeros<Word>(1), 0);
    } else if (Action == "wait") {
      check(cudaDeviceSynchronize());
      print("waiting", 0);
      std::getchar();
    } else {
      Interrupt(Amount, Action == "stop");
    }
  }
  printResult(Data.checksum());
}
