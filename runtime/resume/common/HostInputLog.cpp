#include "resume/common/HostInputLog.h"

namespace cuint {
namespace {

/// A tag that is no source, and is followed by the number of GPU calls.
constexpr uint64_t GapMark = 63;
/// Added to a tag: the value is counted from that of the source's last run.
constexpr uint64_t Relative = 64;

} // namespace

void HostInputLogWriter::add(Source Which, uint64_t Value) {
  Run &Current = Runs[Which];
  if (Current.Count == 1)
    Current.Stride = Value - Current.Next;
  if (Current.Count != 0 &&
      Value != Current.Next + Current.Stride * Current.Count)
    write(Which);
  if (Current.Count++ == 0)
    Current.Next = Value;
  Open |= 1U << Which;
}

void HostInputLogWriter::write(Source Which) {
  std::array<char, 6 * MaxNumberSize> Record;
  char *End = Record.data();
  if (!std::exchange(GapIsMarked, true))
    End = putNumber(putNumber(End, GapMark), Gap);
  const Run Done = std::exchange(Runs[Which], {});
  const bool IsRelative =
      (Written >> Which & 1) != 0 && Done.Next >= Starts[Which];
  End = putNumber(End, Which + (IsRelative ? Relative : 0));
  End = putNumber(End, Done.Next - (IsRelative ? Starts[Which] : 0));
  End = putNumber(End, Done.Count);
  if (Done.Count > 1)
    End = putNumber(End, Done.Stride);
  Starts[Which] = Done.Next;
  Written |= 1U << Which;
  Out.append(Tape::Readings, Record.data(), End - Record.data());
}

void HostInputLogWriter::flush() {
  for (; Open != 0; Open &= Open - 1)
    write(static_cast<Source>(__builtin_ctz(Open)));
}

void HostInputLogWriter::advance(uint64_t Calls) {
  flush();
  Gap = Calls;
  GapIsMarked = false;
  Written = 0;
}

void HostInputLogReader::advance(uint64_t Calls) {
  Polling = false;
  if (std::exchange(Loaded, false))
    for (Queue &Each : Queues) {
      Each.Runs.clear();
      Each.Front = 0;
    }
  while (In.left() != 0 && Gap <= Calls) {
    const uint64_t Tag = In.number();
    if (Tag == GapMark) {
      Gap = In.number();
      continue;
    }
    const uint64_t Which = Tag & ~Relative;
    if (Which >= SourceCount)
      throw Failure("its journal has readings of an unknown kind");
    Run Read;
    Read.Next = Starts[Which] =
        In.number() + (Tag == Which ? 0 : Starts[Which]);
    Read.Count = In.number();
    if (Read.Count > 1)
      Read.Stride = In.number();
    if (Gap == Calls && Read.Count != 0) {
      Queues[Which].Runs.push_back(Read);
      Loaded = true;
    }
  }
}

std::optional<uint64_t> HostInputLogReader::next(Source Which) {
  Queue &Waiting = Queues[Which];
  if (Waiting.Front == Waiting.Runs.size())
    return std::nullopt;
  Run &Current = Waiting.Runs[Waiting.Front];
  if (--Current.Count == 0)
    ++Waiting.Front;
  const uint64_t Value =
      std::exchange(Current.Next, Current.Next + Current.Stride);
  if (Which == Readiness)
    Polling = Value != 0 && Waiting.Front != Waiting.Runs.size();
  return Value;
}

} // namespace cuint
