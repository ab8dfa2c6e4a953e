#include "resume/common/Session.h"

#include "host/StopRequest.h"

namespace cuint {

bool canFastForward(const Session &Run) {
  return Run.State.isReplayable() && Run.State.phase() == Phase::Running &&
         !Run.State.whySuspended() && Run.Calls.hasBegun() && !isRedoing(Run);
}

bool holdsCaller(Session &Run) {
  if (Run.Timing.isAtSavePoint() && !Run.State.isExiting())
    return true;

  if (!pendingStop())
    return Run.Timing.isRequested() && canFastForward(Run) &&
           !Run.Devices.hasBlockingWork();
  // After a stop's signal, the program may act on an interrupted system call,
  // which a rerun would not repeat. So it goes on only if the GPU, or another
  // rank, may be waiting for it.
  return canFastForward(Run) &&
         (!Run.Timing.isStopBlocked() ||
          (Run.Directory.rankCount() == 0 && !Run.Devices.hasBlockingWork()));
}

void reportLoss(const Session &Run, const std::string &Text) {
  if (Run.State.images().areKept())
    return debug("a rerun alone would lose progress: " + Text);
  if (!Run.Settings.Strict)
    return warn(Text);
  Run.Writer.await();
  endStrictJob(Text);
}

void endStrictJob(const std::string &Warning) {
  fatal(ExitStatus::Unprotected,
        "ending the job, as CUINT_STRICT=1 asks, rather than this: " + Warning);
}

ForwardState describeGpus(Session &Run) {
  ForwardState Gpus;
  Gpus.Reached = Run.Calls.position();
  for (const auto &[Name, Content] : Run.Calls.initialValues())
    Gpus.Variables.push_back({Name, Content});
  for (const auto &Each : Run.Devices) {
    const ContextScope Scope(Each->Gpu.context());
    Run.Events.cut(Each->Gpu.side().get(), Gpus.Events);
  }
  return Gpus;
}

void checkBindings(const ForwardState &Saved, const Digest &Bindings) {
  if (Saved.BoundAddresses != Digest{} && Saved.BoundAddresses != Bindings)
    throw Refusal{"it holds addresses that have moved since; run the job under "
                  "'setarch -R', as before"};
}

void restoreGpus(
    Session &Run, const ForwardState &Saved,
    const std::function<void(DeviceState &, const DeviceImage &)> &Load) {
  for (const DeviceImage &Image : Saved.Devices) {
    DeviceState *const Owner = Run.Devices.inSlot(Image.Slot);
    if (!Owner)
      throw Refusal{"the program uses other GPUs"};
    const ContextScope Scope(Owner->Gpu.context());
    check(driver().CtxSynchronize(), "finish the GPU's earlier work");
    Load(*Owner, Image);
    Run.Events.resume(Owner->Gpu.side().get(), Saved.Events);
  }
}

} // namespace cuint
