#include "job/Job.h"

#include "cuda/LoadedObjects.h"
#include "cuda/Real.h"
#include "host/Signals.h"
#include "resume/image/ImageStart.h"
#include "store/BounceBuffers.h"
#include "store/RankStores.h"

#include <filesystem>
#include <utility>

namespace cuint {

Job::Job(const Options &Settings, bool SeesMpiInit)
    : Run{Settings, {SeesMpiInit, launchersRank()}} {
  placeBounceBuffers(Arena::HostCorner);
  if (!Run.Directory.isSet() || Settings.Resume == ResumeMode::Never)
    return;
  const std::optional<uint64_t> Rank = Run.Launcher.Number;
  if (!(Rank && Run.Resume.peek(Store(visitDirectory(
                    rankDirectory(Run.Directory.root(), *Rank))))) &&
      Run.Directory.hasCheckpoint())
    Run.Resume.peek(Run.Directory.store());
}

void Job::takeImage() {
  try {
    takeImageIfItFits(Run);
  } catch (const Refusal &Why) {
    End.refuse(Why);
  }
}

void Job::prepareFiles(bool GuardsOutput) {
  const CommandClaim &Owner = Run.Directory.owner();
  if (Owner.isDuplicate())
    return;
  const Options &Settings = Run.Settings;
  std::error_code Ignored;
  FileSettings Chosen;
  Chosen.Place = {historyDirectoryIn(Run.Directory.root()),
                  std::filesystem::current_path(Ignored), Settings.FilesLimit};
  Chosen.RollsBack = Settings.RollsBackFiles && !GuardsOutput;
  Chosen.TranscriptName = Run.Launcher.IsRank && Run.Launcher.Number
                              ? "output-" + std::to_string(*Run.Launcher.Number)
                          : Owner.isFirst() ? "output"
                                            : "";
  Chosen.PrintsOnlyNew = Settings.PrintsOnlyNew;
  Chosen.HasMarks = programHasMarks();
  Chosen.IsRank = Run.Launcher.IsRank;
  Chosen.IsFirst = Owner.isFirst();
  Chosen.IsResuming =
      Run.Directory.hasCheckpoint() && Settings.Resume != ResumeMode::Never;
  Chosen.IsForced = Settings.Resume == ResumeMode::Force ||
                    Settings.Resume == ResumeMode::Never;
  if (GuardsOutput && Chosen.IsResuming && Settings.RollsBackFiles)
    info("the program calls cuint_is_catching_up, so its files are left as "
         "they are");
  try {
    Run.Files.begin(std::move(Chosen));
  } catch (const Refusal &Why) {
    fatal(ExitStatus::Refused,
          "cannot put the job's files back for a new attempt: " + Why.Reason +
              ". Its checkpoint is kept. To go on with the files as they are, "
              "set CUINT_FILES=0" +
              (Why.CanForce
                   ? "; to put back what can be, set CUINT_RESUME=force"
                   : ""));
  }
}

void Job::start() {
  Run.Directory.owner().admitOthers();
  Server.start();
  const auto Coordinate = [this] {
    try {
      for (receiveStopSignals();; Loop.handOver())
        End.stop(Loop.run());
    } catch (const std::exception &Error) {
      fatal(ExitStatus::Failed, Error.what());
    }
  };
  if (!startThread("cuint-watch", Coordinate))
    fatal(ExitStatus::Failed, "cannot start the thread that saves the job");
}

void Job::standAside(const std::string &Reason) {
  if (Run.Directory.claim() != CheckpointDirectory::Claim::NotYet)
    return;
  if (Run.Directory.hasCheckpoint() && Run.Settings.Resume != ResumeMode::Never)
    throw Refusal{Reason};
  Ways.loseImages(Reason, true);
  Run.Directory.decline();
  Run.Resume.takeUp(std::nullopt);
}

void Job::load(DeviceState *First) {
  if (!Run.Directory.tryClaim()) {
    // Ranks that have yet to find each other may be sharing the directory.
    const bool IsRank = Run.Launcher.Number.has_value();
    if (!IsRank || !Run.Launcher.IsRank || Group.hasSeenInit() ||
        Run.Directory.hasCheckpoint())
      fatal(ExitStatus::Refused,
            Run.Directory.whyTaken() +
                (IsRank ? ". Ranks can share one only if the C or C++ code "
                          "that has the runtime calls MPI_Init first"
                        : ""));
    standAside(Run.Directory.whyTaken());
    return Ways.giveUp(NotJoined);
  }
  Server.open();
  Run.Resume.beginLoading();
  try {
    std::optional<Generation> Newest;
    if (Run.Settings.Resume != ResumeMode::Never)
      Newest = Run.Directory.store().loadNewest(
          [&](const Generation &From, BlobTaker &Take) {
            return First ? First->Tools.loader().preload(From, Take) : 0;
          });
    if (!Newest && Run.Settings.Resume == ResumeMode::Must)
      throw Failure("it has just been removed");
    Run.Resume.takeUp(std::move(Newest));
  } catch (const Failure &Error) {
    throw Refusal{Error.what()};
  }
}

void Job::open(DeviceState *First) {
  if (std::exchange(IsOpen, true))
    return;
  if (const std::string Route = unseenRouteToGpu(); !Route.empty())
    Ways.endReplay(Route);
  if (Run.Directory.claim() == CheckpointDirectory::Claim::NotYet)
    load(First);
  if (First && !Run.Resume.awaited())
    First->Tools.loader().release();
  // A set-up can be compared only with one that was recorded in the same way.
  constexpr const char *OnlyImages = "CUINT_WAY=image is set";
  if (const Checkpoint *const Saved = Run.Resume.awaited();
      Saved ? Saved->Mark && Saved->Mark->WhyNotReplayable == OnlyImages
            : Run.Settings.Way == ResumeWay::Image &&
                  Run.State.images().areKept())
    Ways.endReplay(OnlyImages);
  Ways.begin();
}

void Job::startMpi(const std::function<bool()> &Initialise) {
  bool HasThreads = false;
  RankDiscovery Present(Run.Directory.root(), Run.Launcher.Number);
  attributeToMpi([&] {
    // The files of MPI's session are not the job's.
    const Unwatched Scope;
    HasThreads = Initialise();
  });
  if (const char *Reason =
          Group.join(Present, HasThreads, [this] { Server.open(); })) {
    standAside(Reason);
    Ways.giveUp(Reason);
  }
}

DeviceState &Job::addDevice() {
  if (Run.Devices.size() != 0 && !Run.State.isReplayable())
    throw Failure("it uses a second GPU, and " + Run.State.whyNotReplayable());
  beginExitBeforeCuda();
  driver();
  HasStartedCuda = true;
  DeviceState &Added = Run.Devices.add(Run.Settings.SpareLimit);
  try {
    try {
      Ways.image().addDevice(Added);
    } catch (const Failure &Error) {
      Ways.loseImages(Error.what(), true);
    }
    Run.Launches.addDevice(Added);
    Ways.forward().addDevice(Added);
  } catch (const Failure &) {
    removeDevice(Added);
    throw;
  }
  return Added;
}

void Job::removeDevice(DeviceState &Gone) {
  const ContextScope Scope(Gone.Gpu.context());
  Run.Events.forget(Gone.Gpu.context());
  Run.Kernels.forgetDevice(Gone.Gpu.slot());
  Ways.forward().removeDevice(Gone);
  Run.Launches.removeDevice(Gone);
  Run.Devices.remove(Gone);
}

// Sets the GPU up at its first use.
DeviceState *Job::currentDevice() {
  if (!Run.State.isProtected())
    return nullptr;
  try {
    if (DeviceState *const Known = Run.Devices.current())
      return Known;
    // A new thread has no context until its first call. If this one fails, so
    // will the program's own, with the same error.
    if (Run.Devices.captures() != 0 || real::cudaFree(nullptr) != cudaSuccess)
      return nullptr;
    if (DeviceState *const Known = Run.Devices.current())
      return Known;
    DeviceState &Added = addDevice();
    open(&Added);
    return &Added;
  } catch (const std::runtime_error &Error) {
    open();
    if (Ways.forward().isCatchingUp())
      throw Refusal{Error.what()};
    Ways.giveUp(Error.what());
    return nullptr;
  }
}

bool Job::isBusy(DeviceState *Which) {
  if (!Run.Launches.on(Which))
    return false;
  Ways.forward().arriveIfDue(true);
  if (const InterruptibleLaunch *Launch = Run.Launches.on(Which);
      Launch && Launch->stage() == InterruptibleLaunch::Stage::Prepared)
    throw Refusal{"the program waits for " +
                  inQuotes(Launch->description().Progress.Kernel) +
                  " earlier than it did before"};
  return Run.Launches.isBusy(*Which);
}

bool Job::isAnyBusy() {
  return Run.Devices.find([&](DeviceState &Each) CUINT_LOCKED {
    return isBusy(&Each);
  }) != nullptr;
}

void Job::awaitLaunches(bool OnAll) {
  Run.Barrier.pollWhile([&]() CUINT_LOCKED {
    return OnAll ? isAnyBusy() : isBusy(Run.Devices.current());
  });
}

DeviceState *Job::admit(const Uses &Needed) {
  DeviceSet &Devices = Run.Devices;
  DeviceState *Here = nullptr;
  Run.Barrier.pollWhile([&]() CUINT_LOCKED {
    Ways.forward().arriveIfDue(true);
    if (Here = currentDevice(); !Here)
      return isAnyBusy();
    return isBusy(Here) ||
           (Devices.size() > 1 &&
            ((Needed.Stream && isBusy(Devices.of(Needed.Stream))) ||
             isBusy(Devices.holding(Needed.Memory[0])) ||
             isBusy(Devices.holding(Needed.Memory[1])))) ||
           (Needed.Queues && Ways.forward().recorder() &&
            Run.Launches.throttle(*Here).isAhead(Devices.hasBlockingWork()));
  });
  if (!Here)
    return nullptr;
  try {
    if (Devices.captures() == 0 &&
        Run.Kernels.resolve(Here->Gpu.slot(), Devices.addresses()) &&
        Run.State.isReplayable())
      Ways.orEndReplay(
          [&]() CUINT_LOCKED { Ways.forward().noteInitialValues(*Here); });
  } catch (const std::runtime_error &Error) {
    Ways.giveUp(Error.what());
  }
  claimSequence();
  return Run.State.isProtected() ? Here : nullptr;
}

void Job::claimSequence() {
  // Two threads' calls may come in any order. But one thread may set up, and
  // then leave the work to another.
  if (Run.State.isReplayable() && !Run.Inputs.isOwner()) {
    if (std::exchange(Run.Calls.threads().HasHandedOver, true) ||
        Run.Barrier.hasCallsInProgress())
      return Ways.endReplay("several of its threads use the GPU");
    if (Run.Inputs.handOverToThisThread())
      warn("the thread that uses the GPU read the date, free memory or "
           "std::random_device before its first GPU call, which is not "
           "journaled; if its inputs depend on that, a rerun is refused");
    for (const auto &Each : Run.Devices)
      Run.Launches.throttle(*Each).forget(cudaStreamPerThread);
  }
  if (Recorder *const Record = Ways.forward().recorder())
    Ways.orEndReplay([&] {
      Record->harvest();
      Record->requireRoom(0);
    });
}

void Job::endReplay(const std::string &Reason) {
  awaitLaunches(true);
  Ways.endReplay(Reason);
}

void Job::noteLoadedLibrary() {
  if (const std::string Route =
          Run.State.isReplayable() ? unseenRouteToGpu() : "";
      !Route.empty())
    endReplay(Route);
  Ways.endLeasesIfBlind();
}

bool Job::isCapturing(CUstream Stream) const {
  CUstreamCaptureStatus Status = CU_STREAM_CAPTURE_STATUS_NONE;
  return !Run.State.isReplayable() &&
         (driver().StreamIsCapturing(Stream, &Status) != CUDA_SUCCESS ||
          Status != CU_STREAM_CAPTURE_STATUS_NONE);
}

void Job::addBlockingWork(CUstream Stream, const void *Source, bool IsKernel) {
  try {
    if (!isCapturing(Stream))
      Run.Devices.addBlockingWork(Stream, Source, IsKernel);
  } catch (const NotReplayable &Why) {
    Ways.endReplay(Why.what());
  } catch (const Failure &Error) {
    Ways.giveUp(Error.what());
  }
}

cudaError_t Job::reset(const RealCall &Real) {
  awaitLaunches(true);
  Ways.forward().arriveIfDue(true);
  int Ordinal = -1;
  if ((Run.Devices.size() != 0 || Memory.hasRegions()) &&
      cudaGetDevice(&Ordinal) == cudaSuccess)
    Memory.dropRegionsOf(Ordinal);
  DeviceState *const Gone = Run.Devices.withOrdinal(Ordinal);
  if (!Gone)
    return Real();
  claimSequence();
  Ways.endLeases();
  // The arena would outlive the reset, and must not go while it is in use.
  if (!Gone->Gpu.drain())
    Ways.endReplay("it goes on after a fault on the GPU");
  if (Recorder *const Record = Ways.forward().recorder())
    Ways.orEndReplay([&] {
      Record->collectShadows();
      Record->harvest();
    });
  Ways.marks().noteUnrepeatable("it has reset a device since its first mark");
  Call Next{CallKind::Reset, Gone->Gpu.slot()};
  Next.Change = plainStep(StepKind::Reset);
  return run(Next, [&]() CUINT_LOCKED {
    removeDevice(*Gone);
    return Real();
  });
}

} // namespace cuint
