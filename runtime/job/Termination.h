// The ways in which the job's process ends: by a stop, by a refusal, and by
// itself.
#ifndef CUINT_JOB_TERMINATION_H
#define CUINT_JOB_TERMINATION_H

#include "job/ControlServer.h"
#include "job/Coordinator.h"

namespace cuint {

class Termination {
public:
  Termination(Session &Owner, Strategies &All, RankGroup &Ranks,
              ControlServer &Control)
      : Run(Owner), Ways(All), Group(Ranks), Server(Control) {}

  /// Says how a stop has gone, and ends the job; nothing else does that. It
  /// returns only if the signal goes to the program.
  void stop(const StopOutcome &Outcome);
  /// Ends the process, since the checkpoint does not fit this run. If a stop is
  /// pending, that ends it instead: its signal may have caused the difference.
  [[noreturn]] void refuse(const Refusal &Why);

  /// The program is exiting, and CUDA is about to shut down.
  void beginExit(int Status) CUINT_LOCKED;
  /// All of the program's exit handlers and destructors have run.
  void finish(int Status);
  /// The program ends the process, with or without those.
  void exit(int Status);
  /// The last thing that the process does.
  void leave(ProgramFiles::End How);

private:
  void claim();
  void removeCheckpoint();

  Session &Run;
  Strategies &Ways;
  RankGroup &Group;
  ControlServer &Server;
  std::optional<StopRequest> StopBeforeExit;
  /// The status 0 will not mean that the work is done, as after a fault.
  bool IsCutShort = false;
  bool HasFaulted = false;
  std::atomic<bool> IsStopping{false};
};

} // namespace cuint

#endif // CUINT_JOB_TERMINATION_H
