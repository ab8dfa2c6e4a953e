#include "replay/Transfer.h"

#include "memory/AddressSpace.h"
#include "memory/Arena.h"

#include <cstring>
#include <utility>

namespace cuint {
namespace {

bool isOnHost(MemoryKind Kind) {
  return Kind == MemoryKind::Unknown || Kind == MemoryKind::Pinned;
}

Digest digestSource(const Transfer &Done) {
  const char *First = static_cast<const char *>(Done.From.Base);
  Digest Content;
  for (uint64_t Slice = 0; Slice < Done.Slices; ++Slice)
    for (uint64_t Row = 0; Row < Done.Rows; ++Row)
      Content = chain(Content, digestOf(First + Done.From.Offset +
                                            Slice * Done.From.SlicePitch +
                                            Row * Done.From.RowPitch,
                                        Done.RowBytes));
  return Content;
}

/// A small upload is often a struct, and may hold addresses that differ from
/// run to run. Words that look like such addresses become a hint.
void setAsideAddresses(const Transfer &Done, uint64_t To,
                       AddressSpace &Addresses, Event &Upload) {
  constexpr uint64_t SmallUpload = 1 << 20;
  if (Upload.Call.Size != Done.RowBytes || Done.RowBytes > SmallUpload ||
      To % sizeof(uint64_t) != 0 || Upload.Call.Target == 0)
    return;
  const char *Source =
      static_cast<const char *>(Done.From.Base) + Done.From.Offset;
  std::string Masked;
  unsigned Misses = 0;
  for (size_t Offset = 0; Offset + sizeof(uint64_t) <= Done.RowBytes;
       Offset += sizeof(uint64_t)) {
    uint64_t Word = 0;
    std::memcpy(&Word, Source + Offset, sizeof Word);
    // By value alone, so that two runs mask the same words of the same data.
    if (Word >> 46 == 0 || !couldBeAddress(Word))
      continue;
    if (Masked.empty())
      Masked.assign(Source, Done.RowBytes);
    std::memset(&Masked[Offset], 0, sizeof Word);
    // Asking costs a system call, which an array of numbers is not worth.
    if (Misses > 64)
      continue;
    const MemoryKind Kind = Addresses.kindOf(Word);
    if (Kind == MemoryKind::Variable ||
        (Kind == MemoryKind::Unknown && isReadable(Word)))
      Addresses.addMovingWord(To + Offset, Word);
    else
      ++Misses;
  }
  if (!Masked.empty() && Upload.Hint == Digest{})
    Upload.Hint = std::exchange(Upload.Call.Content, digestOf(Masked));
}

} // namespace

std::optional<Event> eventFor(const Transfer &Done, Timing When,
                              AddressSpace &Addresses) {
  const uint64_t To = addressOf(Done.To.Base) + Done.To.Offset;
  const uint64_t From = addressOf(Done.From.Base) + Done.From.Offset;
  Event Result;
  Step &Call = Result.Call;
  Call.Size = Done.RowBytes * Done.Rows * Done.Slices;
  if (Call.Size == 0 || isOnHost(Addresses.kindOf(To)))
    return std::nullopt;
  Call.Target = Addresses.stableValue(To);

  if (Done.FillByte) {
    Call.Kind = StepKind::Fill;
    Call.Content.Low = *Done.FillByte;
    return Result;
  }
  const MemoryKind Source = Addresses.kindOf(From);
  if (!Done.From.Base || !isOnHost(Source)) {
    Call.Kind = StepKind::Copy;
    Call.Content.Low = Addresses.stableValue(From);
    return Result;
  }
  Call.Kind = StepKind::Upload;
  if (When == Timing::WhenGraphRuns)
    return Result;
  // Earlier work in the stream may still be filling a pinned source.
  const bool Settled = When == Timing::Now || Source != MemoryKind::Pinned;
  (Settled ? Call.Content : Result.Hint) = digestSource(Done);
  setAsideAddresses(Done, To, Addresses, Result);
  return Result;
}

} // namespace cuint
