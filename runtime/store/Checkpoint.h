// What a generation says about the job: plain data, and its encoding.
#ifndef CUINT_STORE_CHECKPOINT_H
#define CUINT_STORE_CHECKPOINT_H

#include "store/ProcessState.h"
#include "store/Store.h"
#include "store/Tagged.h"

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace cuint {

// NOLINTNEXTLINE(performance-enum-size): the width in the format
enum class StepKind : uint64_t {
  Allocate = 1,
  Free = 2,
  Upload = 3,
  Copy = 4,
  Fill = 5,
  Launch = 6,
  LaunchGraph = 7,
  Reset = 8,
};

/// One call that changes device state, reduced to what a rerun must repeat.
struct Step {
  StepKind Kind = StepKind::Allocate;
  /// Bytes, or a digest of a launch's shape.
  uint64_t Size = 0;
  /// The memory written, or a digest of the kernel's name.
  uint64_t Target = 0;
  /// The hash of the kernel's code.
  uint64_t Code = 0;
  /// The uploaded bytes, or the arguments.
  Digest Content;
  CUINT_STORED(Kind, Size, Target, Code, Content)
};

/// The steps before a position.
struct History {
  uint64_t Length = 0;
  /// The first steps, one by one, so that a difference can be named.
  std::vector<Step> FirstSteps;
  Digest AllSteps;
  /// Inputs that may hold noise, such as the arguments of a kernel without a
  /// record. They count as a difference only if device memory differs too.
  /// Their order does not count.
  Digest Hints;
  CUINT_STORED(Length, AllSteps, Hints)
};

/// An uploaded address of host memory or of a device variable.
struct MovingWord {
  /// Where it is, as an AddressSpace::stableValue.
  uint64_t Place = 0;
  uint64_t Value = 0;
  /// The stableValue of Value, which is 0 for host memory.
  uint64_t Meaning = 0;
  CUINT_STORED(Place, Value, Meaning)
};

/// A variable, or a piece of managed or pinned memory, near which a saved
/// pointer points.
struct Landmark {
  /// The same in every run. It is odd for a variable.
  uint64_t Key = 0;
  uint64_t Start = 0;
  uint64_t Size = 0;
  CUINT_STORED(Key, Start, Size)
};

/// Blocks that have stopped at a safepoint. Their slots follow the mask.
struct SuspendedBlocks {
  /// Covers what a slot holds, and where.
  uint64_t Layout = 0;
  /// For each slot, one more than its block's index, or 0. Empty if no block is
  /// suspended.
  std::vector<uint64_t> Owners;
  std::vector<Landmark> Landmarks;
  CUINT_STORED(Layout, Owners, Landmarks)
};

uint64_t countOf(const SuspendedBlocks &Blocks);

/// A launch, part done.
struct LaunchProgress {
  std::string Kernel;
  /// "file:line" of the launch, or else of the kernel.
  std::string Site;
  Step Launch;
  std::vector<Digest> Arguments;
  uint64_t Blocks = 0;
  uint64_t BlocksDone = 0;
  SuspendedBlocks Suspended{};
  CUINT_STORED(Kernel, Site, Launch, Arguments, Blocks, BlocksDone, Suspended)
};

/// One launch, for a rerun that redoes all the work before it.
struct RedoState {
  LaunchProgress Progress;
  /// Covers the address and size of each allocation, and each variable's size.
  Digest Layout;
  /// Each chunk of device memory, as it was before the launch.
  std::vector<Digest> ChunksBefore;
  std::vector<MovingWord> MovingWords;
  /// The chunks in the generation's first blobs. The mask is in the rest.
  std::vector<uint64_t> StoredChunks;
  /// Zero, unless stored chunks point at things that move between runs: then a
  /// digest of where those were.
  Digest BoundAddresses;
  /// The chunks include managed and pinned memory.
  bool HoldsRegions = false;
  /// Where in those the launch's arguments point.
  Digest RegionArguments;
  CUINT_STORED(Progress, Layout, ChunksBefore, MovingWords, StoredChunks,
               BoundAddresses, HoldsRegions, RegionArguments)
};

/// How far a replayable program has come, and by what calls.
struct Position {
  uint64_t Calls = 0;
  uint64_t Launches = 0;
  /// The calls' kinds, sizes, places, kernels and shapes.
  Digest Form;
  /// Their arguments, code and uploaded bytes, but for those in LateInputs.
  Digest Inputs;
  /// The bytes of asynchronous uploads from pinned memory, which are known only
  /// once the stream gets to them.
  Digest LateInputs;
  CUINT_STORED(Calls, Launches, Form, Inputs, LateInputs)
};

enum class ChunkSource : uint8_t {
  Blob = 0,
  Zeros = 1,
  /// It is as it was before the first launch, or as a large upload left it, and
  /// a rerun makes that again.
  Rerun = 2,
  /// The program has asked for it to be left out.
  Omitted = 3,
};

struct ChunkImage {
  ChunkSource Source = ChunkSource::Blob;
  /// What a rerun must have there; zero if that is not checked.
  Digest Before;
  /// The number of the call that a rerun must make for that, though it comes
  /// after the first launch; or 0.
  uint64_t Upload = 0;
  CUINT_STORED(Source, Before, Upload)
};

/// A saved word that is an address, and so differs in a rerun.
struct Relocation {
  /// Its chunk's index times the size of a chunk, plus its offset.
  uint64_t Place = 0;
  /// A place in the same form, among the chunks at the first mark. The rerun's
  /// word is the one that it has there, or with AddressOf that place's address.
  uint64_t Source = 0;
  static constexpr uint64_t AddressOf = uint64_t{1} << 63;
  CUINT_STORED(Place, Source)
};

/// The memory of one device.
struct DeviceImage {
  uint64_t Slot = 0;
  Digest Layout;
  std::vector<ChunkImage> Chunks;
  /// The stableValue of each place that holds an uploaded, moving address.
  std::vector<uint64_t> MovingPlaces;
  /// After a mark, these take the place of MovingPlaces. They are in order.
  std::vector<Relocation> Relocations;
  CUINT_STORED(Slot, Layout, Chunks, MovingPlaces, Relocations)
};

struct InterruptedLaunch {
  /// Its number among the calls, from 1.
  uint64_t Call = 0;
  LaunchProgress Progress;
  CUINT_STORED(Call, Progress)
};

/// How long before the checkpoint the program's Serial-th event was reached.
/// In a program with marks, 2^63 + N stands for the set-up's event N.
struct EventAge {
  uint64_t Serial = 0;
  uint64_t Nanoseconds = 0;
  CUINT_STORED(Serial, Nanoseconds)
};

/// A device variable, as its module was loaded. A rebuild may change that.
struct InitialValue {
  /// A digest of its name.
  uint64_t Name = 0;
  /// Zero if it holds a moving address.
  Digest Content;
  CUINT_STORED(Name, Content)
};

/// The GPUs at a position, for a rerun that skips all the work before it.
struct ForwardState {
  Position Reached;
  /// The devices' blobs come before the masks of the interrupted launches.
  std::vector<DeviceImage> Devices;
  std::vector<InterruptedLaunch> Interrupted;
  std::vector<EventAge> Events;
  std::vector<InitialValue> Variables;
  /// Zero, unless saved memory points at things that move between runs.
  Digest BoundAddresses;
  CUINT_STORED(Reached, Devices, Interrupted, Events, Variables, BoundAddresses)
};

/// A chunk at the first mark.
struct SetUpChunk {
  /// Zero if it is not checked.
  Digest Content;
  /// If it holds addresses: the same with all words that look like one cleared.
  Digest Masked;
  CUINT_STORED(Content, Masked)
};

struct StateName {
  std::string Name;
  uint64_t Size = 0;
  CUINT_STORED(Name, Size)
};

/// What came before the first mark, which a rerun must repeat.
struct SetUpState {
  /// Zero if threads made them in no fixed order.
  Digest Calls;
  Digest Inputs;
  Digest Layout;
  Digest CommandLine;
  /// Covers the code of all the program's own kernels.
  Digest Code;
  std::vector<StateName> Names;
  /// The chunks of the devices, then those of the named state.
  std::vector<SetUpChunk> Chunks;
  /// The tape of readings, and the two values of each reply.
  std::string Readings;
  std::vector<uint64_t> Replies;
  CUINT_STORED(Calls, Inputs, Layout, CommandLine, Code, Names, Chunks,
               Readings, Replies)
};

/// How an allocation differs from the set-up's.
struct ChangedAllocation {
  uint64_t Address = 0;
  /// 0 if it has been freed.
  uint64_t Size = 0;
  /// The size asked for, if it is stream-ordered.
  uint64_t PooledSize = 0;
  CUINT_STORED(Address, Size, PooledSize)
};

/// A file that the program has open, and is writing elsewhere than at its end.
struct FileOffset {
  std::string Path;
  uint64_t Offset = 0;
  CUINT_STORED(Path, Offset)
};

/// The program's files and standard output at a mark.
struct MarkedOutput {
  /// The files' history, and the epoch that began at the mark. Both are 0 if no
  /// file had been changed.
  uint64_t History = 0;
  uint64_t Epoch = 0;
  std::vector<FileOffset> Offsets;
  /// Positions in the transcript: at the first mark, and at this one.
  uint64_t PrintedInSetUp = 0;
  uint64_t Printed = 0;
  /// The paths that the set-up has created, in order.
  std::vector<std::string> MadeInSetUp;
  CUINT_STORED(History, Epoch, Offsets, PrintedInSetUp, Printed, MadeInSetUp)
};

/// The program's standard output at a save.
struct OutputState {
  /// The Id of the transcript.
  uint64_t Transcript = 0;
  /// Positions in it, at the end of the last call and at the save. Both are 0
  /// unless a rerun would print less than the saved run.
  uint64_t AtLastCall = 0;
  uint64_t Printed = 0;
  CUINT_STORED(Transcript, AtLastCall, Printed)
};

/// What the C and C++ libraries keep for the program at a mark.
struct LibraryState {
  /// The generators of rand() and of drand48().
  std::string Random;
  std::string Random48;
  /// The places in the files that the loop has read on in.
  std::vector<FileOffset> Reading;
  /// The flags and precision of each output stream.
  std::vector<uint64_t> Formats;
  CUINT_STORED(Random, Random48, Reading, Formats)
};

/// The mark that a rerun jumps to. The named state is in the first blobs.
struct MarkState {
  SetUpState SetUp;
  /// The first mark has the number 1.
  uint64_t Number = 0;
  Position Reached;
  /// The history at the mark, without its FirstSteps.
  History Past;
  uint64_t EventsRecorded = 0;
  uint64_t WorkNanoseconds = 0;
  /// Empty if the program was replayable.
  std::string WhyNotReplayable;
  /// Frees come first.
  std::vector<ChangedAllocation> Allocations;
  /// The addresses in the named state.
  std::vector<Relocation> Relocations;
  /// The GPUs at the mark, unless a fast-forward follows and holds later ones.
  std::optional<ForwardState> Gpus;
  MarkedOutput Output;
  /// Format 6 has none.
  std::optional<MarkInputs> Inputs;
  LibraryState Libraries;
  CUINT_STORED(SetUp, Number, Reached, Past, EventsRecorded, WorkNanoseconds,
               WhyNotReplayable, Allocations, Relocations, Gpus, Output, Inputs,
               Libraries)
};

/// One of the program's clocks, in nanoseconds.
struct ClockSpan {
  /// When the job first started.
  uint64_t Origin = 0;
  /// At the checkpoint; 0 if a resumed run is to show the true time.
  uint64_t Last = 0;
  CUINT_STORED(Origin, Last)
};

/// A generation in a rank's own directory.
struct RankPart {
  /// 0 if the rank has none.
  uint64_t Number = 0;
  /// Half the digest of its description, since numbers can be used again.
  uint64_t Print = 0;
  CUINT_STORED(Number, Print)
};

RankPart partOf(uint64_t Number, const std::string &Description);

/// The checkpoint of an MPI job, which holds nothing but this list.
struct RankList {
  std::vector<RankPart> Parts;
  /// Some rank has taken messages in an order that is not journaled.
  bool HasRaces = false;
  CUINT_STORED(Parts, HasRaces)
};

struct GpuIdentity {
  std::string Uuid;
  std::string Name;
  uint64_t Memory = 0;
  CUINT_STORED(Uuid, Name, Memory)
};

/// The whole process, which a resume puts in place of its own. Its blobs come
/// last: those of the device memory that was set aside, and then those of the
/// windows.
struct ImageState {
  ProcessState Process;
  ProcessInputs Inputs;
  /// All that the process could see.
  std::vector<GpuIdentity> Gpus;
  /// The CUDA version of the driver, such as 13000.
  uint64_t Driver = 0;
  uint64_t DeviceBytes = 0;
  uint64_t FirstWindowBlob = 0;
  uint64_t WorkNanoseconds = 0;
  MarkedOutput Output;
  /// The launches that it holds half done, for messages.
  std::vector<LaunchProgress> Interrupted;
  CUINT_STORED(Process, Inputs, Gpus, Driver, DeviceBytes, FirstWindowBlob,
               WorkNanoseconds, Output, Interrupted)
};

/// A rerun starts from the checkpoint's origin, and catches up from there. A
/// rank with no work to keep has neither a mark nor a way to catch up: it
/// starts over with the same host inputs, on which other ranks' work may
/// depend.
struct Checkpoint {
  std::string Program;
  /// Its number among the job's snapshots.
  uint64_t Serial = 0;
  History Past;
  /// The time that resuming saves. A redo leaves out the time before its mark.
  uint64_t WorkNanoseconds = 0;
  std::vector<ClockSpan> Clocks;
  /// The origin, if that is not the start of main.
  std::optional<MarkState> Mark;
  std::variant<std::monostate, ForwardState, RedoState, RankList> CatchUp;
  OutputState Output;
  /// If it fits, a resume takes this and needs none of the above.
  std::optional<ImageState> Image;
  CUINT_STORED(Program, Serial, Past, WorkNanoseconds, Clocks, Mark, CatchUp,
               Output, Image)
};

/// Returns the checkpoint's way to catch up if it is a Way, and else null.
template <typename Way> const Way *wayOf(const Checkpoint &Saved) {
  return std::get_if<Way>(&Saved.CatchUp);
}
/// Returns the GPUs' state where a fast-forward ends, or else at the mark; or
/// an empty one.
const ForwardState &gpusOf(const Checkpoint &Saved);
/// Throws Failure if it has none.
const ImageState &imageOf(const Checkpoint &Saved);
/// Whether a rerun gains anything from the checkpoint. Its image does not
/// count.
inline bool keepsWork(const Checkpoint &Saved) {
  return Saved.Mark || !wayOf<std::monostate>(Saved);
}

size_t blobsOfNamedState(const MarkState &Mark);
/// The blobs that come before those of a redo.
size_t blobsBeforeRedo(const Checkpoint &Saved);

/// Leaves out Past.FirstSteps, which belong on the journal's tape of steps.
/// Throws Failure on what decodeCheckpoint() would refuse.
std::string encode(const Checkpoint &Saved);
/// Throws Failure on what no release can have stored.
Checkpoint decodeCheckpoint(const Generation &Loaded);
/// Reads a description in format 6, whose fields have no tags. Throws Failure.
Checkpoint decodeFormat6(std::string_view Description);

} // namespace cuint

#endif // CUINT_STORE_CHECKPOINT_H
