#include "resume/forward/FastForward.h"

#include "cuda/LoadedObjects.h"
#include "host/StopRequest.h"
#include "support/Trace.h"

namespace cuint {
namespace {

void requireNoObstacle(const PointerScanner &Pointers) {
  if (const char *Reason = Pointers.obstacle())
    throw NotReplayable(Reason);
}

} // namespace

void FastForward::addDevice(DeviceState &Added) {
  Devices[Added.Gpu.slot()].reset(
      new ForwardDevice{{Added.Gpu, Added.Tools, Run.Devices.pointers()}});
}

void FastForward::startRecording(const Digest &LateInputs) {
  Record = std::make_shared<Recorder>(Run.Directory.journal(),
                                      Run.Settings.JournalLimit,
                                      Run.Devices.pointers(), LateInputs);
}

void FastForward::stopRecording() {
  Record.reset();
  Run.Directory.journal().abandon(Tape::Answers);
}

void FastForward::noteInitialValues(DeviceState &Here) {
  std::map<uint64_t, Digest> Before;
  if (const Checkpoint *Saved = Run.Resume.awaited();
      Saved && Run.Settings.Resume != ResumeMode::Force)
    for (const InitialValue &Each : gpusOf(*Saved).Variables)
      Before.emplace(Each.Name, Each.Content);
  Run.Devices.pointers().refresh();
  for (const Variable &Each :
       Run.Devices.addresses().variables(Here.Gpu.slot())) {
    const uint64_t Name = digestOf(Each.Name).Low;
    if (Each.Bytes.Size == 0 || Run.Calls.initialValues().count(Name) != 0)
      continue;
    const Digest Content = Run.Calls.initialValues()[Name] =
        snapshotOf(Here).digestOfVariable(Each);
    if (Before[Name] != Digest{} && Before[Name] != Content)
      throw Refusal{"the device variable " + inQuotes(Each.Name) +
                        " has another initial value",
                    true};
  }
}

void FastForward::requireSkippable(const ExaminedLaunch &Next) {
  const Kernel &Code = *Next.Code;
  if (const std::string &Reason =
          Code.NotSkippable.empty() ? Next.Values.Obstacle : Code.NotSkippable;
      !Reason.empty())
    throw NotReplayable("the kernel " + nameOf(Code) +
                        " cannot be skipped, as " + Reason);
  if (Next.Values.InRegions != Digest{})
    throw NotReplayable("the kernel " + nameOf(Code) +
                        " reaches pinned host memory");
  requireNoObstacle(Run.Devices.pointers());
}

// A kernel that waits for work on another stream holds back all that is behind
// it. A rerun that skips the kernel would run the host's part of that too
// early. UsesHost: the new work touches host memory, or runs host code, after
// its call.
void FastForward::checkHiddenOrder(CUstream Stream, bool WritesDevice,
                                   bool UsesHost) {
  unsigned Streams = 0;
  bool AnyKernel = false;
  for (const auto &Each : Run.Devices) {
    const BlockingWork::Census Now = Each->Blocking.count(Stream);
    Streams += Now.Streams;
    if (!Now.HasKernel)
      continue;
    AnyKernel = true;
    const bool IsReached = Each.get() == Run.Devices.of(Stream)
                               ? Now.HasKernelElsewhere
                               : Run.Devices.areLinked();
    KernelMayBeReleased |= Now.Streams > 1 || (WritesDevice && IsReached);
  }
  if (!AnyKernel) {
    KernelMayBeReleased = HostMayBeHeld = false;
    return;
  }
  KernelMayBeReleased |= Streams > 1 && Run.Devices.areLinked();
  HostMayBeHeld |=
      UsesHost && driver().StreamQuery(Stream) == CUDA_ERROR_NOT_READY;
  if (KernelMayBeReleased && HostMayBeHeld)
    throw NotReplayable(
        "it queues a host function or an asynchronous copy on a busy stream, "
        "while a kernel that is left alone may be waiting for another stream");
}

Action FastForward::beforeCall(Call &Next) {
  if (Play)
    return beforeReplayed(Next);
  if (Next.Launch) {
    requireSkippable(*Next.Launch);
    checkHiddenOrder(Next.Stream, true, false);
  } else if (const CopyDetails *Copy = Next.Copy) {
    checkHiddenOrder(Next.Stream, !isOnHost(Copy->Ends.To),
                     isLate(Copy->Ends.To, Copy->When) ||
                         isLate(Copy->Ends.From, Copy->When));
    // A mark empties the journal, which then rarely reaches the disk.
    planCopy(Run, *Record, Next, !programHasMarks());
  } else if (Next.Kind == CallKind::Callback) {
    checkHiddenOrder(Next.Stream, false, true);
  }
  return Action::Run;
}

void FastForward::afterCall(Call &Made, cudaError_t Result) {
  if (Play)
    return afterReplayed(Made, Result);
  Run.Calls.count(Made, Result);
  if (Made.Kind == CallKind::Failed)
    return Record->error(Run.Calls.position(), Result);
  if (Made.Answer)
    return Record->reply(Run.Calls.position(), *Made.Answer);
  if (Made.Copy) {
    // The baseline covers an upload before the first launch, and a jump passes
    // over one after a mark.
    recordCopy(Run, *std::shared_ptr(Record), Devices, Made,
               Run.Calls.hasBegun() && Marks.origin() == 0);
    requireNoObstacle(Run.Devices.pointers());
  }
  if (DeviceState *const Here =
          Made.Launch || (Made.Copy && Made.Copy->When != Timing::Now)
              ? Run.Devices.inSlot(Made.Slot.value_or(0))
              : nullptr;
      Here && !Run.Launches.on(Here))
    Run.Launches.noteQueued(*Here, Made.Stream, Made.Launch);
}

Action FastForward::beforeReplayed(Call &Next) {
  const uint64_t Number = Run.Calls.position().Calls + 1;
  for (const InterruptedLaunch &Saved :
       gpusOf(*Run.Resume.awaited()).Interrupted) {
    if (Saved.Call != Number || !Next.Launch || !Next.Change)
      continue;
    const Kernel &Code = *Next.Launch->Code;
    Run.Resume.steps().checkLaunch(*Next.Change, Next.Launch->Values.Digests,
                                   Saved.Progress);
    if (const std::string &Reason =
            Code.Obstacle.empty() ? Code.HiddenState : Code.Obstacle;
        !Reason.empty())
      throw Refusal{
          "the kernel " + nameOf(Code) +
          " is half done, but is not interruptible in this build: " + Reason};
    Run.Launches.add(*Run.Devices.current(), *Next.Launch, Number,
                     Ownership::Detached);
  }
  // A call that failed is made again, since only CUDA can set its last error.
  Next.EarlierError =
      journalsFailure(Next.Kind) ? Play->errorOf(Number).value_or(0) : 0;
  if (Next.EarlierError != 0)
    return Action::Run;
  if (!Next.Copy)
    return Next.Launch   ? Action::Skip
           : Next.Answer ? Action::Answered
                         : Action::Run;
  const Transfer &Shape = Next.Copy->Shape;
  if (!Shape.To.Base || (!Shape.From.Base && !Shape.FillByte))
    throw Refusal{"a copy has a null pointer, which it did not have before"};
  return actionFor(Next.Copy->Ends, Number);
}

Action FastForward::actionFor(const Route &Ends, uint64_t Number) const {
  if (isDownload(Ends))
    return Action::Answered;
  return Ends.To == Side::Device && Ends.From != Side::Foreign &&
                 isSkipping() && !Play->repeatsUpload(Number)
             ? Action::Skip
             : Action::Run;
}

void FastForward::afterReplayed(Call &Made, cudaError_t Result) {
  if (journalsFailure(Made.Kind) &&
      static_cast<uint64_t>(Result) != Made.EarlierError) {
    const std::string Now = std::to_string(Result);
    throw Refusal{Made.EarlierError == 0
                      ? "a CUDA call fails with error " + Now +
                            ", which it did not before"
                      : "a CUDA call that failed with error " +
                            std::to_string(Made.EarlierError) + " now gives " +
                            Now};
  }
  if (Made.Copy && Result == cudaSuccess)
    return replayCopy(Run, *Play, Made,
                      actionFor(Made.Copy->Ends,
                                Run.Calls.position().Calls + 1) == Action::Run);
  Run.Calls.count(Made, Result);
  if (Made.Kind == CallKind::Failed)
    Play->error(Run.Calls.position());
  if (Made.Answer)
    *Made.Answer = Play->reply(Run.Calls.position());
  if (!Made.Launch)
    return;
  keepOrder(Run, Made.Stream);
  // The recorded run had no callback outstanding when it supervised a launch.
  arriveIfDue(Run.Launches.on(Run.Devices.current()) != nullptr);
}

std::optional<Obstacle> FastForward::whyNotNow(Occasion Why) const {
  if (canFastForward(Run))
    return std::nullopt;
  // The kernel may be running before its call is counted.
  if (Why == Occasion::Stop && Run.Work.HasBegun && !Run.Calls.hasBegun() &&
      Run.State.phase() == Phase::Running &&
      timeSinceStop() < std::chrono::seconds(1))
    return Obstacle{Obstacle::Passes, "the first launch is being made"};
  const char *const Suspension = Run.State.whySuspended();
  return Obstacle{Obstacle::Lasts, Suspension ? Suspension : ""};
}

bool FastForward::hasNews() const {
  return SavedCalls != Run.Calls.position().Calls ||
         !Run.Writer.await().IsDurable || !Run.Directory.store().hasLastGood();
}

std::optional<Obstacle> FastForward::prepare(BlobWriter *Out) {
  try {
    Record->writeHeld();
  } catch (const Failure &Error) {
    return Obstacle{Obstacle::EndsReplay, Error.what()};
  }
  Plans.clear();
  for (const auto &Each : Run.Devices) {
    const ContextScope Scope(Each->Gpu.context());
    if (Marks.origin() == 0)
      Plans.push_back(snapshotOf(*Each).plan());
    if (Out)
      Each->Tools.prepareToSave(
          Plans.empty() ? chunksOf(Each->Gpu) : Plans.back().Chunks, *Out);
  }
  return std::nullopt;
}

void FastForward::captureUnmarked(ForwardState &Gpus, BlobWriter &Out) {
  bool HasStrays = false;
  size_t Index = 0;
  for (const auto &Each : Run.Devices) {
    DeviceSnapshot::Plan &Made = Plans[Index++];
    if (const ContextScope Scope(Each->Gpu.context()); Each->IsCounted)
      Gpus.Devices.push_back(snapshotOf(*Each).save(Made, Out, HasStrays));
  }
  if (HasStrays && !addressesStayPut())
    throw NotReplayable(
        "device memory holds addresses of host memory, variables or code, "
        "which differ from run to run unless the job runs under 'setarch -R'");
  if (HasStrays)
    Gpus.BoundAddresses = Run.Devices.pointers().bindings();
}

std::optional<Obstacle> FastForward::capture(Checkpoint &Saved,
                                             BlobWriter &Out) try {
  Record->writeHeld();
  if (Run.Directory.journal().isLost() || Run.Inputs.isFull())
    Record->requireRoom(0);
  if (const std::string Route = unseenRouteToGpu(); !Route.empty())
    throw NotReplayable(Route);
  requireNoObstacle(Run.Devices.pointers());
  if (!Record->isSettled())
    throw Failure("a copy is still in progress");

  Saved.WorkNanoseconds = (Clock::now() - Run.Work.Began).count();
  ForwardState &Gpus = Saved.CatchUp.emplace<ForwardState>(describeGpus(Run));
  Gpus.Reached.LateInputs = Record->lateInputs();
  if (Marks.origin() != 0)
    Saved.Mark = Marks.capture(Gpus, Out);
  else
    captureUnmarked(Gpus, Out);
  for (const auto &Each : Run.Devices)
    if (InterruptibleLaunch *const Launch = Run.Launches.on(Each.get())) {
      const ContextScope Scope(Each->Gpu.context());
      Gpus.Interrupted.push_back(Launch->save(Out));
    }
  SavedCalls = Gpus.Interrupted.empty() ? Gpus.Reached.Calls : 0;
  return std::nullopt;
} catch (const NotReplayable &Why) {
  return Obstacle{Obstacle::EndsReplay, Why.what()};
}

void FastForward::restore(const Checkpoint &Saved) {
  Record.reset();
  Play = std::make_unique<Player>(Run.Resume.data(), gpusOf(Saved),
                                  Run.Settings.Resume == ResumeMode::Force,
                                  Run.Resume.steps(), Run.Devices.addresses(),
                                  RefuseNow);
  if (!Saved.Mark)
    return;
  Marks.state().copy();
  Play->startAt(Saved.Mark->Reached);
  arriveIfDue(true);
}

void FastForward::load(const Checkpoint &Saved) {
  const Traced Span("restore");
  const ForwardState &Gpus = gpusOf(Saved);
  const Generation &Data = Run.Resume.data();
  size_t NextBlob = 0;
  if (Saved.Mark) {
    NextBlob = Marks.restoreGpus(Saved);
  } else {
    checkBindings(Gpus, Run.Devices.pointers().bindings());
    restoreGpus(Run, Gpus, [&](DeviceState &Owner, const DeviceImage &Image) {
      snapshotOf(Owner).restore(Image, Data, NextBlob,
                                Run.Settings.Resume == ResumeMode::Force);
    });
  }
  for (const InterruptedLaunch &Then : Gpus.Interrupted) {
    InterruptibleLaunch *const Launch =
        Run.Launches.on(Run.Devices.find([&](DeviceState &Each) CUINT_LOCKED {
          return Run.Launches.on(&Each) &&
                 Run.Launches.on(&Each)->description().Call == Then.Call;
        }));
    if (!Launch)
      throw Refusal{"the program has not launched " +
                    inQuotes(Then.Progress.Kernel)};
    const ContextScope Scope(Launch->device().Gpu.context());
    Launch->restore(Data, NextBlob, Then.Progress);
    if (Launch->stage() == InterruptibleLaunch::Stage::Finished)
      throw Failure("its mask does not fit its description");
    for (CUevent Event : Launch->followers())
      Run.Events.recordedAgain(Event);
  }
  for (const auto &Each : Run.Devices)
    Each->Tools.loader().release();
}

void FastForward::arriveIfDue(bool Wait) {
  if (!Play || isShortOfPosition())
    return;
  // What the host reads from here on is new, and belongs on the journal.
  if (!Wait && Run.Devices.hasBlockingWork()) {
    Run.Files.arrive(&Run.Resume.awaited()->Output);
    return Run.Inputs.arrive();
  }
  while (Run.Devices.hasBlockingWork())
    std::this_thread::yield();
  const Checkpoint &Saved = *Run.Resume.awaited();
  const ForwardState &Gpus = gpusOf(Saved);
  const Clock::time_point Began = Clock::now();
  Play->checkArrival(Run.Calls.position());
  try {
    examineHeldUploads(Run, *Play);
    load(Saved);
  } catch (const Failure &Error) {
    throw Refusal{std::string("restoring it failed: ") + Error.what()};
  }
  Run.Launches.relaunch();
  Play.reset();
  startRecording(Gpus.Reached.LateInputs);
  SavedCalls = Gpus.Interrupted.empty() ? Gpus.Reached.Calls : 0;
  Run.Work.Began = Clock::now() - Duration(Saved.WorkNanoseconds);
  Run.Resume.arrive();
  for (const InterruptedLaunch &Launch : Gpus.Interrupted)
    logSupervision(Launch.Progress, Clock::now() - Began);
}

} // namespace cuint
