// Copies and fills: what they move between, and what a rerun must repeat of
// them.
#ifndef CUINT_RESUME_COMMON_TRANSFER_H
#define CUINT_RESUME_COMMON_TRANSFER_H

#include "cuda/Driver.h"
#include "device/AddressSpace.h"
#include "resume/common/DivergenceChecker.h"

namespace cuint {

enum class PlaceKind : uint8_t {
  Pointer,
  /// Base is the host's shadow of a device variable.
  Symbol,
  /// Base is a CUDA array, and Offset stands for a position in it.
  Array,
};

/// One end of a copy.
struct Place {
  const void *Base = nullptr;
  uint64_t Offset = 0;
  PlaceKind Kind = PlaceKind::Pointer;
  uint64_t RowPitch = 0;
  uint64_t SlicePitch = 0;
};

inline uint64_t startOf(const Place &End) {
  return addressOf(End.Base) + End.Offset;
}

struct Transfer {
  Place To;
  Place From;
  uint64_t RowBytes;
  uint64_t Rows = 1;
  uint64_t Slices = 1;
  /// The value of a memset, which has no From.
  std::optional<uint8_t> FillByte;
  /// RowBytes still counts the elements of a CUDA array.
  bool InElements = false;
  /// The copy was made by one of the calls that name the devices.
  bool IsPeerCopy = false;
};

inline uint64_t sizeOf(const Transfer &Shape) {
  return Shape.RowBytes * Shape.Rows * Shape.Slices;
}

/// Calls Visit with the addresses of each row: where it goes and where it comes
/// from.
template <typename Callable>
void forEachRow(const Transfer &Shape, Callable Visit) {
  for (uint64_t Slice = 0; Slice < Shape.Slices; ++Slice)
    for (uint64_t Row = 0; Row < Shape.Rows; ++Row)
      Visit(startOf(Shape.To) + Slice * Shape.To.SlicePitch +
                Row * Shape.To.RowPitch,
            startOf(Shape.From) + Slice * Shape.From.SlicePitch +
                Row * Shape.From.RowPitch);
}

/// Returns the range from the first byte to the last of one End of a copy.
Range extentOf(const Transfer &Shape, const Place &End);
/// Returns a Place for the rows of Shape, end to end at Bytes.
Place packedAt(const void *Bytes, const Transfer &Shape);
/// Copies as many rows as Shape has, on the host.
void copyOnHost(const Transfer &Shape, const Place &To, const Place &From);

/// Whether addresses in Upload that differ by run can be told from input.
bool canSetAsideAddresses(const Transfer &Upload);

/// What is at one end of a copy, once its symbol is resolved.
enum class Side : uint8_t {
  Pageable,
  Pinned,
  /// Memory that checkpoints hold.
  Device,
  Array,
  /// Managed memory, or device memory from elsewhere.
  Foreign,
  /// The source of a fill.
  Nothing,
};

inline bool isOnHost(Side End) { return End <= Side::Pinned; }

struct Route {
  Side To;
  Side From;
};

Route routeOf(const Transfer &Shape, const AddressSpace &Addresses);
/// Returns a digest of all of a copy but its contents and its host addresses.
Digest formOf(const Transfer &Shape, const Route &Ends,
              const AddressSpace &Addresses);

/// When a copy reads its source.
enum class Timing : uint8_t {
  Now,
  InStreamOrder,
  /// Not to be read now: a graph will run it, or earlier work may yet fill the
  /// source.
  Later
};

/// Describes a call that has written memory other than the host's, and tells
/// Addresses of uploaded addresses. Source is the digest of an upload, unless
/// that is read later.
StepDetails eventFor(const Transfer &Done, const Route &Ends, Timing When,
                     const Digest &Source, AddressSpace &Addresses);

} // namespace cuint

#endif // CUINT_RESUME_COMMON_TRANSFER_H
