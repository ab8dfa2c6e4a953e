// Starts the job before the program's constructors, and ends it after its
// destructors.
#include "cuda/LoadedObjects.h"
#include "host/ProgramLibraries.h"
#include "host/RuntimeCopies.h"
#include "host/Signals.h"
#include "host/StopRequest.h"
#include "intercept/StartUp.h"
#include "intercept/Wrap.h"
#include "process/InputLog.h"
#include "support/Report.h"

#include <cstdlib>
#include <filesystem>
#include <pthread.h>
#include <tuple>
#include <unistd.h>

namespace cuint {

// Linked in only if the program calls cudaIpcGetMemHandle; see Ipc.cpp.
extern __attribute__((weak)) const bool ProgramExportsMemory;
// The same for cuint_cancel_kernel and cuint_progress; see api/Steer.cpp.
extern __attribute__((weak)) const bool ProgramSteersKernels;
// The same for cuint_is_catching_up; see api/CatchUp.cpp.
extern __attribute__((weak)) const bool ProgramGuardsOutput;

namespace {

// Never destroyed: the program may call CUDA until its very end.
Job *TheJob = nullptr;
bool InForkedChild = false;
/// A child of vfork() runs no fork handlers, and is known by its ID.
pid_t JobProcess = 0;
bool SeesProcessExit = false;

// Makes the linker take all the wrappers along with any one, since a static
// library that needs another may come later in its command.
__attribute__((used)) constexpr std::tuple OtherWrappers{
    &wrap::cudaMemcpy,     &wrap::cudaLaunchKernel, &wrap::__cudaRegisterVar,
    &wrap::cudaEventQuery, &wrap::cudaMallocArray,  &wrap::cudaMemGetInfo,
    &wrap::cudaMalloc,     &WrapsOtherCalls};

void afterFork() {
  InForkedChild = true;
  TheJob->session().Inputs.disown();
  stopWatchingSignals();
  InputLog::disown();
  ProgramFiles::disown();
}

void afterLoading(void *Library, const char *Path) {
  if (InForkedChild || Callback::isRunning())
    return;
  const bool IsWatched = bestEffort([&] { addProgramLibrary(Library); });
  TheJob->enter([&]() CUINT_LOCKED {
    if (!IsWatched)
      TheJob->ways().marks().end("a library's use of the heap cannot be seen");
    if (!namesCuda(Path))
      return TheJob->noteLoadedLibrary();
    TheJob->ways().noteUnsavedState("it loads the CUDA driver by itself");
    TheJob->endReplay("it loads the CUDA driver by itself");
  });
}

void beforeCudaExits(int Status, void * /*Argument*/) {
  if (const OutsideProgram Scope; TheJob && !InForkedChild)
    TheJob->enterAtOnce(
        [&]() CUINT_LOCKED { TheJob->ending().beginExit(Status); });
}

void beforeProcessExits(int Status) {
  if (const OutsideProgram Scope; getpid() == JobProcess && !isProcessEnding())
    TheJob->ending().exit(Status);
}

void atExit(int Status, void * /*Argument*/) {
  if (InForkedChild)
    return;
  const OutsideProgram Scope;
  TheJob->ending().finish(Status);
  if (!SeesProcessExit)
    beforeProcessExits(Status);
}

const char *whyUnprotectable();

void watchFiles() {
  JobProcess = getpid();
  beforeProcessEnds([] {
    if (getpid() == JobProcess)
      TheJob->ending().leave(ProgramFiles::End::Interrupted);
  });
  try {
    interceptFiles(beforeProcessExits);
    SeesProcessExit = true;
    TheJob->prepareFiles(&ProgramGuardsOutput != nullptr);
    if (!whyUnprotectable())
      TheJob->ways().image().enable(&ProgramGuardsOutput != nullptr);
  } catch (const Failure &Error) {
    warn(std::string("a resume cannot put the job's files back, or print "
                     "earlier output again, since ") +
         Error.what());
  }
}

/// For a rehearsal's run without CUINT_DIR: only records which files the
/// program changes.
void recordFilesIn(const char *Directory) {
  static auto *const Files = new ProgramFiles;
  FileSettings Chosen;
  std::error_code Ignored;
  Chosen.Place = {std::string(Directory) + "/plain",
                  std::filesystem::current_path(Ignored), Options().FilesLimit};
  Chosen.IsRank = true;
  Chosen.IsFirst = false;
  JobProcess = getpid();
  bestEffort([&] {
    interceptFiles([](int) {
      if (getpid() == JobProcess)
        Files->close(ProgramFiles::End::Succeeded);
    });
    Files->begin(std::move(Chosen));
    pthread_atfork(nullptr, nullptr, ProgramFiles::disown);
  });
}

// One exit handler runs the destructor functions of the executable and of all
// libraries, and they may write results. A handler that is added then runs
// after it.
__attribute__((destructor)) void atTeardown() {
  if (!TheJob)
    return;
  if (!InForkedChild)
    TheJob->group().silence();
  on_exit(atExit, nullptr);
}

const char *whyUnprotectable() {
  if (&ProgramExportsMemory != nullptr)
    return "it can share device memory with other processes "
           "(cudaIpcGetMemHandle), or lld has linked it and so hidden whether "
           "it can; then link with GNU ld or gold";
  if (hostMapsNearArena())
    return "the system maps its memory among the addresses that the runtime "
           "needs, as under setarch -L or vm.legacy_va_layout";
  const char *const Blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  return Blocking && std::strtol(Blocking, nullptr, 10) != 0
             ? "a kernel cannot be interrupted under CUDA_LAUNCH_BLOCKING"
             : nullptr;
}

void endIfProtectionIsNeeded(const Options &Settings) {
  const char *const Reason = whyNoCopyIsActive();
  if (!Reason)
    return;
  const std::string Text =
      std::string("its library of kernels runs unprotected: ") + Reason;
  if (Settings.Resume == ResumeMode::Must)
    fatal(ExitStatus::Refused, "CUINT_RESUME=must is set, but " + Text);
  if (Settings.Strict)
    endStrictJob(Text);
}

// 101 is the earliest priority that is not reserved.
__attribute__((constructor(101))) void atStart() {
  const OutsideProgram Scope;
  ParsedOptions Parsed = parseOptions(environ);
  Options &Settings = Parsed.Values;
  setLogLevel(Settings.Log);
  for (const std::string &Message : Parsed.UnknownNames)
    warn(Message);
  for (const std::string &Message : Parsed.BadValues) {
    if (!Settings.Directory.empty() && &Message == &Parsed.BadValues.back())
      fatal(ExitStatus::BadSetting, Message);
    warn(Message);
  }
  const bool IsKeeping = !Settings.Directory.empty();
  if (!IsKeeping) {
    if (Settings.Resume == ResumeMode::Must)
      warn("CUINT_RESUME=must has no effect without CUINT_DIR");
    if (Settings.Strict)
      warn("CUINT_STRICT=1 has no effect without CUINT_DIR");
    if (isRehearsal())
      recordFilesIn(rehearsalDirectory());
    if (&ProgramSteersKernels == nullptr)
      return;
    // Launches are supervised, and nothing is saved or said of checkpoints.
    Settings.Interval.reset();
    Settings.Resume = ResumeMode::Never;
    Settings.Strict = false;
    if (Settings.Log == LogLevel::Info)
      setLogLevel(LogLevel::Quiet);
  }
  static constexpr Services Offered{wrap::cudaFree, wrap::cudaDeviceReset};
  if (!becomeActive(Offered))
    return endIfProtectionIsNeeded(Settings);

  if (IsKeeping)
    startReport();
  if (IsKeeping && Settings.Mpi)
    interceptMpi();
  TheJob = new Job(Settings, willSeeMpiInit());
  if (const char *const Reason = whyUnprotectable())
    TheJob->enter([&]() CUINT_LOCKED { TheJob->ways().giveUp(Reason); });
  else
    turnOffIpcInMpi();
  watchLoader(afterLoading);
  pthread_atfork(nullptr, nullptr, afterFork);
  if (!IsKeeping)
    return;
  watchSignals(Settings.Signals);
  TheJob->takeImage();
  watchFiles();
  zeroHeapFromNowOn();
  if (programHasMarks() && !bestEffort(watchUnnamedState))
    TheJob->ways().marks().end("its use of the heap cannot be seen");
  TheJob->session().Inputs.activate();
  TheJob->start();
}

} // namespace

void beginExitBeforeCuda() {
  // Each device's start may bring CUDA new handlers, and the last one runs
  // first.
  on_exit(beforeCudaExits, nullptr);
}

Job *Job::evenInCallback() {
  if (!InForkedChild)
    return TheJob;
  warn("a forked child's use of the GPU is not protected");
  return nullptr;
}

} // namespace cuint
