// The kernels of Files.cu.
#pragma once

#include "Work.cuh"

#include <cstdio>

__global__ void stir(Word *Value, Word Drive) { *Value = *Value * 31 + Drive; }

__global__ void announce(Word *Value, Word Step) {
  std::printf("the device has %llx in step %llu\n", *Value, Step);
}

/// Its static local is in no checkpoint.
__global__ void countCalls(Word *Value) {
  static Word Calls;
  *Value = ++Calls;
}

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(stir);
  STAND_IN_KERNEL(announce);
  STAND_IN_KERNEL(countCalls);
}
#endif
