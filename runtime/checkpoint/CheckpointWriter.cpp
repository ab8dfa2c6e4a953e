#include "checkpoint/CheckpointWriter.h"

#include "device/Arena.h"
#include "host/StopRequest.h"
#include "store/Summary.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <thread>

namespace cuint {
namespace {

bool isAtMark(const Checkpoint &Saved) {
  return Saved.Mark && wayOf<std::monostate>(Saved) != nullptr;
}

LatestGeneration summarise(RankPart Part, const Checkpoint &Saved,
                           uint64_t Bytes, Duration Time) {
  return {Part,
          Bytes,
          Time,
          keepsWork(Saved),
          wayAndWork(Saved),
          Saved.Mark && Saved.Mark->Gpus ? Saved.Mark->Number : 0,
          Duration(isAtMark(Saved) ? 0 : Saved.WorkNanoseconds)};
}

} // namespace

CheckpointWriter::CheckpointWriter(CheckpointDirectory &Target,
                                   ProgramFiles &Output)
    : Directory(Target), Files(Output) {
  if (!Directory.isSet())
    return;
  Thread->start("cuint-write");
  startThreadPool();
}

void CheckpointWriter::noteLoaded(const Generation &Loaded,
                                  const Checkpoint &Saved) {
  Latest.set(
      summarise(partOf(Loaded.Number, Loaded.Description), Saved, 0, {}));
  Result.set({});
}

void CheckpointWriter::noteStartOver() {
  LatestGeneration Useless = Latest.get();
  Useless.WorkBeyondBase = {};
  Latest.set(std::move(Useless));
}

std::unique_ptr<BlobWriter> CheckpointWriter::prepare() {
  await();
  Directory.journal().prepareCut();
  std::unique_ptr<BlobWriter> Blobs;
  bestEffort([&] { Blobs = Directory.store().begin(); });
  return Blobs;
}

void CheckpointWriter::write(Capture &Next) {
  const Traced Scope("save");
  Store &Generations = Directory.store();
  // A failure, too, must end the BlobWriter before the next save can begin.
  const std::unique_ptr<BlobWriter> Blobs = std::move(Next.Blobs);
  const Journal::Cut Tapes = std::move(Next.Tapes);
  if (Next.Saved.Image)
    if (const std::string Error =
            Blobs->addOptional([&] { Next.FinishImage(Next.Saved, *Blobs); });
        !Error.empty()) {
      // The disk may still have room for a rerun's checkpoint.
      if (wayOf<std::monostate>(Next.Saved) || IsCancelled)
        throw Failure(Error);
      warn("a checkpoint is saved without its image: " + Error);
      Next.Saved.Image.reset();
    }
  Directory.journal().sync(Tapes);
  Files.sync();
  const std::string Description = encode(Next.Saved);
  const uint64_t Bytes = Generations.commit(*Blobs, Description, Tapes.Index);
  Files.noteSaved(Next.Saved);
  Directory.owner().confirm();
  const Duration Time = Clock::now() - Next.Began;
  Outlook.noteSave(Bytes, Time, Next.Allocated);
  Latest.set(summarise(partOf(Generations.lastGood(), Description), Next.Saved,
                       Bytes, Time));
  // A rank's generation counts only once the job has committed it.
  const bool Counts = Directory.rankCount() == 0;
  if (Counts) {
    Directory.noteCheckpoint(true);
    report("saved " + wayAndWork(Next.Saved) + " " + std::to_string(Bytes));
  }
  if (Next.Saved.Image && Next.Saved.Mark)
    report("marked");
  Generations.collect();
  const std::string Text =
      "saved " + describe(Next.Saved) + ": " + describeBytes(Bytes) + " in " +
      describeTime(Time) +
      (Next.Pause ? ", of which the job waited " + describeTime(*Next.Pause)
                  : "");
  Counts ? info(Text) : debug(Text);
  report("written " + std::to_string(finishedLaunches(gpusOf(Next.Saved))));
  Result.set({Next.Began, true, Text});
  checkForecast();
}

void CheckpointWriter::writeInBackground(std::shared_ptr<Capture> Next) {
  if (debugging())
    debug("writing a snapshot of " + describe(Next->Saved));
  Thread->run([this, Next = std::move(Next)] {
    try {
      write(*Next);
      // No later save would read what it shares, and all of them could be bad.
      if (Clock::now() >= NextScrub && !pendingStop()) {
        Directory.store().scrub();
        NextScrub = Clock::now() + ScrubInterval;
      }
    } catch (const std::exception &Error) {
      Result.set({Next->Began, false, Error.what()});
      const std::string Text =
          std::string("no checkpoint was saved: ") + Error.what();
      IsCancelled ? debug(Text) : warn(Text);
    }
  });
}

SaveResult CheckpointWriter::await() const {
  Thread->wait();
  return Result.get();
}

void CheckpointWriter::awaitFor(Duration Time) const {
  for (const Clock::time_point Deadline = Clock::now() + Time;
       isWriting() && Clock::now() < Deadline;)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void CheckpointWriter::cancelAfter(Duration Time) {
  awaitFor(Time);
  IsCancelled = true;
  Directory.store().cancel();
}

void CheckpointWriter::checkForecast() {
  if (HasWarnedOfStop || pendingStop())
    return;
  const std::string Text = Outlook.warning(Arena::totalBytes());
  if (!Text.empty() && !HasWarnedOfStop.exchange(true))
    warn(Text);
}

} // namespace cuint
