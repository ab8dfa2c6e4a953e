#include "device/Device.h"

namespace cuint {

int deviceAttribute(CUdevice_attribute Which, CUdevice Ordinal) {
  int Value = 0;
  check(driver().DeviceGetAttribute(&Value, Which, Ordinal), "query the GPU");
  return Value;
}

CUdevice currentOrdinal() {
  CUdevice Ordinal = 0;
  check(driver().CtxGetDevice(&Ordinal), "find the GPU");
  return Ordinal;
}

Device::Device(unsigned Number, AddressSpace &Shared, uint64_t SpareLimit)
    : Ordinal(currentOrdinal()), Slot(Number),
      ReachesHost(deviceAttribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
                                  Ordinal) != 0),
      Memory(Slot, Ordinal, Side), Spare(Memory, SpareLimit),
      Addresses(Shared) {}

bool Device::hasFaulted() const {
  const CUresult State = driver().StreamQuery(Side.get());
  return State != CUDA_SUCCESS && State != CUDA_ERROR_NOT_READY;
}

bool drainContext(CUcontext Context) {
  const ContextScope Scope(Context);
  return driver().CtxSynchronize() == CUDA_SUCCESS;
}

} // namespace cuint
