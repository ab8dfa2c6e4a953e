// The job, which exists while CUINT_DIR is set. It owns all parts of the
// runtime, and takes each of the program's calls through the same steps.
// docs/internals.md has a map.
#ifndef CUINT_JOB_JOB_H
#define CUINT_JOB_JOB_H

#include "job/Allocator.h"
#include "job/Termination.h"

namespace cuint {

class Job {
public:
  /// What a call uses, beside the current GPU.
  struct Uses {
    CUstream Stream = nullptr;
    std::array<uint64_t, 2> Memory{};
    /// It queues work, and so may have to wait for the queue to shorten.
    bool Queues = false;
  };

  /// Returns null when the program should behave as if built by plain nvcc, and
  /// in its callbacks, whose calls are not in the sequence.
  static Job *active() {
    return Callback::isRunning() ? nullptr : evenInCallback();
  }
  static Job *evenInCallback();

  /// SeesMpiInit: the program calls MPI_Init, and startMpi() will hear of it.
  Job(const Options &Settings, bool SeesMpiInit);
  /// Becomes the process in the checkpoint's image, if that fits. Otherwise it
  /// returns,
  /// or ends the process.
  void takeImage();
  /// Puts the program's files back for this attempt, or ends the process. With
  /// GuardsOutput, the program sees to them itself.
  void prepareFiles(bool GuardsOutput);
  /// Starts the coordinator.
  void start();

  Session &session() { return Run; }
  Strategies &ways() { return Ways; }
  Allocator &allocator() CUINT_LOCKED { return Memory; }
  RankGroup &group() { return Group; }
  Coordinator &coordinator() { return Loop; }
  Termination &ending() { return End; }

  /// Runs Body with the job's mutex, once no other thread's redo is running.
  /// Every call of the program comes in here, and no exception goes out.
  template <typename Callable> auto enter(const Callable &Body) {
    return enterAtOnce([&]() CUINT_LOCKED {
      if (isRedoing(Run))
        Run.Barrier.admit();
      return Body();
    });
  }
  template <typename Callable>
  auto enterAtOnce(const Callable &Body) -> decltype(Body()) {
    // No other thread may see what a refused restore has left.
    const CallBarrier::Lock Held(Run.Barrier);
    try {
      return Body();
    } catch (const Refusal &Why) {
      End.refuse(Why);
    } catch (const std::exception &Error) {
      fatal(ExitStatus::Failed, Error.what());
    }
  }

  /// Waits until a call that has those uses may be made, and returns the
  /// current GPU. Returns null if that is not protected.
  DeviceState *admit(const Uses &Needed) CUINT_LOCKED;
  /// Takes an admitted call through the current strategy. Perform makes it,
  /// unless it is skipped or answered, and may complete its description.
  template <typename Callable>
  cudaError_t run(Call &Next, const Callable &Perform) CUINT_LOCKED {
    Run.Files.beforeCall();
    Action What = Action::Run;
    Ways.orEndReplay(
        [&]() CUINT_LOCKED { What = Ways.current().beforeCall(Next); });
    const cudaError_t Result = What == Action::Run ? Perform() : cudaSuccess;
    Ways.orEndReplay(
        [&]() CUINT_LOCKED { Ways.current().afterCall(Next, Result); });
    Run.Files.afterCall();
    Ways.forward().arriveIfDue(false);
    return Result;
  }
  /// Gives the sequence to the calling thread, or ends replay if another thread
  /// is using it. admit() does this.
  void claimSequence() CUINT_LOCKED;
  /// Claims the directory and loads its checkpoint, unless that has been done.
  /// It can be preloaded to the GPU that is used First.
  void open(DeviceState *First = nullptr) CUINT_LOCKED;

  /// Whether that GPU has a supervised launch with blocks left.
  bool isBusy(DeviceState *Which) CUINT_LOCKED;
  bool isAnyBusy() CUINT_LOCKED;
  /// Waits for the supervised launch on the current GPU, or on all.
  void awaitLaunches(bool OnAll) CUINT_LOCKED;
  /// The program is about to do what a fast-forward could not repeat.
  void endReplay(const std::string &Reason) CUINT_LOCKED;
  /// The program has loaded a library, or has looked a function up.
  void noteLoadedLibrary() CUINT_LOCKED;
  bool isCapturing(CUstream Stream) const;
  /// Notes work on Stream that may wait for the program. Source tells its kind.
  void addBlockingWork(CUstream Stream, const void *Source,
                       bool IsKernel) CUINT_LOCKED;
  /// Real resets the current GPU.
  cudaError_t reset(const RealCall &Real) CUINT_LOCKED;
  /// Initialise starts MPI, and returns whether all threads may call it.
  void startMpi(const std::function<bool()> &Initialise) CUINT_LOCKED;
  /// Whether the runtime may ask the driver about addresses. Any thread may
  /// ask.
  bool hasStartedCuda() const { return HasStartedCuda; }

private:
  DeviceState *currentDevice() CUINT_LOCKED;
  DeviceState &addDevice() CUINT_LOCKED;
  void removeDevice(DeviceState &Gone) CUINT_LOCKED;
  void standAside(const std::string &Reason) CUINT_LOCKED;
  void load(DeviceState *First) CUINT_LOCKED;

  Session Run;
  Strategies Ways{Run, [this](const Refusal &Why) { End.refuse(Why); }};
  Allocator Memory CUINT_GUARDED{*this, Run};
  RankGroup Group{Run};
  StatusBoard Board;
  ControlServer Server{Run, Group, Board};
  Coordinator Loop{Run, Ways, Group, Board, Server};
  Termination End{Run, Ways, Group, Server};

  bool IsOpen CUINT_GUARDED = false;
  std::atomic<bool> HasStartedCuda{false};
};

/// Has Termination::beginExit() called before the exit handlers that CUDA has
/// so far.
void beginExitBeforeCuda();

} // namespace cuint

#endif // CUINT_JOB_JOB_H
