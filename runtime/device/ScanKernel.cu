// Built as a fat binary that ChunkScan.cpp embeds. One block takes one chunk.
#include "device/ScanLane.h"

static __device__ void addAcrossBlock(uint64_t *Total, uint64_t Value) {
  for (int Distance = 16; Distance > 0; Distance /= 2)
    Value += __shfl_down_sync(~0U, Value, Distance);
  if (threadIdx.x % 32 == 0)
    atomicAdd(reinterpret_cast<unsigned long long *>(Total), Value);
}

extern "C" __global__ void cuint_scan(cuint::ScanJob Job) {
  const cuint::Findings Share =
      cuint::scanLane(Job, Job.Chunks[blockIdx.x], threadIdx.x);
  cuint::Findings &Sum = Job.Results[blockIdx.x];
  addAcrossBlock(&Sum.Content.Low, Share.Content.Low);
  addAcrossBlock(&Sum.Content.High, Share.Content.High);
  if (__any_sync(~0U, Share.HasData) && threadIdx.x % 32 == 0)
    Sum.HasData = true;
  if (Share.HasSuspect)
    Sum.HasSuspect = true;
}

extern "C" __global__ void cuint_copy(const cuint::Move *Moves) {
  constexpr unsigned Lanes = cuint::ScanLanes;
  constexpr unsigned Depth = 8;
  const cuint::Move Own = Moves[blockIdx.x];
  const auto *const From = reinterpret_cast<const uint4 *>(Own.From);
  auto *const To = reinterpret_cast<uint4 *>(Own.To);
  const unsigned Blocks =
      (Own.From | Own.To) % sizeof(uint4) == 0 ? Own.Size / sizeof(uint4) : 0;
  unsigned Next = threadIdx.x;
  // Several loads must be in flight to keep the memory busy.
  for (; Next + (Depth - 1) * Lanes < Blocks; Next += Depth * Lanes) {
    uint4 Held[Depth];
    for (unsigned Step = 0; Step < Depth; ++Step)
      Held[Step] = From[Next + Step * Lanes];
    for (unsigned Step = 0; Step < Depth; ++Step)
      To[Next + Step * Lanes] = Held[Step];
  }
  for (; Next < Blocks; Next += Lanes)
    To[Next] = From[Next];
  for (unsigned Byte = Blocks * sizeof(uint4) + threadIdx.x; Byte < Own.Size;
       Byte += Lanes)
    reinterpret_cast<char *>(To)[Byte] =
        reinterpret_cast<const char *>(From)[Byte];
}
