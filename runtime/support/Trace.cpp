#include "support/Trace.h"

// Some packagings of the toolkit leave NVTX out.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

namespace cuint {
namespace {

nvtxDomainHandle_t ownDomain() {
  static auto *const Domain = nvtxDomainCreateA("cuint");
  return Domain;
}

} // namespace

Traced::Traced(const char *Name) {
  nvtxEventAttributes_t Range{};
  Range.version = NVTX_VERSION;
  Range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  Range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  Range.message.ascii = Name;
  nvtxDomainRangePushEx(ownDomain(), &Range);
}

Traced::~Traced() { nvtxDomainRangePop(ownDomain()); }

} // namespace cuint

#else

cuint::Traced::Traced(const char * /*Name*/) {}
cuint::Traced::~Traced() = default;

#endif
