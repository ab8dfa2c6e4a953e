#include "store/BounceBuffers.h"

#include "support/Log.h"
#include "support/Range.h"
#include "support/ThreadPool.h"

#include <sys/mman.h>

namespace cuint {
namespace {

void *WantedPlace = nullptr;
Range Mapped{};

char *mapBounceBuffers() {
  constexpr size_t Size = ThreadPoolSize * BounceBufferSize;
  void *const Start = mmap(WantedPlace, Size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (Start == MAP_FAILED)
    throw Failure("the host has no memory for a buffer");
  // After a fork, a transfer could go to the page that the child has kept.
  madvise(Start, Size, MADV_DONTFORK);
  madvise(Start, Size, MADV_HUGEPAGE);
  Mapped = {addressOf(Start), Size};
  return static_cast<char *>(Start);
}

} // namespace

Range bounceBufferRange() { return Mapped; }

void placeBounceBuffers(uint64_t Address) { WantedPlace = pointerTo(Address); }

void withBounceBuffers(size_t Count,
                       const std::function<void(size_t, char *)> &Work) {
  if (Count == 0)
    return;
  static std::mutex InUse;
  const std::lock_guard<std::mutex> Held(InUse);
  static char *const Buffers = mapBounceBuffers();
  parallelFor(Count, ThreadPoolSize, [&](size_t Item, unsigned Thread) {
    Work(Item, Buffers + Thread * BounceBufferSize);
  });
}

} // namespace cuint
