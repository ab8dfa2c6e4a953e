// Built as a fat binary that Survey.cpp embeds. One block surveys one chunk.
#include "snapshot/SurveyLane.h"

static __device__ void addAcrossBlock(uint64_t *Total, uint64_t Value) {
  for (int Distance = 16; Distance > 0; Distance /= 2)
    Value += __shfl_down_sync(~0U, Value, Distance);
  if (threadIdx.x % 32 == 0)
    atomicAdd(reinterpret_cast<unsigned long long *>(Total), Value);
}

extern "C" __global__ void cuint_survey(cuint::SurveyJob Job) {
  const cuint::Range Chunk = Job.Chunks[blockIdx.x];
  const cuint::Digest Share = cuint::surveyLane(Job, Chunk, threadIdx.x);
  addAcrossBlock(&Job.Digests[blockIdx.x].Low, Share.Low);
  addAcrossBlock(&Job.Digests[blockIdx.x].High, Share.High);
}
