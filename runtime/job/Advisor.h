// Tells the user when the job is not keeping its progress, and what would help.
//
// CUINT_STRICT=1 ends a job without images in these cases:
//
// - The whole program runs unprotected, or a library does and can see no other
//   part that is protected.
// - It is not replayable, and has no kernel of its own and no marks.
// - It is not replayable, has no marks that can be used, and runs a graph.
// - It is not replayable, has no such marks, and has made 100 launches or spent
//   10 s outside its longest one. A shorter CUINT_INTERVAL lowers that time, to
//   2 s at least. The host's time after a single launch does not count, unless
//   a library may be using the GPU.
// - It is not replayable, and its marks are passed over or cannot be saved.
// - An interrupted launch has to start over, with no mark saved before it.
// - It is stopped, and would exit 74 since it keeps no progress.
// - A checkpoint is due after cuint_cancel_kernel, and no mark can come.
#ifndef CUINT_JOB_ADVISOR_H
#define CUINT_JOB_ADVISOR_H

#include "resume/redo/Redo.h"

namespace cuint {

/// Returns Advice if marks would protect this program, and "" otherwise.
const char *ifMarksWouldHelp(const char *Advice);

class Advisor {
public:
  Advisor(Session &Owner, MarkedLoop &Loop, const Redo &Way)
      : Run(Owner), Marks(Loop), Again(Way) {}

  /// The program is making its first launch, or passing its first mark.
  void noteWork() CUINT_LOCKED;
  /// The program has just ceased to be replayable.
  void noteEndOfReplay() CUINT_LOCKED;
  /// Says, once, how a program that is not replayable is protected.
  void explainRedo() CUINT_LOCKED;
  /// Warns once there is much work that no checkpoint would keep.
  void checkLoss() CUINT_LOCKED;
  /// Warns if a checkpoint is due, and saves are suspended for that Reason.
  void checkSuspension(const char *Reason);
  /// The work that a stop would lose: the time since the last mark, less the
  /// longest launch.
  Duration workAtRisk() const CUINT_LOCKED;
  /// Returns why a rerun would gain little from any checkpoint, or "" if it
  /// would or if that cannot be told yet.
  std::string whyNothingIsKept() CUINT_LOCKED;

  /// Warns of the first few kernels that a save must wait for.
  void reportUninterruptible(const Kernel &Code, const char *Reason);
  /// Warns of a graph, which cannot be interrupted.
  void reportUnprotected(const char *Text);

private:
  std::string whyNoRerunGains() CUINT_LOCKED;
  /// Whether the job has done that much work since replay ended.
  bool hasWorked(uint64_t ManyLaunches) const CUINT_LOCKED;

  Session &Run;
  MarkedLoop &Marks;
  const Redo &Again;
  uint64_t ReplayableLaunches = 0;
  /// How often the coordinator has found the program waiting for the GPU.
  unsigned SeenBusy = 0;
  bool HasExplained = false;
  bool HasReportedLoss = false;
  /// Kernels, each with whether the job had images then.
  std::set<std::pair<const void *, bool>> Uninterruptible;
  const char *LastUnprotected = nullptr;
};

} // namespace cuint

#endif // CUINT_JOB_ADVISOR_H
