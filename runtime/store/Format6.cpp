// Reads checkpoints in format 6. A struct is its first fields in the order of
// CUINT_STORED, and the later ones follow in sections at the end.
//
// Only its description differs. That has no tags, and its values are written as
// in the manifest.
//
// - first: way (1 redo, 2 fast-forward, 3 jump, 4 ranks, 5 start), program, the
//   number of steps, their chained digest, a digest of hints, nanoseconds of
//   work, an unused number, a list of clocks (origin, last).
// - redo: a launch; a digest of the layout; the digests of all chunks before
//   the launch; moving words (place, value, meaning); the stored chunks'
//   indices; bound addresses.
// - fast-forward or jump: a position; a list of devices; a list of (call,
//   launch); a list of events (serial or place in the set-up, age); a list of
//   variables' first values (digest of the name, digest of the bytes with
//   addresses made stable); bound addresses.
// - ranks: a list of (generation, the low half of its description's XXH3-128
//   shifted right by one); whether a choice among messages has gone
//   unjournaled.
// - then: the snapshot's number; whether a redo holds managed and pinned
//   memory; a digest of its arguments' places there; 0, or 1 and a mark.
// - next: for the redo's launch, or each interrupted one, its suspended blocks.
// - after that: an unused number; for a fast-forward without a mark, a number
//   for each chunk of each device: the call that a rerun must repeat to upload
//   it, or 0.
// - last: an unused number.
// - suspended blocks: a digest of their layout; a list with, for each slot, 0
//   or one more than its block; a list of (key, start, size) of what their
//   pointers are near.
// - a mark: the set-up; the mark's number; a position; the steps' number,
//   digest and hints; events recorded; nanoseconds of work; why the program is
//   not replayable; a list of changed allocations (address, size, pooled size);
//   the named state's relocations; for a redo, the part of a jump; each
//   device's relocations.
// - the set-up: digests of its calls, inputs, layout, command line and code; a
//   list of (name, size); a list of chunks' digests (whole, without addresses);
//   its tape of readings; a list of its replies.
// - relocations: a list of (place, source).
// - a position: calls, launches, and the digests of their form, inputs and late
//   inputs.
// - a launch: kernel, site, its step, a digest for each argument, blocks,
//   blocks done.
// - a device: slot; a digest of the layout; for each chunk its source (0 a
//   blob, 1 zeros, 2 the rerun, 3 left out) and the digest that a rerun must
//   have there; the places of moving words.
// - a step: kind, size, target, code, and a digest of the content.
#include "store/Checkpoint.h"
#include "store/Encoding.h"

namespace cuint {
namespace {

template <typename T, typename... Types>
constexpr bool IsOneOf = (std::is_same_v<T, Types> || ...);

/// How many fields a T has in its own place.
template <typename T>
constexpr uint64_t LeadingFields =
    IsOneOf<T, ChunkImage, Relocation, InterruptedLaunch, EventAge,
            InitialValue, SetUpChunk, StateName, ClockSpan, RankPart, RankList>
        ? 2
    : IsOneOf<T, History, MovingWord, Landmark, SuspendedBlocks,
              ChangedAllocation>
        ? 3
    : IsOneOf<T, DeviceImage>                             ? 4
    : IsOneOf<T, Step, Position>                          ? 5
    : IsOneOf<T, LaunchProgress, RedoState, ForwardState> ? 6
    : IsOneOf<T, SetUpState, MarkState>                   ? 9
                                                          : 0;

template <typename T> void readUntagged(Decoder &Code, std::vector<T> &Items);

template <typename T> void readUntagged(Decoder &Code, T &Value) {
  if constexpr (LeadingFields<T> != 0)
    forEachField(Value, [&](uint64_t Tag, auto &Field) {
      if (Tag <= LeadingFields<T>)
        readUntagged(Code, Field);
    });
  else if constexpr (IsCode<T> || IsOneOf<T, uint64_t, Digest, std::string>)
    Code.field(Value);
}

template <typename T> void readUntagged(Decoder &Code, std::vector<T> &Items) {
  Code.list(Items, [&](T &Item) { readUntagged(Code, Item); });
}

enum Format6Way : uint8_t { ByRedo = 1, ByForward, ByJump, ByRanks, ByStart };

} // namespace

Checkpoint decodeFormat6(std::string_view Description) {
  Decoder Code(Description);
  const auto Read = [&](auto &...Each) { (readUntagged(Code, Each), ...); };
  Checkpoint Saved;
  ForwardState Gpus;
  RedoState Redo;
  uint64_t Way = 0;
  uint64_t Unused = 0;
  Read(Way, Saved.Program, Saved.Past, Saved.WorkNanoseconds, Unused,
       Saved.Clocks);
  if (Way == ByForward || Way == ByJump)
    Read(Gpus);
  else if (Way == ByRedo)
    Read(Redo);
  else if (Way == ByRanks)
    Read(Saved.CatchUp.emplace<RankList>());
  else if (Way != ByStart)
    throw Failure("it resumes in a way that this program does not know");

  Read(Saved.Serial, Redo.HoldsRegions, Redo.RegionArguments);
  if (Code.number() != 0) {
    Read(Saved.Mark.emplace());
    if (Way == ByRedo)
      Read(Gpus);
    for (DeviceImage &Image : Gpus.Devices)
      Read(Image.Relocations);
  }
  if (Way == ByRedo)
    Read(Redo.Progress.Suspended);
  else
    for (InterruptedLaunch &Launch : Gpus.Interrupted)
      Read(Launch.Progress.Suspended);
  Read(Unused);
  if (Way == ByForward && !Saved.Mark)
    for (DeviceImage &Image : Gpus.Devices)
      for (ChunkImage &Chunk : Image.Chunks)
        Read(Chunk.Upload);
  Read(Unused);
  Code.finish();

  if (Way == ByRedo)
    Saved.CatchUp = std::move(Redo);
  if (Way == ByForward)
    Saved.CatchUp = std::move(Gpus);
  else if (Saved.Mark)
    Saved.Mark->Gpus = std::move(Gpus);
  return Saved;
}

} // namespace cuint
