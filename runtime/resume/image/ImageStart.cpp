#include "resume/image/ImageStart.h"

#include "files/Disk.h"
#include "host/Signals.h"
#include "host/StopRequest.h"
#include "process/DescriptorRestore.h"
#include "process/HoldSignal.h"
#include "process/Identity.h"
#include "process/InputCheck.h"
#include "process/InputDigests.h"
#include "process/Machine.h"
#include "process/MemoryRestore.h"
#include "process/Placement.h"
#include "process/ProcFiles.h"
#include "resume/image/Arrival.h"
#include "resume/image/VisibleGpus.h"
#include "support/Algorithms.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <fcntl.h>
#include <sys/resource.h>

namespace cuint {
namespace {

/// The run cannot take the image, and what it has done also rules out a rerun.
struct FinalRefusal : Refusal {};

/// CUINT_RESUME=force overrules a difference in inputs only where no rerun
/// could take account of it.
template <typename Callable>
void checkUnless(bool IsForced, const Callable &Check) {
  try {
    Check();
  } catch (const Refusal &Why) {
    if (!IsForced || !Why.CanForce)
      throw;
  }
}

/// A fast-forward compares all that reaches the GPU, and so settles a doubt.
void heed(const std::string &Doubt, const Options &Settings,
          const Checkpoint &Saved) {
  if (Doubt.empty())
    return;
  if (Settings.Way == ResumeWay::Auto && wayOf<ForwardState>(Saved))
    throw Refusal{Doubt};
  warn("the job goes on from its image, with what it had read before, "
       "although " +
       Doubt);
}

void requireFit(const Options &Settings, const Generation &From,
                const ImageState &Image) {
  if (const char *const Failed = secure_getenv(ImageFailureName)) {
    const Refusal Why{Failed};
    unsetenv(ImageFailureName);
    throw Refusal(Why);
  }
  if (Settings.Way == ResumeWay::Replay)
    throw Refusal{"CUINT_WAY=replay is set"};
  if (!From.IsPrivate || !allOf(From.Data, [](const auto &Each) {
        return Each.second->isPrivate();
      }))
    throw Refusal{
        "an image is code, and another user could have written this one"};
  if (trueThreadId() != trueProcessId())
    throw Refusal{
        "the runtime has been loaded by another thread than the main one"};
  if (const std::string Reason = whySystemLacksImages(); !Reason.empty())
    throw Refusal{Reason};
  requireSameProgram(Image.Inputs, Image.Process);
  if (const std::string Reason = whyMachineDiffers(Image.Process.Machine);
      !Reason.empty())
    throw Refusal{Reason};
}

/// Returns a duplicate with a number above all of the image's, or -1.
int duplicateBeyond(const ProcessState &Process, int Number) {
  return fcntl(
      Number, F_DUPFD_CLOEXEC,
      Process.Descriptors.empty() ? 3 : Process.Descriptors.back().Number + 1);
}

/// The main thread's stack must be able to grow as far as it had.
void makeRoomForStack(const ProcessState &Process) {
  rlimit Most{};
  getrlimit(RLIMIT_STACK, &Most);
  for (const SavedMapping &Each : Process.Mappings)
    if (Each.GrowsDown)
      Most.rlim_cur =
          std::clamp<rlim_t>(2 * Each.Size, Most.rlim_cur, Most.rlim_max);
  setrlimit(RLIMIT_STACK, &Most);
}

void checkStandardInput(const ProcessInputs &Inputs, bool IsForced) {
  const off_t Start = lseek(STDIN_FILENO, 0, SEEK_CUR);
  try {
    checkUnless(IsForced, [&] { requireSameStandardInput(Inputs); });
  } catch (const Refusal &Why) {
    if (Start < 0 || lseek(STDIN_FILENO, Start, SEEK_SET) != Start)
      throw FinalRefusal{Why};
    throw;
  }
}

[[noreturn]] void become(const Options &Settings, const Generation &From,
                         const ImageState &Image, Arrival Given,
                         bool IsForced) {
  const ProcessState &Process = Image.Process;
  Restorer Plan(Process.Mappings, stageSizeFor(Process));
  stageMemory(Process, From, Image.FirstWindowBlob, Plan);
  StagedDescriptors Descriptors(Process.Descriptors, Plan);
  Descriptors.stage(Given.Inherited, Settings.RollsBackFiles && !IsForced);
  require(access(Process.WorkingDirectory.c_str(), X_OK) == 0, "enter",
          Process.WorkingDirectory);
  Plan.add(
      SystemCall(SYS_chdir, Plan.keep({Process.WorkingDirectory.c_str(),
                                       Process.WorkingDirectory.size() + 1})));
  checkStandardInput(Image.Inputs, IsForced);

  Given.Ignored = ignoredSignals();
  widenAffinity();
  makeRoomForStack(Process);
  Given.Output = duplicateBeyond(Process, STDOUT_FILENO) + 1;
  Given.Errors = duplicateBeyond(Process, STDERR_FILENO) + 1;
  Given.SignalMask = blockAllSignals();
  // The restored process takes a stop that has come meanwhile.
  if (const std::optional<StopRequest> Stop = pendingStop())
    kill(getpid(), Stop->Signal);
  std::string Handover;
  writeTagged(Handover, Given);
  try {
    Plan.run(Process, Handover);
  } catch (const Failure &Error) {
    setSignalMask(Given.SignalMask);
    throw FinalRefusal{{Error.what()}};
  }
}

/// Throws Refusal or Failure if the image does not fit. Saved is kept up to
/// date with the generation that is tried.
void tryImage(Session &Run, const Generation &Newest, Checkpoint &Saved) {
  const Options &Settings = Run.Settings;
  const auto IsForced = [&] {
    return Settings.Resume == ResumeMode::Force && !keepsWork(Saved);
  };
  Arrival Given;
  Given.Began = systemTime(CLOCK_MONOTONIC);
  const std::string EarlyDoubt = checkEarlyReads(imageOf(Saved).Inputs);
  requireFit(Settings, Newest, imageOf(Saved));
  if (!Run.Directory.store().directory().tryLock())
    throw FinalRefusal{{Run.Directory.whyTaken()}};

  std::optional<Generation> From;
  {
    GpuQuery Gpus;
    From = Run.Directory.store().loadNewest();
    if (!From)
      throw Failure("it has just been removed");
    if (From->Number != Newest.Number) {
      Saved = decodeCheckpoint(*From);
      if (!Saved.Image)
        return;
      requireFit(Settings, *From, *Saved.Image);
    }
    Given.GpuMoves = pairGpus(imageOf(Saved), Gpus.answer());
  }
  if (pendingStop())
    return;

  const ImageState &Image = imageOf(Saved);
  checkUnless(IsForced(),
              [&] { heed(checkVariables(Image.Inputs), Settings, Saved); });
  Given.Executable = targetOf("/proc/self/exe");
  Given.Arguments = partsOf(contentsOfFile("/proc/self/cmdline"), '\0');
  Given.Environment = currentEnvironment();
  Given.Inherited = inheritedDescriptors();
  Given.Name = Run.Directory.name();
  Given.Path = Run.Directory.root();
  Given.Generation = From->Number;
  // If this refuses, there is nothing to undo. An undo would take the files as
  // they are now for the job's, and the next run would not refuse.
  std::unique_ptr<FileTracker> Files;
  if (Settings.RollsBackFiles)
    Files = takeUpForImage({historyDirectoryIn(Given.Path),
                            Image.Inputs.Directory, Settings.FilesLimit},
                           Image.Output, IsForced());
  try {
    if (Files)
      rollBackToImage(std::move(Files), Image.Output, IsForced());
    checkUnless(IsForced(), [&] {
      heed(checkFiles(Image.Inputs, Image.Process), Settings, Saved);
    });
    heed(EarlyDoubt, Settings, Saved);
    become(Settings, *From, Image, Given, IsForced());
  } catch (...) {
    undoImageRollback(Settings, Given.Path, Image.Inputs.Directory);
    throw;
  }
}

} // namespace

void undoImageRollback(const Options &Settings, const std::string &JobDirectory,
                       const std::string &Base) {
  try {
    if (const Unwatched Scope; Settings.RollsBackFiles)
      undoAttempt(
          {historyDirectoryIn(JobDirectory), Base, Settings.FilesLimit});
  } catch (const Failure &Error) {
    warn(std::string("cannot put the files back as this run found them: ") +
         Error.what());
  }
}

void takeImageIfItFits(Session &Run) {
  if (!Run.Directory.hasCheckpoint() ||
      Run.Settings.Resume == ResumeMode::Never ||
      Run.Directory.owner().isDuplicate())
    return;
  const Traced Scope("load the image");
  const std::optional<Generation> Newest = Run.Directory.store().peek();
  Checkpoint Saved;
  if (!Newest || !bestEffort([&] { Saved = decodeCheckpoint(*Newest); }) ||
      !Saved.Image)
    return;
  Refusal Misfit;
  bool CanRerun = true;
  try {
    return tryImage(Run, *Newest, Saved);
  } catch (const FinalRefusal &Why) {
    Misfit = Why;
    CanRerun = false;
  } catch (const Refusal &Why) {
    Misfit = Why;
  } catch (const Failure &Error) {
    Misfit = {Error.what()};
  }
  report("misfit " + Misfit.Reason);
  if (!CanRerun || !keepsWork(Saved) || Run.Settings.Way == ResumeWay::Image)
    throw Refusal{"its image does not fit this run, since " + Misfit.Reason +
                      (CanRerun && !keepsWork(Saved)
                           ? ". The checkpoint holds nothing to replay"
                           : ""),
                  Misfit.CanForce && !keepsWork(Saved)};
  if (Run.Settings.Way != ResumeWay::Replay)
    info("the job resumes by replay, and not from its image, since " +
         Misfit.Reason);
}

} // namespace cuint
