// Job's members that save a closed program and restore it.
#include "job/Job.h"

#include "cuda/LoadedObjects.h"
#include "resume/marks/MarkedImage.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <algorithm>
#include <cstdio>
#include <utility>

namespace cuint {

using namespace std::chrono_literals;

void Job::noteInitialValues(DeviceState &Here) {
  std::map<uint64_t, Digest> Before;
  if (const Checkpoint *Saved = Keep.rerun().awaited();
      Saved && Keep.options().Resume != ResumeMode::Force)
    for (const InitialValue &Each : Saved->Forward.Variables)
      Before.emplace(Each.Name, Each.Content);
  Devices.watch().refresh();
  for (const Variable &Each : Devices.addresses().variables(Here.Gpu.slot())) {
    const uint64_t Name = digestOf(Each.Name).Low;
    if (Each.Bytes.Size == 0 || InitialValues.count(Name) != 0)
      continue;
    const Digest Content = Here.Memory.digestOfVariable(Each);
    InitialValues[Name] = Content;
    if (Before[Name] != Digest{} && Before[Name] != Content)
      throw Refusal{"the device variable " + inQuotes(Each.Name) +
                        " has another initial value",
                    true};
  }
}

void Job::checkBindings(const Checkpoint &Saved) {
  const Digest &Bound = Saved.Forward.BoundAddresses;
  if (Bound != Digest{} &&
      Bound != (Saved.Mark ? Loop.Bindings : Devices.watch().bindings()))
    throw Refusal{"it holds addresses that have moved since; run the job under "
                  "'setarch -R', as before"};
}

void Job::restore(const Checkpoint &Whole) {
  const Traced Span("restore");
  const ForwardState &Saved = Whole.Forward;
  const Generation &Data = Keep.awaitedData();
  const bool Forced = Keep.options().Resume == ResumeMode::Force;
  checkBindings(Whole);
  size_t NextBlob = Whole.Mark ? blobsOfNamedState(*Whole.Mark) : 0;
  for (const DeviceImage &Image : Saved.Devices) {
    DeviceState *const Owner = Devices.inSlot(Image.Slot);
    if (!Owner)
      throw Refusal{"the program uses other GPUs"};
    const ContextScope Scope(Owner->Gpu.context());
    check(driver().CtxSynchronize(), "finish the GPU's earlier work");
    if (Whole.Mark)
      restoreImage({Owner->Gpu, Owner->Tools, *Loop.Start, !isClosed()}, Image,
                   Data, NextBlob);
    else
      Owner->Memory.restore(Image, Data, NextBlob, Forced);
    Events.resume(Owner->Gpu.side().get(), Saved.Events);
  }
  for (const InterruptedLaunch &Launch : Saved.Interrupted) {
    const auto Found =
        std::find_if(Devices.begin(), Devices.end(), [&](const auto &Each) {
          return Each->Flying &&
                 Each->Flying->description().Call == Launch.Call;
        });
    if (Found == Devices.end())
      throw Refusal{"the program has not launched " +
                    inQuotes(Launch.Progress.Kernel)};
    const ContextScope Scope((*Found)->Gpu.context());
    (*Found)->Flying->restore((*Found)->Tools, Data, NextBlob, Launch.Progress);
    for (CUevent Event : (*Found)->Flying->followers())
      Events.recordedAgain(Event);
  }
  for (const auto &Each : Devices) {
    Each->Tools.loader().release();
    if (Each->Flying)
      Each->Flying->relaunch();
  }
}

void Job::arriveIfDue(bool Wait) {
  if (!Play || Reached.Calls < Play->target().Calls)
    return;
  if (!Wait && Devices.hasBlockingWork()) {
    // What the host reads from here on is new, and belongs on the journal.
    Keep.senses().arrive();
    return;
  }
  while (Devices.hasBlockingWork())
    std::this_thread::yield();
  const Checkpoint &Saved = *Keep.rerun().awaited();
  const Clock::time_point Began = Clock::now();
  Play->checkArrival(Reached);
  try {
    examineHeldUploads();
    restore(Saved);
  } catch (const Failure &Error) {
    throw Refusal{std::string("restoring it failed: ") + Error.what()};
  }
  Play.reset();
  Record = std::make_unique<Recorder>(
      Keep.journal(), Keep.options().JournalLimit, Devices.watch(),
      Saved.Forward.Reached.LateInputs);
  SavedCalls = Saved.Forward.Interrupted.empty() ? Reached.Calls : 0;
  WorkBegan = Clock::now() - Keep.keptWork();
  Keep.pass(true);
  updateSaveable();
  for (const auto &Each : Devices)
    if (Each->Flying)
      logSupervision(Each->Flying->description().Progress,
                     Clock::now() - Began);
}

void Job::forEachFlight(const std::function<void(DeviceState &)> &Action) {
  for (const auto &Each : Devices) {
    try {
      if (Each->Flying)
        Action(*Each);
    } catch (const Failure &Error) {
      abandonFlight(*Each, Error);
    }
  }
}

bool Job::attendToFlights() {
  bool AnyRuns = false;
  forEachFlight([&](DeviceState &Here) {
    if (Here.Flying->isAwaited() || !Here.Flying->isRunning())
      return;
    Here.Flying->attend(Here.Tools);
    AnyRuns = true;
  });
  return AnyRuns;
}

std::optional<Clock::time_point> Job::bringToRest() {
  const Traced Scope("drain");
  // Those that can be saved stay as they are while others go on.
  const auto ForEachOther =
      [&](const std::function<void(DeviceState &)> &Action) {
        forEachFlight([&](DeviceState &Here) {
          if (!Here.Flying->isResting())
            Action(Here);
        });
      };
  Clock::time_point Idle;
  for (bool GoesOn = true; std::exchange(GoesOn, false);) {
    ForEachOther([](DeviceState &Here) { Here.Flying->interrupt(); });
    while (attendToFlights())
      std::this_thread::yield();
    for (const auto &Each : Devices)
      Faulted |= !Each->Gpu.drain();
    Idle = Clock::now();
    ForEachOther([&](DeviceState &Here) { land(Here); });
    ForEachOther([&](DeviceState &Here) {
      if (Faulted || !Here.Flying->mustGoOn(Here.Tools)) {
        Here.Flying->rest();
        return;
      }
      Here.Flying->relaunch(true);
      GoesOn = true;
    });
  }
  if (!Faulted)
    return Idle;
  Keep.keepAtExit();
  return std::nullopt;
}

void Job::relaunchFlights() {
  forEachFlight([&](DeviceState &Here) {
    if (Here.Flying->isInterrupted() && !Board.Brake)
      Here.Flying->relaunch();
  });
}

Checkpoint Job::describeDevices(Way Resumes) {
  Checkpoint Saved;
  Saved.Resumes = Resumes;
  Saved.WorkNanoseconds = (Clock::now() - WorkBegan).count();
  ForwardState &State = Saved.Forward;
  State.Reached = Reached;
  for (const auto &[Name, Content] : InitialValues)
    State.Variables.push_back({Name, Content});
  for (const auto &Each : Devices) {
    const ContextScope Scope(Each->Gpu.context());
    Events.cut(Each->Gpu.side().get(), State.Events);
  }
  return Saved;
}

void Job::saveUnmarked(ForwardState &State,
                       std::vector<DeviceSnapshot::Plan> &Plans,
                       BlobWriter &Out) {
  bool HasStrays = false;
  size_t Index = 0;
  for (const auto &Each : Devices) {
    if (Index == Plans.size())
      Plans.push_back(Each->Memory.plan());
    DeviceSnapshot::Plan &Made = Plans[Index++];
    if (const ContextScope Scope(Each->Gpu.context()); Each->IsCounted)
      State.Devices.push_back(Each->Memory.save(Made, Out, HasStrays));
  }
  if (HasStrays && !addressesStayPut())
    throw NotReplayable(
        "device memory holds addresses of host memory, variables "
        "or code, which differ from run to run unless the job runs "
        "under 'setarch -R'");
  if (HasStrays)
    State.BoundAddresses = Devices.watch().bindings();
}

Job::Preparation Job::prepareToSave() {
  const Traced Span("prepare");
  whileClosed([&] { Record->writeHeld(); });
  Preparation Ready{Saveable ? Keep.prepareToSave() : nullptr, {}};
  for (const auto &Each : Devices) {
    const ContextScope Scope(Each->Gpu.context());
    if (!Loop.HasRestarted)
      Ready.Plans.push_back(Each->Memory.plan());
    if (Ready.Blobs && Loop.HasRestarted)
      Each->Tools.prepareToSave(chunksOf(Each->Gpu), *Ready.Blobs);
    else if (Ready.Blobs)
      Each->Tools.prepareToSave(Ready.Plans.back().Chunks, *Ready.Blobs);
  }
  return Ready;
}

void Job::save(Preparation Ready) {
  Record->writeHeld();
  if (Keep.journal().isLost() || Keep.senses().isFull())
    Record->requireRoom(0);
  if (const std::string Route = unseenRouteToGpu(); !Route.empty())
    throw NotReplayable(Route);
  if (const char *Obstacle = Devices.watch().obstacle())
    throw NotReplayable(Obstacle);
  if (!Record->isSettled())
    throw Failure("a copy is still in progress");

  Checkpoint Saved = describeDevices(Way::FastForward);
  ForwardState &State = Saved.Forward;
  State.Reached.LateInputs = Record->lateInputs();
  Keep.save(
      Saved,
      [&](BlobWriter &Out) {
        if (Keep.journal().isLost())
          Record->requireRoom(0);
        Loop.HasRestarted ? saveMarked(Saved, Out)
                          : saveUnmarked(State, Ready.Plans, Out);
        for (const auto &Each : Devices)
          if (Each->Flying) {
            Each->Flying->save(Each->Tools, Out);
            State.Interrupted.push_back(Each->Flying->description());
          }
      },
      [&] {
        if (!pendingStop())
          relaunchFlights();
      },
      std::move(Ready.Blobs));
  SavedCalls = State.Interrupted.empty() ? Reached.Calls : 0;
}

bool Job::Stillness::reach(Duration Time,
                           const std::function<bool()> &IsNeeded) {
  const Clock::time_point Deadline = Clock::now() + Time;
  // A wait for the lock could last as long as a redo's launch.
  for (unsigned Tries = 0;; ++Tries) {
    if (!Held.try_lock()) {
      if (TheJob.Supervising || TheJob.Keep.hasHalted())
        return true;
      Tries < 1000 ? std::this_thread::yield()
                   : std::this_thread::sleep_for(200us);
      continue;
    }
    if (!IsNeeded())
      return true;
    // A call in progress, too, may be behind such work.
    const bool MayWait =
        TheJob.Captures != 0 || TheJob.Devices.hasBlockingWork();
    if (!MayWait && TheJob.CallsInFlight == 0)
      return true;
    Held.unlock();
    if (MayWait && Clock::now() >= Deadline)
      return false;
    std::this_thread::sleep_for(50us);
  }
}

Clock::time_point Job::interruptAndSave(bool IsForced) {
  Schedule &Timing = Keep.schedule();
  const auto IsNew = [&] {
    return IsForced || SavedCalls != Reached.Calls || Timing.isRequested();
  };
  Preparation Ready =
      IsNew() && !pendingStop() ? prepareToSave() : Preparation{};
  if (!Saveable)
    throw NotReplayable(WhyNotReplayable);

  const Clock::time_point Began = Clock::now();
  const std::optional<Clock::time_point> Idle = bringToRest();
  // The program's own request must be on the journal.
  const bool IsNeeded = Timing.takeRequest() || IsNew() || isOwn(pendingStop());
  Timing.postpone();
  if (!Idle)
    throw Failure("the GPU has faulted");
  Keep.forecast().noteDrain(*Idle - Began);
  if (IsNeeded || !Keep.isCheckpointStillThere())
    save(std::move(Ready));
  return *Idle;
}

bool Job::tryCheckpoint(Duration Time) {
  Stillness Still(*this);
  if (!Still.reach(Time, [&] { return Saveable.load(); })) {
    StopMustWait = pendingStop().has_value();
    return false;
  }
  // The ranks may have joined meanwhile.
  if (!Still.hasLock() || !Saveable || IsTogether)
    return true;

  const std::optional<StopRequest> Request = pendingStop();
  try {
    const Clock::time_point Idle = interruptAndSave(false);
    if (const std::optional<StopRequest> Now = pendingStop())
      Keep.stopAfterSaving(*Now, Request
                                     ? std::optional(Idle - Request->Received)
                                     : std::nullopt);
  } catch (const NotReplayable &Reason) {
    Keep.noteFailure(Reason.what());
    becomeOpen(Reason.what());
  } catch (const Failure &Error) {
    if (const std::optional<StopRequest> Now = pendingStop())
      Keep.stopAfterFailure(*Now, Error.what());
    const std::string Message =
        std::string("no checkpoint was saved: ") + Error.what();
    Faulted ? warnOnce(Message) : warn(Message);
    Keep.noteFailure(Error.what());
    Keep.schedule().postpone();
  }
  relaunchFlights();
  return true;
}

void Job::serveStop(const StopRequest &Request) {
  const auto IsMarkAhead = [&] {
    return Loop.IsServing && !Saveable && !Exiting && !Keep.isCatchingUp();
  };
  bool AwaitedMark = false;
  for (;
       IsMarkAhead() && Clock::now() - Request.Received < Loop.Pace.patience();
       AwaitedMark = true)
    std::this_thread::sleep_for(1ms);
  // The work is done, and the exit handlers may be writing it out.
  if (Exiting)
    std::this_thread::sleep_for(20s);
  const StopDeferral Turn;
  if (IsTogether)
    return;
  if (Keep.journal().isLost())
    Keep.stopAfterFailure(Request, "the disk would not take the journal");
  if (Saveable)
    return;
  const char *const Suspension = Keep.whySuspended();
  const std::string Reason =
      AwaitedMark  ? "no mark that could be saved came within " +
                         describeTime(Clock::now() - Request.Received)
      : Suspension ? Suspension
                   : "no protected launch was running";
  Keep.missStop(Request, Reason);
}

void Job::doChores() {
  shiftGear();
  Keep.checkForecast();
  if (Saveable)
    checkStopHandlers();
  if (Board.Brake)
    return;
  // A library's work goes on unseen. After a long launch, the time may be the
  // host's, at the end of the job.
  if (const Hold Held(Lock, std::try_to_lock);
      Held && !Exiting && LongestLaunch < 1s)
    checkLoss();
  // The program's thread gives the lock up only for moments while it waits.
  for (int Tries = 0;
       Saveable && !Supervising && !pendingStop() && Tries < 1000; ++Tries)
    if (const Hold Held(Lock, std::try_to_lock); Held) {
      if (!Exiting)
        attendToFlights();
      break;
    } else {
      std::this_thread::yield();
    }
}

void Job::watch() {
  for (;;) {
    if (IsTogether)
      watchWithRanks();
    const std::optional<StopRequest> Request = pendingStop();
    if (Request)
      shiftGear();
    if (Request && Board.Current == Gear::Parked)
      Keep.stopWithoutSaving(*Request, Board.Remark.get());
    // A disk that is slower than the interval delays the next snapshot.
    const bool IsWriting = Keep.isWriting();
    const Schedule &Timing = Keep.schedule();
    const bool MaySave =
        Saveable && (Board.Current == Gear::Running ||
                     (Board.Current == Gear::Paused && Timing.isRequested()));
    if ((Request && Saveable) ||
        (MaySave && !IsWriting && Clock::now() >= Timing.nextDue())) {
      const bool IsDone = tryCheckpoint(ToSave.begin());
      ToSave.end(IsDone, Request.has_value());
      if (!IsDone) {
        if (Request && Clock::now() - Request->Received > 2s)
          warnOnce(StopWaits);
        shiftGear();
        std::this_thread::sleep_for(2ms);
        continue;
      }
    }
    if (Request && !Saveable)
      serveStop(*Request);
    doChores();
    const Duration UntilDue = Board.Wanted != Board.Current          ? 1ms
                              : Board.Brake && !Timing.isRequested() ? 1s
                              : Saveable ? Timing.nextDue() - Clock::now()
                                         : Timing.interval().value_or(1s);
    sleepUnlessStopped(
        std::clamp<Duration>(UntilDue, IsWriting ? 1ms : 200us, 1s));
  }
}

void Job::stopSaving(int Status) {
  const OutsideProgram Scope;
  // A redo's launch has the lock, and its own way of ending.
  if (Supervising)
    return Keep.endWriting(false, true);
  Hold Held(Lock);
  // The stop's signal may have cut a system call short, and that be the reason
  // for the exit.
  waitWhile(Held, [] { return false; });
  // An exit in a signal's handler, by another thread or after a fault is not
  // the job's end.
  const bool IsCutShort =
      OutsideProgram::depth() != 1 || isInSignalHandler() ||
      (std::this_thread::get_id() != MainThread && !Keep.senses().isOwner()) ||
      std::any_of(Devices.begin(), Devices.end(), [](const auto &Each) {
        return Each->Gpu.hasFaulted() ||
               (Each->Flying &&
                (Each->Flying->isAwaited() || Each->Flying->isRunning()));
      });
  if (IsCutShort)
    Keep.keepAtExit();
  if (!isClosed() && Loop.IsServing)
    report("tail " + std::to_string(timeSinceMark().count()));
  StopBeforeExit = pendingStop();
  Exiting = true;
  refusing([&] { arriveIfDue(false); });
  updateSaveable();
  Changed.notify_all();
  // A signal's handler may have interrupted what the writer is waiting for.
  Keep.endWriting(Status == 0 && !StopBeforeExit, OutsideProgram::depth() != 1);
}

void Job::finish(int Status) {
  if (Supervising)
    return;
  const OutsideProgram Scope;
  // A program that has not used the GPU gets no call of stopSaving().
  if (const auto Request = Exiting ? StopBeforeExit : pendingStop();
      Request && !isOwn(Request)) {
    std::fflush(nullptr);
    const StopDeferral Turn;
    Keep.stopWithoutSaving(
        *Request, "the program ended first, perhaps because of the signal");
  }
  Reception.close(false, "the job has ended by itself");
  if (Status != 0)
    return;
  if (Play && hasBegun() && Reached.Calls < Play->target().Calls) {
    std::fflush(nullptr);
    Keep.refuse({"the program has ended before it, and " +
                 describeLaunches(Reached.Launches) + " did not run"});
  }
  // A launcher counts an end without MPI_Finalize as a failure.
  if (IsTogether)
    Keep.keepAtExit();
  Keep.finish();
}

} // namespace cuint
