#include "resume/forward/DownloadShadows.h"

namespace cuint {
namespace {

constexpr size_t SlotCount = 1024;

} // namespace

DownloadShadows::DownloadShadows()
    : Memory(allocatePinned(SlotCount * SlotSize)) {
  for (size_t Slot = 0; Slot < SlotCount; ++Slot)
    Free.push_back(static_cast<char *>(Memory.get()) + Slot * SlotSize);
}

std::unique_ptr<DownloadShadows::Shadow>
DownloadShadows::post(const std::vector<Range> &Parts, CUstream Stream) {
  if (Free.empty())
    return nullptr;
  auto Posted = std::make_unique<Shadow>(*this, Free.back());
  Free.pop_back();
  const ContextScope Scope(contextOf(Stream));
  for (const Range &Part : Parts) {
    check(driver().MemcpyDtoHAsync(Posted->Bytes + Posted->Size, Part.Start,
                                   Part.Size, Stream),
          "copy from the GPU");
    Posted->Size += Part.Size;
  }
  Posted->Arrived = recordEvent(Stream);
  return Posted;
}

} // namespace cuint
