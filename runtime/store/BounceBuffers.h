// The host memory through which all large data passes, to the disk and from it.
#ifndef CUINT_STORE_BOUNCEBUFFERS_H
#define CUINT_STORE_BOUNCEBUFFERS_H

#include <cstddef>
#include <cstdint>
#include <functional>

namespace cuint {

/// The ring has one of these for each thread of the crew.
constexpr size_t BounceBufferSize = 4 << 20;

/// Asks for the ring to lie there, before its first use.
void placeBounceBuffers(uint64_t Address);

/// As parallelFor(), but each thread gets a slot that is aligned for direct
/// I/O. While one waits for the disk, the others copy and checksum.
void withBounceBuffers(
    size_t Count, const std::function<void(size_t Item, char *Slot)> &Work);

} // namespace cuint

#endif // CUINT_STORE_BOUNCEBUFFERS_H
