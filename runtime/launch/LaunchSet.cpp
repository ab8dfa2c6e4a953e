#include "launch/LaunchSet.h"

#include "support/Report.h"
#include "support/Trace.h"

#include <utility>

namespace cuint {

using Stage = InterruptibleLaunch::Stage;

void logSupervision(const LaunchProgress &Progress, Duration Preparation) {
  report("supervising " + std::to_string(Progress.Blocks) + " " +
         Progress.Kernel);
  if (debugging())
    debug("supervising " + inQuotes(Progress.Kernel) + " (" + Progress.Site +
          "), " + std::to_string(Progress.Blocks) + " blocks, after " +
          describeTime(Preparation) + " of preparation");
}

void LaunchSet::addDevice(DeviceState &Added) {
  Slots[Added.Gpu.slot()].reset(
      new Slot{GateControl(Added.Gpu), QueueThrottle(Latency)});
}

bool LaunchSet::shouldSupervise(const ExaminedLaunch &Next) {
  return Policy.shouldSupervise(Next.Kind, Next.Values.Digests,
                                std::exchange(HasWaited, false), Clock::now());
}

void LaunchSet::noteQueued(DeviceState &Here, CUstream Stream,
                           const ExaminedLaunch *Launch) {
  throttle(Here).queued(Stream,
                        Launch ? Policy.expected(Launch->Kind) : Duration());
}

InterruptibleLaunch &LaunchSet::add(DeviceState &Here,
                                    const ExaminedLaunch &Next, uint64_t Number,
                                    Ownership Kind) {
  Slot &Place = slotOf(Here);
  Place.Owner = Kind;
  Place.Kind = Next.Kind;
  return Place.Launch.emplace(Here, Place.Gate, Next,
                              Kernels.gatesOf(*Next.Code, Here.Gpu.slot()),
                              Number);
}

cudaError_t LaunchSet::start(DeviceState &Here, const LaunchCall &Call,
                             Clock::time_point Began) {
  try {
    on(&Here)->arm(Call.Stream);
  } catch (const Failure &) {
    remove(Here);
    throw;
  }
  if (const cudaError_t Result = Call.Start()) {
    remove(Here);
    return Result;
  }
  attempt(Here, [&](InterruptibleLaunch &Launch) {
    Launch.noteStart(Call.Stream);
    slotOf(Here).Overhead = Clock::now() - Began;
    logSupervision(Launch.description().Progress, slotOf(Here).Overhead);
  });
  return cudaSuccess;
}

void LaunchSet::remove(DeviceState &Here) {
  const Clock::time_point Began = Clock::now();
  const ContextScope Scope(Here.Gpu.context());
  Slot &Place = slotOf(Here);
  const std::optional<Duration> Work =
      Place.Launch && Place.Launch->stage() == Stage::Finished
          ? Place.Launch->work()
          : std::nullopt;
  Place.Launch.reset();
  if (Work)
    Policy.measured(Place.Kind, *Work, Place.Overhead + (Clock::now() - Began));
}

InterruptibleLaunch *LaunchSet::on(DeviceState *Which) {
  if (!Which)
    return nullptr;
  std::optional<InterruptibleLaunch> &Launch = slotOf(*Which).Launch;
  return Launch ? &*Launch : nullptr;
}

void LaunchSet::attempt(
    DeviceState &Here,
    const std::function<void(InterruptibleLaunch &)> &Action) {
  InterruptibleLaunch *const Launch = on(&Here);
  if (!Launch)
    return;
  const ContextScope Scope(Here.Gpu.context());
  try {
    Action(*Launch);
  } catch (const Failure &Error) {
    if (Here.Gpu.drain())
      fatal(ExitStatus::Failed,
            "cannot go on with " +
                inQuotes(Launch->description().Progress.Kernel) + ": " +
                Error.what());
    Devices.noteFault();
    slotOf(Here).Launch.reset();
  }
}

void LaunchSet::forEach(
    const std::function<void(InterruptibleLaunch &)> &Action) {
  for (const auto &Each : Devices)
    attempt(*Each, Action);
}

bool LaunchSet::isBusy(DeviceState &Here) {
  if (on(&Here) && on(&Here)->stage() == Stage::Running &&
      !on(&Here)->isOnGpu())
    attempt(Here, &InterruptibleLaunch::endRound);
  const InterruptibleLaunch *const Launch = on(&Here);
  if (!Launch || Launch->stage() != Stage::Finished)
    return Launch != nullptr;
  if (slotOf(Here).Owner == Ownership::Detached)
    remove(Here);
  return false;
}

bool LaunchSet::attend() {
  bool AnyRuns = false;
  forEach([&](InterruptibleLaunch &Launch) {
    if (!Launch.isOnGpu())
      return;
    Launch.gate().attend(Launch.device().Tools);
    AnyRuns = true;
  });
  return AnyRuns;
}

std::optional<Clock::time_point>
LaunchSet::drain(const std::function<void()> &Meanwhile) {
  const Traced Scope("drain");
  for (;;) {
    // A launch that can be saved stays as it is while others go on.
    std::vector<DeviceState *> Interrupted;
    forEach([&](InterruptibleLaunch &Launch) {
      if (Launch.stage() != Stage::Running)
        return;
      Launch.interrupt();
      Interrupted.push_back(&Launch.device());
    });
    for (; attend(); std::this_thread::yield())
      Meanwhile();
    const bool IsSound = Devices.drain();
    const Clock::time_point Idle = Clock::now();
    bool GoesOn = false;
    for (DeviceState *Each : Interrupted)
      if (isBusy(*Each) && IsSound)
        attempt(*Each, [&](InterruptibleLaunch &Launch) {
          if (!Launch.mustGoOn())
            return;
          Launch.relaunch(true);
          GoesOn = true;
        });
    if (!GoesOn)
      return IsSound ? std::optional(Idle) : std::nullopt;
  }
}

void LaunchSet::relaunch() {
  forEach([](InterruptibleLaunch &Launch) {
    if (Launch.stage() == Stage::Resting)
      Launch.relaunch();
  });
}

} // namespace cuint
