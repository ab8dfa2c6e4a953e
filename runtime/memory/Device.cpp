#include "memory/Device.h"

namespace cuint {
namespace {

bool hasPageableAccess(CUdevice Ordinal) {
  int Value = 0;
  check(driver().DeviceGetAttribute(
            &Value, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, Ordinal),
        "query the GPU");
  return Value != 0;
}

} // namespace

CUdevice currentOrdinal() {
  CUdevice Ordinal = 0;
  check(driver().CtxGetDevice(&Ordinal), "find the GPU");
  return Ordinal;
}

Device::Device()
    : Ordinal(currentOrdinal()), ReachesHost(hasPageableAccess(Ordinal)),
      Memory(Ordinal, Side) {
  check(driver().CtxGetCurrent(&Context), "find the context");
}

void Device::waitFromOutside() const {
  CUcontext Current = nullptr;
  if (driver().CtxGetCurrent(&Current) != CUDA_SUCCESS || Current == Context)
    return;
  driver().CtxSetCurrent(Context);
  driver().CtxSynchronize();
  driver().CtxSetCurrent(Current);
}

bool Device::isCurrent() const {
  CUcontext Current = nullptr;
  return driver().CtxGetCurrent(&Current) == CUDA_SUCCESS && Current == Context;
}

} // namespace cuint
