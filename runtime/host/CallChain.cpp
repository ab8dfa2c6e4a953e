#include "host/CallChain.h"

#include "support/Algorithms.h"
#include "support/Range.h"

#include <algorithm>
#include <unwind.h>

namespace cuint {

void CallChain::take(const void *Frame) {
  _Unwind_Backtrace(
      [](_Unwind_Context *Caller, void *Found) {
        // A call leaves its return address just below the caller's frame.
        static_cast<std::vector<Link> *>(Found)->push_back(
            {pointerTo<uint64_t>(_Unwind_GetCFA(Caller)) - 1,
             _Unwind_GetIP(Caller)});
        return _URC_NO_REASON;
      },
      &Links);
  const auto *const OwnSlot = static_cast<const uint64_t *>(Frame) + 1;
  eraseIf(Links, [&](const Link &Each) {
    return Each.Slot <= OwnSlot || Each.ReturnAddress == 0 ||
           *Each.Slot != Each.ReturnAddress;
  });
}

// Goes from the outside in, since a frame below one that differs may be gone.
bool CallChain::isCurrent() const {
  return std::all_of(Links.rbegin(), Links.rend(), [](const Link &Each) {
    return *Each.Slot == Each.ReturnAddress;
  });
}

} // namespace cuint
