// The kernels of Scenarios.cu.
#pragma once

#include "Work.cuh"

__global__ void tally(Word *Bins, Word Seed, int Ticks) {
  if (blockNumber() % 97 == 0)
    return;
  addToBins(Bins, Seed, Ticks);
}

template <typename T> __global__ void typed(Word *Bins, T Seed) {
  addToBins(Bins, Seed * 4, Slow);
}

struct Node {
  Node *Next;
  Word *Bins;
};

struct Settings {
  char Mode;
  const char *Title;
  Node *Head;
  int NeverSet;
  Word Seed;
};

__constant__ Word Weights[4];
__device__ Word Total;

__global__ void walk(Settings Job, Word *Rows, size_t Pitch, const Word *Table,
                     Word *Counter) {
  const Node *Current = Job.Head;
  for (Word Hop = 0; Hop < blockNumber() % 3; ++Hop)
    Current = Current->Next;
  const Word Value = contribution(
      Job.Seed + Job.Mode + Weights[blockNumber() % 4] + Table[0], Slow);
  atomicAdd(&Current->Bins[blockNumber() % BinCount], Value);
  atomicAdd(&Rows[blockNumber() % 5 * Pitch / sizeof(Word)], Value);
  atomicAdd(Counter, Value);
}

__global__ void lookUp(Word *Bins, const Word *Table, size_t Last) {
  addToBins(Bins, Table[0] + Table[Last / 2] + Table[Last], Slow);
}

__global__ void follow(Word **Bins) { addToBins(*Bins, 1, Slow); }

__global__ void measure(Word *Bins, const char *Begin, const char *End) {
  addToBins(Bins, End - Begin, Slow);
}

__global__ void keepCopy(Word *Bins, Settings Job, Settings *Copy) {
  if (blockNumber() == 0)
    *Copy = Job;
  addToBins(Bins, 1, Slow);
}

__global__ void fromOne(Word *Bins) { addToBins(Bins + 1, 1, Slow); }

__global__ void unlessVerbose(Word *Bins, const char *Title, const char *Notes,
                              bool Verbose) {
  addToBins(Bins, Verbose ? *Title + *Notes : 0, Slow);
}

struct Uploaded {
  const char *Title;
  Word *Counter;
  Word Seed;
};

__global__ void withUploaded(Word *Bins, const Uploaded *Job) {
  addToBins(Bins, Job->Seed, Slow);
  atomicAdd(Job->Counter, Word{1});
}

__global__ void measureUploaded(Word *Bins, const char *const *Ends) {
  addToBins(Bins, Ends[1] - Ends[0], Slow);
}

__global__ void stamp(Word *Time) { *Time = clock64(); }

__global__ void publish(Word *Bins, Word **Where) {
  if (blockNumber() == 0)
    *Where = &Total;
  addToBins(Bins, 1, Slow);
}

__global__ void useAddress(Word **Where) { **Where = 42; }

__global__ void countCalls(Word *Bins) {
  static Word Calls;
  atomicAdd(&Calls, Word{1});
  addToBins(Bins, 1, Slow);
}

__global__ void takeFromHeap(Word **Where) {
  *Where = static_cast<Word *>(malloc(BinCount * sizeof(Word)));
  for (unsigned Bin = 0; Bin < BinCount; ++Bin)
    (*Where)[Bin] = 0;
}

__global__ void publishStatic(Word **Where) {
  static Word Bins[BinCount];
  *Where = Bins;
}

/// Its scratch space has no address that another kernel could get.
__global__ void borrowFromHeap(Word *Sum) {
  auto *const Scratch = static_cast<Word *>(malloc(sizeof(Word)));
  *Sum += *Scratch = 1;
  free(Scratch);
}

__global__ void followFromOne(Word **Bins) { addToBins(*Bins + 1, 1, Slow); }

__global__ void gather(Word *Bins, Word **From) {
  for (unsigned Bin = 0; Bin < BinCount; ++Bin)
    Bins[Bin] = (*From)[Bin];
}

__global__ void consume(volatile Word *Flag, Word *Result) {
  while (*Flag == 0) {
  }
  *Result = *Flag + 1;
}

__global__ void produce(Word *Flag, Word Value) { *Flag = Value; }

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(tally);
  STAND_IN_KERNEL(typed<float>);
  STAND_IN_KERNEL(walk);
  STAND_IN_KERNEL(lookUp);
  STAND_IN_KERNEL(follow);
  STAND_IN_KERNEL(measure);
  STAND_IN_KERNEL(keepCopy);
  STAND_IN_KERNEL(fromOne);
  STAND_IN_KERNEL(unlessVerbose);
  STAND_IN_KERNEL(withUploaded);
  STAND_IN_KERNEL(measureUploaded);
  STAND_IN_KERNEL(stamp);
  STAND_IN_KERNEL(publish);
  STAND_IN_KERNEL(useAddress);
  STAND_IN_KERNEL(countCalls);
  STAND_IN_KERNEL(takeFromHeap);
  STAND_IN_KERNEL(publishStatic);
  STAND_IN_KERNEL(borrowFromHeap);
  STAND_IN_KERNEL(followFromOne);
  STAND_IN_KERNEL(gather);
  STAND_IN_KERNEL(consume);
  STAND_IN_KERNEL(produce);
  STAND_IN_VARIABLE(Weights);
  STAND_IN_VARIABLE(Total);
}
#endif
