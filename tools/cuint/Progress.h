// Measures what a disturbed job kept, from its attempts.
#ifndef CUINT_TOOL_PROGRESS_H
#define CUINT_TOOL_PROGRESS_H

#include "Runner.h"

namespace cuint::tool {

/// Times are in seconds. Of those that each attempt has, it is the longest.
struct Progress {
  unsigned Interruptions = 0;
  /// How many of those were followed by a resume.
  unsigned Resumes = 0;
  /// How many of those kept more work than the resume before.
  unsigned Advances = 0;
  bool Saved = false;
  /// Joined with commas, if the job changed its way.
  std::string Ways;
  /// The work that the interrupted attempts did beyond catching up.
  double Done = 0;
  /// The part of that which the last resume skipped, by the runtime's account.
  double Claimed = 0;
  /// The same, but no more than the time spent catching up bears out.
  double Kept = 0;
  /// From the start of an attempt to its resume.
  double CatchUp = 0;
  /// From the last save to a kill.
  double Lost = 0;
  /// From the signal to the end of the last process.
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
