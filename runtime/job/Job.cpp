// Job's members that keep the sequence of calls.
#include "job/Job.h"

#include "cuda/LoadedObjects.h"
#include "cuda/Real.h"
#include "intercept/Mpi.h"
#include "store/BounceBuffers.h"
#include "support/Report.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

/// Makes the context current, as the program's own call is about to. If that
/// fails, so will that call, with the same error.
bool startCuda() { return real::cudaFree(nullptr) == cudaSuccess; }

constexpr const char *MarkTheLoop =
    ". To keep all of it, mark the main loop with cuint_state and cuint_mark";

} // namespace

Refusal Job::openUnlikeBefore(const std::string &Reason) {
  return {"the program differs from the run that was saved, in that " + Reason};
}

const char *Job::ifMarksWouldHelp(const char *Advice) {
  return programHasMarks() || !libraryThatJoinsProcesses().empty() ? ""
                                                                   : Advice;
}

bool Job::isOnly(std::thread::id Caller, std::thread::id &First) {
  if (First == std::thread::id())
    First = Caller;
  return First == Caller;
}

Job::Job(const Options &Settings)
    : Keep(Settings,
           {[this](const std::string &Directory) { Reception.open(Directory); },
            [this](bool HasSaved, const std::string &Text) {
              Reception.close(HasSaved, Text);
              if (IsParting)
                Team->part();
            }}),
      Policy(Settings.Latency, Clock::now()), Devices(Keep.options()) {
  placeBounceBuffers(Arena::HostCorner);
  if (Keep.isKeeping())
    Reception.start();
}

void Job::withRegistry(const std::function<void(KernelRegistry &)> &Change) {
  const Hold Held(Lock);
  Change(Symbols);
}

void Job::updateSaveable() {
  Saveable = isClosed() && hasBegun() && !Keep.rerun().awaited() &&
             !Keep.whySuspended() && !Exiting;
  if (!Saveable)
    Changed.notify_all();
}

void Job::becomeOpen(const std::string &Reason) {
  if (!isClosed())
    return;
  arriveIfDue(true);
  if (Play)
    throw openUnlikeBefore(Reason);
  WhyNotReplayable = Reason;
  OpenedAt = Clock::now();
  LaunchesWhileClosed = Reached.Launches;
  Record.reset();
  Keep.journal().abandon(Tape::Answers);
  updateSaveable();
  if (Devices.size() > 1)
    giveUp("it uses a second GPU, and " + Reason);
  repayIfBlind();
  noteOpenForMarks();
  if (HasWorked)
    reportOpen();
}

void Job::reportOpen() {
  if (isClosed() || !Protecting || std::exchange(ReportedOpen, true))
    return;
  if (mayUseMarks()) {
    // A stop in the set-up is no sign of trouble.
    if (Loop.Count != 0)
      Keep.noteOpen("");
    info("checkpoints fall at marks and within long launches: " +
         WhyNotReplayable);
    return;
  }
  const char *const Advice = ifMarksWouldHelp(MarkTheLoop);
  Keep.noteOpen(
      ifMarksWouldHelp("; mark its main loop with cuint_state and cuint_mark"));
  if (!Symbols.hasKernels())
    Keep.reportLoss("no progress is kept: the program has no kernel of its "
                    "own, and " +
                    WhyNotReplayable + Advice);
  else
    warn("a resume cannot skip this program's launches from here on: " +
         WhyNotReplayable +
         ". Only a launch that is interrupted keeps its progress, and the "
         "GPU work before it runs again" +
         Advice);
}

void Job::noteWork() {
  if (HasWorked.exchange(true))
    return;
  WorkBegan = Clock::now();
  report("working");
  checkStopMask();
  reportOpen();
}

void Job::checkLoss() {
  using namespace std::chrono_literals;
  constexpr uint64_t ManyLaunches = 100;
  if (const char *Reason = Keep.whySuspended();
      Reason == KernelCancelled && Keep.isKeeping() && !mayUseMarks() &&
      (Keep.schedule().isCalledFor() || Keep.schedule().hasIntervalPassed()))
    Keep.reportLoss(std::string("no more checkpoints are saved: ") + Reason);
  if (isClosed() || !Protecting || !HasWorked || ReportedLoss)
    return;
  if (mayUseMarks()) {
    // Not even a strict job is ended for this, since it may be nearly done.
    if ((Loop.Count != 0 || Reached.Launches >= ManyLaunches) &&
        timeSinceMark() > Loop.Pace.patience()) {
      Keep.noteOpen("");
      warnOnce("marks are not coming, and without them only a long launch "
               "keeps its progress; a stop now would lose all work since the "
               "last checkpoint");
    }
    return;
  }
  if (Keep.hasBase())
    return;
  const Duration Lost = Clock::now() -
                        std::max({WorkBegan, OpenedAt, ContinuedAt}) -
                        LongestLaunch;
  const uint64_t Launches = Reached.Launches - LaunchesWhileClosed;
  if (Launches < ManyLaunches &&
      Lost < std::clamp<Duration>(Keep.schedule().interval().value_or(10s), 2s,
                                  10s))
    return;
  ReportedLoss = true;
  Keep.reportLoss(
      "this job is not keeping its progress: a resume would repeat " +
      describeLaunches(Launches) + " and " + describeTime(Lost) +
      " of work so far" + ifMarksWouldHelp(MarkTheLoop));
}

void Job::reportUnprotected(const std::string &Text) {
  // Otherwise checkpoints fall between such launches.
  if (isClosed() || mayUseMarks())
    warnOnce(Text);
  else
    Keep.reportLoss(Text);
}

void Job::turnOpen(const std::string &Reason) {
  Hold Held(Lock);
  refusing([&] {
    waitWhile(Held, [&] { return anyFlying(); });
    becomeOpen(Reason);
  });
}

void Job::giveUp(const std::string &Reason) {
  const Hold Held(Lock);
  if (!std::exchange(Protecting, false))
    return;
  refusing([&] { becomeOpen(Reason); });
  repayIfBlind();
  if ((Keep.options().Resume == ResumeMode::Must && Keep.rerun().awaited()) ||
      Keep.rerun().awaitsJump())
    Keep.refuse({Reason});
  Loop.IsServing = false;
  Keep.noteOpen("");
  Keep.reportLoss("the program runs unprotected from here on: " + Reason);
}

void Job::noteLoadedLibrary() {
  Hold Held(Lock);
  const std::string Route = isClosed() ? unseenRouteToGpu() : "";
  repayIfBlind();
  Held.unlock();
  if (!Route.empty())
    turnOpen(Route);
}

void Job::openStore(DeviceState *First) {
  if (std::exchange(HasOpenedStore, true))
    return;
  if (const std::string Route = unseenRouteToGpu(); !Route.empty())
    becomeOpen(Route);
  const auto Preload = [&](const Generation &From, BlobTaker &Take) {
    return First ? First->Tools.loader().preload(From, Take) : 0;
  };
  if (!Keep.open(Preload, !Team && willSeeMpiInit() && launchersRank()))
    giveUp(NotJoined);
  const Checkpoint *const Saved = Keep.rerun().awaited();
  if (First && !Saved)
    First->Tools.loader().release();
  if (Saved && Saved->Mark && !programHasMarks())
    throw Refusal{"it is at a mark, and the program has none"};
  if (!Symbols.hasKernels())
    reportOpen();
  if (!Saved || Saved->Resumes == Way::Redo || Saved->Mark) {
    if (isClosed())
      Record = std::make_unique<Recorder>(Keep.journal(),
                                          Keep.options().JournalLimit,
                                          Devices.watch(), Digest{});
    return;
  }
  if (!isClosed())
    throw openUnlikeBefore(WhyNotReplayable);
  startPlaying(*Saved);
}

void Job::startPlaying(const Checkpoint &Saved) {
  try {
    Play = std::make_unique<Player>(
        Keep.awaitedData(), Saved.Forward,
        Keep.options().Resume == ResumeMode::Force, Keep.rerun(),
        Devices.addresses(), [this](const Refusal &Why) { Keep.refuse(Why); });
  } catch (const Failure &Error) {
    throw Refusal{Error.what()};
  }
}

DeviceState *Job::engage() {
  if (!Protecting)
    return nullptr;
  try {
    if (DeviceState *const Known = Devices.current())
      return Known;
    // A new thread has no context until its first call.
    if (Captures != 0 || !startCuda())
      return nullptr;
    if (DeviceState *const Known = Devices.current())
      return Known;
    if (Devices.size() != 0 && !isClosed())
      throw Failure("it uses a second GPU, and " + WhyNotReplayable);
    stopSavingAtExit();
    driver();
    HasStartedCuda = true;
    DeviceState &Added = Devices.add();
    openStore(&Added);
    return &Added;
  } catch (const std::runtime_error &Error) {
    openStore();
    if (Play)
      throw Refusal{Error.what()};
    giveUp(Error.what());
    return nullptr;
  }
}

void Job::waitWhile(Hold &Held, const std::function<bool()> &IsBusy) {
  for (std::optional<bool> Sleep;;) {
    // A signal handler's call may have come while this thread has the lock.
    if (OutsideProgram::depth() <= 1)
      // After a stop's signal, the program may act on an interrupted system
      // call, which a rerun would not repeat.
      Changed.wait(Held, [&] {
        if (Pausing || Board.Brake)
          return false;
        // What another rank waits for may have to come from this one.
        if (Saveable && pendingStop())
          return StopMustWait && (IsTogether || Devices.hasBlockingWork());
        return !Saveable || !Keep.schedule().isRequested() ||
               Devices.hasBlockingWork();
      });
    if (!IsBusy())
      return;
    // Spin unless asked not to, as CUDA does: programs time kernels by clock().
    if (!Sleep)
      Sleep = programWantsToSleep();
    Held.unlock();
    if (*Sleep)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    else
      std::this_thread::yield();
    Held.lock();
  }
}

void Job::wakeWaiters() {
  // A thread that has found its condition false holds the lock until it waits.
  // A redo's launch holds it for long, but then no such thread can exist.
  for (Hold Held(Lock, std::defer_lock);
       !Held.try_lock() && !Supervising && !Keep.hasHalted();)
    std::this_thread::yield();
  Changed.notify_all();
}

bool Job::isFlying(DeviceState *Which) {
  if (!Which || !Which->Flying)
    return false;
  arriveIfDue(true);
  if (Which->Flying && Which->Flying->isAwaited())
    throw Refusal{"the program waits for " +
                  inQuotes(Which->Flying->description().Progress.Kernel) +
                  " earlier than it did before"};
  return Which->Flying && (Which->Flying->isResting() ||
                           Which->Flying->isRunning() || !land(*Which));
}

bool Job::anyFlying() {
  return std::any_of(Devices.begin(), Devices.end(),
                     [&](const auto &Each) { return isFlying(Each.get()); });
}

void Job::awaitFlights(Hold &Held) {
  waitWhile(Held, [&] {
    arriveIfDue(true);
    return anyFlying();
  });
}

void Job::awaitDevice(bool All) {
  Hold Held(Lock);
  refusing([&] {
    waitWhile(Held,
              [&] { return All ? anyFlying() : isFlying(Devices.current()); });
  });
}

bool Job::mustWait(DeviceState *Here, const Touch &Uses) {
  if (!Here)
    return anyFlying();
  if (isFlying(Here))
    return true;
  if (Devices.size() > 1 &&
      ((Uses.Stream && isFlying(Devices.of(Uses.Stream))) ||
       isFlying(Devices.holding(Uses.Memory[0])) ||
       isFlying(Devices.holding(Uses.Memory[1]))))
    return true;
  return Uses.Queues && Record && Here->Pace.isAhead(Devices.hasBlockingWork());
}

DeviceState *Job::enter(Hold &Held, const Touch &Uses) {
  DeviceState *Here = nullptr;
  waitWhile(Held, [&] {
    arriveIfDue(true);
    return mustWait(Here = engage(), Uses);
  });
  try {
    if (Here && Captures == 0 &&
        Symbols.resolve(Here->Gpu.slot(), Devices.addresses()))
      whileClosed([&] { noteInitialValues(*Here); });
  } catch (const std::runtime_error &Error) {
    giveUp(Error.what());
  }
  if (Here)
    claimSequence();
  return Protecting ? Here : nullptr;
}

void Job::claimSequence() {
  // Two threads' calls may come in any order. But one thread may set up, and
  // then leave the work to another.
  if (isClosed() && !Keep.senses().isOwner()) {
    if (std::exchange(HandedOver, true) || CallsInFlight != 0) {
      becomeOpen("several of its threads use the GPU");
    } else {
      if (Keep.senses().handOverToThisThread())
        warn("the thread that uses the GPU read the date, free memory or "
             "std::random_device before its first GPU call, which is not "
             "journaled; if its inputs depend on that, a rerun is refused");
      for (const auto &Each : Devices)
        Each->Pace.forget(cudaStreamPerThread);
    }
  }
  whileClosed([&] {
    if (!Record)
      return;
    Record->harvest();
    Record->requireRoom(0);
  });
}

cudaError_t Job::forward(Hold &Held, const RealCall &Real) {
  ++CallsInFlight;
  Held.unlock();
  const cudaError_t Result = Real();
  Held.lock();
  --CallsInFlight;
  Changed.notify_all();
  return Result;
}

void Job::note(const StepDetails &Next) {
  if (!Protecting)
    return;
  // Only one thread may launch, so launches have an order.
  if (HasManyLaunchers || (Next.Call.Kind != StepKind::Launch &&
                           std::this_thread::get_id() != MainThread))
    Keep.rerun().noteUnordered(Next);
  else if (!Keep.fitsRedo([&] { Keep.rerun().note(Next); }))
    Keep.rerun().note(Next);
}

void Job::count(DeviceState *Here, CallKind Kind, const Digest &Form,
                const Digest &Inputs) {
  if (!Keep.senses().isOwner())
    return;
  if (Here)
    Here->IsCounted = true;
  Reached.Form = digestOfAll(Reached.Form.Low, Reached.Form.High, Kind,
                             Here ? Here->Gpu.slot() : 0, Form.Low, Form.High);
  Reached.Inputs = chain(Reached.Inputs, Inputs);
  Keep.senses().advance(++Reached.Calls);
}

cudaError_t Job::failed(cudaError_t Error) {
  count(nullptr, CallKind::Failed);
  whileClosed(
      [&] { Play ? Play->error(Reached) : Record->error(Reached, Error); });
  return Error;
}

std::optional<cudaError_t> Job::failAgain(Hold &Held, const RealCall &Real) {
  const std::optional<uint64_t> Error =
      Play ? Play->errorOf(Reached.Calls + 1) : std::nullopt;
  if (!Error)
    return std::nullopt;
  // Only CUDA can set the error that cudaGetLastError() will return.
  const cudaError_t Result = forward(Held, Real);
  if (static_cast<uint64_t>(Result) != *Error)
    throw Refusal{"a CUDA call that failed with error " +
                  std::to_string(*Error) + " now gives " +
                  std::to_string(Result)};
  return failed(Result);
}

bool Job::isCapturing(CUstream Stream) const {
  CUstreamCaptureStatus Status = CU_STREAM_CAPTURE_STATUS_NONE;
  return !isClosed() &&
         (driver().StreamIsCapturing(Stream, &Status) != CUDA_SUCCESS ||
          Status != CU_STREAM_CAPTURE_STATUS_NONE);
}

void Job::keepOrder(CUstream Stream) {
  if (Devices.hasBlockingWork())
    addWaiter(Stream, nullptr);
}

void Job::addWaiter(CUstream Stream, const void *Source, bool IsKernel) {
  try {
    if (DeviceState *const Owner =
            isCapturing(Stream) ? nullptr : Devices.of(Stream)) {
      const ContextScope Scope(Owner->Gpu.context());
      Owner->Pending.add(Stream, Source, IsKernel);
    } else if (!isCapturing(Stream)) {
      becomeOpen("it queues work on a GPU other than its current one");
    }
  } catch (const Failure &Error) {
    giveUp(Error.what());
  }
}

} // namespace cuint
