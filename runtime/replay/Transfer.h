// Copies and fills, as steps.
#ifndef CUINT_REPLAY_TRANSFER_H
#define CUINT_REPLAY_TRANSFER_H

#include "replay/Rerun.h"

namespace cuint {

class AddressSpace;

/// One end of a copy.
struct Place {
  const void *Base = nullptr;
  uint64_t Offset = 0;
  /// Base is the host's shadow of a device variable.
  bool IsSymbol = false;
  uint64_t RowPitch = 0;
  uint64_t SlicePitch = 0;
};

struct Transfer {
  Place To;
  Place From;
  uint64_t RowBytes;
  uint64_t Rows = 1;
  uint64_t Slices = 1;
  /// Set for a memset, which has no From.
  std::optional<uint8_t> FillByte;
};

/// When a copy reads its source.
enum class Timing : uint8_t { Now, InStreamOrder, WhenGraphRuns };

/// For a call that has succeeded, with its symbols resolved. None if it did not
/// write device memory. Tells Addresses of uploaded addresses.
std::optional<Event> eventFor(const Transfer &Done, Timing When,
                              AddressSpace &Addresses);

} // namespace cuint

#endif // CUINT_REPLAY_TRANSFER_H
