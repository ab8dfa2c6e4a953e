// What a generation says about the job: plain data, and its encoding.
#ifndef CUINT_STORE_CHECKPOINT_H
#define CUINT_STORE_CHECKPOINT_H

#include "store/Store.h"

#include <string>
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
};

/// An uploaded address of host memory or of a device variable.
struct MovingWord {
  /// Where it is, as an AddressSpace::stableValue.
  uint64_t Place = 0;
  uint64_t Value = 0;
  /// The stableValue of Value, which is 0 for host memory.
  uint64_t Meaning = 0;
};

/// A launch, part done.
struct LaunchProgress {
  std::string Kernel;
  /// "file:line" of the launch, or else of the kernel.
  std::string Site;
  Step Launch;
  std::vector<Digest> Arguments;
  uint64_t Blocks = 0;
  uint64_t BlocksDone = 0;
};

/// For a rerun that redoes all the work before one launch.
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
};

/// How far a closed program has come, and by what calls.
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
};

// NOLINTNEXTLINE(performance-enum-size): the width in the format
enum class ChunkSource : uint64_t {
  Blob = 0,
  Zeros = 1,
  /// It is as it was before the first launch, and a rerun makes that again.
  Rerun = 2,
};

struct ChunkImage {
  ChunkSource Source = ChunkSource::Blob;
  /// What a rerun must have there; zero if that is not checked.
  Digest Before;
};

/// The memory of one device.
struct DeviceImage {
  uint64_t Slot = 0;
  Digest Layout;
  std::vector<ChunkImage> Chunks;
  /// The stableValue of each place that holds an uploaded, moving address.
  std::vector<uint64_t> MovingPlaces;
};

struct InterruptedLaunch {
  /// Its number among the calls, from 1.
  uint64_t Call = 0;
  LaunchProgress Progress;
};

/// How long before the checkpoint the program's Serial-th event was reached.
struct EventAge {
  uint64_t Serial = 0;
  uint64_t Nanoseconds = 0;
};

/// A device variable, as its module was loaded. A rebuild may change that.
struct InitialValue {
  /// A digest of its name.
  uint64_t Name = 0;
  /// Zero if it holds a moving address.
  Digest Content;
};

/// For a rerun that skips all the work before a position.
struct ForwardState {
  Position Reached;
  /// Their blobs come first, and then the masks of Interrupted.
  std::vector<DeviceImage> Devices;
  std::vector<InterruptedLaunch> Interrupted;
  std::vector<EventAge> Events;
  std::vector<InitialValue> Variables;
  /// As in RedoState.
  Digest BoundAddresses;
};

/// One of the program's clocks, in nanoseconds.
struct ClockSpan {
  /// When the job first started.
  uint64_t Origin = 0;
  /// At the checkpoint; 0 if a resumed run is to show the true time.
  uint64_t Last = 0;
};

// NOLINTNEXTLINE(performance-enum-size): the width in the format
enum class Way : uint64_t { Redo = 1, FastForward = 2 };

struct Checkpoint {
  Way Resumes = Way::Redo;
  std::string Program;
  History Past;
  /// The time that resuming saves.
  uint64_t WorkNanoseconds = 0;
  /// The job began in format 1. So stream-ordered allocations are left to CUDA,
  /// and fewer lambdas have a known layout.
  bool OldRules = false;
  std::vector<ClockSpan> Clocks;
  /// The one that goes with Resumes is used.
  RedoState Redo;
  ForwardState Forward;
};

/// Leaves out Past.FirstSteps, which belong on the journal's tape of steps.
std::string encode(const Checkpoint &Saved);
/// Throws Failure on what no release can have stored.
Checkpoint decodeCheckpoint(const Generation &Loaded);

} // namespace cuint

#endif // CUINT_STORE_CHECKPOINT_H
