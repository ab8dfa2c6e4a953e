// The kernels of Bulk.cu.
#pragma once

#include "Work.cuh"

constexpr Word WordsPerBlock = 4096;

/// What it writes depends on what was there, unless that is to be forgotten.
__global__ void stir(Word *Values, Word Salt, Word Keep, int Ticks) {
  const Word Own = contribution(Salt, Ticks);
  for (Word Index = 0; Index < WordsPerBlock; ++Index) {
    Word &Value = Values[blockIdx.x * WordsPerBlock + Index];
    Value = (Value * Keep + Own + Index) | Word{1} << 62;
  }
}

/// The least that real data changes by. The first word is at the start of a
/// chunk, and the others are 8 bytes, 16 bytes or a lane's stride from it.
__global__ void nudge(Word *Values, int Kind) {
  constexpr Word Sign = Word{1} << 63;
  Word &First = Values[0];
  Word &Other = Values[Kind % 3 == 0 ? 1 : Kind % 3 == 1 ? 2 : 512];
  const Word Before = First;
  if (Kind < 3) {
    Other ^= Word{1} << Kind * 31;
  } else if (Kind < 6) {
    First = Other;
    Other = Before;
  } else {
    First ^= Sign;
    Other ^= Sign;
  }
}

__global__ void store(void **Place, void *Pointer) {
  Place[0] = Place[1] ? Pointer : Place[2];
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(stir);
  STAND_IN_KERNEL(nudge);
  STAND_IN_KERNEL(store);
}
#endif
