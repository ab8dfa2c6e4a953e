#include "job/Snapshotter.h"

#include "host/StopRequest.h"
#include "job/PauseControl.h"
#include "support/Trace.h"

#include <cerrno>

namespace cuint {

// A periodic save prepares while the GPU still works. A stop wants it idle
// first.
std::optional<Obstacle> Snapshotter::drain(ResumeStrategy &Way, Occasion Why,
                                           std::unique_ptr<BlobWriter> &Blobs) {
  if (Why != Occasion::Stop) {
    const Traced Span("prepare");
    Blobs = Run.Writer.prepare();
    // A callback may need the spare memory.
    if (Blobs && !Run.Hooks.Before.isSet() && !Run.Hooks.After.isSet())
      Blobs->expectDetach();
    if (std::optional<Obstacle> Found = Way.prepare(Blobs.get()))
      return Found;
  }
  const Clock::time_point Began = Clock::now();
  const std::optional<Clock::time_point> AtRest =
      Run.Launches.drain([&]() CUINT_LOCKED { publishStatus(Run, Board); });
  if (!AtRest)
    throw Failure("the GPU has faulted");
  Idle = *AtRest;
  Run.Writer.forecast().noteDrain(Idle - Began);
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
  Run.Writer.writeInBackground(Next);
}

std::optional<Obstacle> Snapshotter::take(ResumeStrategy *Way, Occasion Why) {
  // The program's callbacks, too, find its GPU current.
  std::optional<ContextScope> Scope;
  if (Run.Devices.size() != 0)
    Scope.emplace((*Run.Devices.begin())->Gpu.context());
  const auto Next = std::make_shared<Capture>();
  if (std::optional<Obstacle> Found =
          Way ? drain(*Way, Why, Next->Blobs) : std::nullopt)
    return Found;
  Run.Writer.await();

  const Traced Span("snapshot");
  takeRequest();
  Next->Began = RequestTaken;
  Next->Allocated = Arena::totalBytes();
  Serial = std::max(Serial, Run.Resume.serial()) + 1;
  Run.Hooks.Before(Serial);

  // A prepared writer's view of the disk may be old, and a stop gets no second
  // try.
  if (pendingStop())
    Next->Blobs.reset();
  if (!Next->Blobs)
    Next->Blobs = Run.Directory.store().begin();
  if (std::optional<Obstacle> Found =
          Way ? Way->capture(Next->Saved, *Next->Blobs) : std::nullopt)
    return Found;
  addHistory(*Next);
  hand(Next);
  return std::nullopt;
}

} // namespace cuint
