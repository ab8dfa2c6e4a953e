// Job's members that decide how a launch runs.
#include "control/Job.h"

#include "control/LoadedObjects.h"
#include "control/Supervisor.h"

namespace cuint {
namespace {

Event launchEvent(const LaunchCall &Call, const Kernel &Code,
                  const Arguments &Values) {
  Event Result;
  Result.Kernel = Code.Name;
  Result.Call.Kind = StepKind::Launch;
  Result.Call.Size =
      digestOfValue(std::array<uint64_t, 7>{
                        Call.Grid.x, Call.Grid.y, Call.Grid.z, Call.Block.x,
                        Call.Block.y, Call.Block.z, Call.SharedBytes})
          .Low;
  Result.Call.Target = digestOf(Code.Name).Low;
  Result.Call.Code = Code.CodeHash;
  // Without a record, padding cannot be told from input.
  (Code.HasRecord ? Result.Call.Content : Result.Hint) =
      digestOf(Values.Digests.data(), Values.Digests.size() * sizeof(Digest));
  return Result;
}

LaunchPolicy::Candidate candidate(const LaunchCall &Call, const Step &Launch) {
  return {Call.Function, Launch.Size ^ Launch.Content.Low, blockCount(Call)};
}

std::string siteOf(const LaunchSite *Site, const Kernel &Code) {
  if (!Site)
    return Code.Site;
  return Site->SourceFile + std::string(":") + std::to_string(Site->SourceLine);
}

/// Sets a flag for the length of a scope.
class Raised {
public:
  explicit Raised(std::atomic<bool> &Which) : Flag(Which) { Flag = true; }
  Raised(const Raised &) = delete;
  Raised &operator=(const Raised &) = delete;
  ~Raised() { Flag = false; }

private:
  std::atomic<bool> &Flag;
};

} // namespace

cudaError_t Job::launch(const LaunchCall &Call, const LaunchSite *Site) {
  Hold Held(Lock);
  if (!isOnly(std::this_thread::get_id(), LaunchingThread))
    giveUp("it launches kernels from several threads");
  if (!engage() || blockCount(Call) == 0)
    return forward(Held, Call.Start);
  if (Captures != 0 || isCapturing(Call.Stream)) {
    // Even looking the kernel up could break the capture.
    if (!isCapturing(Call.Stream))
      warnOnce("launches run unprotected while a stream is being captured");
    const cudaError_t Result = forward(Held, Call.Start);
    if (Result == cudaSuccess)
      addWaiter(Call.Stream, Call.Function);
    return Result;
  }

  Event Launch;
  bool MayWait = true;
  try {
    const Kernel &Code = Symbols.kernel(Call.Function);
    Arguments Values = examineArguments(Code.Parameters, Call.Arguments,
                                        Code.Uses, State->Gpu);
    Launch = launchEvent(Call, Code, Values);
    MayWait = Code.MayWait;
    const bool AtPosition = Keep.rerun().atPosition();
    if (AtPosition)
      Keep.rerun().checkPosition(Launch, Values.Digests);

    std::string Obstacle = Call.Obstacle ? Call.Obstacle : Code.Obstacle;
    if (Obstacle.empty())
      Obstacle = Values.Obstacle;
    if (Obstacle.empty() &&
        (AtPosition || (!Keep.rerun().awaited() &&
                        Policy.shouldSupervise(candidate(Call, Launch.Call),
                                               Clock::now())))) {
      Checkpoint Description;
      Description.Kernel = Code.Name;
      Description.Site = siteOf(Site, Code);
      Description.Launch = Launch.Call;
      Description.Arguments = Values.Digests;
      try {
        const cudaError_t Result = supervise(
            Held, Call, Code, std::move(Description), std::move(Values));
        note(Launch);
        return Result;
      } catch (const Failure &Error) {
        Obstacle = Error.what();
      }
    }
    if (Keep.rerun().atPosition())
      Keep.startLaunchOver(Obstacle);
    if (!Obstacle.empty() && !Code.FromToolkit)
      warnOnce(inQuotes(Code.Name) +
               (Code.HasRecord ? " (" + Code.Site + ")" : "") +
               " runs unprotected: " + Obstacle);
    note(Launch);
  } catch (const Refusal &Why) {
    Keep.refuse(Why);
  } catch (const std::runtime_error &Error) {
    giveUp(Error.what());
  }
  const cudaError_t Result = forward(Held, Call.Start);
  if (Result == cudaSuccess && MayWait)
    addWaiter(Call.Stream, Call.Function);
  return Result;
}

cudaError_t Job::supervise(Hold &Held, const LaunchCall &Call,
                           const Kernel &Code, Checkpoint Description,
                           Arguments Values) {
  if (!State->Pending.settle())
    throw Failure("earlier work that may be waiting for it (a kernel that is "
                  "left alone, a graph or a host function) is still running");
  CallEnded.wait(Held, [&] { return CallsInFlight == 0; });
  if (!Protecting || !State || Captures != 0)
    throw Failure("another thread is using the GPU");
  if (const std::string Library = libraryThatMayRunAlongside();
      !Library.empty())
    throw Failure("another thread could use the GPU through " + Library +
                  " at the same time");
  check(driver().CtxSynchronize(), "finish the GPU's earlier work");
  if ((Code.Uses & UsesPrintf) != 0)
    warnOnce(inQuotes(Code.Name) + " can call printf; a resumed run does not "
                                   "repeat what finished blocks have printed");

  const Raised Busy(Supervising);
  const Clock::time_point Began = Clock::now();
  const LaunchPolicy::Candidate Key = candidate(Call, Description.Launch);
  const std::string Site = debugging() ? Description.Site : "";
  Supervisor Launch(Call, Code, std::move(Description),
                    Snapshot(State->Gpu, State->Tools,
                             {(Code.Uses & UsesStoredPointers) != 0,
                              (Code.Uses & UsesPointerDistances) != 0,
                              std::move(Values.HostPointers)}),
                    State->Gate, Keep);
  if (Keep.rerun().atPosition())
    Launch.resume();
  if (debugging())
    debug("supervising " + inQuotes(Code.Name) + " (" + Site + "), " +
          std::to_string(Key.Blocks) + " blocks, after " +
          describeTime(Clock::now() - Began) + " of preparation");
  const cudaError_t Result = Launch.run();
  // A launch that failed, or was mostly done before, says little of the next.
  if (Launch.work() != Duration::zero() && !Launch.resumed())
    Policy.measured(Key, Launch.work(), Clock::now() - Began - Launch.work());
  return Result;
}

} // namespace cuint
