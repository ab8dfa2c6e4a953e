// Job's members that decide how a launch runs.
#include "job/Job.h"

#include "cuda/LoadedObjects.h"
#include "resume/redo/Supervisor.h"
#include "support/Raised.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

StepDetails launchEvent(const LaunchCall &Call, const Kernel &Code,
                        const Arguments &Values) {
  StepDetails Result;
  Result.Kernel = Code.Name;
  Result.Call.Kind = StepKind::Launch;
  Result.Call.Size =
      digestOfAll(Call.Grid.x, Call.Grid.y, Call.Grid.z, Call.Block.x,
                  Call.Block.y, Call.Block.z, Call.SharedBytes)
          .Low;
  Result.Call.Target = digestOf(Code.Name).Low;
  Result.Call.Code = Code.CodeHash;
  const Digest All =
      digestOf(Values.Digests.data(), Values.Digests.size() * sizeof(Digest));
  // A library's kernel may have no record, and then padding cannot be told from
  // input.
  (Code.HasRecord ? Result.Call.Content : Result.Hint) = All;
  Result.Exact = {All.Low + Code.Identity, All.High};
  return Result;
}

LaunchPolicy::Candidate candidate(const LaunchCall &Call, const Step &Launch) {
  return {Call.Function, Launch.Size ^ Launch.Content.Low, blockCount(Call)};
}

LaunchProgress progressOf(const LaunchCall &Call, const LaunchSite *Site,
                          const Kernel &Code, const StepDetails &Launch,
                          const Arguments &Values) {
  return {Code.Name,
          Site                ? Site->SourceFile + std::string(":") +
                                    std::to_string(Site->SourceLine)
          : Code.Site.empty() ? "gated by hand"
                              : Code.Site,
          Launch.Call,
          Values.Digests,
          blockCount(Call),
          0};
}

std::string nameOf(const Kernel &Code) {
  return inQuotes(Code.Name) + (Code.HasRecord ? " (" + Code.Site + ")" : "");
}

} // namespace

void Job::logSupervision(const LaunchProgress &Progress, Duration Preparation) {
  report("supervising", Progress.Blocks, Progress.Kernel);
  if (debugging())
    debug("supervising " + inQuotes(Progress.Kernel) + " (" + Progress.Site +
          "), " + std::to_string(Progress.Blocks) + " blocks, after " +
          describeTime(Preparation) + " of preparation");
}

Job::Attempt Job::examine(DeviceState &Here, const LaunchCall &Call,
                          const LaunchSite *Site) {
  const std::shared_ptr<const Kernel> Owner = Symbols.kernel(Call.Function);
  const Kernel &Code = *Owner;
  Attempt Next{
      Call,
      Site,
      Owner,
      Code,
      examineArguments(Code.Parameters, Call.Arguments, Code.Uses, Here.Gpu),
      {}};
  Next.Launch = launchEvent(Call, Code, Next.Values);
  Devices.watch().noteLaunch(Code.Uses, Next.Values.HostPointers,
                             Here.Gpu.reachesHostMemory());
  if ((Code.Uses & UsesStoredPointers) != 0) {
    for (const uint64_t Word : Next.Values.LowPointers)
      Low.note(Word);
    if (Next.Values.Obstacle.empty() &&
        Low.anyReachable(Devices.addresses(), Here.Gpu.reachesHostMemory()))
      Next.Values.Obstacle =
          std::string("it follows pointers in device memory, where a value may "
                      "be the address of host memory") +
          IfLowNumber;
  }
  if ((Code.Uses & UsesPrintf) != 0 && Code.HasRecord &&
      (isClosed() || Code.Obstacle.empty()) && !Code.WarnedOfPrintf) {
    Code.WarnedOfPrintf = true;
    Keep.noteSkippedOutput();
    warnOnce(inQuotes(Code.Name) + " can call printf; a resumed run does not "
                                   "repeat what finished blocks have printed");
  }
  if (Loop.HiddenState.empty() &&
      (!Code.HiddenState.empty() || Next.Values.ReachesUnheld))
    noteHiddenState(
        "of the kernel " + nameOf(Code) + ", " +
        (Code.HiddenState.empty() ? Next.Values.Obstacle : Code.HiddenState));
  if (Code.MayPublishHiddenState && !Publisher)
    Publisher = Owner;
  // The recorded run was closed up to the checkpoint, and this one is checked
  // against it.
  if (Play || !isClosed())
    return Next;
  if (!Code.NotSkippable.empty() || !Next.Values.Obstacle.empty())
    becomeOpen(
        "of the kernel " + nameOf(Code) + ", " +
        (Code.NotSkippable.empty() ? Next.Values.Obstacle : Code.NotSkippable));
  else if (Next.Values.InRegions != Digest{})
    becomeOpen("the kernel " + nameOf(Code) + " reaches pinned host memory");
  else if (const char *Obstacle = Devices.watch().obstacle())
    becomeOpen(Obstacle);
  checkHiddenOrder(Call.Stream, true, false);
  return Next;
}

void Job::countLaunch(DeviceState &Here, const Attempt &Next) {
  const Step &Launch = Next.Launch.Call;
  count(&Here, CallKind::Launch,
        {Launch.Size + Next.Call.Attributes, Launch.Target}, Next.Launch.Exact);
  ++Reached.Launches;
  noteWork();
  updateSaveable();
  if (Keep.whySuspended() == MpiHasEnded && Keep.schedule().hasIntervalPassed())
    Keep.reportLoss(std::string("no more checkpoints are saved: ") +
                    MpiHasEnded);
}

std::unique_ptr<InterruptibleLaunch> Job::flightFor(DeviceState &Here,
                                                    const Attempt &Next) {
  return std::make_unique<InterruptibleLaunch>(
      Here.Gpu, Here.Gate, Next.Call, Next.Code,
      Symbols.gatesOf(Next.Code, Here.Gpu.slot()),
      InterruptedLaunch{Reached.Calls + 1,
                        progressOf(Next.Call, Next.Site, Next.Code, Next.Launch,
                                   Next.Values)});
}

cudaError_t Job::skipLaunch(Hold &Held, DeviceState &Here,
                            const Attempt &Next) {
  const std::vector<InterruptedLaunch> &Saved =
      Keep.rerun().awaited()->Forward.Interrupted;
  const auto Found = std::find_if(Saved.begin(), Saved.end(),
                                  [&](const InterruptedLaunch &Each) {
                                    return Each.Call == Reached.Calls + 1;
                                  });
  if (Found != Saved.end()) {
    Keep.rerun().checkLaunch(Next.Launch, Next.Values.Digests, Found->Progress);
    if (!Next.Code.Obstacle.empty())
      throw Refusal{"the kernel " + nameOf(Next.Code) +
                    " is half done, but is not interruptible in this build: " +
                    Next.Code.Obstacle};
    whileClosed([&] { Here.Flying = flightFor(Here, Next); });
  }
  note(Next.Launch);
  if (const std::optional<cudaError_t> Error = failAgain(Held, Next.Call.Start))
    return *Error;
  keepOrder(Next.Call.Stream);
  countLaunch(Here, Next);
  // The recorded run had no callback outstanding when it supervised a launch.
  arriveIfDue(Found != Saved.end());
  return cudaSuccess;
}

void Job::clearDevice(Hold &Held, DeviceState &Here) {
  if (!std::all_of(Devices.begin(), Devices.end(),
                   [](const auto &Each) { return Each->Pending.settle(); }))
    throw Failure("earlier work that may be waiting for it (a kernel that is "
                  "left alone, a graph or a host function) is still running");
  if (forward(Held, [&] {
        return Here.Gpu.drain() ? cudaSuccess : cudaErrorUnknown;
      }) != cudaSuccess)
    throw Failure("the GPU has faulted");
  if (isClosed())
    return;
  Changed.wait(Held, [&] { return CallsInFlight == 0; });
  if (!Protecting || Captures != 0 || !Here.Gpu.drain())
    throw Failure("another thread is using the GPU");
}

cudaError_t Job::startFlight(DeviceState &Here, const Attempt &Next) {
  const Clock::time_point Began = Clock::now();
  std::unique_ptr<InterruptibleLaunch> Armed = flightFor(Here, Next);
  Armed->arm(Next.Call.Stream);
  const cudaError_t Result = Next.Call.Start();
  if (Result != cudaSuccess)
    return Result;
  Here.Flying = std::move(Armed);
  Here.FlightKind = candidate(Next.Call, Next.Launch.Call);
  try {
    Here.Flying->started(Next.Call.Stream);
    Here.FlightCost = Clock::now() - Began;
    logSupervision(Here.Flying->description().Progress, Here.FlightCost);
  } catch (const Failure &Error) {
    abandonFlight(Here, Error);
  }
  return Result;
}

void Job::abandonFlight(DeviceState &Here, const Failure &Error) {
  if (Here.Gpu.drain())
    fatal(ExitStatus::Failed,
          "cannot go on with " +
              inQuotes(Here.Flying->description().Progress.Kernel) + ": " +
              Error.what());
  // A fault is the program's to find, at its next call.
  Faulted = true;
  Keep.keepAtExit();
  Here.Flying.reset();
}

bool Job::land(DeviceState &Here) {
  const Clock::time_point Began = Clock::now();
  try {
    if (!Here.Flying->isComplete(Here.Tools))
      return false;
  } catch (const Failure &Error) {
    abandonFlight(Here, Error);
    return true;
  }
  const std::optional<Duration> Work = Here.Flying->work();
  Here.Flying.reset();
  if (Work)
    Policy.measured(Here.FlightKind, *Work,
                    Here.FlightCost + (Clock::now() - Began));
  return true;
}

cudaError_t Job::superviseRedo(DeviceState &Here, const Attempt &Next) {
  const Kernel &Code = Next.Code;
  if (Messages.mayWriteUnseen())
    throw Failure("MPI has been given memory that kernels reach, for a "
                  "nonblocking or one-sided operation, and could write it at "
                  "any time");
  if (const std::string Risk = unseenUseDuringLaunch(); !Risk.empty())
    throw Failure(Risk);
  // The driver does not know the addresses of the device heap, so no search of
  // memory could rule them out.
  if ((Code.Uses & UsesStoredPointers) != 0)
    if (const auto Source = Publisher || !Loop.UsesGraphs
                                ? Publisher
                                : Symbols.findOwn([](const Kernel &Each) {
                                    return Each.MayPublishHiddenState;
                                  }))
      throw Failure(
          "it follows pointers in memory, and the kernel " + nameOf(*Source) +
          (Publisher ? "" : ", which a graph may run,") +
          " may have put one there that leads out of the checkpoint: " +
          Source->HiddenState);

  const Raised Busy(Supervising);
  const Clock::time_point Began = Clock::now();
  RedoState Description;
  Description.Progress =
      progressOf(Next.Call, Next.Site, Code, Next.Launch, Next.Values);
  Description.RegionArguments = Next.Values.InRegions;
  Supervisor Launch(
      Next.Call, Code, Symbols.gatesOf(Code, Here.Gpu.slot()), Description,
      LaunchDelta(Here.Gpu, Here.Tools,
                  {(Code.Uses & UsesStoredPointers) != 0,
                   (Code.Uses & UsesPointerDistances) != 0,
                   Next.Values.HostPointers,
                   Code.ReachesRegions || Next.Values.InRegions != Digest{},
                   !Loop.HiddenState.empty() || !unseenStateOnGpu().empty(),
                   Next.Values.UnknownWords},
                  Keep.hasBase()),
      Here.Gate, Keep, Board);
  if (Keep.rerun().atPosition())
    Launch.resume();
  logSupervision(Description.Progress, Clock::now() - Began);
  const cudaError_t Result = Launch.run(
      Requests,
      Loop.IsServing ? std::optional(MarkAhead{Began - Loop.LastTaken,
                                               Loop.Pace.patience()})
                     : std::nullopt,
      Reached.Launches);
  repayIfBlind();
  if (Launch.pausedTime() != Duration::zero())
    discountPause(Launch.pausedTime());
  const Duration Taken = Clock::now() - Began - Launch.pausedTime();
  LongestLaunch = std::max(LongestLaunch, Taken);
  // A launch that failed, or was mostly done before, says little of the next.
  if (Launch.work() != Duration::zero() && Launch.ranWhole())
    Policy.measured(candidate(Next.Call, Next.Launch.Call), Launch.work(),
                    Taken - Launch.work());
  return Result;
}

std::optional<cudaError_t> Job::trySupervising(Hold &Held, DeviceState &Here,
                                               const Attempt &Next) {
  const Kernel &Code = Next.Code;
  // Too many launches are Thrust's to throw for each.
  if (Code.FromToolkit && !Keep.rerun().atPosition())
    return std::nullopt;
  if (Next.Call.Obstacle || !Code.Obstacle.empty() ||
      !Next.Values.Obstacle.empty())
    throw Failure(Next.Call.Obstacle      ? Next.Call.Obstacle
                  : Code.Obstacle.empty() ? Next.Values.Obstacle
                                          : Code.Obstacle);
  if (HasManyLaunchers)
    return std::nullopt;
  const bool AtPosition = Keep.rerun().atPosition();
  const auto RequireNoTextures = [&] {
    if (!isClosed() && (Code.Uses & UsesTextures) != 0)
      throw Failure("it uses a texture or surface, and a resume cannot skip "
                    "this program's launches");
  };
  RequireNoTextures();
  if (!AtPosition &&
      (Keep.rerun().awaited() ||
       !Policy.shouldSupervise(candidate(Next.Call, Next.Launch.Call),
                               Next.Values.Digests,
                               std::exchange(HasWaited, false), Clock::now())))
    return std::nullopt;
  checkStopHandlers();
  if (const std::string Route = isClosed() ? unseenRouteToGpu() : "";
      !Route.empty())
    becomeOpen(Route);
  clearDevice(Held, Here);
  RequireNoTextures();
  return isClosed() && !AtPosition ? startFlight(Here, Next)
                                   : superviseRedo(Here, Next);
}

void Job::noteSecondLauncher() {
  const char *const Reason = "it launches kernels from several threads";
  const Checkpoint *const Saved = Keep.rerun().awaited();
  // Launches have no order now, so none can be found again. A mark can.
  if (!programHasMarks() || (Saved && Saved->Resumes == Way::Redo))
    giveUp(std::string(Reason) +
           ifMarksWouldHelp(
               "; a mark where they have all been joined would protect it"));
  else
    refusing([&] { becomeOpen(Reason); });
  HasManyLaunchers = true;
}

cudaError_t Job::launch(const LaunchCall &Call, const LaunchSite *Site) {
  if (const Hold Held(Lock);
      !isOnly(std::this_thread::get_id(), LaunchingThread))
    noteSecondLauncher();
  if (blockCount(Call) == 0)
    return Call.Start();
  return inSequence(
      {Call.Stream, {}, true}, Call.Start, [&](Hold &Held, DeviceState &Here) {
        const auto RunFree = [&](bool MayWait) {
          const cudaError_t Result = forward(Held, Call.Start);
          if (Result == cudaSuccess && MayWait)
            addWaiter(Call.Stream, Call.Function, true);
          return Result;
        };
        if (Captures != 0 || isCapturing(Call.Stream)) {
          // Even looking the kernel up could break the capture.
          if (!isCapturing(Call.Stream))
            warnOnce(
                "launches run unprotected while a stream is being captured");
          return RunFree(true);
        }
        std::optional<Attempt> Next;
        try {
          // After a fault CUDA tells nothing of a kernel, and the launch will
          // fail.
          if (!Symbols.kernel(Call.Function)->NotSkippable.empty() &&
              Here.Gpu.hasFaulted())
            return RunFree(false);
          Next.emplace(examine(Here, Call, Site));
        } catch (const std::runtime_error &Error) {
          giveUp(Error.what());
        }
        if (!Next || !Protecting)
          return RunFree(true);
        if (Play)
          return skipLaunch(Held, Here, *Next);
        leaveRoomForStacks(Here, Next->Code);
        if (!hasBegun())
          prepareFirstLaunch();
        checkLoss();
        if (Keep.rerun().atPosition())
          Keep.fitsRedo([&] {
            Keep.rerun().checkPosition(Next->Launch, Next->Values.Digests);
          });

        std::optional<cudaError_t> Result;
        try {
          Result = trySupervising(Held, Here, *Next);
        } catch (const Failure &Obstacle) {
          if (Keep.rerun().atPosition())
            Keep.startLaunchOver(Obstacle.what());
          reportUnprotected(nameOf(Next->Code) +
                            " runs unprotected: " + Obstacle.what());
        }
        note(Next->Launch);
        const bool IsFree = !Result;
        if (IsFree)
          Result = RunFree(Next->Code.MayWait);
        if (*Result != cudaSuccess)
          return failed(*Result);
        countLaunch(Here, *Next);
        if (IsFree)
          whileClosed([&] {
            Here.Pace.queued(Call.Stream, Policy.expected(candidate(
                                              Call, Next->Launch.Call)));
          });
        return cudaSuccess;
      });
}

void Job::prepareFirstLaunch() {
  const Traced Scope("prepare the first launch");
  noteWork();
  // Without a baseline, checkpoints hold more.
  whileClosed([&] {
    for (const auto &Each : Devices)
      if (const ContextScope Scope(Each->Gpu.context());
          !Devices.hasBlockingWork() && Each->Gpu.drain())
        Each->Memory.takeBaseline();
  });
}

} // namespace cuint
