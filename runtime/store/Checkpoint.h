// What a generation says about the job: plain data, and its encoding.
#ifndef CUINT_STORE_CHECKPOINT_H
#define CUINT_STORE_CHECKPOINT_H

#include "support/Digest.h"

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
  /// Their
  /// order does not count.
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

/// One launch, part done.
struct Checkpoint {
  std::string Program;
  std::string Kernel;
  /// "file:line" of the launch, or else of the kernel.
  std::string Site;

  History Past;
  Step Launch;
  std::vector<Digest> Arguments;

  uint64_t Blocks = 0;
  uint64_t BlocksDone = 0;
  /// The GPU time that resuming saves.
  uint64_t WorkNanoseconds = 0;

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

std::string encode(const Checkpoint &Saved);
/// Throws Failure on bytes that encode() cannot have made.
Checkpoint decodeCheckpoint(std::string_view Bytes);

} // namespace cuint

#endif // CUINT_STORE_CHECKPOINT_H
