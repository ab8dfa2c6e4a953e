// What the wrapped calls do while CUINT_DIR is set. Any thread may call any
// member, and none throws.
#ifndef CUINT_CONTROL_JOB_H
#define CUINT_CONTROL_JOB_H

#include "control/GateControl.h"
#include "control/Keeper.h"
#include "control/LaunchPolicy.h"
#include "control/Registry.h"
#include "control/Waiters.h"
#include "replay/Transfer.h"
#include "snapshot/Snapshot.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace cuint {

using RealCall = std::function<cudaError_t()>;

class Job {
public:
  /// Null when the program should behave as if built by plain nvcc.
  static Job *active();

  explicit Job(const Options &Settings);

  void withRegistry(const std::function<void(Registry &)> &Change);

  /// Null: let CUDA allocate, or report why it cannot.
  void *allocate(uint64_t Size);
  /// The program has got managed, pinned or pooled memory.
  void addOutsideMemory(const void *Start, uint64_t Size);
  /// For a pointer into the arena. Waits for Stream, or if that is null for the
  /// device. None if no allocation starts there.
  std::optional<cudaError_t> release(void *Pointer, cudaStream_t Stream);
  cudaError_t transfer(Transfer Shape, Timing When, const RealCall &Real);
  cudaError_t launch(const LaunchCall &Call, const LaunchSite *Site);
  /// A graph, or a host function when Callback is given.
  cudaError_t enqueue(CUstream Stream, const void *Callback,
                      const RealCall &Real);
  cudaError_t beginCapture(const RealCall &Real);
  void endCapture();
  cudaError_t reset(const RealCall &Real);
  void enablePeerAccess(int Peer);

  /// From now on everything runs as usual. The checkpoint so far stays valid.
  void giveUp(const std::string &Reason);
  /// For the thread that serves a stop outside supervised launches.
  [[noreturn]] void stopNow(const StopRequest &Request) const;
  /// The program is exiting with status 0.
  void finish();

private:
  using Hold = std::unique_lock<std::recursive_mutex>;

  /// All that a device reset destroys.
  struct DeviceState {
    Device Gpu;
    SnapshotTools Tools{Gpu.side()};
    GateControl Gate{Gpu.side()};
    Waiters Pending;
    std::set<uint64_t> Unreleased;
  };

  /// Whether Caller is the first and only thread in some role.
  static bool isOnly(std::thread::id Caller, std::thread::id &First);
  /// Whether the calling thread's device is protected; sets up at first use.
  bool engage();
  /// Makes a call that may block, letting other threads in meanwhile.
  cudaError_t forward(Hold &Held, const RealCall &Real);
  void note(const Event &Next);
  bool isCapturing(CUstream Stream) const;
  void addWaiter(CUstream Stream, const void *Source);
  /// Throws Failure if the launch cannot be protected, before it has begun.
  cudaError_t supervise(Hold &Held, const LaunchCall &Call, const Kernel &Code,
                        Checkpoint Description, Arguments Values);

  /// Recursive, since a signal handler may call exit(), and so CUDA.
  std::recursive_mutex Lock;
  std::condition_variable_any CallEnded;
  unsigned CallsInFlight = 0;
  unsigned Captures = 0;
  bool Protecting = true;
  std::atomic<bool> Supervising{false};
  const std::thread::id MainThread = std::this_thread::get_id();
  std::thread::id LaunchingThread;
  std::thread::id AllocatingWorker;

  Keeper Keep;
  Registry Symbols;
  LaunchPolicy Policy;
  std::unique_ptr<DeviceState> State;
};

} // namespace cuint

#endif // CUINT_CONTROL_JOB_H
