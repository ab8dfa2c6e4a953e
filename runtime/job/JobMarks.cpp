// Job's members that make marks into places that a rerun can jump to.
#include "job/Job.h"

#include "cuda/LoadedObjects.h"
#include "cuda/Real.h"

#include <algorithm>
#include <utility>

namespace cuint {

void Job::nameState(const std::string &Name, const Range &Bytes) {
  const Hold Held(Lock);
  if (Loop.Count != 0) {
    endMarks("it names the state " + inQuotes(Name) + " after its first mark");
    return;
  }
  try {
    Loop.State.add(Name, Bytes);
  } catch (const Failure &Error) {
    fatal(ExitStatus::BadSetting,
          "cannot keep the state " + inQuotes(Name) + ": " + Error.what());
  }
}

void Job::assumeStateless() {
  const Hold Held(Lock);
  Loop.IsAssumedStateless = true;
}

void Job::noteGraphs() {
  const Hold Held(Lock);
  Loop.UsesGraphs = true;
  repayIfBlind();
}

void Job::noteGraphChange(const char *Function) {
  const Hold Held(Lock);
  if (Loop.Count != 0)
    noteHiddenState("it makes or changes a graph after its first mark (" +
                    std::string(Function) + ")");
}

void Job::noteHiddenState(const std::string &Reason) {
  const Hold Held(Lock);
  if (Loop.HiddenState.empty())
    Loop.HiddenState = Reason;
  repayIfBlind();
}

void Job::endMarks(const std::string &Reason) {
  if (!programHasMarks() || Loop.HasEnded.exchange(true))
    return;
  Loop.IsServing = false;
  if (Keep.rerun().awaitsJump())
    Keep.refuse({"it is at a mark, which cannot be used now: " + Reason});
  const std::string Text = "marks are not used from here on: " + Reason;
  // The loop may be over, and a closed program can do without them.
  if (isClosed()) {
    warn(Loop.Count == 0 ? Text
                         : Text + ". A resume fast-forwards from the last one");
    return;
  }
  Keep.reportLoss(Text);
  Keep.noteOpen("");
}

bool Job::hasLoosePinnedMemory() {
  AddressSpace &Addresses = Devices.addresses();
  const auto &All = Addresses.regions().byKey();
  return std::any_of(All.begin(), All.end(), [&](const auto &Each) {
    return !Loop.State.covers(Each.second) &&
           Addresses.exclusions().of(Each.second) == Exclusion::Never;
  });
}

void Job::lookForHiddenState() {
  if (Devices.size() > 1 && hasLoosePinnedMemory())
    noteHiddenState("it has several GPUs, and pinned memory that is not named");
  if (Loop.IsAssumedStateless || isClosed())
    return;
  if (const std::string Route = unseenStateOnGpu(); !Route.empty())
    noteHiddenState(Route);
  // Nothing tells what a graph will run.
  if (Loop.UsesGraphs && ArraysMade != 0)
    noteHiddenState("a graph may write a CUDA array");
  if (const auto Code =
          !Loop.UsesGraphs ? nullptr : Symbols.findOwn([](const Kernel &Each) {
            return !Each.HiddenState.empty();
          }))
    noteHiddenState("of the kernel " + inQuotes(Code->Name) +
                    ", which a graph may run, " + Code->HiddenState);
}

bool Job::areMarksUsable() {
  if (Loop.HasEnded)
    return false;
  if (!Loop.HiddenState.empty() && !Loop.IsAssumedStateless)
    endMarks(Loop.HiddenState +
             ". If no trip of the loop depends on what an earlier one left "
             "there, call cuint_assume_stateless()");
  if (Loop.Unrepeatable)
    endMarks(Loop.Unrepeatable);
  if (Loop.Start && Devices.size() != Loop.LaneCount)
    endMarks("it has begun to use another GPU since its first mark");
  return !Loop.HasEnded;
}

bool Job::canJumpHere(std::vector<ChangedAllocation> &Changes) {
  const char *Obstacle = nullptr;
  if (!Loop.Allocations.compare(Devices, Loop.State, Changes))
    Obstacle =
        "device memory has been allocated or freed since the first mark, "
        "and no named state points to it. Do that before the loop, or "
        "name the pointer";
  else if (Devices.addresses().regions().fingerprint() != Loop.RegionPrint)
    Obstacle = "managed or pinned memory has been allocated or freed since the "
               "first mark. Do that before the loop";
  if (Obstacle && Obstacle != std::exchange(Loop.LastObstacle, Obstacle)) {
    const std::string Text =
        std::string("marks are passed over while ") + Obstacle;
    isClosed() ? warnOnce(Text) : Keep.reportLoss(Text);
  }
  return Obstacle == nullptr;
}

bool Job::drainForMark(Hold &Held) {
  const bool IsIdle =
      forward(Held, [&] {
        return std::all_of(Devices.begin(), Devices.end(),
                           [](const auto &Each) { return Each->Gpu.drain(); })
                   ? cudaSuccess
                   : cudaErrorUnknown;
      }) == cudaSuccess;
  // A fault is the program's to find, at its next call.
  if (!IsIdle)
    Keep.keepAtExit();
  return IsIdle;
}

// What a pool would hand out next depends on trips that a rerun jumps over.
void Job::emptyPools() {
  for (const auto &Each : Devices)
    for (const StreamPool::Freed &Block : Each->Pool.takeFreed())
      giveToArena(*Each, Block.Address);
}

void Job::takeMark(std::vector<ChangedAllocation> Changes,
                   Clock::time_point Now) {
  MarkState &Mark = Loop.Last;
  const History &Past = Keep.rerun().history();
  Mark.Number = Loop.Count;
  Mark.Reached = Reached;
  Mark.Reached.LateInputs = Record ? Record->lateInputs() : Digest{};
  Mark.Past = {Past.Length, {}, Past.AllSteps, Past.Hints};
  Mark.EventsRecorded = Events.records();
  Mark.WorkNanoseconds = (Now - WorkBegan).count();
  Mark.Allocations = std::move(Changes);
  Loop.LastTaken = Now;
  Loop.HasRestarted = true;
  Keep.journal().restart();
}

void Job::restartJournal(Hold &Held, Clock::time_point Now) {
  constexpr uint64_t LargeJournal = 32 << 20;
  Loop.Pace.note(Now);
  Record->harvest();
  // Work that is queued for the host would end in the next trip. Waiting for it
  // at every mark would cost the overlap that the program is after.
  const bool MustDrain =
      !Record->isSettled() || Devices.hasBlockingWork() ||
      std::any_of(Devices.begin(), Devices.end(),
                  [](const auto &Each) { return Each->Pool.hasFreed(); });
  if (MustDrain && Now - Loop.LastTaken < markLatency() &&
      Keep.journal().size(Tape::Answers) + Record->pendingBytes() <
          LargeJournal)
    return;
  if (MustDrain && (!drainForMark(Held) || !Record))
    return;
  Record->harvest();
  std::vector<ChangedAllocation> Changes;
  if (!Record->isSettled() || Keep.journal().isLost() || !canJumpHere(Changes))
    return;
  if (MustDrain)
    emptyPools();
  const bool IsCostly =
      Loop.Rate.isTooHigh(Keep.journal().size(Tape::Answers), Now);
  Loop.State.copy();
  takeMark(std::move(Changes), Now);
  if (Keep.whySuspended()) {
    Keep.suspend(nullptr);
    updateSaveable();
  }
  // An open program with several GPUs is not protected.
  if (IsCostly && Devices.size() == 1)
    throw NotReplayable(
        "its loop downloads so much that a journal would slow it");
}

void Job::noteOpenForMarks() {
  if (Loop.HasRestarted && !Keep.hasBase()) {
    Keep.suspend(AwaitsMark);
    Keep.schedule().hastenMark();
  }
  Loop.State.dropCopy();
}

void Job::saveAtMark(std::vector<ChangedAllocation> Changes) {
  // Until this one is saved, the journal no longer leads on from the last.
  Keep.suspend(AwaitsMark);
  emptyPools();
  takeMark(std::move(Changes), Clock::now());
  Loop.Last.WhyNotReplayable = WhyNotReplayable;
  Checkpoint Saved = describeDevices(Way::Jump);
  Keep.save(
      Saved, [&](BlobWriter &Out) { saveMarked(Saved, Out); },
      [&] { Keep.suspend(nullptr); });
  repayIfBlind();
}

void Job::serveMark(Hold &Held, Clock::time_point Now) {
  Schedule &Timing = Keep.schedule();
  const bool IsAhead = Loop.Pace.pass(Now, markLatency());
  // The interval gives way to a slow disk, but a request does not.
  const auto IsDueAt = [&](Clock::time_point Time) {
    return pendingStop() || Timing.isRequested() ||
           (Time >= Timing.nextDueAtMark() && !Keep.isWriting());
  };
  if (!IsAhead && !IsDueAt(Now))
    return;
  const bool IsIdle = drainForMark(Held);
  Loop.Pace.caughtUp(markLatency());
  const Clock::time_point Idle = Clock::now();
  std::vector<ChangedAllocation> Changes;
  // This tells of an obstacle long before a checkpoint is due.
  const bool IsDue = IsDueAt(Idle);
  if (Loop.Count <= 2 || IsDue)
    lookForHiddenState();
  if (Keep.rerun().awaited() || !areMarksUsable() || !canJumpHere(Changes) ||
      !IsDue || CallsInFlight != 0)
    return;

  const StopDeferral Turn;
  const std::optional<StopRequest> Request = pendingStop();
  try {
    if (!IsIdle)
      throw Failure("the GPU has faulted");
    saveAtMark(std::move(Changes));
    if (const std::optional<StopRequest> Stop = pendingStop())
      Keep.stopAfterSaving(
          *Stop, Request
                     ? std::optional(Idle - std::min(Idle, Request->Received))
                     : std::nullopt);
  } catch (const NotReplayable &Reason) {
    if (const std::optional<StopRequest> Stop = pendingStop())
      Keep.missStop(*Stop, Reason.what());
    Keep.reportLoss(std::string("no checkpoint was saved: ") + Reason.what());
  } catch (const Failure &Error) {
    if (const std::optional<StopRequest> Stop = pendingStop())
      Keep.stopAfterFailure(*Stop, Error.what());
    warnOnce(std::string("no checkpoint was saved: ") + Error.what());
    Timing.takeRequest();
  }
  Timing.postponeMark();
}

bool Job::mark(const char *File, unsigned Line, const void *Frame) {
  Hold Held(Lock);
  return refusing([&] {
    if (!Protecting || Captures != 0)
      return false;
    if (Loop.Count == 0) {
      Loop.Callers.take(Frame);
      return firstMark(Held, File, Line);
    }
    if (!Loop.HasEnded && (Line != Loop.Line || File != Loop.File))
      endMarks("it has marks in two places, " + Loop.File + ":" +
               std::to_string(Loop.Line) + " and " + File + ":" +
               std::to_string(Line));
    if (pthread_self() != Loop.Thread) {
      endMarks("it has marks in two threads");
      return false;
    }
    if (!Loop.HasEnded && !Loop.Callers.isCurrent())
      endMarks("the function that has its mark is called from two places, "
               "perhaps by the optimiser's doing. Put the mark in the loop "
               "itself, and enter that once");
    if (Loop.Count == 1 && !Loop.HasEnded &&
        Loop.State.digest() == Loop.FirstState)
      endMarks("no named state has changed in the first trip. Name the loop's "
               "counter, or else count the trips");
    // A rerun that jumps here could not resume a launch from before.
    awaitFlights(Held);
    if (!Keep.senses().isOwner())
      claimSequence();
    count(nullptr, CallKind::Mark);
    ++Loop.Count;
    if (Play)
      arriveIfDue(false);
    else if (!areMarksUsable())
      return false;
    else if (!isClosed())
      serveMark(Held, Clock::now());
    else if (!Keep.rerun().awaited())
      whileClosed([&] { restartJournal(Held, Clock::now()); });
    return false;
  });
}

} // namespace cuint
