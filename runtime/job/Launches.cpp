#include "job/Calls.h"

#include "cuda/LoadedObjects.h"
#include "support/Trace.h"

namespace cuint {
namespace {

/// Fills in the digests of Next, too.
ExaminedLaunch describe(const LaunchCall &Request,
                        std::shared_ptr<const Kernel> Owner,
                        const LaunchSite *Site, DeviceState &Here, Call &Next) {
  const Kernel &Code = *Owner;
  Arguments Values =
      examineArguments(Code.Parameters, Request.Arguments, Code.Uses, Here.Gpu);
  const uint64_t Shape =
      digestOfAll(Request.Grid.x, Request.Grid.y, Request.Grid.z,
                  Request.Block.x, Request.Block.y, Request.Block.z,
                  Request.SharedBytes)
          .Low;
  const Digest All =
      digestOf(Values.Digests.data(), Values.Digests.size() * sizeof(Digest));
  StepDetails &Change = Next.Change.emplace(
      plainStep(StepKind::Launch, Shape, digestOf(Code.Name).Low));
  Change.Kernel = Code.Name;
  Change.Call.Code = Code.CodeHash;
  // A library's kernel may have no record, and then padding cannot be told from
  // input.
  (Code.HasRecord ? Change.Call.Content : Change.Hint) = All;
  Next.Inputs = Change.Exact = {All.Low + Code.Identity, All.High};
  Next.Form = {Shape + Request.Attributes, Change.Call.Target};
  return {
      Request,
      std::move(Owner),
      Site,
      std::move(Values),
      Change.Call,
      {Request.Function, Shape ^ Change.Call.Content.Low, blockCount(Request)}};
}

/// Notes what the kernel can reach or leave behind that checkpoints do not
/// hold.
void noteReach(Job &TheJob, DeviceState &Here,
               ExaminedLaunch &Next) CUINT_LOCKED {
  Session &Run = TheJob.session();
  const Kernel &Code = *Next.Code;
  Arguments &Values = Next.Values;
  Run.Devices.pointers().noteLaunch(Code.Uses, Values.HostPointers,
                                    Here.Gpu.reachesHostMemory());
  if ((Code.Uses & UsesStoredPointers) != 0) {
    LowPointers &Low = Run.Devices.lowPointers();
    for (const uint64_t Word : Values.LowPointers)
      Low.note(Word);
    if (Values.Obstacle.empty() &&
        Low.anyReachable(Run.Devices.addresses(), Here.Gpu.reachesHostMemory()))
      Values.Obstacle =
          std::string("it follows pointers in device memory, where a value may "
                      "be the address of host memory") +
          IfLowNumber;
  }
  if ((Code.Uses & UsesPrintf) != 0 && Code.HasRecord)
    Run.Files.noteSkippedOutput();
  if (Run.Unsaved.Reason.empty() &&
      (!Code.HiddenState.empty() || Values.ReachesUnheld))
    TheJob.ways().noteUnsavedState(
        "the kernel " + nameOf(Code) + " may keep state of its own, as " +
        (Code.HiddenState.empty() ? Values.Obstacle : Code.HiddenState));
  if (Code.MayPublishHiddenState && !Run.Unsaved.Publisher)
    Run.Unsaved.Publisher = Next.Code;
}

void noteSecondLauncher(Job &TheJob) CUINT_LOCKED {
  Session &Run = TheJob.session();
  const char *const Reason = "it launches kernels from several threads";
  const Checkpoint *const Saved = Run.Resume.awaited();
  // Launches have no order now, so none can be found again. A mark can.
  if ((!programHasMarks() && !Run.State.images().areKept()) ||
      (Saved && wayOf<RedoState>(*Saved)))
    TheJob.ways().giveUp(
        std::string(Reason) +
        ifMarksWouldHelp(
            "; a mark where they have all been joined would protect it"));
  else
    TheJob.ways().endReplay(Reason);
  Run.Calls.threads().HasManyLaunchers = true;
}

cudaError_t runFree(Job &TheJob, const LaunchCall &Request,
                    bool MayWait) CUINT_LOCKED {
  const cudaError_t Result = TheJob.session().Barrier.forward(Request.Start);
  if (Result == cudaSuccess && MayWait)
    TheJob.addBlockingWork(Request.Stream, Request.Function, true);
  return Result;
}

/// Waits until the GPU is idle. Throws Failure if that could hang.
void awaitIdle(Session &Run, DeviceState &Here) CUINT_LOCKED {
  if (Run.Devices.find(
          [](DeviceState &Each) { return !Each.Blocking.settle(); }))
    throw Failure("earlier work that may be waiting for it (a kernel that is "
                  "left alone, a graph or a host function) is still running");
  if (!Run.Barrier.forward([&] { return Here.Gpu.drain(); }))
    throw Failure("the GPU has faulted");
  if (Run.State.isReplayable())
    return;
  Run.Barrier.pollWhile(
      [&]() CUINT_LOCKED { return Run.Barrier.hasCallsInProgress(); });
  if (!Run.State.isProtected() || Run.Devices.captures() != 0 ||
      !Here.Gpu.drain())
    throw Failure("another thread is using the GPU");
}

/// Runs a launch on an idle GPU to its end, such that only an image can be
/// saved within it. That holds all that the kernel can reach.
cudaError_t superviseForImage(Session &Run, DeviceState &Here,
                              const ExaminedLaunch &Next) CUINT_LOCKED {
  if (const std::string Risk = unseenUseDuringLaunch(); !Risk.empty())
    throw Failure(Risk);
  const CallBarrier::Reservation Alone(Run.Barrier);
  Run.Launches.add(Here, Next, 0, Ownership::Blocking)
      .setAddressFinder(nullptr);
  if (const cudaError_t Result =
          Run.Launches.start(Here, Next.Call, Clock::now()))
    return Result;
  Run.Barrier.pollWhile([&]()
                            CUINT_LOCKED { return Run.Launches.isBusy(Here); });
  Run.Launches.remove(Here);
  return cudaSuccess;
}

/// Returns null if a rerun could go on from the middle of the launch.
const char *whyRerunCannotResume(Session &Run,
                                 const ExaminedLaunch &Next) CUINT_LOCKED {
  if (!Next.Code->HiddenState.empty())
    return Next.Code->HiddenState.c_str();
  if (!Next.Values.Obstacle.empty())
    return Next.Values.Obstacle.c_str();
  return !Run.State.isReplayable() && (Next.Code->Uses & UsesTextures) != 0
             ? "it uses a texture or surface, and a resume cannot skip this "
               "program's launches"
             : nullptr;
}

void noteUnsupervised(Job &TheJob, const Kernel &Code,
                      const char *Reason) CUINT_LOCKED {
  Session &Run = TheJob.session();
  if (Run.Resume.steps().atPosition())
    Run.Resume.startLaunchOver(Reason);
  // Ranks with marks are saved between launches.
  if (!Code.FromLibrary &&
      !(Run.Launcher.IsRank && TheJob.ways().marks().mayBeUsed()))
    TheJob.ways().advisor().reportUninterruptible(Code, Reason);
}

/// Whether to supervise the launch. If not, it runs free.
bool isToBeSupervised(Job &TheJob, const ExaminedLaunch &Next) CUINT_LOCKED {
  Session &Run = TheJob.session();
  const Kernel &Code = *Next.Code;
  const bool IsAwaited = Run.Resume.steps().atPosition();

  const bool HasImages = Run.State.images().areKept() && !IsAwaited;
  if (Code.FromLibrary && !IsAwaited &&
      (!Code.Obstacle.empty() || !(HasImages || Run.State.isReplayable())))
    return false;
  // These hold for each launch, so an exception would take too long.
  if (const char *const Obstacle =
          Next.Call.Obstacle       ? Next.Call.Obstacle
          : !Code.Obstacle.empty() ? Code.Obstacle.c_str()
          : HasImages              ? nullptr
                                   : whyRerunCannotResume(Run, Next)) {
    noteUnsupervised(TheJob, Code, Obstacle);
    return false;
  }
  return !Run.Calls.threads().HasManyLaunchers &&
         (IsAwaited ||
          (!Run.Resume.awaited() && Run.Launches.shouldSupervise(Next)));
}

/// Throws Failure if the launch cannot be protected, before it has begun.
cudaError_t supervise(Job &TheJob, DeviceState &Here,
                      const ExaminedLaunch &Next) CUINT_LOCKED {
  Session &Run = TheJob.session();
  const Kernel &Code = *Next.Code;
  const bool IsAwaited = Run.Resume.steps().atPosition();
  const bool HasImages = Run.State.images().areKept() && !IsAwaited;
  if (const std::string Route =
          Run.State.isReplayable() ? unseenRouteToGpu() : "";
      !Route.empty())
    TheJob.ways().endReplay(Route);
  if ((IsAwaited || !Run.State.isReplayable()) &&
      TheJob.group().messages().mayWriteUnseen())
    throw Failure(
        "MPI has been given memory that kernels reach, for a nonblocking or "
        "one-sided operation, and could write it at any time");
  awaitIdle(Run, Here);
  if (Run.State.isReplayable() && !IsAwaited) {
    const Clock::time_point Began = Clock::now();
    Run.Launches.add(Here, Next, Run.Calls.position().Calls + 1,
                     Ownership::Detached);
    return Run.Launches.start(Here, Next.Call, Began);
  }
  cudaError_t Result = cudaSuccess;
  try {
    if (const char *const Obstacle = whyRerunCannotResume(Run, Next))
      throw Failure(Obstacle);
    if (Code.FromLibrary && !IsAwaited)
      throw Failure(
          "a redo could not tell whether a library's kernel has been rebuilt");
    Result = HasImages && Run.Settings.Way == ResumeWay::Image
                 ? superviseForImage(Run, Here, Next)
                 : TheJob.ways().redo().supervise(Here, Next);
  } catch (const Failure &) {
    if (!HasImages)
      throw;
    Result = superviseForImage(Run, Here, Next);
  }
  TheJob.ways().endLeasesIfBlind();
  return Result;
}

/// Digests the memory that a rerun makes by itself, so that checkpoints can
/// leave out what has not changed.
void takeBaseline(Job &TheJob) CUINT_LOCKED {
  const Traced Span("prepare the first launch");
  DeviceSet &Devices = TheJob.session().Devices;
  for (const auto &Each : Devices)
    if (const ContextScope Scope(Each->Gpu.context());
        !Devices.hasBlockingWork() && Each->Gpu.drain())
      TheJob.ways().forward().snapshotOf(*Each).takeBaseline();
}

cudaError_t perform(Job &TheJob, DeviceState &Here,
                    const ExaminedLaunch &Examined,
                    const Call &Next) CUINT_LOCKED {
  Session &Run = TheJob.session();
  Strategies &Ways = TheJob.ways();
  const Kernel &Code = *Examined.Code;
  if (!Run.State.isProtected())
    return runFree(TheJob, Examined.Call, true);
  // CUDA grows the stacks of all resident threads at the launch, and keeps
  // them.
  if (Code.LocalBytes > Here.StackBytes) {
    Here.StackBytes = Code.LocalBytes;
    Ways.endLeases();
  }
  Ways.advisor().noteWork();
  if (!Run.Calls.hasBegun() && Run.State.isReplayable())
    Ways.orEndReplay([&]() CUINT_LOCKED { takeBaseline(TheJob); });
  Ways.advisor().checkLoss();
  DivergenceChecker &Steps = Run.Resume.steps();
  if (Steps.atPosition())
    Run.Resume.fitsRedo([&] {
      Steps.checkPosition(Next.Change.value_or(StepDetails{}),
                          Examined.Values.Digests);
    });
  if (isToBeSupervised(TheJob, Examined)) {
    const Clock::time_point Began = Clock::now();
    try {
      return supervise(TheJob, Here, Examined);
    } catch (const Failure &Obstacle) {
      Run.Launches.noteRefused(Examined, Clock::now() - Began);
      noteUnsupervised(TheJob, Code, Obstacle.what());
    }
  }
  return runFree(TheJob, Examined.Call, Code.MayWait);
}

} // namespace

cudaError_t launch(Job &TheJob, const LaunchCall &Request,
                   const LaunchSite *Site) {
  Session &Run = TheJob.session();
  if (!isOnlyIn(Run.Calls.threads().Launcher))
    noteSecondLauncher(TheJob);
  if (blockCount(Request) == 0)
    return Run.Barrier.unlocked(Request.Start);
  DeviceState *const Here = TheJob.admit({Request.Stream, {}, true});
  if (!Here)
    return Run.Barrier.forward(Request.Start);
  // Even looking the kernel up could break a capture.
  if (TheJob.isCapturing(Request.Stream))
    return runFree(TheJob, Request, true);
  if (Run.Devices.captures() != 0) {
    warn("launches run unprotected while a stream is being captured");
    return runFree(TheJob, Request, true);
  }
  Call Next{CallKind::Launch, Here->Gpu.slot(), Request.Stream};
  std::optional<ExaminedLaunch> Examined;
  try {
    // After a fault CUDA tells nothing of a kernel, and the launch will fail.
    std::shared_ptr<const Kernel> Code = Run.Kernels.kernel(Request.Function);
    if (!Code->NotSkippable.empty() && Here->Gpu.hasFaulted())
      return runFree(TheJob, Request, false);
    Next.Launch = &Examined.emplace(
        describe(Request, std::move(Code), Site, *Here, Next));
    noteReach(TheJob, *Here, *Examined);
  } catch (const std::runtime_error &Error) {
    TheJob.ways().giveUp(Error.what());
    return runFree(TheJob, Request, true);
  }
  Advisor &Advice = TheJob.ways().advisor();
  if (TheJob.ways().forward().isCatchingUp())
    Advice.noteWork();
  const cudaError_t Result = TheJob.run(Next, [&]() CUINT_LOCKED {
    return Next.EarlierError != 0 ? Run.Barrier.forward(Request.Start)
                                  : perform(TheJob, *Here, *Examined, Next);
  });
  Advice.checkSuspension(MpiHasEnded);
  return Result;
}

} // namespace cuint
