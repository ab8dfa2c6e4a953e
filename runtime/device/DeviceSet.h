// The GPUs that the job uses, with their memory.
#ifndef CUINT_DEVICE_DEVICESET_H
#define CUINT_DEVICE_DEVICESET_H

#include "device/BlockingWork.h"
#include "device/Chunks.h"
#include "device/LowPointers.h"
#include "device/ManagedHeap.h"
#include "device/PointerScanner.h"
#include "device/StreamPool.h"

#include <algorithm>
#include <unordered_map>

namespace cuint {

/// One GPU's memory and queued work. A reset of the GPU destroys it.
struct DeviceState {
  Device Gpu;
  SnapshotTools Tools{Gpu};
  BlockingWork Blocking{};
  StreamPool Pool{};
  ManagedHeap Managed{Gpu.slot(), Gpu.side()};
  /// Allocations that were freed during a stream capture.
  std::set<uint64_t> Unreleased{};
  /// A counted call has used the GPU, so a rerun has it by then too.
  bool IsCounted = false;
  /// The bytes allocated since the last look at what scratch leases have left.
  uint64_t UncheckedBytes = 0;
  /// The most local memory that a thread has had; CUDA starts with this much.
  uint64_t StackBytes = 1024;
};

/// What a higher layer keeps for each GPU, by its slot.
template <typename T>
using PerDevice = std::array<std::unique_ptr<T>, Arena::Slots>;

/// The program's CUDA arrays, which a rerun knows by the order of their making.
struct ArrayTable {
  struct Entry {
    uint64_t Serial = 0;
    uint64_t ElementSize = 0;
  };
  std::unordered_map<const void *, Entry> ByHandle;
  uint64_t Made = 0;
};

class DeviceSet {
public:
  /// The GPUs come in the order of their slots.
  auto begin() const { return All.begin(); }
  auto end() const { return All.end(); }
  size_t size() const { return All.size(); }

  /// Returns the first GPU that passes Test, or null; so do the lookups below.
  template <typename Callable> DeviceState *find(Callable Test) const {
    const auto Found =
        std::find_if(All.begin(), All.end(), [&](const auto &Each) {
          return std::invoke(Test, *Each);
        });
    return Found == All.end() ? nullptr : Found->get();
  }
  DeviceState *current() const {
    return All.empty() ? nullptr : of(currentContext());
  }
  DeviceState *of(CUcontext Context) const;
  DeviceState *of(CUstream Stream) const {
    return All.empty() ? nullptr : of(contextOf(Stream));
  }
  DeviceState *holding(uint64_t Address) const;
  DeviceState *inSlot(uint64_t Slot) const;
  DeviceState *withOrdinal(CUdevice Ordinal) const;

  /// Adds the current context's GPU. Throws Failure if it cannot be protected.
  DeviceState &add(uint64_t SpareLimit);
  /// Gone's context must be current and idle.
  void remove(DeviceState &Gone);
  /// Lets the GPU Reader reach the memory of Owner, whenever that has any.
  void share(CUdevice Owner, CUdevice Reader);

  /// Notes that a copy or fill in Stream will write to Address.
  void noteWrite(uint64_t Address, CUstream Stream);
  /// Whether work on one GPU may write the memory of another.
  bool areLinked() const { return WritesAcross || !Shared.empty(); }

  /// Notes work on Stream that may wait for the program. Throws NotReplayable
  /// if the stream is of a GPU that the job does not know.
  void addBlockingWork(CUstream Stream, const void *Source, bool IsKernel);
  bool hasBlockingWork() const;
  /// Waits for the work of all GPUs. Returns false if one has faulted.
  bool drain();
  void noteFault() { HasFaulted = true; }
  /// Whether the runtime has ever met a fault.
  bool hasFaulted() const { return HasFaulted; }
  /// Whether the runtime has borrowed any of the GPUs' free memory.
  bool hasLeases() const;

  /// Returns the only allocation that could hold Address, or nothing if
  /// checkpoints hold no memory of that kind.
  std::optional<Range> savedAllocationAt(uint64_t Address) const;

  AddressSpace &addresses() { return Addresses; }
  PointerScanner &pointers() { return Pointers; }
  LowPointers &lowPointers() { return Low; }
  ArrayTable &arrays() { return Arrays; }
  /// The number of stream captures in progress.
  unsigned &captures() { return Captures; }

private:
  AddressSpace Addresses;
  PointerScanner Pointers{Addresses};
  LowPointers Low;
  ArrayTable Arrays;
  std::vector<std::unique_ptr<DeviceState>> All;
  std::set<std::pair<CUdevice, CUdevice>> Shared;
  unsigned Captures = 0;
  bool WritesAcross = false;
  std::atomic<bool> HasFaulted{false};
};

} // namespace cuint

#endif // CUINT_DEVICE_DEVICESET_H
