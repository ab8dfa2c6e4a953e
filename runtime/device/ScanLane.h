// One thread's share of a scan of device memory. It compiles for the host
// too.
//
// A chunk is dealt to the lanes in 16-byte blocks, the last padded with zeros.
// Each lane takes MurmurHash3_x64_128 of its blocks, seeded with its number,
// and the chunk's digest is the sum of the lanes' hashes, half by half. The
// values are part of the checkpoint format.
#ifndef CUINT_DEVICE_SCANLANE_H
#define CUINT_DEVICE_SCANLANE_H

#include "support/Digest.h"
#include "support/Range.h"

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define CUINT_LANE __device__ __forceinline__
#else
#define CUINT_LANE inline
#endif

namespace cuint {

constexpr unsigned ScanLanes = 256;
/// Slots in the set of suspects. One more word says that it overflowed.
constexpr unsigned SuspectSlots = 1 << 14;

/// What a scan has found in a chunk, or in a lane's share of one.
struct Findings {
  Digest Content;
  /// Some byte is not zero.
  bool HasData = false;
  bool HasSuspect = false;
};

/// A copy of at most a chunk.
struct Move {
  uint64_t To;
  uint64_t From;
  uint64_t Size;
};

struct ScanJob {
  const Range *Chunks;
  /// The findings for each chunk, which must be zero at the start.
  Findings *Results;
  /// Sorted ranges. A word that points into one of them is a suspect.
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

// NOLINTBEGIN(performance-no-int-to-ptr): the driver deals in integers
CUINT_LANE Block loadAligned(uint64_t Address) {
#ifdef __CUDA_ARCH__
  return *reinterpret_cast<const Block *>(Address);
#else
  Block Loaded;
  std::memcpy(&Loaded, reinterpret_cast<const void *>(Address), sizeof Loaded);
  return Loaded;
#endif
}

CUINT_LANE Block load(const Range &Chunk, uint64_t Offset) {
  const uint64_t Address = Chunk.Start + Offset;
  if (Address % sizeof(Block) == 0 && Chunk.Size - Offset >= sizeof(Block))
    return loadAligned(Address);
  const auto *Bytes = reinterpret_cast<const unsigned char *>(Address);
  Block Loaded{};
  for (unsigned I = 0; I < sizeof(Block) && Offset + I < Chunk.Size; ++I) {
    const uint64_t Shifted = uint64_t{Bytes[I]} << (I % 8 * 8);
    if (I < 8)
      Loaded.First |= Shifted;
    else
      Loaded.Second |= Shifted;
  }
  return Loaded;
}
// NOLINTEND(performance-no-int-to-ptr)

CUINT_LANE unsigned long long claim(unsigned long long *Slot, uint64_t Word) {
#ifdef __CUDA_ARCH__
  return atomicCAS(Slot, 0, Word);
#else
  return __sync_val_compare_and_swap(Slot, 0, Word);
#endif
}

/// Returns whether Word is a suspect, and if so lists it in Job.Suspects.
CUINT_LANE bool examine(const ScanJob &Job, uint64_t Word) {
  if (Word >> 32 == 0 || Word >> 48 != 0 || Word < Job.Watched[0].Start)
    return false;
  uint64_t Low = 0;
  for (uint64_t High = Job.WatchedCount; High - Low > 1;) {
    const uint64_t Middle = (Low + High) / 2;
    if (Job.Watched[Middle].Start <= Word)
      Low = Middle;
    else
      High = Middle;
  }
  if (Word - Job.Watched[Low].Start >= Job.Watched[Low].Size)
    return false;
  const uint64_t Home = avalanche(Word >> 12);
  for (unsigned Probe = 0; Probe < 64; ++Probe) {
    unsigned long long *Slot = &Job.Suspects[(Home + Probe) % SuspectSlots];
    const uint64_t Held = *Slot != 0 ? *Slot : claim(Slot, Word);
    if (Held == 0 || Held >> 12 == Word >> 12)
      return true;
  }
  Job.Suspects[SuspectSlots] = 1;
  return true;
}

class Murmur {
public:
  CUINT_LANE explicit Murmur(unsigned Seed) : A(Seed), B(Seed) {}

  CUINT_LANE void add(const Block &Next) {
    constexpr uint64_t C1 = 0x87c37b91114253d5;
    constexpr uint64_t C2 = 0x4cf5ad432745937f;
    A ^= rotate(Next.First * C1, 31) * C2;
    A = (rotate(A, 27) + B) * 5 + 0x52dce729;
    B ^= rotate(Next.Second * C2, 33) * C1;
    B = (rotate(B, 31) + A) * 5 + 0x38495ab5;
    Length += sizeof Next;
  }

  CUINT_LANE Digest finish() {
    A ^= Length;
    B ^= Length;
    A += B;
    B = avalanche(B + A);
    A = avalanche(A) + B;
    return {A, A + B};
  }

private:
  uint64_t A;
  uint64_t B;
  uint64_t Length = 0;
};

} // namespace lane

/// Rounds Size up to whole blocks, so that a piece that follows is aligned.
inline uint64_t roundedToBlocks(uint64_t Size) {
  return Size + -Size % sizeof(lane::Block);
}

CUINT_LANE Findings scanLane(const ScanJob &Job, const Range Chunk,
                             unsigned Lane) {
  constexpr uint64_t Stride = ScanLanes * sizeof(lane::Block);
  lane::Murmur Hash(Lane);
  uint64_t Bits = 0;
  bool HasSuspect = false;
  const auto Take = [&](const lane::Block &Next) {
    Hash.add(Next);
    Bits |= Next.First | Next.Second;
    if (Job.WatchedCount == 0)
      return;
    HasSuspect |= lane::examine(Job, Next.First);
    HasSuspect |= lane::examine(Job, Next.Second);
  };
  uint64_t Offset = Lane * sizeof(lane::Block);
  // Several loads must be in flight to keep the memory busy.
  if (Chunk.Start % sizeof(lane::Block) == 0)
    for (; Offset + 3 * Stride + sizeof(lane::Block) <= Chunk.Size;
         Offset += 4 * Stride) {
      const uint64_t At = Chunk.Start + Offset;
      const lane::Block First = lane::loadAligned(At);
      const lane::Block Second = lane::loadAligned(At + Stride);
      const lane::Block Third = lane::loadAligned(At + 2 * Stride);
      const lane::Block Fourth = lane::loadAligned(At + 3 * Stride);
      Take(First);
      Take(Second);
      Take(Third);
      Take(Fourth);
    }
  for (; Offset < Chunk.Size; Offset += Stride)
    Take(lane::load(Chunk, Offset));
  return {Hash.finish(), Bits != 0, HasSuspect};
}

#ifndef __CUDACC__
/// What a block of the kernel finds, for memory of the host.
inline Findings scanOnHost(const ScanJob &Job, const Range &Chunk) {
  Findings Sum;
  for (unsigned Lane = 0; Lane < ScanLanes; ++Lane) {
    const Findings Share = scanLane(Job, Chunk, Lane);
    Sum.Content.Low += Share.Content.Low;
    Sum.Content.High += Share.Content.High;
    Sum.HasData |= Share.HasData;
    Sum.HasSuspect |= Share.HasSuspect;
  }
  return Sum;
}
#endif

} // namespace cuint

#endif // CUINT_DEVICE_SCANLANE_H
