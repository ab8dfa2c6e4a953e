#include "store/Checkpoint.h"

#include "store/Journal.h"
#include "support/Algorithms.h"

#include <algorithm>

namespace cuint {
namespace {

using cuint::isConsistent;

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
      (Saved.Image && (!isConsistent(Saved.Image->Process) ||
                       Saved.Image->WorkNanoseconds >= MaxTime)) ||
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

const ImageState &imageOf(const Checkpoint &Saved) {
  if (!Saved.Image)
    throw Failure("it has no image");
  return *Saved.Image;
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
