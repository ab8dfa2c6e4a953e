// The supervised launches, at most one on each GPU, and the throttles of the
// GPUs' queues.
#ifndef CUINT_LAUNCH_LAUNCHSET_H
#define CUINT_LAUNCH_LAUNCHSET_H

#include "launch/InterruptibleLaunch.h"
#include "launch/KernelRegistry.h"
#include "launch/QueueThrottle.h"

#include <thread>

namespace cuint {

/// Who clears a launch away once it has finished.
enum class Ownership : uint8_t {
  /// The program goes on meanwhile, and whoever finds it finished does.
  Detached,
  /// The launching thread waits for it, and calls remove().
  Blocking,
};

/// If a launch cannot go on, its members end the process, unless the GPU has
/// faulted: that is the program's to find, at its next call.
class LaunchSet {
public:
  LaunchSet(DeviceSet &Gpus, const KernelRegistry &Known,
            Duration AllowedLatency)
      : Devices(Gpus), Kernels(Known), Latency(AllowedLatency),
        Policy(Latency, Clock::now()) {}

  /// The GPU's context must be current when it is added and removed.
  void addDevice(DeviceState &Added);
  void removeDevice(DeviceState &Gone) { Slots[Gone.Gpu.slot()].reset(); }

  /// Asks the policy whether the launch is worth supervising.
  bool shouldSupervise(const ExaminedLaunch &Next);
  void noteRefused(const ExaminedLaunch &Next, Duration Spent) {
    Policy.refused(Next.Kind, Spent);
  }
  /// Tells the policy that the program has waited for the GPU.
  void noteWait() { HasWaited = true; }
  /// Tells the throttle of work that runs free: a launch, or with null a copy.
  void noteQueued(DeviceState &Here, CUstream Stream,
                  const ExaminedLaunch *Launch);
  QueueThrottle &throttle(DeviceState &Here) { return slotOf(Here).Throttle; }

  /// Adds a launch that is Prepared, and has that Number among the calls.
  /// Throws Failure if it cannot be supervised.
  InterruptibleLaunch &add(DeviceState &Here, const ExaminedLaunch &Next,
                           uint64_t Number, Ownership Kind);
  /// Arms the added launch, and makes the program's call. The preparations for
  /// it Began then. Throws Failure before anything has run.
  cudaError_t start(DeviceState &Here, const LaunchCall &Call,
                    Clock::time_point Began);
  void remove(DeviceState &Here);

  /// Returns the launch on that GPU, or null.
  InterruptibleLaunch *on(DeviceState *Which);
  /// Whether that GPU has a launch with blocks left. Clears away one that has
  /// finished.
  bool isBusy(DeviceState &Here);
  /// Calls Action on each launch, with the context of its GPU current.
  void forEach(const std::function<void(InterruptibleLaunch &)> &Action);
  /// Interrupts all launches, and waits until the GPUs are idle and can be
  /// saved. Returns the time since when they are idle, or nothing after a
  /// fault.
  std::optional<Clock::time_point>
  drain(const std::function<void()> &Meanwhile);
  /// Lets the running launches' gates act on the time that has passed. Returns
  /// false if none is running.
  bool attend();
  /// Has the Resting launches go on.
  void relaunch();

private:
  struct Slot {
    GateControl Gate;
    QueueThrottle Throttle;
    std::optional<InterruptibleLaunch> Launch{};
    Ownership Owner = Ownership::Detached;
    LaunchPolicy::Candidate Kind{};
    /// What supervising the launch has cost.
    Duration Overhead{0};
  };

  Slot &slotOf(DeviceState &Here) { return *Slots[Here.Gpu.slot()]; }
  void attempt(DeviceState &Here,
               const std::function<void(InterruptibleLaunch &)> &Action);

  DeviceSet &Devices;
  const KernelRegistry &Kernels;
  Duration Latency;
  LaunchPolicy Policy;
  bool HasWaited = false;
  PerDevice<Slot> Slots;
};

/// Tells the debug log and the report that a supervised launch is on its way.
void logSupervision(const LaunchProgress &Progress, Duration Preparation);

} // namespace cuint

#endif // CUINT_LAUNCH_LAUNCHSET_H
