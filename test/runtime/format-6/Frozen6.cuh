// Do not change this code: checkpoint/ was saved by it, in format version 6,
// and every release must resume from there.
#pragma once

__global__ void add(unsigned *Total, unsigned Amount) { *Total += Amount; }

#ifdef STAND_IN
STAND_IN_DEVICE_CODE { STAND_IN_KERNEL(add); }
#endif
