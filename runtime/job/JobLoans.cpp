// Job's members that give borrowed device memory back before the program can
// miss it.
#include "job/Job.h"

#include "cuda/LoadedObjects.h"
#include "support/Trace.h"

#include <algorithm>

namespace cuint {

bool Job::hasLoans() const {
  return std::any_of(Devices.begin(), Devices.end(), [](const auto &Each) {
    return Each->Gpu.spare().borrowed() != 0 || Each->Tools.isStaging();
  });
}

void Job::repayLoans() {
  const Hold Held(Lock);
  if (!hasLoans())
    return;
  const Traced Scope("give memory back");
  debug("giving spare device memory back to the program");
  for (const auto &Each : Devices)
    Each->Tools.loader().release();
  if (Record)
    whileClosed([&] { Record->writeHeld(); });
  while (hasLoans() && Keep.isWriting())
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void Job::repayIfBlind() {
  if (hasLoans() && !isClosed() &&
      (!Protecting || Loop.UsesGraphs || !Loop.HiddenState.empty() ||
       !unseenRouteToGpu().empty()))
    repayLoans();
}

void Job::allocateDespiteLoans(DeviceState &Here, uint64_t Size,
                               const std::function<void()> &Allocate) {
  constexpr uint64_t BetweenLooks = 16 << 20;
  if (!hasLoans())
    return Allocate();
  // CUDA's own allocations must still find the reserve. Asking takes too long
  // to do for each small one.
  Here.UncheckedBytes += Size;
  if (Here.UncheckedBytes >= BetweenLooks) {
    Here.UncheckedBytes = 0;
    if (Size > Here.Gpu.spare().unreserved())
      repayLoans();
  }
  try {
    Allocate();
  } catch (const Failure &) {
    repayLoans();
    Allocate();
  }
}

void Job::leaveRoomForStacks(DeviceState &Here, const Kernel &Code) {
  // CUDA grows the stacks of all resident threads at the launch, and keeps
  // them.
  if (Code.LocalBytes <= Here.StackBytes)
    return;
  Here.StackBytes = Code.LocalBytes;
  repayLoans();
}

} // namespace cuint
