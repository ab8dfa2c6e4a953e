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
struct Lane {
  Device Gpu;
  PointerWatch &Watch;
  Pacer Pace;
  SnapshotTools Tools{Gpu};
  GateControl Gate{Gpu};
  Imager Memory{Gpu, Tools, Watch};
  Waiters Pending{};
  StreamPool Pool{};
  Mailbox Mail{};
  /// Freed during a capture.
  std::set<uint64_t> Unreleased{};
  /// A call in the sequence has used it, so a rerun has it by then too.
  bool IsCounted = false;
  /// Allocated since the last look at what loans have left.
  uint64_t UncheckedBytes = 0;
  /// The most local memory that a thread has had; CUDA starts with this much.
  uint64_t StackBytes = 1024;
  std::unique_ptr<Flight> Flying{};
  /// For the policy: the launch in flight, and what supervising it has cost.
  LaunchPolicy::Candidate FlightKind{};
  Duration FlightCost{0};
};

class Lanes {
public:
  explicit Lanes(const Options &Chosen) : Settings(Chosen) {}

  /// In the order of their slots.
  auto begin() const { return All.begin(); }
  auto end() const { return All.end(); }
  size_t size() const { return All.size(); }

  /// These give null if there is no such lane.
  Lane *current() const { return All.empty() ? nullptr : of(currentContext()); }
  Lane *of(CUcontext Context) const;
  Lane *of(CUstream Stream) const;
  Lane *holding(uint64_t Address) const;
  Lane *inSlot(uint64_t Slot) const;

  /// For the current context. Throws Failure if it cannot be protected.
  Lane &add();
  /// Its context must be current and idle.
  void remove(Lane &Gone);
  /// Lets the device Reader reach the memory of Owner, whenever that has any.
  /// Throws Failure.
  void share(CUdevice Owner, CUdevice Reader);

  /// A copy or fill in Stream will write there.
  void noteWrite(uint64_t Address, CUstream Stream);
  /// Whether work on one device may write the memory of another.
  bool areLinked() const { return WritesAcross || !Shared.empty(); }

  bool anyWaiters() const;
  AddressSpace &addresses() { return Addresses; }
  PointerWatch &watch() { return Watch; }

private:
  const Options &Settings;
  AddressSpace Addresses;
  PointerWatch Watch{Addresses};
  std::vector<std::unique_ptr<Lane>> All;
  std::set<std::pair<CUdevice, CUdevice>> Shared;
  bool WritesAcross = false;
};

} // namespace cuint

#endif // CUINT_DEVICE_DEVICESET_H
