#include "replay/Mailbox.h"

namespace cuint {
namespace {

constexpr size_t SlotSize = 1024;
constexpr size_t SlotCount = 1024;

} // namespace

Mailbox::Mailbox() : Memory(allocatePinned(SlotCount * SlotSize)) {
  for (size_t Slot = 0; Slot < SlotCount; ++Slot)
    Free.push_back(static_cast<char *>(Memory.get()) + Slot * SlotSize);
}

std::unique_ptr<Mailbox::Letter> Mailbox::post(const Range &Source,
                                               CUstream Stream) {
  if (Source.Size > SlotSize || Free.empty())
    return nullptr;
  auto Posted = std::make_unique<Letter>(*this, Free.back());
  Free.pop_back();
  const ContextScope Scope(contextOf(Stream));
  check(driver().MemcpyDtoHAsync(Posted->Bytes, Source.Start, Source.Size,
                                 Stream),
        "copy from the GPU");
  Posted->Arrived = recordEvent(Stream);
  return Posted;
}

} // namespace cuint
