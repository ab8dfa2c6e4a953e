#include "resume/image/ProcessImage.h"

#include "cuda/Parking.h"
#include "files/GivenStreams.h"
#include "host/ClosedStreams.h"
#include "host/LastingDescriptors.h"
#include "host/Signals.h"
#include "host/StopRequest.h"
#include "host/Waits.h"
#include "process/HoldSignal.h"
#include "process/Identity.h"
#include "process/Machine.h"
#include "process/MemorySnapshot.h"
#include "process/Placement.h"
#include "process/ProcFiles.h"
#include "process/Restorer.h"
#include "process/Revival.h"
#include "process/ThreadHold.h"
#include "resume/image/ImageStart.h"
#include "resume/image/VisibleGpus.h"
#include "resume/marks/MarkedLoop.h"
#include "store/BounceBuffers.h"
#include "store/Summary.h"
#include "support/Algorithms.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/socket.h>

namespace cuint {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> childProcesses() {
  std::vector<pid_t> Threads = otherThreads();
  Threads.push_back(trueThreadId());
  std::string All;
  for (const pid_t Each : Threads)
    All +=
        contentsOfFile("/proc/self/task/" + std::to_string(Each) + "/children");
  return wordsOf(All);
}

std::vector<char *> pointersTo(std::vector<std::string> &Words) {
  std::vector<char *> Pointers;
  Pointers.reserve(Words.size() + 1);
  for (std::string &Each : Words)
    Pointers.push_back(Each.data());
  Pointers.push_back(nullptr);
  return Pointers;
}

/// Ends the process past all hooks, since the files' records are not this run's
/// yet.
[[noreturn]] void abandon(const Arrival &Given, const std::string &Reason) {
  logError("the job's image in " + inQuotes(Given.Name) +
           " cannot be restored, and is kept: " + Reason);
  syscall(SYS_exit_group, ExitStatus::Refused);
  __builtin_unreachable();
}

/// The new run's own memory is gone, so it is started again, and told why.
[[noreturn]] void startAgain(Arrival Given, const ProcessInputs &Inputs,
                             const std::string &Reason) {
  for (const int Stream : {STDOUT_FILENO, STDERR_FILENO})
    syscall(SYS_dup2, givenStream(Stream), Stream);
  for (const int Number : openDescriptors())
    if (!anyOf(Given.Inherited, [&](const InheritedDescriptor &Each) {
          return Each.Number == static_cast<uint64_t>(Number);
        }))
      fcntl(Number, F_SETFD, FD_CLOEXEC);
  Given.Environment.push_back(ImageFailureName + ("=" + Reason));
  const bool HasSameInput =
      Inputs.ReadSize == 0 || lseek(STDIN_FILENO, 0, SEEK_SET) == 0;
  if (HasSameInput && chdir(Inputs.Directory.c_str()) == 0 && !pendingStop()) {
    setSignalMask(Given.SignalMask);
    execve(Given.Executable.c_str(), pointersTo(Given.Arguments).data(),
           pointersTo(Given.Environment).data());
  }
  abandon(Given, Reason);
}

} // namespace

void ProcessImage::enable(bool GuardsOutput) {
  ImageStatus &Status = Run.State.images();
  try {
    // A mark, too, is tied to what the job has read.
    if (programHasMarks() && getauxval(AT_SECURE) == 0)
      Inputs = new InputLog(Run.Work.HasBegun, true, GuardsOutput);
    // An image needs the files put back, which such a program does not want.
    if (GuardsOutput)
      throw Failure("it calls cuint_is_catching_up");
    if (Run.Settings.Way == ResumeWay::Replay)
      return;
    if (Run.Launcher.IsRank)
      throw Failure("it is a rank of an MPI job");
    if (const std::string Reason = whySystemLacksImages(); !Reason.empty())
      throw Failure(Reason);
    Inherited = inheritedDescriptors();
    Children = childProcesses();
    hookWaits();
    noteGivenLimits();
    if (!Inputs)
      Inputs = new InputLog(Run.Work.HasBegun, false, GuardsOutput);
    Status.keep();
  } catch (const Failure &Error) {
    Status.ruleOut(Error.what());
  }
}

void ProcessImage::addDevice(DeviceState &Added) {
  if (!Run.State.images().areTried())
    return;
  if (driverVersion() < FirstParkingDriver)
    throw Failure("the driver is older than 570");
  Added.Gpu.arena().largeMappings().enable();
  // Without that, managed memory can be attached to streams, one allocation at
  // a time.
  if (deviceAttribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                      Added.Gpu.ordinal()) != 0)
    Added.Managed.enable();
}

// A program that is on its way out would, once restored, end again at once. One
// that has marks and stops itself, as after a time, learns of its new run only
// from a jump.
bool ProcessImage::isDue() const {
  return Run.State.images().areTried() && Run.State.phase() == Phase::Running &&
         Run.Directory.claim() == CheckpointDirectory::Claim::Held &&
         !mayBeEndingOnSignal() && !(programHasMarks() && isOwn(pendingStop()));
}

// Work on the GPU may be waiting for another process, and for a thread that
// talks to it. So these are found before any thread is held.
void ProcessImage::requireNoOutsiders() const {
  if ((Children.empty() && stopHasFoundChild()) ||
      anyOf(childProcesses(),
            [&](const std::string &Each) { return !isAmong(Each, Children); }))
    throw Failure("it has a child process");
  for (const int Number : openDescriptors()) {
    int Domain = AF_UNIX;
    socklen_t Size = sizeof Domain;
    if (getsockopt(Number, SOL_SOCKET, SO_DOMAIN, &Domain, &Size) == 0 &&
        Domain != AF_UNIX && !isLasting(Number) &&
        !anyOf(Inherited, [&](const InheritedDescriptor &Each) {
          return Each.Number == static_cast<uint64_t>(Number);
        }))
      throw Failure("it has a network socket open");
  }
}

ProcessImage::Outcome
ProcessImage::capture(Capture &Next, const std::function<void()> &AddHistory,
                      bool IsLast) {
  const Traced Span("take the image");
  BlobWriter &Out = *Next.Blobs;
  ImageState Image;
  requireNoOutsiders();
  Image.Gpus = visibleGpus();
  Image.Driver = driverVersion();
  Image.Process.Machine = describeMachine();
  Image.WorkNanoseconds =
      Run.Work.HasBegun ? (Clock::now() - Run.Work.Began).count() : 0;

  // A stop that can save nothing else has more to lose.
  ThreadHold Hold(pendingStop() && wayOf<std::monostate>(Next.Saved) ? 10s
                                                                     : 2s);
  // This ends before the threads go on, in a restored process too.
  const ClosedStreamGuard Streams;
  requireNoOutsiders();
  if (mayBeEndingOnSignal())
    throw Failure("it has just been given a signal, and may be ending");
  // A library may have queued more work until then.
  if (!Run.Devices.drain())
    throw Failure("the GPU has faulted");
  const Clock::time_point CutAt = Clock::now();
  AddHistory();

  Image.Output = Run.Files.takeImage();
  Image.Inputs = Inputs->describe(Run.Files.trackedPaths());
  Image.DeviceBytes = Arena::totalBytes();
  for (const auto &Each : Run.Devices)
    if (const InterruptibleLaunch *const Launch = Run.Launches.on(Each.get()))
      Image.Interrupted.push_back(Launch->description().Progress);
  DeviceImages Gpus(Run.Devices, Out);
  Image.FirstWindowBlob = Out.count();
  if (IsLast || (!Run.State.isReplayable() && !Gpus.haveAmpleRoom()))
    Out.flush();

  Gpus.park();
  std::shared_ptr<MemorySnapshot> Memory;
  const void *Handover = nullptr;
  try {
    Memory = std::make_shared<MemorySnapshot>(bounceBufferRange());
    Image.Process.Descriptors = describeDescriptors(
        Inherited, historyDirectoryIn(Run.Directory.root()));
    prepareRevival(Image.Process);
    Handover = Hold.freeze(Image.Process, [&] { Memory->take(); }, forgetStop);
    if (!Handover) {
      Memory->restoreAdvice();
      Memory->settle();
    }
  } catch (const std::exception &Error) {
    if (Memory)
      Memory->restoreAdvice();
    Gpus.unpark();
    throw Failure(Error.what());
  }

  if (Handover) {
    TapeReader In(Restorer::collect(Handover));
    Arrival Given;
    readTagged(In, Given);
    Memory.reset();
    Run.Inputs.carryOn(Next.Saved.Clocks, CutAt);
    resume(Given, Gpus);
    return Outcome::Restored;
  }
  // The job could change all its memory during the write, and be killed for
  // having it twice.
  const bool LacksRoom = !IsLast && hostRoom() < hostMemoryInUse();
  IsLast ? Hold.keepForGood() : Gpus.unpark();
  if (LacksRoom) {
    debug("the job waits while its memory is written, since the host has no "
          "room for a copy");
    if (const std::string Error = Out.addOptional(
            [&] { Image.Process.Mappings = Memory->addTo(Out); });
        !Error.empty())
      throw Failure(Error);
    Memory.reset();
  } else if (!IsLast) {
    Out.detach();
  }
  Next.Saved.Image = std::move(Image);
  Next.FinishImage = [Memory, Log = Inputs, IsLast](Checkpoint &Saved,
                                                    BlobWriter &Blobs) {
    ImageState &Own = Saved.Image.value();
    if (Memory)
      Own.Process.Mappings = Memory->addTo(Blobs);
    Log->complete(Own.Inputs, Own.Process.Mappings, IsLast);
  };
  return Outcome::Taken;
}

void ProcessImage::resume(const Arrival &Given, DeviceImages &Gpus) {
  keepGivenStreams(static_cast<int>(Given.Output) - 1,
                   static_cast<int>(Given.Errors) - 1);
  Inherited = Given.Inherited;
  std::vector<std::string> Environment = Given.Environment;
  Run.Settings = parseOptions(pointersTo(Environment).data()).Values;
  const Options &Settings = Run.Settings;
  setLogLevel(Settings.Log);
  Run.Timing.setDefaultInterval(Settings.Interval);
  Run.Timing.setLeastGap({});

  Checkpoint Loaded;
  std::optional<Generation> From;
  try {
    From = Run.Directory.reopen(Settings, Given.Name, Given.Path,
                                Given.Generation);
    Loaded = decodeCheckpoint(*From);
  } catch (const Failure &Error) {
    // The files' records may be another job's by now.
    abandon(Given, Error.what());
  }
  const ProcessInputs &Read = imageOf(Loaded).Inputs;
  Inputs->resume(Given.Environment,
                 Inherited.empty() || Inherited.front().Number != 0
                     ? 0
                     : Inherited.front().Inode,
                 Read);
  startReport();
  ignoreByDefault(Given.Ignored);
  changeStopSignals(Settings.Signals);
  // A save would only repeat the image.
  const auto EndIfStopped = [&] {
    if (const std::optional<StopRequest> Stop = pendingStop()) {
      undoImageRollback(Settings, Given.Path, Read.Directory);
      info("stopped by " + signalName(Stop->Signal) +
           " while restoring; the checkpoint is kept");
      report("unsaved the resume had not caught up");
      syscall(SYS_exit_group, Settings.ExitCode);
    }
  };
  try {
    EndIfStopped();
    Gpus.restore(From.value(), Given.GpuMoves);
    EndIfStopped();
  } catch (const Failure &Error) {
    undoImageRollback(Settings, Given.Path, Read.Directory);
    startAgain(Given, Read, Error.what());
  }
  try {
    Run.Files.resume(Settings, historyDirectoryIn(Given.Path), Loaded);
  } catch (const Failure &Error) {
    abandon(Given, Error.what());
  }

  Children = childProcesses();
  Run.Directory.owner().admitOthers();
  Run.Writer.noteLoaded(From.value(), Loaded);
  Run.Resume.noteImage(Loaded.Serial);

  Run.State.images().keep();
  resumeSignals();
  info("resuming " + describe(Loaded) + "; restored in " +
       describeTime(Duration(systemTime(CLOCK_MONOTONIC) - Given.Began)));
  report("resumed " + wayAndWork(Loaded) + " " + describe(Loaded));
}

} // namespace cuint
