#include "device/CopyStream.h"

#include "device/Arena.h"
#include "store/BounceBuffers.h"

namespace cuint {
namespace {

/// CUDA refuses a copy that spans two of its own allocations, but not one that
/// spans two mappings of the arena.
bool canJoin(const Move &Run, const Move &Next) {
  return Next.To == Run.To + Run.Size && Next.From == Run.From + Run.Size &&
         Arena::contains(Next.To) && Arena::contains(Next.From);
}

} // namespace

void CopyStream::copy(Direction Way, const std::vector<Move> &Moves,
                      char *Slot) {
  const ContextScope Scope(Context);
  // If this fails, another device has pinned it, or the copies are slower.
  if (const std::lock_guard<std::mutex> Held(Lock); Pinned.insert(Slot).second)
    driver().MemHostRegister(Slot, BounceBufferSize,
                             CU_MEMHOSTREGISTER_PORTABLE);
  CUresult Result = CUDA_SUCCESS;
  for (auto Next = Moves.begin(); Next != Moves.end() && !Result;) {
    Move Run = *Next;
    for (++Next; Next != Moves.end() && canJoin(Run, *Next); ++Next)
      Run.Size += Next->Size;
    Result = Way == ToHost
                 ? driver().MemcpyDtoHAsync(pointerTo(Run.To), Run.From,
                                            Run.Size, Stream.get())
                 : driver().MemcpyHtoDAsync(Run.To, pointerTo(Run.From),
                                            Run.Size, Stream.get());
  }
  // The wait is needed after a failure too, since the buffer will be reused.
  Stream.wait();
  check(Result, "copy device memory");
}

} // namespace cuint
