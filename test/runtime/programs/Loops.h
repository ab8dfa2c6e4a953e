// For kernels with safepoints, written and generated.
#pragma once

#include <cstring>

#ifndef DYNAMIC_SHARED
// NOLINTNEXTLINE(bugprone-macro-parentheses): declares an array
#define DYNAMIC_SHARED(Type, Name) extern __shared__ Type Name[]
#endif

__host__ __device__ inline unsigned mix(unsigned Value) {
  Value *= 0x9e3779b1;
  return Value ^ Value >> 15;
}

template <typename Real> __device__ inline unsigned bitsOf(Real Value) {
  unsigned Bits;
  memcpy(&Bits, &Value, sizeof Bits);
  return Bits;
}
