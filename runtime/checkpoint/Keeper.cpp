#include "checkpoint/Keeper.h"

#include "device/PointerScanner.h"
#include "mpi/Link.h"
#include "store/RankStores.h"
#include "store/Summary.h"
#include "support/Raised.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <cerrno>
#include <filesystem>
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

Keeper::Keeper(Options Chosen, Listeners Told)
    : Settings(std::move(Chosen)), Events(std::move(Told)),
      Generations(needingDirectory([&] {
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
  startThreadPool();
  std::error_code Ignored;
  Root = std::filesystem::absolute(Settings.Directory, Ignored);
  HasCheckpoint = !needingDirectory([&] { return Generations.empty(); });
  if (Settings.Resume == ResumeMode::Must && !HasCheckpoint)
    fatal(ExitStatus::Refused, "CUINT_RESUME=must, but there is no checkpoint "
                               "in " +
                                   inQuotes(Settings.Directory));
  const std::optional<uint64_t> Guess = launchersRank();
  if (Settings.Resume == ResumeMode::Never ||
      (Guess && peek(Store(visitDirectory(rankDirectory(Root, *Guess))))))
    Peeked = 0;
  else if (HasCheckpoint)
    peek(Generations);
}

// Programs read their seed from the clock before they first use the GPU.
bool Keeper::peek(const Store &From) {
  try {
    if (const std::optional<Generation> Newest = From.peek()) {
      Readings.replay(*Newest, decodeCheckpoint(*Newest));
      Peeked = Newest->Number;
      CatchingUp = true;
    }
  } catch (const Failure &Error) {
    debug(Error.what());
  }
  return CatchingUp;
}

bool Keeper::tryHold() {
  try {
    return Generations.tryHold();
  } catch (const Failure &Error) {
    warnOnce(std::string(Error.what()) +
             "; the job runs on, but can save nothing while that lasts");
    return true;
  }
}

std::string Keeper::whyTaken() const {
  return "another job is using " + inQuotes(Settings.Directory) +
         "; give each job a CUINT_DIR of its own";
}

bool Keeper::open(const Preloader &Preload, bool MayBeShared) {
  if (IsOpen)
    return true;
  if (!tryHold()) {
    if (!MayBeShared || HasCheckpoint)
      fatal(ExitStatus::Refused,
            whyTaken() +
                (launchersRank()
                     ? ". Ranks can share one only if the C or C++ code "
                       "that has the runtime calls MPI_Init first"
                     : ""));
    standAside(whyTaken());
    return false;
  }
  beginLoading(Root);
  try {
    std::optional<Generation> Newest;
    if (Settings.Resume != ResumeMode::Never)
      Newest = Generations.loadNewest(Preload);
    if (!Newest && Settings.Resume == ResumeMode::Must)
      throw Failure("it has just been removed");
    takeUp(std::move(Newest));
  } catch (const Failure &Error) {
    refuse({Error.what()});
  }
  return true;
}

void Keeper::standAside(const std::string &Reason) {
  if (std::exchange(IsOpen, true))
    return;
  if (HasCheckpoint && Settings.Resume != ResumeMode::Never)
    refuse({Reason});
  IsAside = true;
  CatchingUp = false;
  Log.discard();
  Readings.forget();
}

void Keeper::beginLoading(const std::string &Directory) {
  IsOpen = true;
  Opened = Clock::now();
  Events.Holds(Directory);
}

void Keeper::becomeRank(uint64_t Number, uint64_t Size) {
  Place = {Number, Size};
  Peeked = 0;
  Generations.moveTo(needingDirectory(
      [&] { return openDirectory(rankDirectory(Root, Number)); }));
  Timing.followRanks();
}

void Keeper::takeUp(std::optional<Generation> Newest) {
  if (Newest) {
    Loaded = decodeCheckpoint(*Newest);
    if (Loaded.Resumes == Way::Ranks)
      throw Failure("it is of " + std::to_string(Loaded.Parts.size()) +
                    " MPI ranks, and this process is on its own");
    Latest.set({partOf(Newest->Number, Newest->Description), 0,
                Loaded.Resumes != Way::Start, wayAndWork(Loaded)});
    Data = std::make_unique<Generation>(std::move(*Newest));
  }
  Log.startSpilling();
  CatchingUp = Latest.get().KeepsWork;
  Serial = Loaded.Serial;
  report("opened");
  if (!Data) {
    Readings.forget();
    return;
  }
  if (Data->Number != Peeked)
    Readings.replay(*Data, Loaded);
  if (!CatchingUp) {
    Data.reset();
    return;
  }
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
  fatal(ExitStatus::Refused, describeRefusal(Why));
}

std::string Keeper::describeRefusal(const Refusal &Why) const {
  return "refusing the checkpoint in " + inQuotes(Settings.Directory) + ": " +
         Why.Reason +
         ". It is kept as it is. To start over, set CUINT_RESUME=never or "
         "another CUINT_DIR" +
         (Why.CanForce ? "; if the difference cannot affect the result, set "
                         "CUINT_RESUME=force"
                       : "");
}

void Keeper::reportLoss(const std::string &Text) const {
  if (!Settings.Strict)
    return warnOnce(Text);
  awaitWriting();
  endStrictJob(Text);
}

void endStrictJob(const std::string &Warning) {
  fatal(ExitStatus::Unprotected,
        "ending the job, as CUINT_STRICT=1 asks, rather than this: " + Warning);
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
  const Raised Busy(IsSaving);
  try {
    takeSnapshot(Saved, Fill, GoOn, std::move(Prepared));
  } catch (const Failure &Error) {
    noteFailure(Error.what());
    throw;
  }
}

void Keeper::noteFailure(const std::string &Reason) const {
  LastSave.set({Clock::now(), false, Reason});
}

void Keeper::takeSnapshot(Checkpoint &Saved,
                          const std::function<void(BlobWriter &)> &Fill,
                          const std::function<void()> &GoOn,
                          std::unique_ptr<BlobWriter> Prepared) {
  awaitWriting();
  const Traced Scope("snapshot");
  // A failed attempt, too, waits out the interval.
  Timing.takeRequest();
  Timing.postpone();
  if (const char *Reason = WhySuspended; Reason && Saved.Resumes == Way::Redo)
    throw NotReplayable(Reason);
  const auto Next = std::make_shared<Parcel>();
  Next->Began = Clock::now();
  Next->Allocated = Arena::totalBytes();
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
  if (debugging())
    debug("writing a snapshot of " + describe(Saved));
  Scribe->run(
      [this, Next, KeptBefore] { writeInBackground(*Next, KeptBefore); });
}

void Keeper::write(Parcel &Next) {
  const Traced Scope("save");
  // Failure, too, must end the writer here, before the next save can begin.
  const std::unique_ptr<BlobWriter> Blobs = std::move(Next.Blobs);
  const Journal::Cut Tapes = std::move(Next.Tapes);
  Log.sync(Tapes);
  const std::string Description = encode(Next.Saved);
  const uint64_t Bytes = Generations.commit(*Blobs, Description, Tapes.Index);
  SaveTime = Clock::now() - Next.Began;
  LateFailure.clear();
  Outlook.noteSave(Bytes, SaveTime, Next.Allocated);
  Latest.set({partOf(Generations.lastGood(), Description), Bytes,
              Next.Saved.Resumes != Way::Start, wayAndWork(Next.Saved)});
  // A rank's generation counts only once the job has committed it.
  if (!Place) {
    HasCheckpoint = true;
    report("saved " + wayAndWork(Next.Saved) + " " + std::to_string(Bytes));
  }
  Generations.collect();
  const std::string Text =
      "saved " + describe(Next.Saved) + ": " + describeBytes(Bytes) + " in " +
      describeTime(SaveTime) +
      (Next.Pause ? ", of which the job waited " + describeTime(*Next.Pause)
                  : "");
  Place ? debug(Text) : info(Text);
  report("written", finishedLaunches(Next.Saved.Forward));
  LastSave.set({Next.Began, true, Text});
  checkForecast();
}

void Keeper::checkForecast() {
  if (HasWarnedOfStop || pendingStop())
    return;
  const std::string Text = Outlook.warning(Arena::totalBytes());
  if (!Text.empty() && !HasWarnedOfStop.exchange(true))
    warn(Text);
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
    LastSave.set({Next.Began, false, LateFailure});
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

} // namespace cuint
