// The parts of a job that all ways of resuming work with. Those that are not
// marked as guarded say in their own headers which threads may use them.
#ifndef CUINT_RESUME_COMMON_SESSION_H
#define CUINT_RESUME_COMMON_SESSION_H

#include "checkpoint/Schedule.h"
#include "host/Callbacks.h"
#include "launch/LaunchSet.h"
#include "resume/common/CallSequence.h"
#include "resume/common/EventTimes.h"
#include "resume/common/HostInputs.h"
#include "resume/common/ResumePoint.h"

namespace cuint {

/// How much work the job has done, for checkpoints and for advice.
struct WorkTimes {
  /// The program has made its first launch, or passed its first mark.
  std::atomic<bool> HasBegun{false};
  /// When that would have been, had the job never stopped or paused.
  Clock::time_point Began CUINT_GUARDED;
  /// When replay ended, or the last pause did.
  Clock::time_point AtRiskSince CUINT_GUARDED;
  Duration Paused CUINT_GUARDED{0};
  /// Of a redo's launches, the one that a checkpoint would best keep.
  Duration LongestLaunch CUINT_GUARDED{0};
};

/// What the GPU may hold that checkpoints do not.
struct UnsavedState {
  /// How it may; empty if the runtime has seen no way.
  std::string Reason;
  /// The first kernel to run that may have stored an address of such state.
  std::shared_ptr<const Kernel> Publisher;
  bool UsesGraphs = false;
};

/// Keeps the first Reason that is not empty.
inline void note(UnsavedState &Unsaved, const std::string &Reason) {
  if (Unsaved.Reason.empty())
    Unsaved.Reason = Reason;
}

/// What the program wants done around each snapshot.
struct SnapshotHooks {
  Callback Before;
  Callback After;

  /// A callback has asked for a stop, which its own snapshot can serve.
  std::atomic<bool> HasAskedToStop{false};
};

/// Whether the calling thread must wait before its next call, although the job
/// is Running: for a save that is owed.
bool holdsCaller(Session &Run) CUINT_LOCKED;

struct Session {
  /// They change only when an image is restored, with all other threads held.
  Options Settings;
  const RankHint Launcher;
  JobState State{};
  Schedule Timing{Settings.Interval};
  CallBarrier Barrier{State,
                      [this]() CUINT_LOCKED { return holdsCaller(*this); },
                      programWantsToSleep};
  CheckpointDirectory Directory{Settings, Launcher};
  ProgramFiles Files{};
  CheckpointWriter Writer{Directory, Files};
  /// A program that has filled its journal with downloads still has clocks to
  /// replay.
  HostInputs Inputs{Directory.journal(), Settings.JournalLimit + (16 << 20)};
  ResumePoint Resume{*this};
  CallSequence Calls{*this};
  KernelRegistry Kernels CUINT_GUARDED{};
  DeviceSet Devices CUINT_GUARDED{};
  LaunchSet Launches CUINT_GUARDED{Devices, Kernels, Settings.Latency};
  EventTimes Events CUINT_GUARDED{};
  UnsavedState Unsaved CUINT_GUARDED{};
  WorkTimes Work{};
  SnapshotHooks Hooks{};
};

/// Whether a thread waits for a redo's launch, while all others wait for it.
inline bool isRedoing(const Session &Run) { return Run.Barrier.isReserved(); }
/// Whether a rerun could fast-forward to this point. Any thread may ask.
bool canFastForward(const Session &Run);
/// Warns that progress is not kept; under CUINT_STRICT, ends the process. While
/// images keep it, there is no loss to tell of.
void reportLoss(const Session &Run, const std::string &Text);
[[noreturn]] void endStrictJob(const std::string &Warning);

/// Describes all but the memory of GPUs that are at rest.
ForwardState describeGpus(Session &Run) CUINT_LOCKED;
/// Throws Refusal if Saved holds addresses that have moved, going by Bindings.
void checkBindings(const ForwardState &Saved, const Digest &Bindings);
/// Has Load restore the memory of each GPU in Saved, and gives the events their
/// ages. Throws Refusal or Failure.
void restoreGpus(Session &Run, const ForwardState &Saved,
                 const std::function<void(DeviceState &, const DeviceImage &)>
                     &Load) CUINT_LOCKED;

} // namespace cuint

#endif // CUINT_RESUME_COMMON_SESSION_H
