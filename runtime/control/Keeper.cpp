#include "control/Keeper.h"

#include "control/Summary.h"
#include "memory/PointerWatch.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <cerrno>
#include <cstdio>
#include <iostream>
#include <thread>

namespace cuint {
namespace {

/// Runs Action, whose failure means that the directory is of no use.
template <typename Callable> auto needingDirectory(Callable Action) {
  try {
    return Action();
  } catch (const Failure &Error) {
    fatal(ExitStatus::BadSetting,
          std::string("CUINT_DIR is not usable: ") + Error.what());
  }
}

Duration workBeyondBase(const Checkpoint &Saved) {
  return Duration(Saved.Resumes == Way::Jump ? 0 : Saved.WorkNanoseconds);
}

} // namespace

Keeper::Keeper(Options Chosen)
    : Settings(std::move(Chosen)), Generations(needingDirectory([&] {
        return isKeeping() ? openDirectory(Settings.Directory) : nullptr;
      })),
      // A program that has filled its journal with downloads still has clocks
      // to replay.
      Readings(Log, Settings.JournalLimit + (16 << 20)) {
  if (!isKeeping()) {
    Log.discard();
    IsOpen = true;
    return;
  }
  Scribe->start("cuint-write");
  startCrew();
  HasCheckpoint = !needingDirectory([&] { return Generations.empty(); });
  if (Settings.Resume == ResumeMode::Must && !HasCheckpoint)
    fatal(ExitStatus::Refused, "CUINT_RESUME=must, but there is no checkpoint "
                               "in " +
                                   inQuotes(Settings.Directory));
  if (HasCheckpoint && Settings.Resume != ResumeMode::Never)
    peek();
}

// Programs read their seed from the clock before they first use the GPU.
void Keeper::peek() {
  try {
    if (const std::optional<Generation> Newest = Generations.peek()) {
      Readings.replay(*Newest, decodeCheckpoint(*Newest));
      Peeked = Newest->Number;
      CatchingUp = true;
    }
  } catch (const Failure &Error) {
    debug(Error.what());
  }
}

void Keeper::open(const Preloader &Preload) {
  if (IsOpen)
    return;
  IsOpen = true;
  try {
    if (!Generations.tryHold())
      fatal(ExitStatus::Refused, "another job is using " +
                                     inQuotes(Settings.Directory) +
                                     "; give each job a CUINT_DIR of its own");
  } catch (const Failure &Error) {
    warn(std::string(Error.what()) +
         "; the job runs on, but can save nothing while that lasts");
  }
  Opened = Clock::now();
  try {
    if (Settings.Resume != ResumeMode::Never)
      if (std::optional<Generation> Newest = Generations.loadNewest(Preload)) {
        Loaded = decodeCheckpoint(*Newest);
        Data = std::make_unique<Generation>(std::move(*Newest));
      }
    if (!Data && Settings.Resume == ResumeMode::Must)
      throw Failure("it has just been removed");
  } catch (const Failure &Error) {
    refuse({Error.what()});
  }
  Log.startSpilling();
  CatchingUp = Data != nullptr;
  Serial = Loaded.Serial;
  report("opened");
  if (!Data) {
    Readings.arrive();
    return;
  }
  if (Data->Number != Peeked)
    Readings.replay(*Data, Loaded);
  if (Loaded.Resumes == Way::FastForward && !Loaded.Mark) {
    Readings.continueJournal();
    Log.adopt(*Data);
  }
  KeptWork = workBeyondBase(Loaded);
  Replay.expect(Loaded, Settings.Resume == ResumeMode::Force);
  debug("found a checkpoint of " + inQuotes(Loaded.Program) + ": " +
        describe(Loaded));
}

void Keeper::jump() {
  if (!Loaded.Mark)
    return;
  Readings.jump(*Data, Loaded.Mark->Reached.Calls);
  Log.restart();
  if (Loaded.Resumes == Way::FastForward) {
    Readings.continueJournal();
    Log.adopt(*Data);
  } else {
    Base = Loaded;
  }
  Replay.jump();
  Timing.postponeMark();
}

void Keeper::pass(bool Resumed) {
  if (Resumed) {
    std::string Skipped;
    if (Loaded.Resumes == Way::FastForward)
      Skipped = "; skipped " +
                describeLaunches(finishedLaunches(Loaded.Forward)) + " in " +
                describeTime(Clock::now() - Opened);
    info("resuming " + describe(Loaded) + Skipped);
    report("resumed " + wayAndWork(Loaded) + " " + describe(Loaded));
    Timing.postpone();
  } else {
    KeptWork = Duration::zero();
  }
  Readings.arrive();
  Replay.pass();
  CatchingUp = false;
  Data.reset();
}

void Keeper::startLaunchOver(const std::string &Reason) {
  if (Settings.Resume == ResumeMode::Must)
    refuse({Reason});
  report("restarted " + Reason);
  const std::string Text = "cannot resume " + describe(Loaded) + ": " + Reason +
                           "; running the launch from its first block";
  // The mark has kept most of the job's progress.
  Base ? warn(Text) : reportLoss(Text);
  pass(false);
}

bool Keeper::fitsRedo(const std::function<void()> &Check) {
  try {
    Check();
    return true;
  } catch (const Refusal &Why) {
    if (!Base)
      throw;
    startLaunchOver("since the mark, " + Why.Reason);
    return false;
  }
}

void Keeper::refuse(const Refusal &Why) {
  Log.discard();
  if (const std::optional<StopRequest> Request = pendingStop())
    stopWithoutSaving(*Request, "the resume had not caught up");
  fatal(ExitStatus::Refused,
        "refusing the checkpoint in " + inQuotes(Settings.Directory) + ": " +
            Why.Reason +
            ". It is kept as it is. To start over, set CUINT_RESUME=never or "
            "another CUINT_DIR" +
            (Why.CanForce ? "; if the difference cannot affect the result, set "
                            "CUINT_RESUME=force"
                          : ""));
}

void Keeper::reportLoss(const std::string &Text) const {
  if (!Settings.Strict)
    return warnOnce(Text);
  awaitWriting();
  fatal(ExitStatus::Unprotected,
        "ending the job, as CUINT_STRICT=1 asks, rather than this: " + Text);
}

bool Keeper::isCheckpointStillThere() const {
  awaitWriting();
  return LateFailure.empty() && Generations.hasLastGood();
}

void Keeper::complete(Checkpoint &Saved) {
  if (Base && Saved.Resumes == Way::Redo) {
    Saved.Mark = Base->Mark;
    Saved.Forward = Base->Forward;
  }
  Saved.Program = program_invocation_short_name;
  const History &Past = Replay.history();
  Saved.Past = {Past.Length, {}, Past.AllSteps, Past.Hints};
  Saved.OldRules = Loaded.OldRules;
  Saved.WholeUploads = Loaded.WholeUploads;
  Saved.Clocks = Readings.cut();
  if (const size_t OnTape = Log.size(Tape::Steps) / sizeof(Step);
      OnTape < Past.FirstSteps.size())
    Log.append(Tape::Steps, &Past.FirstSteps[OnTape],
               (Past.FirstSteps.size() - OnTape) * sizeof(Step));
}

std::unique_ptr<BlobWriter> Keeper::prepareToSave() {
  awaitWriting();
  Log.prepareCut();
  try {
    std::unique_ptr<BlobWriter> Blobs = Generations.begin();
    // A callback may need the spare memory.
    if (!BeforeSnapshot.isSet() && !AfterSnapshot.isSet())
      Blobs->expectDetach();
    return Blobs;
  } catch (const Failure &Error) {
    debug(Error.what());
    return nullptr;
  }
}

void Keeper::save(Checkpoint &Saved,
                  const std::function<void(BlobWriter &)> &Fill,
                  const std::function<void()> &GoOn,
                  std::unique_ptr<BlobWriter> Prepared) {
  awaitWriting();
  const Traced Scope("snapshot");
  // A failed attempt, too, waits out the interval.
  Timing.takeRequest();
  Timing.postpone();
  if (const char *Reason = WhySuspended; Reason && Saved.Resumes == Way::Redo)
    throw Opening(Reason);
  const auto Next = std::make_shared<Parcel>();
  Next->Began = Clock::now();
  Saved.Serial = ++Serial;
  BeforeSnapshot(Serial);
  if (SkipsOutput)
    flushProgramOutput();
  complete(Saved);
  Next->Tapes = Log.cut();
  // Its view of the disk may be old, and a stop gets no second try.
  if (pendingStop())
    Prepared.reset();
  Next->Blobs = Prepared ? std::move(Prepared) : Generations.begin();
  Generations.keepJournal(Next->Tapes.Index.Number);
  try {
    if (Saved.Resumes == Way::Redo)
      Next->Blobs->keep(blobsBeforeRedo(Saved));
  } catch (const Failure &) {
    // Only a save at a mark can replace what is lost.
    Timing.hastenMark();
    throw;
  }
  Fill(*Next->Blobs);

  const bool JobWaits = pendingStop() || AfterSnapshot.isSet();
  if (JobWaits) {
    Next->Saved = Saved;
    write(*Next);
  } else {
    Next->Blobs->detach();
  }
  const Duration KeptBefore = KeptWork.exchange(workBeyondBase(Saved));
  if (Saved.Resumes == Way::Jump)
    Base = Saved;
  if (JobWaits)
    AfterSnapshot(Serial);
  GoOn();
  Timing.postpone();
  if (JobWaits)
    return;
  Next->Pause = Clock::now() - Next->Began;
  Next->Saved = Saved;
  Scribe->run(
      [this, Next, KeptBefore] { writeInBackground(*Next, KeptBefore); });
}

void Keeper::write(Parcel &Next) {
  const Traced Scope("save");
  // Failure, too, must end the writer here, before the next save can begin.
  const std::unique_ptr<BlobWriter> Blobs = std::move(Next.Blobs);
  const Journal::Cut Tapes = std::move(Next.Tapes);
  Log.sync(Tapes);
  const uint64_t Bytes =
      Generations.commit(*Blobs, encode(Next.Saved), Tapes.Index);
  SaveTime = Clock::now() - Next.Began;
  HasCheckpoint = true;
  LateFailure.clear();
  report("saved " + wayAndWork(Next.Saved) + " " + std::to_string(Bytes));
  Generations.collect();
  info("saved " + describe(Next.Saved) + ": " + describeBytes(Bytes) + " in " +
       describeTime(SaveTime) +
       (Next.Pause ? ", of which the job waited " + describeTime(*Next.Pause)
                   : ""));
}

void Keeper::writeInBackground(Parcel &Next, Duration KeptBefore) {
  try {
    write(Next);
    // No later save would read what it shares, and all of them could be bad.
    if (Clock::now() >= NextScrub && !pendingStop()) {
      Generations.scrub();
      NextScrub = Clock::now() + ScrubInterval;
    }
  } catch (const std::exception &Error) {
    LateFailure = Error.what();
    KeptWork = KeptBefore;
    const bool IsAtMark = Next.Saved.Resumes == Way::Jump;
    if (const char *None = nullptr; IsAtMark)
      WhySuspended.compare_exchange_strong(None, AwaitsMark);
    const std::string Text = "no checkpoint was saved: " + LateFailure;
    IsAbandoned ? debug(Text) : IsAtMark ? warnOnce(Text) : warn(Text);
  }
}

void Keeper::endWriting(bool IsSuccess, bool MayBeStuck) {
  using namespace std::chrono_literals;
  const auto WaitFor = [&](Duration Patience) {
    for (const Clock::time_point Deadline = Clock::now() + Patience;
         isWriting() && Clock::now() < Deadline;)
      std::this_thread::sleep_for(200us);
  };
  if (MayBeStuck ||
      (IsSuccess && HasCheckpoint && !Settings.Keep && !IsCutShort)) {
    WaitFor(MayBeStuck ? 10s : 250ms);
    IsAbandoned = true;
    Generations.cancel();
  }
  MayBeStuck ? WaitFor(2s) : awaitWriting();
}

void Keeper::stopAfterSaving(const StopRequest &Request,
                             std::optional<Duration> Drain) const {
  awaitWriting();
  if (!LateFailure.empty())
    stopAfterFailure(Request, LateFailure);
  info("stopped by " + signalName(Request.Signal) +
       (Drain ? " (the GPU was idle after " + describeTime(*Drain) + ")" : "") +
       "; run the same command to resume");
  report("stopped");
  endProcess(Settings.ExitCode);
}

void Keeper::stopAfterFailure(const StopRequest &Request,
                              const std::string &Reason) const {
  awaitWriting();
  fatal(ExitStatus::Failed, "stopped by " + signalName(Request.Signal) +
                                ", but could not save: " + Reason);
}

void Keeper::stopWithoutSaving(const StopRequest &Request,
                               const std::string &Reason) const {
  awaitWriting();
  const std::string Text = "stopped by " + signalName(Request.Signal) +
                           " with no new progress saved: " + Reason + "; " +
                           (HasCheckpoint ? "the earlier checkpoint is kept"
                                          : "the next run starts over");
  report("unsaved " + Reason);
  if (const char *Advice = CatchingUp ? nullptr : AdviceIfOpen.load())
    reportLoss(Text +
               ". If every run is stopped like this, the job never "
               "finishes" +
               Advice);
  else
    warn(Text);
  endProcess(Settings.ExitCode);
}

void Keeper::missStop(const StopRequest &Request,
                      const std::string &Reason) const {
  if (!withdrawOwnStop() && pendingStop())
    stopWithoutSaving(pendingStop().value_or(Request), Reason);
  warnOnce("cuint_request_stop is ignored, since nothing could be saved: " +
           Reason);
}

void Keeper::finish() {
  // Only a job that is cut short leaves a write unfinished.
  if (IsCutShort && isWriting())
    return;
  awaitWriting();
  if (!IsOpen || !isKeeping() || (Settings.Keep && HasCheckpoint))
    return;
  if (IsCutShort && HasCheckpoint) {
    info("the program may not have finished its work, so the checkpoint in " +
         inQuotes(Settings.Directory) + " is kept");
    return;
  }
  if (Replay.awaited()) {
    warn("the program ended before it reached the checkpoint in " +
         inQuotes(Settings.Directory) + ", which is kept");
    Log.discard();
    return;
  }
  // In glibc this flushes all streams as exit() is about to, without waiting
  // for a lock that a thread blocked on input holds. While cout is synchronised
  // with stdout, its own state only tells that the program has muted it.
  if ((fcloseall() != 0 || std::ferror(stdout) != 0 ||
       (std::cout.bad() && std::cout.rdbuf() &&
        !std::ios::sync_with_stdio())) &&
      HasCheckpoint) {
    warn(
        "the program's output could not be written, so the checkpoint is kept");
    return;
  }
  // Never released: a stop must not report a checkpoint that is being removed.
  static const StopDeferral *volatile const Final = new StopDeferral;
  static_cast<void>(Final);
  try {
    if ((HasCheckpoint || Log.hasFile()) && Generations.isDiskFull()) {
      warn("the disk that holds " + inQuotes(Settings.Directory) +
           " is full, so what the program wrote there may be cut short" +
           (HasCheckpoint ? "; the checkpoint is kept" : ""));
      if (HasCheckpoint)
        return;
    }
    Generations.clear();
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

} // namespace cuint
