#include "intercept/Imports.h"

#include "host/OwnImports.h"
#include "support/Log.h"

#include <sys/mman.h>

namespace cuint {
namespace {

void setAccess(const Range &Pages, int Access) {
  if (Pages.Size != 0 &&
      mprotect(pointerTo(Pages.Start), Pages.Size, Access) != 0)
    throw Failure("its table of imports cannot be changed");
}

} // namespace

void redirectImports(const std::function<void *(const char *)> &Choose) {
  const OwnImports Own = readOwnImports();
  if (Own.HasRelocationsInCode)
    throw Failure("it has relocations in its code");
  setAccess(Own.Sealed, PROT_READ | PROT_WRITE);
  for (const auto &[Name, Slot] : Own.Uses)
    if (void *const Function = Slot ? Choose(Name) : nullptr)
      *Slot = Function;
  setAccess(Own.Sealed, PROT_READ);
}

} // namespace cuint
