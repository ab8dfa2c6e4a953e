// The kernels of Addresses.cu.
#pragma once

#include "Work.cuh"

struct Model {
  const Word *Weights;
  Word Rate;
};

__device__ Word Table[2] = {3, 5};
__device__ Model Chosen = {Table, 7};

__global__ void add(Word *Total, Word Term) { *Total += Term; }

__global__ void addBehind(Word **Total, Word Term) { **Total += Term; }

__global__ void grow(Word *Total) { *Total += Chosen.Weights[1] * Chosen.Rate; }

#ifdef STAND_IN
STAND_IN_DEVICE_CODE {
  STAND_IN_KERNEL(add);
  STAND_IN_KERNEL(addBehind);
  STAND_IN_KERNEL(grow);
  STAND_IN_VARIABLE(Table);
  STAND_IN_VARIABLE(Chosen);
  Chosen.Rate = cuint_stand_in::setting("STAND_IN_RATE", Chosen.Rate);
}
#endif
