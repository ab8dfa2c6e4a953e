// The one GPU that a job protects, and what the runtime keeps on it.
#ifndef CUINT_MEMORY_DEVICE_H
#define CUINT_MEMORY_DEVICE_H

#include "memory/AddressSpace.h"
#include "memory/Arena.h"
#include "support/Driver.h"

namespace cuint {

/// Made with the device's context current.
class Device {
public:
  Device();

  bool isCurrent() const;
  /// Waits for this device's work if another device is current.
  void waitFromOutside() const;
  CUdevice ordinal() const { return Ordinal; }
  /// Whether kernels can follow pointers to ordinary host memory.
  bool reachesHostMemory() const { return ReachesHost; }

  const SideStream &side() const { return Side; }
  Arena &arena() { return Memory; }
  AddressSpace &addresses() { return Addresses; }
  const AddressSpace &addresses() const { return Addresses; }

private:
  CUcontext Context = nullptr;
  CUdevice Ordinal;
  bool ReachesHost;
  SideStream Side;
  Arena Memory;
  AddressSpace Addresses;
};

CUdevice currentOrdinal();

} // namespace cuint

#endif // CUINT_MEMORY_DEVICE_H
