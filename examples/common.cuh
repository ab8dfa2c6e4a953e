// What the examples share.
#pragma once

#include <cstdio>
#include <cstdlib>

#define CHECK(Call)                                                            \
  do {                                                                         \
    if (const int Status = (Call)) {                                           \
      std::fprintf(stderr, "%s: error %d\n", #Call, Status);                   \
      std::exit(1);                                                            \
    }                                                                          \
  } while (0)

__device__ inline int threadNumber() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

/// The program's one argument, if it has any.
inline long countFrom(int Count, char **Words, long Default) {
  char *End = nullptr;
  const long Value = Count > 1 ? std::strtol(Words[1], &End, 10) : Default;
  if (Count > 2 || Value < 1 || (End && *End != '\0')) {
    std::fprintf(stderr, "usage: %s [STEPS]\n", Words[0]);
    std::exit(2);
  }
  return Value;
}
