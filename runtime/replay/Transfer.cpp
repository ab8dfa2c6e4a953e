#include "replay/Transfer.h"

#include "memory/AddressSpace.h"
#include "support/Driver.h"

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

} // namespace

std::optional<Event> eventFor(const Transfer &Done, Timing When,
                              const AddressSpace &Addresses) {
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
  return Result;
}

} // namespace cuint
