// What the wrapped calls do while CUINT_DIR is set. Any thread may call any
// public member, and none throws.
//
// The calls that change or read device state form a sequence. While the program
// is closed, their answers are recorded, or else played back until the rerun
// arrives at the checkpoint. The members are in Job*.cpp, by topic.
#ifndef CUINT_JOB_JOB_H
#define CUINT_JOB_JOB_H

#include "checkpoint/Keeper.h"
#include "device/DeviceSet.h"
#include "device/LowPointers.h"
#include "job/ControlServer.h"
#include "job/Steering.h"
#include "launch/KernelRegistry.h"
#include "mpi/MessageOrderLog.h"
#include "mpi/RankGroup.h"
#include "resume/common/EventTimes.h"
#include "resume/common/SourceScan.h"
#include "resume/forward/Player.h"
#include "resume/forward/Recorder.h"
#include "resume/marks/MarkedLoop.h"
#include "support/Backoff.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace cuint {

using RealCall = std::function<cudaError_t()>;

inline constexpr const char *StopWaits =
    "stopping; a kernel that is left alone, or a host function, must end first";

class Job {
public:
  /// Null when the program should behave as if built by plain nvcc, and in
  /// its callbacks, whose calls are not in the sequence.
  static Job *active() {
    return Callback::isRunning() ? nullptr : evenInCallback();
  }
  static Job *evenInCallback();

  explicit Job(const Options &Settings);

  // Job.cpp: the sequence.
  void withRegistry(const std::function<void(KernelRegistry &)> &Change);
  /// The program is about to do what a fast-forward could not repeat.
  void turnOpen(const std::string &Reason);
  /// From now on everything runs as usual. The checkpoint so far stays valid.
  void giveUp(const std::string &Reason);
  void noteLoadedLibrary();
  /// Waits for the launch in flight on the current device, or on all.
  void awaitDevice(bool All);

  // JobMemory.cpp
  /// With a Stream, the allocation is stream-ordered, from Pool unless that is
  /// null.
  cudaError_t allocate(void **Pointer, uint64_t Size, CUstream Stream,
                       cudaMemPool_t Pool, const RealCall &Real);
  /// The program has got pinned memory, or else managed memory.
  void addOutsideMemory(const void *Start, uint64_t Size, bool CanBeHeld);
  /// Real gives such memory back, or any other from outside the arena.
  cudaError_t releaseOutside(const void *Start, const RealCall &Real);
  /// Allocations from that pool are like any other on that device; on none if
  /// it is -1.
  void notePool(cudaMemPool_t Pool, int Ordinal);
  void sharePool(cudaMemPool_t Pool, int Reader);
  void leavePoolsToCuda();
  /// For a pointer into the arena. With a Stream, only that stream's work may
  /// be using it. None if no allocation starts there.
  std::optional<cudaError_t> release(void *Pointer, CUstream Stream);
  cudaError_t reset(const RealCall &Real);
  void share(int Owner, int Reader);
  /// ElementSize is 0 for a format that is not modelled.
  cudaError_t createArray(const cudaArray_t *Array, uint64_t ElementSize,
                          const Digest &Form, const RealCall &Real);
  cudaError_t createTexture(const cudaTextureObject_t *Texture,
                            const Place &Source, const Digest &Form,
                            const RealCall &Real);

  // JobLoans.cpp
  /// Gives back all spare memory, which may mean waiting for the disk.
  void repayLoans();

  // JobTransfer.cpp
  /// Stream is the one that orders it, even if the call is synchronous.
  cudaError_t transfer(Transfer Shape, Timing When, CUstream Stream,
                       const RealCall &Real);

  // JobLaunch.cpp
  cudaError_t launch(const LaunchCall &Call, const LaunchSite *Site);

  // JobStreams.cpp
  /// A graph, or a host function when Callback is given.
  cudaError_t enqueue(CUstream Stream, const void *Callback,
                      const RealCall &Real);
  cudaError_t beginCapture(const RealCall &Real);
  void endCapture();
  void destroyStream(CUstream Stream);
  cudaError_t createEvent(const CUevent *Event, const RealCall &Real);
  cudaError_t recordEvent(CUevent Event, CUstream Stream, const RealCall &Real);
  void destroyEvent(CUevent Event);
  /// Real waits for Event, or else Stream, or else the device.
  cudaError_t synchronise(CUevent Event, CUstream Stream, const RealCall &Real);
  /// Real asks whether Event is done, or else Stream.
  cudaError_t query(CUevent Event, CUstream Stream, const RealCall &Real);
  cudaError_t elapsedTime(float *Time, CUevent Start, CUevent End,
                          const RealCall &Real);
  cudaError_t memoryInfo(size_t *Free, size_t *Total, const RealCall &Real);

  // JobMarks.cpp
  void nameState(const std::string &Name, const Range &Bytes);
  /// Frame is that of the function that the program has called. True if it has
  /// jumped.
  bool mark(const char *File, unsigned Line, const void *Frame);
  /// The GPU may hold state that checkpoints do not, so a jump could lose it.
  void noteHiddenState(const std::string &Reason);
  void assumeStateless();
  void noteGraphs();
  /// The program makes or changes a graph that can be launched.
  void noteGraphChange(const char *Function);

  // JobRequests.cpp
  Keeper &keeper() { return Keep; }
  void requestSnapshot();
  void requestOwnStop();
  uint64_t resumedSnapshot();
  BlockCount steer(Steer Question);
  void includeMemory(const Range &Bytes);
  void excludeMemory(Range Bytes, Exclusion When);

  // JobDashboard.cpp
  Dashboard &dashboard() { return Board; }
  /// An earlier one, if the job is too busy to tell.
  JobStatus status();
  /// For ranks, that of the whole job.
  SaveNews lastSave() const;
  bool isSaveComing() const;
  /// If none is: empty while one may yet come, after that Wait.
  std::string whyNoSave(Duration Wait) const;

  // JobRanks.cpp
  /// Initialise starts MPI, and tells whether all threads may call it.
  void startMpi(const std::function<bool()> &Initialise);
  /// Lasts: MPI may use that memory after its call has returned.
  void noteMessageBuffer(uint64_t Address, bool Lasts);
  MessageOrderLog &traffic() { return Messages; }
  /// Returns once all ranks have come to MPI_Finalize.
  void leaveRanks();
  /// The process is exiting, with or without MPI_Finalize.
  void silenceMpi();

  // JobCheckpoint.cpp
  /// The runtime's thread: it saves a closed program, and serves stops.
  [[noreturn]] void watch();
  HostInputs &senses() { return Keep.senses(); }
  /// The program is exiting, and CUDA is about to shut down.
  void stopSaving(int Status);
  /// All of its exit handlers and destructors have run.
  void finish(int Status);

private:
  using Hold = std::unique_lock<std::recursive_mutex>;

  /// What a call uses, beside the current device.
  struct Touch {
    CUstream Stream = nullptr;
    std::array<uint64_t, 2> Memory{};
    /// It queues work, and so may have to wait for the queue to shorten.
    bool Queues = false;
  };

  /// The kinds of call in the sequence. The values are part of the format.
  enum class CallKind : uint8_t {
    Failed = 1,
    Allocate = 2,
    Free = 3,
    Transfer = 4,
    Launch = 5,
    Callback = 6,
    Reset = 7,
    Resource = 8,
    ElapsedTime = 9,
    MemoryInfo = 10,
    Mark = 11,
  };

  struct ArrayEntry {
    uint64_t Serial;
    uint64_t ElementSize;
  };

  /// A launch, examined.
  struct Attempt {
    const LaunchCall &Call;
    const LaunchSite *Site;
    /// The registry may drop its own while the lock is let go.
    std::shared_ptr<const Kernel> Owner;
    const Kernel &Code;
    Arguments Values;
    StepDetails Launch;
  };

  /// Whether Caller is the first and only thread in some role.
  static bool isOnly(std::thread::id Caller, std::thread::id &First);

  /// Runs Body, which makes a call in the sequence, on a device that is ready
  /// for it. Makes the Real call instead if the device is not protected.
  template <typename Callable>
  cudaError_t inSequence(const Touch &Uses, const RealCall &Real,
                         Callable Body) {
    Hold Held(Lock);
    return refusing([&] {
      DeviceState *const Here = enter(Held, Uses);
      if (!Here)
        return forward(Held, Real);
      const cudaError_t Result = Body(Held, *Here);
      arriveIfDue(false);
      return Result;
    });
  }
  /// Runs Action. Ends the process if the checkpoint does not fit.
  template <typename Callable>
  auto refusing(Callable Action) -> decltype(Action()) {
    try {
      return Action();
    } catch (const Refusal &Why) {
      Keep.refuse(Why);
    }
  }
  /// Runs Action if the program is closed. It is open if that fails.
  template <typename Callable> void whileClosed(Callable Action) {
    try {
      if (isClosed())
        Action();
    } catch (const Failure &Error) {
      if (Play)
        throw Refusal{Error.what()};
      becomeOpen(Error.what());
    }
  }
  /// Lets other threads and a checkpoint in, for as long as IsBusy.
  void waitWhile(Hold &Held, const std::function<bool()> &IsBusy);

  /// For a thread that has changed what they wait for without the lock.
  void wakeWaiters();

  bool isClosed() const { return WhyNotReplayable.empty(); }
  static Refusal openUnlikeBefore(const std::string &Reason);
  /// A checkpoint can be preloaded to the device that is used First.
  void openStore(DeviceState *First = nullptr);
  void startPlaying(const Checkpoint &Saved);
  /// The calling thread's device, if it is protected; sets up at first use.
  DeviceState *engage();
  DeviceState *enter(Hold &Held, const Touch &Uses);
  /// Whether a launch is in flight there. Clears away one that is over.
  bool isFlying(DeviceState *Which);
  bool anyFlying();
  /// Restores a checkpoint that is due, and waits for all launches in flight.
  void awaitFlights(Hold &Held);
  bool mustWait(DeviceState *Here, const Touch &Uses);
  /// Before each call in the sequence.
  void claimSequence();
  void becomeOpen(const std::string &Reason);
  void reportOpen();
  /// The program has made its first launch, or passed its first mark.
  void noteWork();
  /// Tells the user once an open program has much work that nothing keeps.
  void checkLoss();
  /// Warns of a launch that cannot be interrupted.
  void reportUnprotected(const std::string &Text);
  void updateSaveable();
  /// Makes a call that may block, letting other threads in meanwhile.
  cudaError_t forward(Hold &Held, const RealCall &Real);
  void note(const StepDetails &Next);
  void count(DeviceState *Here, CallKind Kind, const Digest &Form = {},
             const Digest &Inputs = {});
  /// Counts a call that has failed, and returns its Error.
  cudaError_t failed(cudaError_t Error);
  /// If the next call failed in the recorded run, makes it fail again.
  std::optional<cudaError_t> failAgain(Hold &Held, const RealCall &Real);
  /// Whether work on device memory is left out, since a restore will replace
  /// it.
  bool isSkipping() const { return Play != nullptr && hasBegun(); }
  /// A rerun would not repeat the copies from here on.
  bool hasBegun() const { return Reached.Launches != 0 || Loop.HasRestarted; }
  bool isCapturing(CUstream Stream) const;
  /// For work that is skipped. The default stream orders the others, and so
  /// their callbacks.
  void keepOrder(CUstream Stream);
  void addWaiter(CUstream Stream, const void *Source, bool IsKernel = false);
  /// Before work is queued. UsesHost: it will read or write host memory, or run
  /// host code, after the call has returned.
  void checkHiddenOrder(CUstream Stream, bool WritesDevice, bool UsesHost);

  bool hasLoans() const;
  /// Repays them if the program can allocate device memory unseen.
  void repayIfBlind();
  /// Allocate takes Size bytes from the arena, or throws Failure.
  void allocateDespiteLoans(DeviceState &Here, uint64_t Size,
                            const std::function<void()> &Allocate);
  void leaveRoomForStacks(DeviceState &Here, const Kernel &Code);

  uint64_t takeFromArena(DeviceState &Here, uint64_t Size, CUstream Stream);
  /// False if no allocation starts there.
  bool dropFromArena(DeviceState &Owner, uint64_t Address);
  void giveToArena(DeviceState &Owner, uint64_t Address);
  /// Resetting a device frees the managed and pinned memory made on it.
  void dropRegionsOf(int Ordinal);
  void trimPool(DeviceState &Here);
  bool usesArenaFor(DeviceState &Here, CUstream Stream, cudaMemPool_t Pool);
  cudaError_t createResource(const RealCall &Real,
                             const std::function<Digest()> &Created);

  /// The only one that could hold Address. None if checkpoints hold no memory
  /// of that kind.
  std::optional<Range> savedAllocationAt(uint64_t Address);
  /// The same, if it holds all of Bytes.
  std::optional<Range> savedAllocationAround(const Range &Bytes);

  void resolve(DeviceState &Here, Transfer &Shape);
  void allowCopyBetweenDevices(const Transfer &Shape);
  void examineHeldUploads();
  cudaError_t replayTransfer(Hold &Held, DeviceState &Here,
                             const Transfer &Shape, const Route &Ends,
                             Timing When, CUstream Stream,
                             const RealCall &Real);
  /// What an upload has held.
  struct Uploaded {
    Digest Content;
    SourceScan Scan;
  };
  /// For one that has succeeded or is skipped.
  Uploaded countTransfer(DeviceState &Here, const Transfer &Shape,
                         const Route &Ends, Timing When,
                         std::optional<SourceScan> Made = {});
  void recordTransfer(Hold &Held, const Transfer &Shape, const Route &Ends,
                      Timing When, CUstream Stream, const Uploaded &Source);
  /// The device whose memory is at End, if the copy is complete on return, and
  /// so large that keeping its bytes off the disk is worth a pass on the GPU.
  DeviceState *ownerOfLarge(const Transfer &Shape, const Place &End,
                            Timing When);
  /// Whether the source of an upload can be read before CUDA has accepted it.
  bool canScanEarly(const Transfer &Shape, const Route &Ends, Timing When);
  /// Before a download: its device, if a second copy will get the same bytes.
  DeviceState *holderFor(const Transfer &Shape, const Route &Ends, Timing When,
                         CUstream Stream);
  /// False if it should be journaled as usual.
  bool holdDownload(DeviceState *Owner, const Transfer &Shape);
  void leaveToRerun(const Transfer &Shape, Timing When, CUstream Stream);

  Attempt examine(DeviceState &Here, const LaunchCall &Call,
                  const LaunchSite *Site);
  static void logSupervision(const LaunchProgress &Progress,
                             Duration Preparation);
  void noteSecondLauncher();
  void prepareFirstLaunch();
  void countLaunch(DeviceState &Here, const Attempt &Next);
  std::unique_ptr<InterruptibleLaunch> flightFor(DeviceState &Here,
                                                 const Attempt &Next);
  cudaError_t skipLaunch(Hold &Held, DeviceState &Here, const Attempt &Next);
  /// None if it should run free. Throws Failure if it cannot be protected,
  /// before it has begun.
  std::optional<cudaError_t> trySupervising(Hold &Held, DeviceState &Here,
                                            const Attempt &Next);
  void clearDevice(Hold &Held, DeviceState &Here);
  cudaError_t startFlight(DeviceState &Here, const Attempt &Next);
  cudaError_t superviseRedo(DeviceState &Here, const Attempt &Next);
  /// For a flight that is not running. False if blocks are left.
  bool land(DeviceState &Here);
  /// Ends the process, unless the device has faulted.
  void abandonFlight(DeviceState &Here, const Failure &Error);

  /// For a call that only waits, and so need not hold up a checkpoint.
  cudaError_t waitAside(Hold &Held, const RealCall &Real);
  /// Gives the reply that the program should get in place of Given.
  Reply keepIfInSetUp(Reply Given);
  Reply ask(CallKind Question, const std::function<Reply()> &Real);

  /// Restores the checkpoint if all its calls have been made. Unless told to
  /// Wait for host callbacks, leaves that for later while any is outstanding.
  void arriveIfDue(bool Wait);
  /// For variables that have just been loaded. A rerun compares them.
  void noteInitialValues(DeviceState &Here);
  void checkBindings(const Checkpoint &Saved);
  void restore(const Checkpoint &Saved);
  /// While one exists, the program begins no call.
  class Stillness {
  public:
    explicit Stillness(Job &Owner) : TheJob(Owner) { Owner.Pausing = true; }
    Stillness(const Stillness &) = delete;
    Stillness &operator=(const Stillness &) = delete;
    ~Stillness() {
      TheJob.Pausing = false;
      TheJob.wakeWaiters();
    }
    /// Takes the lock, unless a redo has it. Then, while IsNeeded, waits for
    /// the calls in progress. False if work that may be waiting for the program
    /// is still in the way after that Time.
    bool reach(Duration Time, const std::function<bool()> &IsNeeded);
    bool hasLock() const { return Held.owns_lock(); }

  private:
    Job &TheJob;
    Hold Held{TheJob.Lock, std::defer_lock};
  };
  /// False if work that may be waiting for the program is in the way.
  bool tryCheckpoint(Duration Time);
  /// Saves only what is new, unless IsForced. Gives the time when the GPU was
  /// idle. Throws Failure. Flights may be left for relaunchFlights().
  Clock::time_point interruptAndSave(bool IsForced);
  /// What the runtime's thread does between saves.
  void doChores();
  void forEachFlight(const std::function<void(DeviceState &)> &Action);
  void relaunchFlights();
  /// Gives the time since when the devices are idle and can be saved, or
  /// nothing if one has faulted.
  std::optional<Clock::time_point> bringToRest();
  /// False if none is running.
  bool attendToFlights();
  /// All but the memory, of devices that are at rest.
  Checkpoint describeDevices(Way Resumes);
  /// What is done of a save before the GPU has to wait.
  struct Preparation {
    std::unique_ptr<BlobWriter> Blobs;
    /// For each device.
    std::vector<DeviceSnapshot::Plan> Plans;
  };
  Preparation prepareToSave();
  void saveUnmarked(ForwardState &State,
                    std::vector<DeviceSnapshot::Plan> &Plans, BlobWriter &Out);
  void save(Preparation Ready);
  /// For the runtime's thread, when it cannot save.
  void serveStop(const StopRequest &Request);

  void postStatus();
  /// Takes the job one step towards the gear that is wanted.
  void shiftGear();
  bool tryPause(Duration Time);
  /// It is no part of any trip or launch.
  void discountPause(Duration Time);
  void releaseBrake();
  /// Sets the wanted gear back.
  void refuseGear(Gear Wanted, Gear Instead, const std::string &Reason);

  /// What the ranks tell each other, several times a second.
  struct Pulse;
  /// A save that all ranks have begun.
  struct Cut;
  void watchWithRanks();
  Pulse takePulse(bool IsIdle, Clock::time_point Prompted);
  /// None if some rank could not be held.
  std::optional<Cut> beginCut(bool IsForced);
  void saveForCut(Cut &Begun);
  /// None if it should be tried again.
  std::optional<SaveNews> commitCut(const Cut &Begun);
  /// Returns if it has to be tried again, or the request has been dropped.
  void stopWithRanks(const StopRequest &Request, bool IsAnyBehind);

  /// Otherwise an empty text.
  static const char *ifMarksWouldHelp(const char *Advice);
  bool mayUseMarks() const { return programHasMarks() && !Loop.HasEnded; }
  /// How much work may be queued between two marks that wait for it.
  Duration markLatency() const {
    return std::max<Duration>(Keep.options().Latency,
                              std::chrono::milliseconds(10));
  }
  /// Or since the work began; less what a long launch could keep.
  Duration timeSinceMark() const {
    return Clock::now() -
           std::max({WorkBegan, OpenedAt, ContinuedAt, Loop.Pace.last()}) -
           LongestLaunch;
  }
  void endMarks(const std::string &Reason);
  /// Whether there is any that is neither named nor left out. It may carry
  /// state from trip to trip, and only an open program's checkpoints hold it.
  bool hasLoosePinnedMemory();
  void lookForHiddenState();
  bool areMarksUsable();
  bool canJumpHere(std::vector<ChangedAllocation> &Changes);
  /// False if a device has faulted.
  bool drainForMark(Hold &Held);
  void emptyPools();
  void takeMark(std::vector<ChangedAllocation> Changes, Clock::time_point Now);
  void restartJournal(Hold &Held, Clock::time_point Now);
  void noteOpenForMarks();
  void saveAtMark(std::vector<ChangedAllocation> Changes);
  void serveMark(Hold &Held, Clock::time_point Now);

  // JobJump.cpp
  bool firstMark(Hold &Held, const char *File, unsigned Line);
  void takeSetUp();
  void checkSetUp(const SetUpState &Then) const;
  void changeAllocations(const std::vector<ChangedAllocation> &Changes);
  void jump(const Checkpoint &Saved, const MarkState &Mark);
  void saveMarked(Checkpoint &Saved, BlobWriter &Out);

  /// Recursive, since a signal handler may call exit(), and so CUDA.
  std::recursive_mutex Lock;
  std::condition_variable_any Changed;
  unsigned CallsInFlight = 0;
  /// The runtime's thread wants the program to make no further call.
  std::atomic<bool> Pausing{false};
  /// It is closed, has launched something, and is past any checkpoint.
  std::atomic<bool> Saveable{false};
  /// A stop has to let the program go on for now.
  std::atomic<bool> StopMustWait{false};
  std::atomic<bool> Exiting{false};
  std::optional<StopRequest> StopBeforeExit;
  bool Faulted = false;
  unsigned Captures = 0;
  bool Protecting = true;
  std::atomic<bool> Supervising{false};
  const std::thread::id MainThread = std::this_thread::get_id();
  std::thread::id LaunchingThread;
  bool HasManyLaunchers = false;
  std::thread::id AllocatingWorker;
  bool HandedOver = false;
  /// For the GPU, since the last launch that the policy was asked about.
  bool HasWaited = false;
  /// Since the last time that no waiting kernel was outstanding.
  bool KernelMayBeReleased = false;
  bool HostMayBeHeld = false;

  Dashboard Board;
  ControlServer Reception{*this};
  /// Where a job goes back to if it cannot be parked.
  Gear GearBeforeParking = Gear::Running;
  Clock::time_point PausedAt;
  Clock::time_point ContinuedAt;
  /// For saves, and for pauses.
  Backoff ToSave;
  Backoff ToPause;

  /// From MPI_Init on.
  std::unique_ptr<Ranks> Team;
  /// The ranks save as one, from then until MPI_Finalize.
  std::atomic<bool> IsTogether{false};
  std::atomic<bool> IsLeaving{false};
  std::atomic<bool> WantsCut{false};
  /// The ranks have agreed to end now.
  std::atomic<bool> IsParting{false};
  Guarded<SaveNews> LastCut;
  MessageOrderLog Messages;
  std::atomic<bool> HasStartedCuda{false};

  Keeper Keep;
  KernelRegistry Symbols;
  LaunchPolicy Policy;
  DeviceSet Devices;
  LowPointers Low;
  EventTimes Events;
  std::unordered_map<const void *, ArrayEntry> Arrays;
  uint64_t ArraysMade = 0;
  std::map<cudaMemPool_t, int> PoolDevices;
  bool PoolsLeftToCuda = false;
  /// By the host's address of each region, the device that it was made on.
  std::map<uint64_t, int> RegionDevices;
  MarkedLoop Loop;
  /// The first launched kernel that may have stored an unsaved address.
  std::shared_ptr<const Kernel> Publisher;
  Steering Requests;

  /// Empty while the program is closed.
  std::string WhyNotReplayable;
  Clock::time_point OpenedAt;
  uint64_t LaunchesWhileClosed = 0;
  Position Reached;
  /// One of them exists while the program is closed, from its first call on.
  std::unique_ptr<Recorder> Record;
  std::unique_ptr<Player> Play;
  /// By the digest of the name.
  std::map<uint64_t, Digest> InitialValues;
  /// Of the last checkpoint, if no launch was in flight.
  uint64_t SavedCalls = 0;
  /// When the first launch would have been, had the job never stopped.
  Clock::time_point WorkBegan;
  bool HasOpenedStore = false;
  std::atomic<bool> HasWorked{false};
  /// Of a redo's launches, the one that a checkpoint would best keep.
  Duration LongestLaunch{0};
  bool ReportedOpen = false;
  bool ReportedLoss = false;
};

/// Has Job::stopSaving() called before the exit handlers that CUDA has so far.
void stopSavingAtExit();

} // namespace cuint

#endif // CUINT_JOB_JOB_H
