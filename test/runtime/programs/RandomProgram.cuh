// A program of random calls, for a seed. What it downloads steers what it does
// next, so any stale or missing byte changes its output.
#pragma once

#include "Harness.cuh"
#include "Stepping.cuh"

#include <array>
#include <chrono>
#include <random>

class RandomProgram {
public:
  static constexpr int Calls = 400;

  explicit RandomProgram(Word Seed) : Dice(Seed) {}

  void run() {
    setUp();
    for (int Call = 0; Call < Calls; ++Call) {
      stopPoint(Call);
      step(Lanes[below(Lanes.size())]);
    }
    tearDown();
    std::printf("%llx\n", Sum);
  }

private:
  /// Every buffer has room for four slices of four rows of sixteen words.
  static constexpr size_t MinCount = 256;

  struct Buffer {
    Word *Values;
    size_t Count;
    bool FromPool;
  };

  /// A stream, and the memory that only it uses.
  struct Lane {
    cudaStream_t Stream = nullptr;
    cudaEvent_t Event = nullptr;
    Word *Pinned = nullptr;
    std::vector<Buffer> Buffers;
  };

  size_t below(size_t Limit) { return Dice() % Limit; }
  Buffer &anyBuffer(Lane &Own) {
    return Own.Buffers[below(Own.Buffers.size())];
  }

  void learn(const Word *Values, size_t Count) {
    for (size_t Index = 0; Index < Count; ++Index)
      Sum = Sum * 1000003 + Values[Index];
    Dice.discard(Sum % 3);
  }

  void setUp() {
    for (size_t Index = 0; Index < Lanes.size(); ++Index) {
      Lane &Own = Lanes[Index] = {};
      if (Index != 0)
        CHECK(cudaStreamCreateWithFlags(&Own.Stream, Index % 2));
      CHECK(cudaEventCreate(&Own.Event));
      CHECK(cudaHostAlloc(&Own.Pinned, MinCount * sizeof(Word), 0));
      std::fill_n(Own.Pinned, MinCount, Index);
      allocate(Own);
    }
    // A reset puts these back on a GPU, but not on the stand-in.
    const Word Start[2] = {Dice(), Dice()};
    CHECK(cudaMemcpyToSymbol(Drift, Start, sizeof Start));
    CHECK(cudaMemcpyToSymbol(Carried, Start, sizeof(Word)));
    CHECK(cudaDeviceSynchronize());
  }

  void tearDown() {
    readVariables();
    for (Lane &Own : Lanes) {
      while (!Own.Buffers.empty()) {
        download(Own, Own.Buffers.back());
        release(Own);
      }
      learn(Own.Pinned, MinCount);
      CHECK(cudaFreeHost(Own.Pinned));
      CHECK(cudaEventDestroy(Own.Event));
      if (Own.Stream)
        CHECK(cudaStreamDestroy(Own.Stream));
    }
  }

  void allocate(Lane &Own) {
    Buffer New{nullptr, below(20) == 0 ? 150000 : MinCount * (1 + below(3)),
               below(2) == 0};
    const size_t Bytes = New.Count * sizeof(Word);
    CHECK(New.FromPool ? cudaMallocAsync(&New.Values, Bytes, Own.Stream)
                       : cudaMalloc(&New.Values, Bytes));
    CHECK(cudaMemsetAsync(New.Values, below(3), Bytes, Own.Stream));
    Own.Buffers.push_back(New);
  }

  void release(Lane &Own) {
    std::swap(anyBuffer(Own), Own.Buffers.back());
    const Buffer &Old = Own.Buffers.back();
    CHECK(Old.FromPool ? cudaFreeAsync(Old.Values, Own.Stream)
                       : cudaFree(Old.Values));
    Own.Buffers.pop_back();
  }

  void download(Lane &Own, const Buffer &From) {
    std::vector<Word> Host(From.Count);
    CHECK(cudaMemcpyAsync(Host.data(), From.Values, From.Count * sizeof(Word),
                          cudaMemcpyDefault, Own.Stream));
    CHECK(cudaStreamSynchronize(Own.Stream));
    learn(Host.data(), Host.size());
  }

  void readVariables() {
    Word Values[2] = {};
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyFromSymbol(Values, Carried, sizeof(Word)));
    learn(Values, 1);
    CHECK(cudaMemcpyToSymbol(Drift, Values, sizeof(Word),
                             below(2) * sizeof(Word)));
    CHECK(cudaDeviceSynchronize());
  }

  /// In one, two or three dimensions, between two places of MinCount words.
  void copy(Word *To, Word *From, cudaStream_t Stream) {
    constexpr size_t Pitch = 16 * sizeof(Word);
    const size_t Width = 1 + below(Pitch - 16);
    cudaMemcpy3DParms Volume{};
    switch (below(3)) {
    case 0:
      CHECK(cudaMemcpyAsync(To + below(9), From + 1, Width * 8,
                            cudaMemcpyDefault, Stream));
      break;
    case 1:
      CHECK(cudaMemcpy2DAsync(To, Pitch, From, 2 * Pitch, Width, 1 + below(8),
                              cudaMemcpyDefault, Stream));
      break;
    default:
      Volume.dstPtr = {To, Pitch, Pitch, 4};
      Volume.srcPtr = {From, Pitch, Pitch, 4};
      Volume.dstPos = {below(16), 1, below(2)};
      Volume.extent = {Width, 1 + below(3), 1 + below(3)};
      Volume.kind = cudaMemcpyDefault;
      CHECK(cudaMemcpy3DAsync(&Volume, Stream));
    }
  }

  void usePageable(Lane &Own) {
    std::vector<Word> Host(MinCount, Sum);
    copy(anyBuffer(Own).Values, Host.data(), Own.Stream);
    copy(Host.data(), anyBuffer(Own).Values, Own.Stream);
    CHECK(cudaStreamSynchronize(Own.Stream));
    learn(Host.data(), MinCount);
  }

  void usePinnedOnHost(Lane &Own) {
    CHECK(cudaEventRecord(Own.Event, Own.Stream));
    if (below(2) == 0)
      CHECK(cudaEventSynchronize(Own.Event));
    while (cudaEventQuery(Own.Event) == cudaErrorNotReady)
      std::chrono::steady_clock::now();
    learn(Own.Pinned, MinCount);
    Own.Pinned[below(16)] = Sum;
  }

  /// Passes a buffer to another stream.
  void handOver(Lane &Own) {
    Lane &Other = Lanes[below(Lanes.size())];
    CHECK(cudaEventRecord(Own.Event, Own.Stream));
    CHECK(cudaStreamWaitEvent(Other.Stream, Own.Event));
    const Buffer Passed = Own.Buffers.back();
    Own.Buffers.pop_back();
    Other.Buffers.push_back(Passed);
  }

  void step(Lane &Own) {
    const Buffer Chosen = anyBuffer(Own);
    const bool HasSpare = Own.Buffers.size() > 1;
    const size_t Kind = below(100);
    if (Kind < 35) {
      const int Blocks = 1 + below(40);
      const int Ticks = below(4) == 0 ? Slow / 30 : 0;
      advance<<<Blocks, 1, 0, Own.Stream>>>(Chosen.Values, Chosen.Count, Sum,
                                            Ticks);
    } else if (Kind < 43) {
      allocate(Own);
    } else if (Kind < 50 && HasSpare) {
      release(Own);
    } else if (Kind < 55 && HasSpare) {
      handOver(Own);
    } else if (Kind < 63) {
      copy(Chosen.Values, Own.Pinned, Own.Stream);
    } else if (Kind < 71) {
      copy(Own.Pinned, Chosen.Values, Own.Stream);
    } else if (Kind < 76) {
      usePinnedOnHost(Own);
    } else if (Kind < 80) {
      usePageable(Own);
    } else if (Kind < 84 && Chosen.Values != Own.Buffers.back().Values) {
      copy(Chosen.Values, Own.Buffers.back().Values, Own.Stream);
    } else if (Kind < 88) {
      CHECK(cudaMemsetAsync(Chosen.Values + 3, below(256), 1 + below(999),
                            Own.Stream));
    } else if (Kind < 92) {
      CHECK(cudaLaunchHostFunc(
          Own.Stream,
          [](void *Pinned) {
            *static_cast<Word *>(Pinned) ^= static_cast<Word *>(Pinned)[2] + 5;
          },
          Own.Pinned + 1));
    } else if (Kind < 95) {
      download(Own, Chosen);
    } else if (Kind < 97) {
      readVariables();
    } else if (Kind < 99) {
      advance<<<1, 4096, 0, Own.Stream>>>(Chosen.Values, 1, 0, 0);
      const Word Error = cudaGetLastError();
      learn(&Error, 1);
    } else if (below(4) == 0) {
      tearDown();
      CHECK(cudaDeviceReset());
      setUp();
    }
  }

  std::mt19937_64 Dice;
  Word Sum = 0;
  std::array<Lane, 3> Lanes;
};
