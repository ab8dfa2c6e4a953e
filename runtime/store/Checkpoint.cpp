#include "store/Checkpoint.h"

#include "store/Encoding.h"
#include "store/Journal.h"

#include <algorithm>

namespace cuint {
namespace {

template <typename Coder, typename... Fields>
void fields(Coder &Code, Fields &...Each) {
  (Code.field(Each), ...);
}

template <typename Coder> void skipUnused(Coder &Code) {
  uint64_t Zero = 0;
  Code.field(Zero);
}

template <typename Coder, typename List>
void plainList(Coder &Code, List &Items) {
  Code.list(Items, [&](auto &Item) { Code.field(Item); });
}

template <typename Coder, typename Data>
void describeStep(Coder &Code, Data &Call) {
  fields(Code, Call.Kind, Call.Size, Call.Target, Call.Code, Call.Content);
}

template <typename Coder, typename Data>
void describeProgress(Coder &Code, Data &Progress) {
  describeStep(Code, Progress.Launch);
  plainList(Code, Progress.Arguments);
  fields(Code, Progress.Blocks, Progress.BlocksDone);
}

template <typename Coder, typename Data>
void describeRedoMemory(Coder &Code, Data &Redo) {
  Code.field(Redo.Layout);
  plainList(Code, Redo.ChunksBefore);
  Code.list(Redo.MovingWords, [&](auto &Word) {
    fields(Code, Word.Place, Word.Value, Word.Meaning);
  });
  plainList(Code, Redo.StoredChunks);
  Code.field(Redo.BoundAddresses);
}

template <typename Coder, typename Data>
void describePosition(Coder &Code, Data &Reached) {
  fields(Code, Reached.Calls, Reached.Launches, Reached.Form, Reached.Inputs,
         Reached.LateInputs);
}

template <typename Coder, typename Data>
void describeForward(Coder &Code, Data &Forward) {
  describePosition(Code, Forward.Reached);
  Code.list(Forward.Devices, [&](auto &Image) {
    fields(Code, Image.Slot, Image.Layout);
    Code.list(Image.Chunks,
              [&](auto &Chunk) { fields(Code, Chunk.Source, Chunk.Before); });
    plainList(Code, Image.MovingPlaces);
  });
  Code.list(Forward.Interrupted, [&](auto &Launch) {
    fields(Code, Launch.Call, Launch.Progress.Kernel, Launch.Progress.Site);
    describeProgress(Code, Launch.Progress);
  });
  Code.list(Forward.Events, [&](auto &Event) {
    fields(Code, Event.Serial, Event.Nanoseconds);
  });
  Code.list(Forward.Variables,
            [&](auto &Value) { fields(Code, Value.Name, Value.Content); });
  Code.field(Forward.BoundAddresses);
}

template <typename Coder, typename Data>
void describeCheckpoint(Coder &Code, Data &Saved) {
  fields(Code, Saved.Resumes, Saved.Program, Saved.Past.Length,
         Saved.Past.AllSteps, Saved.Past.Hints, Saved.WorkNanoseconds);
  skipUnused(Code);
  Code.list(Saved.Clocks,
            [&](auto &Span) { fields(Code, Span.Origin, Span.Last); });
  if (Saved.Resumes == Way::FastForward || Saved.Resumes == Way::Jump) {
    describeForward(Code, Saved.Forward);
  } else if (Saved.Resumes == Way::Redo) {
    fields(Code, Saved.Redo.Progress.Kernel, Saved.Redo.Progress.Site);
    describeProgress(Code, Saved.Redo.Progress);
    describeRedoMemory(Code, Saved.Redo);
  } else if (Saved.Resumes == Way::Ranks) {
    Code.list(Saved.Parts,
              [&](auto &Part) { fields(Code, Part.Number, Part.Print); });
    Code.field(Saved.HasRaces);
  } else if (Saved.Resumes != Way::Start) {
    throw Failure("it resumes in a way that this program does not know");
  }
}

template <typename Coder, typename List>
void describeRelocations(Coder &Code, List &Words) {
  Code.list(Words, [&](auto &Word) { fields(Code, Word.Place, Word.Source); });
}

template <typename Coder, typename Data>
void describeMark(Coder &Code, Data &Mark) {
  auto &SetUp = Mark.SetUp;
  fields(Code, SetUp.Calls, SetUp.Inputs, SetUp.Layout, SetUp.CommandLine,
         SetUp.Code);
  Code.list(SetUp.Names,
            [&](auto &Named) { fields(Code, Named.Name, Named.Size); });
  Code.list(SetUp.Chunks,
            [&](auto &Chunk) { fields(Code, Chunk.Content, Chunk.Masked); });
  Code.field(SetUp.Readings);
  plainList(Code, SetUp.Replies);
  Code.field(Mark.Number);
  describePosition(Code, Mark.Reached);
  fields(Code, Mark.Past.Length, Mark.Past.AllSteps, Mark.Past.Hints,
         Mark.EventsRecorded, Mark.WorkNanoseconds, Mark.WhyNotReplayable);
  Code.list(Mark.Allocations, [&](auto &Change) {
    fields(Code, Change.Address, Change.Size, Change.PooledSize);
  });
  describeRelocations(Code, Mark.Relocations);
}

/// What version 3 has after all that version 2 has.
template <typename Coder, typename Data>
void describeVersion3(Coder &Code, Data &Saved) {
  fields(Code, Saved.Serial, Saved.Redo.HoldsRegions,
         Saved.Redo.RegionArguments);
  Code.optional(Saved.Mark, [&](auto &Mark) {
    describeMark(Code, Mark);
    if (Saved.Resumes == Way::Redo)
      describeForward(Code, Saved.Forward);
    for (auto &Image : Saved.Forward.Devices)
      describeRelocations(Code, Image.Relocations);
  });
}

template <typename Coder, typename Data>
void describeVersion4(Coder &Code, Data &Saved) {
  const auto Describe = [&](auto &Blocks) {
    Code.field(Blocks.Layout);
    plainList(Code, Blocks.Owners);
    Code.list(Blocks.Landmarks, [&](auto &Each) {
      fields(Code, Each.Key, Each.Start, Each.Size);
    });
  };
  if (Saved.Resumes == Way::Redo)
    Describe(Saved.Redo.Progress.Suspended);
  else
    for (auto &Launch : Saved.Forward.Interrupted)
      Describe(Launch.Progress.Suspended);
}

template <typename Coder, typename Data>
void describeVersion5(Coder &Code, Data &Saved) {
  skipUnused(Code);
  if (Saved.Resumes == Way::FastForward && !Saved.Mark)
    for (auto &Image : Saved.Forward.Devices)
      for (auto &Chunk : Image.Chunks)
        Code.field(Chunk.Upload);
}

template <typename List, typename Test>
bool allOf(const List &Items, Test Holds) {
  return std::all_of(Items.begin(), Items.end(), Holds);
}

/// Sums and differences of such times cannot overflow.
constexpr uint64_t MaxTime = uint64_t{1} << 62;

bool isMarkConsistent(const Checkpoint &Saved) {
  if (Saved.Resumes == Way::Ranks)
    return !Saved.Mark && Saved.Parts.size() > 1;
  if (Saved.Resumes == Way::Start)
    return !Saved.Mark;
  if (!Saved.Mark)
    return Saved.Resumes == Way::Redo || (Saved.Resumes == Way::FastForward &&
                                          Saved.Forward.Reached.Launches != 0);
  const MarkState &Mark = *Saved.Mark;
  return Mark.WorkNanoseconds < MaxTime &&
         Mark.Past.Length <= Saved.Past.Length &&
         Mark.Reached.Calls <= Saved.Forward.Reached.Calls &&
         Mark.WhyNotReplayable.empty() == (Saved.Resumes == Way::FastForward);
}

bool isConsistent(const Checkpoint &Saved) {
  const RedoState &Redo = Saved.Redo;
  const ForwardState &Forward = Saved.Forward;
  const auto IsSane = [](const LaunchProgress &Progress) {
    return Progress.BlocksDone <= Progress.Blocks &&
           countOf(Progress.Suspended) <=
               Progress.Blocks - Progress.BlocksDone &&
           allOf(Progress.Suspended.Owners,
                 [&](uint64_t Owner) { return Owner <= Progress.Blocks; });
  };
  return Saved.Past.FirstSteps.size() <= Saved.Past.Length &&
         Saved.WorkNanoseconds < MaxTime &&
         allOf(
             Saved.Clocks,
             [](const ClockSpan &Span) {
               return Span.Origin < MaxTime && Span.Last < MaxTime;
             }) &&
         IsSane(Redo.Progress) &&
         allOf(
             Redo.StoredChunks,
             [&](uint64_t Chunk) {
               return Chunk < Redo.ChunksBefore.size();
             }) &&
         // Launches by other threads are not among the calls.
         (Saved.Resumes != Way::FastForward ||
          Forward.Reached.Launches <= Forward.Reached.Calls) &&
         isMarkConsistent(Saved) &&
         Forward.Interrupted.size() <= Forward.Reached.Launches &&
         allOf(
             Forward.Interrupted,
             [&](const InterruptedLaunch &Launch) {
               return IsSane(Launch.Progress) &&
                      Launch.Call <= Forward.Reached.Calls;
             }) &&
         allOf(
             Forward.Events,
             [](const EventAge &Event) {
               return Event.Nanoseconds < MaxTime;
             }) &&
         allOf(
             Forward.Devices,
             [](const DeviceImage &Image) {
               return allOf(Image.Chunks, [](const ChunkImage &Chunk) {
                 return Chunk.Source <= ChunkSource::Omitted;
               });
             });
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
  for (const DeviceImage &Image : Saved.Forward.Devices)
    for (const ChunkImage &Chunk : Image.Chunks)
      Count += Chunk.Source == ChunkSource::Blob ? 1 : 0;
  return Count;
}

std::string encode(const Checkpoint &Saved) {
  if (!isConsistent(Saved))
    throw Failure("its description would contradict itself");
  Encoder Code;
  describeCheckpoint(Code, Saved);
  describeVersion3(Code, Saved);
  describeVersion4(Code, Saved);
  describeVersion5(Code, Saved);
  skipUnused(Code);
  return Code.bytes();
}

Checkpoint decodeCheckpoint(const Generation &Loaded) {
  Decoder Code(Loaded.Description);
  Checkpoint Saved;
  describeCheckpoint(Code, Saved);
  describeVersion3(Code, Saved);
  describeVersion4(Code, Saved);
  describeVersion5(Code, Saved);
  skipUnused(Code);
  Code.finish();
  for (TapeReader Steps(Loaded, Tape::Steps); Steps.left() != 0;)
    Steps.read(&Saved.Past.FirstSteps.emplace_back(), sizeof(Step));
  if (!isConsistent(Saved))
    throw Failure("its description contradicts itself");
  return Saved;
}

} // namespace cuint
