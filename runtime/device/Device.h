// A GPU that the job protects, and what the runtime keeps on it.
#ifndef CUINT_DEVICE_DEVICE_H
#define CUINT_DEVICE_DEVICE_H

#include "cuda/Driver.h"
#include "device/AddressSpace.h"
#include "device/SpareMemory.h"

namespace cuint {

/// Waits for all work in Context. Returns false if its device has faulted.
bool drainContext(CUcontext Context);

/// Made and destroyed with the device's context current.
class Device {
public:
  Device(unsigned Number, AddressSpace &Shared, uint64_t SpareLimit);

  CUcontext context() const { return Context; }
  bool drain() const { return drainContext(Context); }
  /// Whether the device has faulted. Does not wait for its work.
  bool hasFaulted() const;
  CUdevice ordinal() const { return Ordinal; }
  /// The device's slot in the arena, which is the same on every machine.
  unsigned slot() const { return Slot; }
  /// Whether kernels can follow pointers to ordinary host memory.
  bool reachesHostMemory() const { return ReachesHost; }

  const SideStream &side() const { return Side; }
  Arena &arena() { return Memory; }
  SpareMemory &spare() { return Spare; }
  AddressSpace &addresses() const { return Addresses; }

private:
  CUcontext Context = currentContext();
  CUdevice Ordinal;
  unsigned Slot;
  bool ReachesHost;
  SideStream Side;
  Arena Memory;
  SpareMemory Spare;
  AddressSpace &Addresses;
};

CUdevice currentOrdinal();
int deviceAttribute(CUdevice_attribute Which, CUdevice Ordinal);

} // namespace cuint

#endif // CUINT_DEVICE_DEVICE_H
