// Measures what a disturbed job kept, from its attempts.
#ifndef CUINT_TOOL_PROGRESS_H
#define CUINT_TOOL_PROGRESS_H

#include "Runner.h"

namespace cuint::tool {

/// Times are in seconds. A time that each attempt has is given by its longest.
struct Progress {
  unsigned Interruptions = 0;
  /// How many interruptions were followed by a resume.
  unsigned Resumes = 0;
  /// How many resumes kept more work than the resume before.
  unsigned Advances = 0;
  bool Saved = false;
  /// The ways in which the job resumed, joined with commas.
  std::string Ways;
  /// The work that the interrupted attempts did beyond catching up.
  double Done = 0;
  /// The part of Done that the last resume skipped, by the runtime's account.
  double Claimed = 0;
  /// The part of Claimed that the time spent catching up bears out.
  double Kept = 0;
  /// The time from the start of an attempt to its resume.
  double CatchUp = 0;
  /// The time from the last save to a kill.
  double Lost = 0;
  /// The time from the signal to the end of the last process.
  double StopTime = 0;
  uint64_t DiskBytes = 0;
  uint64_t SaveBytes = 0;
};

/// The latest of the events that lead up to the work, or null.
const Event *startOfWork(const Attempt &Run);
/// The event with which the attempt was done with its checkpoint, or null.
const Event *endOfCatchingUp(const Attempt &Run);

Progress measureProgress(const std::vector<Attempt> &Attempts);

} // namespace cuint::tool

#endif // CUINT_TOOL_PROGRESS_H
