// The devices that the job uses, and all that the runtime keeps for each.
#ifndef CUINT_DEVICE_DEVICESET_H
#define CUINT_DEVICE_DEVICESET_H

#include "device/BlockingWork.h"
#include "device/StreamPool.h"
#include "launch/InterruptibleLaunch.h"
#include "launch/LaunchPolicy.h"
#include "launch/QueueThrottle.h"
#include "resume/forward/DeviceSnapshot.h"
#include "resume/forward/DownloadShadows.h"
#include "support/Options.h"

namespace cuint {

/// All that a reset of one device destroys.
struct DeviceState {
  Device Gpu;
  PointerScanner &Watch;
  QueueThrottle Pace;
  SnapshotTools Tools{Gpu};
  GateControl Gate{Gpu};
  DeviceSnapshot Memory{Gpu, Tools, Watch};
  BlockingWork Pending{};
  StreamPool Pool{};
  DownloadShadows Mail{};
  /// Freed during a capture.
  std::set<uint64_t> Unreleased{};
  /// A call in the sequence has used it, so a rerun has it by then too.
  bool IsCounted = false;
  /// Allocated since the last look at what loans have left.
  uint64_t UncheckedBytes = 0;
  /// The most local memory that a thread has had; CUDA starts with this much.
  uint64_t StackBytes = 1024;
  std::unique_ptr<InterruptibleLaunch> Flying{};
  /// For the policy: the launch in flight, and what supervising it has cost.
  LaunchPolicy::Candidate FlightKind{};
  Duration FlightCost{0};
};

class DeviceSet {
public:
  explicit DeviceSet(const Options &Chosen) : Settings(Chosen) {}

  /// In the order of their slots.
  auto begin() const { return All.begin(); }
  auto end() const { return All.end(); }
  size_t size() const { return All.size(); }

  /// These give null if there is no such lane.
  DeviceState *current() const {
    return All.empty() ? nullptr : of(currentContext());
  }
  DeviceState *of(CUcontext Context) const;
  DeviceState *of(CUstream Stream) const;
  DeviceState *holding(uint64_t Address) const;
  DeviceState *inSlot(uint64_t Slot) const;

  /// For the current context. Throws Failure if it cannot be protected.
  DeviceState &add();
  /// Its context must be current and idle.
  void remove(DeviceState &Gone);
  /// Lets the device Reader reach the memory of Owner, whenever that has any.
  /// Throws Failure.
  void share(CUdevice Owner, CUdevice Reader);

  /// A copy or fill in Stream will write there.
  void noteWrite(uint64_t Address, CUstream Stream);
  /// Whether work on one device may write the memory of another.
  bool areLinked() const { return WritesAcross || !Shared.empty(); }

  bool hasBlockingWork() const;
  AddressSpace &addresses() { return Addresses; }
  PointerScanner &watch() { return Watch; }

private:
  const Options &Settings;
  AddressSpace Addresses;
  PointerScanner Watch{Addresses};
  std::vector<std::unique_ptr<DeviceState>> All;
  std::set<std::pair<CUdevice, CUdevice>> Shared;
  bool WritesAcross = false;
};

} // namespace cuint

#endif // CUINT_DEVICE_DEVICESET_H
