#include "store/Checkpoint.h"

#include "store/Encoding.h"
#include "store/Journal.h"

#include <algorithm>

namespace cuint {
namespace {

template <typename T, template <typename...> typename Kind>
constexpr bool IsInstanceOf = false;
template <template <typename...> typename Kind, typename... Types>
constexpr bool IsInstanceOf<Kind<Types...>, Kind> = true;

template <typename T>
constexpr bool IsNumber = IsCode<T> || std::is_integral_v<T>;
template <typename T>
constexpr bool IsList =
    IsInstanceOf<T, std::vector> || std::is_same_v<T, std::string>;

template <typename T> bool isLeftOut(const T &Value) {
  if constexpr (IsNumber<T> || std::is_same_v<T, Digest>)
    return Value == T{};
  else if constexpr (IsList<T>)
    return Value.empty();
  else if constexpr (IsInstanceOf<T, std::optional>)
    return !Value;
  return false;
}

template <typename T> void writeTagged(std::string &Out, const T &Value) {
  if constexpr (std::is_same_v<T, char> || std::is_same_v<T, Digest>) {
    Out.append(reinterpret_cast<const char *>(&Value), sizeof Value);
  } else if constexpr (IsNumber<T>) {
    std::array<char, MaxNumberSize> Bytes{};
    Out.append(Bytes.data(),
               putNumber(Bytes.data(), static_cast<uint64_t>(Value)));
  } else if constexpr (IsList<T>) {
    writeTagged(Out, Value.size());
    for (const auto &Item : Value)
      writeTagged(Out, Item);
  } else if constexpr (IsInstanceOf<T, std::optional>) {
    if (Value)
      writeTagged(Out, *Value);
  } else if constexpr (IsInstanceOf<T, std::variant>) {
    writeTagged(Out, Value.index());
    std::visit([&](const auto &Held) { writeTagged(Out, Held); }, Value);
  } else {
    forEachField(Value, [&](uint64_t Tag, const auto &Field) {
      if (isLeftOut(Field))
        return;
      writeTagged(Out, Tag);
      writeTagged(Out, Field);
    });
    writeTagged(Out, 0);
  }
}

// What a later release has added may be needed for a right result, so it is
// never skipped.
[[noreturn]] void rejectUnknownField() {
  throw UnknownFormat("it has a field that this program does not know; "
                      "rebuild with the cuda-interruptify that wrote it");
}

template <typename T> void readTagged(TapeReader &In, T &Value);

template <size_t Index = 0, typename Variant>
void readAlternative(TapeReader &In, uint64_t Wanted, Variant &Value) {
  if constexpr (Index == std::variant_size_v<Variant>)
    rejectUnknownField();
  else if (Index == Wanted)
    readTagged(In, Value.template emplace<Index>());
  else
    readAlternative<Index + 1>(In, Wanted, Value);
}

template <typename T> void readTagged(TapeReader &In, T &Value) {
  if constexpr (std::is_same_v<T, char> || std::is_same_v<T, Digest>) {
    In.read(&Value, sizeof Value);
  } else if constexpr (IsNumber<T>) {
    Value = static_cast<T>(In.number());
  } else if constexpr (IsList<T>) {
    for (uint64_t Left = In.number(); Left != 0; --Left) {
      Value.push_back({});
      readTagged(In, Value.back());
    }
  } else if constexpr (IsInstanceOf<T, std::optional>) {
    readTagged(In, Value.emplace());
  } else if constexpr (IsInstanceOf<T, std::variant>) {
    readAlternative(In, In.number(), Value);
  } else {
    uint64_t Next = In.number();
    forEachField(Value, [&](uint64_t Tag, auto &Field) {
      if (Tag != Next)
        return;
      readTagged(In, Field);
      Next = In.number();
    });
    if (Next != 0)
      rejectUnknownField();
  }
}

/// Sums and differences of times below this cannot overflow.
constexpr uint64_t MaxTime = uint64_t{1} << 62;

bool isConsistent(const LaunchProgress &Progress) {
  return Progress.BlocksDone <= Progress.Blocks &&
         countOf(Progress.Suspended) <= Progress.Blocks - Progress.BlocksDone &&
         allOf(Progress.Suspended.Owners,
               [&](uint64_t Owner) { return Owner <= Progress.Blocks; });
}

bool isConsistent(const RedoState &Redo) {
  return isConsistent(Redo.Progress) &&
         allOf(Redo.StoredChunks, [&](uint64_t Chunk) {
           return Chunk < Redo.ChunksBefore.size();
         });
}

bool isConsistent(const ForwardState &Gpus) {
  const auto IsBefore = [&](const InterruptedLaunch &Launch) {
    return isConsistent(Launch.Progress) && Launch.Call <= Gpus.Reached.Calls;
  };
  const auto HasAge = [](const EventAge &Of) {
    return Of.Nanoseconds < MaxTime;
  };
  const auto HasSources = [](const DeviceImage &Image) {
    return allOf(Image.Chunks, [](const ChunkImage &Chunk) {
      return Chunk.Source <= ChunkSource::Omitted;
    });
  };
  return Gpus.Interrupted.size() <= Gpus.Reached.Launches &&
         allOf(Gpus.Interrupted, IsBefore) && allOf(Gpus.Events, HasAge) &&
         allOf(Gpus.Devices, HasSources);
}

bool isOriginConsistent(const Checkpoint &Saved) {
  const auto *const Forward = wayOf<ForwardState>(Saved);
  if (const auto *Ranks = wayOf<RankList>(Saved))
    return !Saved.Mark && Ranks->Parts.size() > 1;
  if (Forward && Forward->Reached.Launches > Forward->Reached.Calls)
    return false;
  if (!Saved.Mark)
    return !Forward || Forward->Reached.Launches != 0;
  const MarkState &Mark = *Saved.Mark;
  return Mark.WorkNanoseconds < MaxTime &&
         Mark.Past.Length <= Saved.Past.Length &&
         Mark.Reached.Calls <= gpusOf(Saved).Reached.Calls &&
         Mark.WhyNotReplayable.empty() == (Forward != nullptr) &&
         Mark.Gpus.has_value() == (Forward == nullptr);
}

void requireConsistent(const Checkpoint &Saved) {
  const auto IsInRange = [](const ClockSpan &Span) {
    return Span.Origin < MaxTime && Span.Last < MaxTime;
  };
  const auto *const Redo = wayOf<RedoState>(Saved);
  if (Saved.Past.FirstSteps.size() > Saved.Past.Length ||
      Saved.WorkNanoseconds >= MaxTime || !allOf(Saved.Clocks, IsInRange) ||
      !isOriginConsistent(Saved) || !isConsistent(gpusOf(Saved)) ||
      (Redo && !isConsistent(*Redo)))
    throw Failure("its description contradicts itself");
}

} // namespace

RankPart partOf(uint64_t Number, const std::string &Description) {
  // Ranks exchange it as a signed number.
  return {Number, digestOf(Description).Low >> 1};
}

uint64_t countOf(const SuspendedBlocks &Blocks) {
  return Blocks.Owners.size() -
         std::count(Blocks.Owners.begin(), Blocks.Owners.end(), 0);
}

const ForwardState &gpusOf(const Checkpoint &Saved) {
  static const auto *const None = new ForwardState;
  if (const auto *Forward = wayOf<ForwardState>(Saved))
    return *Forward;
  return Saved.Mark && Saved.Mark->Gpus ? *Saved.Mark->Gpus : *None;
}

size_t blobsOfNamedState(const MarkState &Mark) {
  size_t Count = 0;
  for (const StateName &Named : Mark.SetUp.Names)
    Count += (Named.Size + MaxBlobSize - 1) / MaxBlobSize;
  return Count;
}

size_t blobsBeforeRedo(const Checkpoint &Saved) {
  if (!Saved.Mark)
    return 0;
  size_t Count = blobsOfNamedState(*Saved.Mark);
  for (const DeviceImage &Image : gpusOf(Saved).Devices)
    for (const ChunkImage &Chunk : Image.Chunks)
      Count += Chunk.Source == ChunkSource::Blob ? 1 : 0;
  return Count;
}

std::string encode(const Checkpoint &Saved) {
  requireConsistent(Saved);
  std::string Bytes;
  writeTagged(Bytes, Saved);
  return Bytes;
}

Checkpoint decodeCheckpoint(const Generation &Loaded) {
  Checkpoint Saved;
  if (Loaded.Version == 6) {
    Saved = decodeFormat6(Loaded.Description);
  } else {
    TapeReader In(Loaded.Description);
    readTagged(In, Saved);
    if (In.left() != 0)
      throw Failure("its description has surplus bytes");
  }
  for (TapeReader Steps(Loaded, Tape::Steps); Steps.left() != 0;)
    Steps.read(&Saved.Past.FirstSteps.emplace_back(), sizeof(Step));
  requireConsistent(Saved);
  return Saved;
}

} // namespace cuint
