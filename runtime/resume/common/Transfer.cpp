#include "resume/common/Transfer.h"

#include "device/Words.h"

#include <cstring>
#include <utility>

namespace cuint {
namespace {

Side sideOf(const Place &End, const AddressSpace &Addresses) {
  if (End.Kind == PlaceKind::Array)
    return Side::Array;
  switch (Addresses.kindOf(startOf(End))) {
  case MemoryKind::Arena:
  case MemoryKind::Variable:
    return Side::Device;
  case MemoryKind::Pinned:
    return Side::Pinned;
  case MemoryKind::Unknown:
    return End.Kind == PlaceKind::Symbol ? Side::Foreign : Side::Pageable;
  default:
    return Side::Foreign;
  }
}

/// A small upload is often a struct, and may hold addresses that differ from
/// run to run. Words that look like such addresses become a hint, and those
/// that are such addresses are left out of the exact digest.
void setAsideAddresses(const Transfer &Done, AddressSpace &Addresses,
                       StepDetails &Upload) {
  const uint64_t To = startOf(Done.To);
  if (!canSetAsideAddresses(Done) || Upload.Call.Target == 0)
    return;
  const char *Source = pointerTo<char>(startOf(Done.From));
  std::string Masked;
  std::string Stable;
  unsigned Misses = 0;
  forEachWord({Source, Done.RowBytes}, To, [&](uint64_t Word, size_t Offset) {
    if (!couldBeHostAddress(Word))
      return;
    if (Masked.empty())
      Masked.assign(Source, Done.RowBytes);
    std::memset(&Masked[Offset], 0, sizeof Word);
    // Asking costs a system call, which an array of numbers is not worth.
    if (Misses > 64)
      return;
    const MemoryKind Kind = Addresses.kindOf(Word);
    if (Kind == MemoryKind::OtherDevice
            ? !Addresses.regions().contains(Word)
            : Kind == MemoryKind::Unknown && !isReadable(Word)) {
      ++Misses;
      return;
    }
    Addresses.addMovingWord(To + Offset, Word);
    if (Stable.empty())
      Stable.assign(Source, Done.RowBytes);
    const uint64_t Meaning = digestOfAll(Addresses.stableValue(Word)).Low;
    std::memcpy(&Stable[Offset], &Meaning, sizeof Meaning);
  });
  if (!Stable.empty())
    Upload.Exact = digestOf(Stable);
  if (!Masked.empty() && Upload.Hint == Digest{})
    Upload.Hint = std::exchange(Upload.Call.Content, digestOf(Masked));
}

} // namespace

bool canSetAsideAddresses(const Transfer &Upload) {
  return sizeOf(Upload) == Upload.RowBytes && Upload.RowBytes <= 1 << 20 &&
         startOf(Upload.To) % sizeof(uint64_t) == 0;
}

Range extentOf(const Transfer &Shape, const Place &End) {
  return {startOf(End), (Shape.Slices - 1) * End.SlicePitch +
                            (Shape.Rows - 1) * End.RowPitch + Shape.RowBytes};
}

Place packedAt(const void *Bytes, const Transfer &Shape) {
  return {Bytes, 0, PlaceKind::Pointer, Shape.RowBytes,
          Shape.RowBytes * Shape.Rows};
}

void copyOnHost(const Transfer &Shape, const Place &To, const Place &From) {
  forEachRow({To, From, Shape.RowBytes, Shape.Rows, Shape.Slices, {}},
             [&](uint64_t Target, uint64_t Source) {
               std::memcpy(pointerTo(Target), pointerTo(Source),
                           Shape.RowBytes);
             });
}

Route routeOf(const Transfer &Shape, const AddressSpace &Addresses) {
  return {sideOf(Shape.To, Addresses),
          Shape.FillByte ? Side::Nothing : sideOf(Shape.From, Addresses)};
}

Digest formOf(const Transfer &Shape, const Route &Ends,
              const AddressSpace &Addresses) {
  const auto OfEnd = [&](const Place &End, Side Kind) {
    if (Kind == Side::Array)
      return digestOfAll(addressOf(End.Base), End.Offset);
    return Kind == Side::Device
               ? digestOfAll(Addresses.stableValue(startOf(End)), End.RowPitch,
                             End.SlicePitch)
               : Digest{};
  };
  return chain(digestOfAll(Shape.RowBytes, Shape.Rows, Shape.Slices,
                           Shape.FillByte.has_value()),
               chain(OfEnd(Shape.To, Ends.To), OfEnd(Shape.From, Ends.From)));
}

StepDetails eventFor(const Transfer &Done, const Route &Ends, Timing When,
                     const Digest &Source, AddressSpace &Addresses) {
  StepDetails Result;
  Step &Call = Result.Call;
  Call.Size = sizeOf(Done);
  Call.Target =
      Ends.To == Side::Array ? 0 : Addresses.stableValue(startOf(Done.To));

  if (Done.FillByte) {
    Call.Kind = StepKind::Fill;
    Result.Exact.Low = Call.Content.Low = *Done.FillByte;
    return Result;
  }
  if (!isOnHost(Ends.From)) {
    Call.Kind = StepKind::Copy;
    Call.Content.Low = Addresses.stableValue(startOf(Done.From));
    return Result;
  }
  Call.Kind = StepKind::Upload;
  if (When == Timing::Later)
    return Result;
  // Earlier work in the stream may still be filling a pinned source.
  const bool Settled = When == Timing::Now || Ends.From != Side::Pinned;
  Result.Exact = (Settled ? Call.Content : Result.Hint) = Source;
  setAsideAddresses(Done, Addresses, Result);
  return Result;
}

} // namespace cuint
