// One thread's share of a survey of device memory. It compiles for the host
// too, where the tests run it.
//
// A chunk is dealt to the lanes in 16-byte blocks, the last padded with zeros.
// Each lane takes MurmurHash3_x64_128 of its blocks, seeded with its number,
// and the chunk's digest is the sum of the lanes' hashes. The values are part
// of the checkpoint format.
#ifndef CUINT_SNAPSHOT_SURVEYLANE_H
#define CUINT_SNAPSHOT_SURVEYLANE_H

#include "memory/Range.h"
#include "support/Digest.h"

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define CUINT_LANE __device__ __forceinline__
#else
#define CUINT_LANE inline
#endif

namespace cuint {

constexpr unsigned SurveyLanes = 256;
/// Slots in the set of suspects. One more word says that it overflowed.
constexpr unsigned SuspectSlots = 1 << 14;

struct SurveyJob {
  const Range *Chunks;
  /// One for each chunk, zero at the start.
  Digest *Digests;
  /// Sorted. A word that points into one of these is a suspect.
  const Range *Watched;
  uint64_t WatchedCount;
  /// A hash set that keeps one suspect for each 4 KiB of addresses.
  unsigned long long *Suspects;
};

namespace lane {

CUINT_LANE uint64_t rotate(uint64_t Value, int Bits) {
  return Value << Bits | Value >> (64 - Bits);
}

CUINT_LANE uint64_t avalanche(uint64_t Value) {
  Value = (Value ^ Value >> 33) * 0xff51afd7ed558ccd;
  Value = (Value ^ Value >> 33) * 0xc4ceb9fe1a85ec53;
  return Value ^ Value >> 33;
}

struct alignas(16) Block {
  uint64_t First;
  uint64_t Second;
};

CUINT_LANE Block load(const Range &Chunk, uint64_t Offset) {
  const uint64_t Address = Chunk.Start + Offset;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver deals in integers
  const auto *Bytes = reinterpret_cast<const unsigned char *>(Address);
  Block Loaded{};
  if (Address % sizeof(Block) == 0 && Chunk.Size - Offset >= sizeof(Block)) {
#ifdef __CUDA_ARCH__
    Loaded = *reinterpret_cast<const Block *>(Bytes);
#else
    std::memcpy(&Loaded, Bytes, sizeof Loaded);
#endif
    return Loaded;
  }
  for (unsigned I = 0; I < sizeof(Block) && Offset + I < Chunk.Size; ++I) {
    const uint64_t Shifted = uint64_t{Bytes[I]} << (I % 8 * 8);
    if (I < 8)
      Loaded.First |= Shifted;
    else
      Loaded.Second |= Shifted;
  }
  return Loaded;
}

CUINT_LANE unsigned long long claim(unsigned long long *Slot, uint64_t Word) {
#ifdef __CUDA_ARCH__
  return atomicCAS(Slot, 0, Word);
#else
  return __sync_val_compare_and_swap(Slot, 0, Word);
#endif
}

CUINT_LANE void examine(const SurveyJob &Job, uint64_t Word) {
  if (Word >> 32 == 0 || Word >> 48 != 0)
    return;
  uint64_t Low = 0;
  for (uint64_t High = Job.WatchedCount; High - Low > 1;) {
    const uint64_t Middle = (Low + High) / 2;
    if (Job.Watched[Middle].Start <= Word)
      Low = Middle;
    else
      High = Middle;
  }
  if (Word - Job.Watched[Low].Start >= Job.Watched[Low].Size)
    return;
  const uint64_t Home = avalanche(Word >> 12);
  for (unsigned Probe = 0; Probe < 64; ++Probe) {
    unsigned long long *Slot = &Job.Suspects[(Home + Probe) % SuspectSlots];
    const uint64_t Held = *Slot != 0 ? *Slot : claim(Slot, Word);
    if (Held == 0 || Held >> 12 == Word >> 12)
      return;
  }
  Job.Suspects[SuspectSlots] = 1;
}

} // namespace lane

CUINT_LANE Digest surveyLane(const SurveyJob &Job, const Range &Chunk,
                             unsigned Lane) {
  constexpr uint64_t C1 = 0x87c37b91114253d5;
  constexpr uint64_t C2 = 0x4cf5ad432745937f;
  uint64_t A = Lane;
  uint64_t B = Lane;
  uint64_t Length = 0;
  for (uint64_t Offset = Lane * sizeof(lane::Block); Offset < Chunk.Size;
       Offset += SurveyLanes * sizeof(lane::Block)) {
    const lane::Block Next = lane::load(Chunk, Offset);
    A ^= lane::rotate(Next.First * C1, 31) * C2;
    A = (lane::rotate(A, 27) + B) * 5 + 0x52dce729;
    B ^= lane::rotate(Next.Second * C2, 33) * C1;
    B = (lane::rotate(B, 31) + A) * 5 + 0x38495ab5;
    Length += sizeof Next;
    if (Job.WatchedCount != 0) {
      lane::examine(Job, Next.First);
      lane::examine(Job, Next.Second);
    }
  }
  A ^= Length;
  B ^= Length;
  A += B;
  B = lane::avalanche(B + A);
  A = lane::avalanche(A) + B;
  return {A, A + B};
}

} // namespace cuint

#endif // CUINT_SNAPSHOT_SURVEYLANE_H
