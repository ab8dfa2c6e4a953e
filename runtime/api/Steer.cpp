#include "api/Api.h"

namespace cuint {

extern const bool ProgramSteersKernels;
const bool ProgramSteersKernels = true;

/// Calls Action on each supervised launch that is on a GPU. It does not wait
/// for another thread's redo, whose launch may be the one that is meant.
static void forEachRunning(
    const std::function<void(Session &, InterruptibleLaunch &)> &Action) {
  const OutsideProgram Scope;
  Job *const TheJob = Job::active();
  if (!TheJob)
    return;
  TheJob->enterAtOnce([&]() CUINT_LOCKED {
    Session &Run = TheJob->session();
    Run.Barrier.awaitRunning();
    // The host may have made all the calls that the saved run had.
    TheJob->ways().forward().arriveIfDue(false);
    Run.Launches.forEach([&](InterruptibleLaunch &Launch) {
      if (Launch.isOnGpu())
        Action(Run, Launch);
    });
  });
}

} // namespace cuint

using namespace cuint;

int cuint_cancel_kernel() {
  int Found = 0;
  forEachRunning([&](Session &Run, InterruptibleLaunch &Launch) {
    Run.State.suspend(KernelCancelled);
    Launch.cancel();
    Found = 1;
  });
  return Found;
}

double cuint_progress() {
  double Started = 0;
  double Total = 0;
  forEachRunning([&](Session & /*Run*/, InterruptibleLaunch &Launch) {
    Started +=
        static_cast<double>(Launch.gate().countStarted(Launch.device().Tools));
    Total += static_cast<double>(Launch.description().Progress.Blocks);
  });
  return Total == 0 ? -1 : Started / Total;
}
