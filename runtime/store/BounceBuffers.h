// The host memory through which all large data passes, to the disk and from it.
#ifndef CUINT_STORE_BOUNCEBUFFERS_H
#define CUINT_STORE_BOUNCEBUFFERS_H

#include "support/Range.h"

#include <cstddef>
#include <cstdint>
#include <functional>

namespace cuint {

/// The size of a bounce buffer. Each thread of the pool has one.
constexpr size_t BounceBufferSize = 4 << 20;

/// Asks for the bounce buffers to lie at Address. Call it before they are used.
void placeBounceBuffers(uint64_t Address);

/// It is empty until they have been used. No thread may be using them.
Range bounceBufferRange();

/// Runs a parallelFor() in which each thread has a bounce buffer, aligned for
/// direct I/O. While one waits for the disk, the others copy and checksum.
void withBounceBuffers(
    size_t Count, const std::function<void(size_t Item, char *Slot)> &Work);

} // namespace cuint

#endif // CUINT_STORE_BOUNCEBUFFERS_H
