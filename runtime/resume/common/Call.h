// One CUDA call in the sequence, as plain data. The sequence has the calls that
// change or read device state, and a checkpoint is a position in it.
#ifndef CUINT_RESUME_COMMON_CALL_H
#define CUINT_RESUME_COMMON_CALL_H

#include "launch/InterruptibleLaunch.h"
#include "resume/common/SourceScan.h"
#include "store/Journal.h"

#include <functional>

namespace cuint {

using RealCall = std::function<cudaError_t()>;

/// The values are part of the format.
enum class CallKind : uint8_t {
  /// The call has ended replay, and takes no place in the sequence.
  Uncounted = 0,
  Failed = 1,
  Allocate = 2,
  Free = 3,
  Transfer = 4,
  Launch = 5,
  Callback = 6,
  Reset = 7,
  Resource = 8,
  ElapsedTime = 9,
  MemoryInfo = 10,
  Mark = 11,
};

/// Whether a failure of such a call is journaled, and counts as Failed. The
/// others have their result in their form or their reply.
inline bool journalsFailure(CallKind Kind) {
  return Kind == CallKind::Allocate || Kind == CallKind::Transfer ||
         Kind == CallKind::Launch;
}

struct CopyDetails {
  Transfer Shape;
  Route Ends;
  Timing When;
  /// False if queued work may still change the source of an upload.
  bool IsSettled = true;
  /// The source of an upload is scanned while CUDA copies it.
  bool ScansEarly = false;
  /// The GPU on which a download can wait for the journal, if any.
  DeviceState *Holder = nullptr;
  SourceScan Scan{};
  /// The digest of an upload, once the call has been counted.
  Digest Content{};
};

struct Call {
  CallKind Kind;
  /// The slot of the GPU that the call uses, if it uses one.
  std::optional<unsigned> Slot{};
  CUstream Stream = nullptr;
  /// Covers what CUINT_RESUME=force cannot overrule: sizes, places and shapes.
  Digest Form{};
  /// Covers the arguments, the code and the uploaded bytes.
  Digest Inputs{};
  /// What the call changes on the GPU, so that a difference can be named.
  std::optional<StepDetails> Change{};
  /// At most one of these three is set, by the call's kind.
  CopyDetails *Copy = nullptr;
  const ExaminedLaunch *Launch = nullptr;
  Reply *Answer = nullptr;
  /// The error that the call had in the recorded run, and must have again.
  uint64_t EarlierError = 0;
};

inline StepDetails plainStep(StepKind Kind, uint64_t Size = 0,
                             uint64_t Target = 0) {
  return {{Kind, Size, Target, 0, {}}, {}, {}, {}};
}

/// Whether the host's end of a copy is read or written after the call returns.
inline bool isLate(Side HostEnd, Timing When) {
  return HostEnd == Side::Pinned && When != Timing::Now;
}
inline bool isLateUpload(const CopyDetails &Copy) {
  return !isOnHost(Copy.Ends.To) && isLate(Copy.Ends.From, Copy.When);
}
inline bool isDownload(const Route &Ends) {
  return isOnHost(Ends.To) && Ends.From == Side::Device;
}

} // namespace cuint

#endif // CUINT_RESUME_COMMON_CALL_H
