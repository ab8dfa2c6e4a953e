#include "job/Snapshotter.h"

#include "cuda/Parking.h"
#include "host/Signals.h"
#include "host/StopRequest.h"
#include "job/PauseControl.h"
#include "store/Summary.h"
#include "support/Trace.h"

#include <cerrno>

namespace cuint {

/// The program's callbacks, too, find its GPU current. It stays so, since any
/// CUDA call would block if the process stays parked.
static void enterFirstGpu(Session &Run) CUINT_LOCKED {
  if (Run.Devices.size() != 0)
    driver().CtxSetCurrent((*Run.Devices.begin())->Gpu.context());
}

void Snapshotter::drain() {
  const Clock::time_point Began = Clock::now();
  const std::optional<Clock::time_point> AtRest =
      Run.Launches.drain([&]() CUINT_LOCKED { publishStatus(Run, Board); });
  if (!AtRest)
    throw Failure("the GPU has faulted");
  Idle = *AtRest;
  Run.Writer.forecast().noteDrain(Idle - Began);
}

// A periodic save prepares while the GPU still works. A stop wants it idle
// first.
std::optional<Obstacle> Snapshotter::drainFor(ResumeStrategy &Way, Occasion Why,
                                              Capture &Next) {
  if (Why != Occasion::Stop) {
    const Traced Span("prepare");
    Next.Blobs = Run.Writer.prepare();
    // A callback may need the spare memory, and the driver would copy it for an
    // image.
    if (Next.Blobs && !Run.Hooks.Before.isSet() && !Run.Hooks.After.isSet() &&
        !Ways.image().isDue())
      Next.Blobs->expectDetach();
    if (std::optional<Obstacle> Found = Way.prepare(Next.Blobs.get()))
      return Found;
  }
  drain();
  // The launch may have ended meanwhile, or the last write have failed.
  Run.Writer.await();
  if (std::optional<Obstacle> Found = Way.whyNotNow(Why))
    return Found;
  return Why == Occasion::Stop ? Way.prepare(nullptr) : std::nullopt;
}

void Snapshotter::addHistory(Capture &Next) {
  Journal &Log = Run.Directory.journal();
  const History &Past = Run.Resume.steps().history();
  Next.Saved.Program = program_invocation_short_name;
  Next.Saved.Serial = Serial;
  Next.Saved.Past = {Past.Length, {}, Past.AllSteps, Past.Hints};
  Next.Saved.Clocks = Run.Inputs.cut();
  Run.Files.capture(Next.Saved);
  if (const size_t OnTape = Log.size(Tape::Steps) / sizeof(Step);
      OnTape < Past.FirstSteps.size())
    Log.append(Tape::Steps, &Past.FirstSteps[OnTape],
               (Past.FirstSteps.size() - OnTape) * sizeof(Step));
  Next.Tapes = Log.cut();
  Run.Directory.store().keepJournal(Next.Tapes.Index.Number);
  if (wayOf<ForwardState>(Next.Saved) && Log.isLost())
    throw Failure("the disk would not take the journal");
}

void Snapshotter::hand(const std::shared_ptr<Capture> &Next) {
  if (pendingStop() || Run.Hooks.After.isSet()) {
    Run.Writer.write(*Next);
    return Run.Hooks.After(Serial);
  }
  Next->Blobs->detach();
  if (Run.State.settled() == RunState::Running && !pendingStop())
    Run.Launches.relaunch();
  Next->Pause = Clock::now() - Next->Began;
  // An image pauses the job for most of a second, which a short interval cannot
  // afford.
  Run.Timing.setLeastGap(Next->Saved.Image ? 10 * (Clock::now() - Next->Began)
                                           : Duration());
  Run.Writer.writeInBackground(Next);
}

void Snapshotter::begin(Capture &Next) {
  Run.Writer.await();
  takeRequest();
  Next.Began = RequestTaken;
  Next.Allocated = Arena::totalBytes();
  Serial = std::max(Serial, Run.Resume.serial()) + 1;
  Run.Hooks.Before(Serial);
  // A prepared writer's view of the disk may be old, and a stop gets no second
  // try.
  if (pendingStop())
    Next.Blobs.reset();
  if (!Next.Blobs)
    Next.Blobs = Run.Directory.store().begin();
}

std::string Snapshotter::addImage(Capture &Next, Occasion Why) {
  const std::optional<StopRequest> Stop = pendingStop();
  const bool IsLast = Why == Occasion::Stop && Stop &&
                      !programTakes(Stop->Signal) && !Run.Hooks.After.isSet();
  // A redo may have staged its blobs, and the driver would copy the stage.
  if (Run.Devices.hasLeases())
    Next.Blobs->flush();
  const Duration Work =
      Run.Work.HasBegun ? Clock::now() - Run.Work.Began : Duration();
  try {
    IsRestored = Ways.image().capture(
                     Next, [&] { addHistory(Next); }, IsLast) ==
                 ProcessImage::Outcome::Restored;
    WorkInImage = Work;
    Run.State.images().keep();
    return "";
  } catch (const Failure &Error) {
    Ways.loseImages(Error.what(), false);
    return Error.what();
  }
}

void Snapshotter::takeHostInputs() {
  enterFirstGpu(Run);
  const auto Next = std::make_shared<Capture>();
  begin(*Next);
  addHistory(*Next);
  hand(Next);
}

std::optional<Obstacle> Snapshotter::take(Occasion Why) {
  const bool WantsImage = Ways.image().isDue();
  // A large image may outlast the scheduler's grace, and a job that has none
  // would then be left with nothing.
  if (WantsImage && Why == Occasion::Stop && !WorkInImage &&
      hostMemoryInUse() > uint64_t{1} << 30 && !Ways.whyNoRerun(Why))
    take(Why, false);
  return take(Why, WantsImage);
}

std::optional<Obstacle> Snapshotter::take(Occasion Why, bool WantsImage) {
  enterFirstGpu(Run);
  const auto Next = std::make_shared<Capture>();
  ResumeStrategy &Way = Ways.current();
  std::optional<Obstacle> Found =
      WantsImage ? Ways.whyNoRerun(Why) : std::nullopt;
  if (!Found)
    Found = drainFor(Way, Why, *Next);
  if (Found && WantsImage)
    drain();

  const Traced Span("snapshot");
  if (!Found || WantsImage)
    begin(*Next);
  if (WantsImage) {
    Ways.endLeases();
    Next->Blobs->expectHostBlobs();
  }
  if (!Found)
    Found = Way.capture(Next->Saved, *Next->Blobs);
  if (Found && Found->Outlook == Obstacle::EndsReplay)
    Ways.endReplay(Found->Reason);
  if (Found && !WantsImage)
    return Found;
  if (Found) {
    Next->Saved = {};
    Next->Blobs.reset();
    Next->Blobs = Run.Directory.store().begin();
    Next->Blobs->expectHostBlobs();
    Ways.redo().keepBase(Next->Saved, *Next->Blobs);
  }

  // An input cannot be told from a file that the job changes unrecorded, as a
  // callback does.
  const bool KnowsOutputs = Run.Files.tracksChanges() &&
                            !Run.Hooks.Before.isSet() &&
                            !Run.Hooks.After.isSet();
  if (InputLog *const Inputs = InputLog::active(); Inputs && Next->Saved.Mark)
    Next->Saved.Mark->Inputs = Inputs->describeMark(
        KnowsOutputs ? std::optional(Run.Files.changedPaths()) : std::nullopt);
  const std::string NoImage = WantsImage ? addImage(*Next, Why) : "";
  if (IsRestored) {
    Ways.noteImage();
    Run.Hooks.After(Serial);
    return std::nullopt;
  }
  if (Found && !NoImage.empty())
    return Obstacle{Obstacle::Lasts,
                    (Found->Reason.empty() ? "" : Found->Reason + ", and ") +
                        "it has no image, since " + NoImage};
  const bool HasImage = Next->Saved.Image.has_value();
  if (!HasImage && wayOf<RedoState>(Next->Saved) &&
      WorkInImage > Duration(workKept(Next->Saved)))
    return Obstacle{Obstacle::Lasts, "it has no image now, and its last one "
                                     "keeps more than this launch has done"};
  if (!HasImage)
    addHistory(*Next);
  hand(Next);
  if (HasImage && !pendingStop())
    Ways.noteImage();
  return std::nullopt;
}

} // namespace cuint
