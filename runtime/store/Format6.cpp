// Reads checkpoints in format 6. A struct is its first fields in the order of
// CUINT_STORED, and the later ones follow in sections at the end.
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
