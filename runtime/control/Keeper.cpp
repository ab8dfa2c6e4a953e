#include "control/Keeper.h"

#include <cerrno>
#include <cstdio>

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

} // namespace

std::string describe(const Checkpoint &Saved) {
  return inQuotes(Saved.Kernel) + " (" + Saved.Site + "), " +
         std::to_string(Saved.BlocksDone) + " of " +
         std::to_string(Saved.Blocks) + " blocks done";
}

Keeper::Keeper(Options Chosen)
    : Settings(std::move(Chosen)),
      Generations(
          needingDirectory([&] { return openDirectory(Settings.Directory); })) {
  HasCheckpoint = !needingDirectory([&] { return Generations.empty(); });
  if (Settings.Resume == ResumeMode::Must && !HasCheckpoint)
    fatal(ExitStatus::Refused, "CUINT_RESUME=must, but there is no checkpoint "
                               "in " +
                                   inQuotes(Settings.Directory));
}

void Keeper::open() {
  if (IsOpen)
    return;
  if (!needingDirectory([&] { return Generations.tryHold(); }))
    fatal(ExitStatus::Refused, "another job is using " +
                                   inQuotes(Settings.Directory) +
                                   "; give each job a CUINT_DIR of its own");
  IsOpen = true;
  if (Settings.Resume == ResumeMode::Never)
    return;
  try {
    std::optional<Generation> Newest = Generations.loadNewest();
    if (!Newest && Settings.Resume == ResumeMode::Must)
      throw Failure("it has just been removed");
    if (!Newest)
      return;
    Loaded = decodeCheckpoint(Newest->description());
    Data = std::make_unique<Generation>(std::move(*Newest));
  } catch (const Failure &Error) {
    refuse({Error.what()});
  }
  KeptWork = Duration(Loaded.WorkNanoseconds);
  Replay.expect(Loaded, Settings.Resume == ResumeMode::Force);
  debug("found a checkpoint of " + inQuotes(Loaded.Program) + " in " +
        describe(Loaded));
}

void Keeper::pass(bool Resumed) {
  if (Resumed) {
    info("resuming " + describe(Loaded));
    LastSave = Clock::now();
  } else {
    KeptWork = Duration::zero();
  }
  Replay.pass();
  Data.reset();
}

void Keeper::startLaunchOver(const std::string &Reason) {
  if (Settings.Resume == ResumeMode::Must)
    refuse({Reason});
  warn("cannot resume " + describe(Loaded) + ": " + Reason +
       "; running the launch from its first block");
  pass(false);
}

void Keeper::refuse(const Refusal &Why) const {
  fatal(ExitStatus::Refused,
        "refusing the checkpoint in " + inQuotes(Settings.Directory) + ": " +
            Why.Reason +
            ". It is kept as it is. To start over, set CUINT_RESUME=never or "
            "another CUINT_DIR" +
            (Why.CanForce ? "; if the difference cannot affect the result, set "
                            "CUINT_RESUME=force"
                          : ""));
}

Clock::time_point Keeper::nextDue() const {
  return Settings.Interval ? LastSave + *Settings.Interval
                           : Clock::time_point::max();
}

void Keeper::save(Checkpoint &Saved,
                  const std::function<void(BlobWriter &)> &Fill) {
  // A failed attempt, too, waits out the interval.
  const Clock::time_point Began = LastSave = Clock::now();
  Saved.Program = program_invocation_short_name;
  Saved.Past = Replay.history();
  const uint64_t Bytes = Generations.commit([&](BlobWriter &Out) {
    Fill(Out);
    return encode(Saved);
  });
  LastSave = Clock::now();
  KeptWork = Duration(Saved.WorkNanoseconds);
  HasCheckpoint = true;
  info("saved " + describe(Saved) + ": " + describeBytes(Bytes) + " in " +
       describeTime(LastSave - Began));
}

void Keeper::stopWithoutSaving(const StopRequest &Request,
                               const std::string &Reason) const {
  warn("stopped by " + signalName(Request.Signal) +
       " with no new progress saved: " + Reason + "; " +
       (HasCheckpoint ? "the earlier checkpoint is kept"
                      : "the next run starts over"));
  endProcess(Settings.ExitCode);
}

void Keeper::finish() {
  if (!IsOpen || (Settings.Keep && HasCheckpoint))
    return;
  if (Replay.awaited()) {
    warn("the program ended before it reached the checkpoint in " +
         inQuotes(Settings.Directory) + ", which is kept");
    return;
  }
  // In glibc this flushes all streams as exit() is about to, without waiting
  // for a lock that a thread blocked on input holds.
  if ((fcloseall() != 0 || std::ferror(stdout) != 0) && HasCheckpoint) {
    warn(
        "the program's output could not be written, so the checkpoint is kept");
    return;
  }
  try {
    Generations.clear();
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

} // namespace cuint
