#include "resume/common/ResumePoint.h"

#include "resume/common/Session.h"
#include "store/Summary.h"
#include "support/Report.h"

namespace cuint {

bool ResumePoint::peek(const Store &From) {
  const std::optional<Generation> Newest = From.peek();
  if (!Newest || !bestEffort([&] {
        Run.Inputs.replay(*Newest, decodeCheckpoint(*Newest));
      }))
    return false;
  // A rank's own store may number its generations otherwise.
  Peeked = &From == &Run.Directory.store() ? Newest->Number : 0;
  return Run.State.advance(Phase::CatchingUp);
}

void ResumePoint::takeUp(std::optional<Generation> Newest) {
  if (Newest) {
    Loaded = decodeCheckpoint(*Newest);
    if (const auto *Ranks = wayOf<RankList>(Loaded))
      throw Failure("it is of " + std::to_string(Ranks->Parts.size()) +
                    " MPI ranks, and this process is on its own");
    if (std::exchange(Loaded.Image, std::nullopt) && !keepsWork(Loaded))
      throw Failure("it holds only an image, which this run has not taken");
    Run.Writer.noteLoaded(*Newest, Loaded);
  }
  Run.Directory.journal().startSpilling();
  keepsWork(Loaded) ? Run.Files.expect(Loaded.Output)
                    : Run.Files.arrive(nullptr);
  Run.State.advance(keepsWork(Loaded) ? Phase::CatchingUp : Phase::Running);
  if (Run.Directory.claim() == CheckpointDirectory::Claim::Held)
    report("opened");
  if (!Newest)
    return Run.Inputs.forget();
  if (Newest->Number != Peeked || Run.Directory.rankCount() != 0)
    Run.Inputs.replay(*Newest, Loaded);
  if (!keepsWork(Loaded))
    return;
  Data = std::make_unique<Generation>(std::move(*Newest));
  if (wayOf<ForwardState>(Loaded) && !Loaded.Mark) {
    Run.Inputs.continueJournal();
    Run.Directory.journal().adopt(*Data);
  }
  Steps.expect(Loaded, Run.Settings.Resume == ResumeMode::Force);
  debug("found a checkpoint of " + inQuotes(Loaded.Program) + ": " +
        describe(Loaded));
}

void ResumePoint::jump() {
  if (!Loaded.Mark)
    return;
  Run.Inputs.jump(*Data, Loaded.Mark->Reached.Calls);
  Run.Directory.journal().restart();
  if (wayOf<ForwardState>(Loaded)) {
    Run.Inputs.continueJournal();
    Run.Directory.journal().adopt(*Data);
  }
  Steps.jump();
  Run.Timing.postponeMark();
}

void ResumePoint::arrive() {
  std::string Skipped;
  if (const auto *Forward = wayOf<ForwardState>(Loaded))
    Skipped = "; skipped " + describeLaunches(finishedLaunches(*Forward)) +
              " in " + describeTime(Clock::now() - LoadingBegan);
  info("resuming " + describe(Loaded) + Skipped);
  report("resumed " + wayAndWork(Loaded) + " " + describe(Loaded));
  Run.Timing.postpone();
  pass();
}

void ResumePoint::pass() {
  Run.Files.arrive(&Loaded.Output);
  Run.Inputs.arrive();
  Steps.pass();
  Run.State.advance(Phase::Running);
  Data.reset();
}

void ResumePoint::startLaunchOver(const std::string &Reason) {
  if (Run.Settings.Resume == ResumeMode::Must)
    throw Refusal{Reason};
  report("restarted " + Reason);
  const std::string Text = "cannot resume " + describe(Loaded) + ": " + Reason +
                           "; running the launch from its first block";
  // A mark has kept most of the job's progress.
  isRedoAfterJump() || !Run.Settings.Strict ? warn(Text) : endStrictJob(Text);
  Run.Writer.noteStartOver();
  pass();
}

bool ResumePoint::fitsRedo(const std::function<void()> &Check) {
  try {
    Check();
    return true;
  } catch (const Refusal &Why) {
    if (!isRedoAfterJump())
      throw;
    startLaunchOver("since the mark, " + Why.Reason);
    return false;
  }
}

} // namespace cuint
