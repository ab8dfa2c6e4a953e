// The kernel of Endings.cu.
#pragma once

#include "Work.cuh"

__global__ void stir(Word *Value, Word Drive) { *Value = *Value * 31 + Drive; }

#ifdef STAND_IN
STAND_IN_DEVICE_CODE { STAND_IN_KERNEL(stir); }
#endif
