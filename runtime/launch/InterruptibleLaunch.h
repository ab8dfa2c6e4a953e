// A supervised launch: its gate is armed, so it can be interrupted, saved and
// launched again. Nothing else may use its GPU until it has finished.
#ifndef CUINT_LAUNCH_INTERRUPTIBLELAUNCH_H
#define CUINT_LAUNCH_INTERRUPTIBLELAUNCH_H

#include "cuint/kernel.cuh"
#include "device/DeviceSet.h"
#include "launch/GateControl.h"
#include "launch/LaunchPolicy.h"

#include <set>

namespace cuint {

/// A launch that the program makes, and what the runtime has found out about
/// it.
struct ExaminedLaunch {
  const LaunchCall &Call;
  /// The registry may drop its own record while the job's mutex is released.
  std::shared_ptr<const Kernel> Code;
  /// It is null if the launch has no tag.
  const LaunchSite *Site;
  Arguments Values;
  Step Launch;
  LaunchPolicy::Candidate Kind;
};

/// Returns a text such as "'step' (sim.cu:12)".
inline std::string nameOf(const Kernel &Code) {
  return inQuotes(Code.Name) + (Code.HasRecord ? " (" + Code.Site + ")" : "");
}

/// Members throw Failure. The GPU's context must be current.
class InterruptibleLaunch {
public:
  enum class Stage : uint8_t {
    /// It has not started, or a rerun has yet to reach its checkpoint.
    Prepared,
    Running,
    /// It has been interrupted and can be saved, until relaunch().
    Resting,
    Finished,
  };

  /// Copies the arguments and prepares the mask. The launch has that Number
  /// among the calls.
  InterruptibleLaunch(DeviceState &Target, GateControl &Control,
                      const ExaminedLaunch &Next,
                      std::vector<CUdeviceptr> Addresses, uint64_t Number);
  InterruptibleLaunch(const InterruptibleLaunch &) = delete;
  InterruptibleLaunch &operator=(const InterruptibleLaunch &) = delete;
  ~InterruptibleLaunch() { Gate.disarm(); }

  /// Arms the gate of an idle GPU, for the program's own launch on Stream. If
  /// this throws, the launch can still run as usual.
  void arm(CUstream Stream);
  /// Notes that the kernel has just been queued on Stream.
  void noteStart(CUstream Stream);
  /// Takes the place of arm(): loads a saved mask, from the blob Next on. The
  /// launch is then Resting or Finished.
  void restore(const Generation &From, size_t &Next,
               const LaunchProgress &Progress);
  /// Runs the blocks that are left. With KeepFlag only the suspended ones run,
  /// and interrupt() must follow.
  void relaunch(bool KeepFlag = false);

  Stage stage() const { return Current; }
  /// Whether the kernel is on the GPU right now.
  bool isOnGpu() const {
    return Current == Stage::Running && isPending(End.get());
  }
  /// Lets no more blocks start, and soon has the running ones suspend.
  void interrupt();
  /// Lets no more blocks start, for good.
  void cancel();
  /// Once the kernel has left the GPU, makes the launch Resting or Finished.
  void endRound();
  /// Whether suspended blocks hold an address that a resume could not correct.
  bool mustGoOn() {
    return MakeFinder && Gate.mustGoOn(Owner.Tools, MakeFinder);
  }
  /// With null no address is in the way, as for an image.
  void setAddressFinder(std::function<ForeignAddresses()> Make) {
    MakeFinder = std::move(Make);
  }
  /// False once the mask no longer tells which blocks have run.
  bool canBeSaved() const { return HasTrueMask; }
  /// Adds the mask and the frames to Out, and returns their description.
  const InterruptedLaunch &save(BlobWriter &Out);

  DeviceState &device() const { return Owner; }
  GateControl &gate() const { return Gate; }
  const InterruptedLaunch &description() const { return Saved; }
  /// The events that the program has recorded behind the launch. They are
  /// recorded again behind each relaunch.
  std::set<CUevent> &followers() { return Followers; }
  /// How long the kernel has run in this process, by the host's clock.
  Duration runTime() const;
  /// The time of all blocks by the GPU's clock; nothing if some have run in
  /// another process, or never.
  std::optional<Duration> work() const {
    return HasTrueMask ? Times.OnGpu : std::nullopt;
  }

private:
  /// What a relaunch needs, since the program's own call is over by then.
  struct Recipe {
    std::shared_ptr<const Kernel> Code;
    LaunchShape Shape;
    std::vector<CUdeviceptr> Gates;
    std::vector<std::string> Arguments{};
    /// The program's own stream may be gone, or be one thread's.
    Owned<CUstream> Stream{nullptr, nullptr};
  };
  struct RunTimes {
    Clock::time_point RoundBegan;
    Duration EarlierRounds{0};
    std::optional<Duration> OnGpu = Duration::zero();
  };

  DeviceState &Owner;
  GateControl &Gate;
  Recipe Again;
  InterruptedLaunch Saved;
  std::function<ForeignAddresses()> MakeFinder;
  Owned<CUevent> Begin{nullptr, nullptr};
  Owned<CUevent> End{nullptr, nullptr};
  std::set<CUevent> Followers;
  RunTimes Times;
  Stage Current = Stage::Prepared;
  bool HadEarlierRound = false;
  bool IsFlagRaised = false;
  bool HasTrueMask = true;
};

} // namespace cuint

#endif // CUINT_LAUNCH_INTERRUPTIBLELAUNCH_H
