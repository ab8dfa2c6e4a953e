// Resumes a replayable program: the rerun skips the GPU's work, and gets its
// answers from the journal, until it arrives at the checkpoint's position.
//
// The calls that change or read device state form a sequence, and a checkpoint
// is a position in it. The coordinator takes it: it holds back the program's
// next call, brings every GPU to rest, and saves. While a left-alone kernel or
// a callback is outstanding it lets the program go again, since that work may
// be waiting for it.
//
// What a replayable program's GPUs hold depends only on that sequence. Three
// running digests cover it: the calls' form, their inputs, and the bytes of
// asynchronous uploads from pinned memory. Each answer on the journal carries
// them, and a rerun compares before it answers, so no old result is given to
// new inputs.
//
// - An asynchronous download is captured by a second copy if it is small, and
//   else by a host function behind it. So is an upload whose source may yet
//   change. The host may get there before that function, so a second copy of
//   the download's two ends checks it.
// - Copies before the first launch, and all copies into CUDA arrays, are made
//   again, so what they leave need not be stored. Without a mark, so is a later
//   synchronous upload of 16 MiB or more, if a chunk still has its digest.
// - Without marks, a synchronous download of that size, if no other stream is
//   busy, waits in spare device memory, up to 2 GiB in all. It reaches the
//   journal only if a save or the program needs that.
// - A call that failed is made again, since only CUDA can set its last error.
// - Uploaded addresses of host memory and variables move between runs. Where
//   they lie untouched, a rerun puts its own in restored memory and in
//   downloads. Any other such address there ends replay.
// - Clocks and queries are no part of the sequence. They are journaled between
//   two calls, source by source, so one more reading shifts nothing else.
//
// runtime/intercept/Calls.def and OtherCalls.def class every function of the
// CUDA runtime: modelled, harmless, needing an idle GPU, or ending replay. A
// function that they lack ends replay too.
//
// These rare things end replay too:
//
// - a 64-bit argument or uploaded value that equals an address which the GPU
//   can reach, in an executable that is not PIE;
// - a lambda for Thrust or CUB whose captures the tool cannot tell;
// - a callback or asynchronous pinned copy on a busy stream, while a left-alone
//   kernel is outstanding and another stream has work;
// - an asynchronous download whose source or target changes before it is done;
// - a kernel that reaches memory registered as read-only or as I/O memory.
#ifndef CUINT_RESUME_FORWARD_FASTFORWARD_H
#define CUINT_RESUME_FORWARD_FASTFORWARD_H

#include "resume/common/ResumeStrategy.h"
#include "resume/forward/Copies.h"
#include "resume/marks/MarkedLoop.h"

namespace cuint {

class FastForward final : public ResumeStrategy {
public:
  /// Refuse must end the process; it serves where nothing can be thrown.
  FastForward(Session &Owner, MarkedLoop &Loop,
              std::function<void(const Refusal &)> Refuse)
      : Run(Owner), Marks(Loop), RefuseNow(std::move(Refuse)) {}

  Action beforeCall(Call &Next) override CUINT_LOCKED;
  void afterCall(Call &Made, cudaError_t Result) override CUINT_LOCKED;
  std::optional<Obstacle> whyNotNow(Occasion Why) const override;
  bool hasNews() const override CUINT_LOCKED;
  std::optional<Obstacle> prepare(BlobWriter *Out) override CUINT_LOCKED;
  std::optional<Obstacle> capture(Checkpoint &Saved,
                                  BlobWriter &Out) override CUINT_LOCKED;
  void restore(const Checkpoint &Saved) override CUINT_LOCKED;

  /// LateInputs are those of the position where recording begins.
  void startRecording(const Digest &LateInputs) CUINT_LOCKED;
  void stopRecording();
  /// Returns null unless answers are being recorded.
  Recorder *recorder() { return Record.get(); }

  bool isCatchingUp() const { return Play != nullptr; }
  /// Whether work on device memory is left out, since a restore will replace
  /// it.
  bool isSkipping() const { return Play && Run.Calls.hasBegun(); }
  /// Whether calls are missing before the checkpoint's position.
  bool isShortOfPosition() const {
    return Play && Run.Calls.position().Calls < Play->target().Calls;
  }
  /// Restores the checkpoint if all its calls have been made. Unless told to
  /// Wait for host callbacks, it leaves that for later while any is
  /// outstanding.
  void arriveIfDue(bool Wait) CUINT_LOCKED;

  /// The GPU's context must be current when it is added and removed.
  void addDevice(DeviceState &Added) CUINT_LOCKED;
  void removeDevice(DeviceState &Gone) { Devices[Gone.Gpu.slot()].reset(); }
  DeviceSnapshot &snapshotOf(DeviceState &Which) {
    return Devices[Which.Gpu.slot()]->Memory;
  }
  /// Digests the variables that have just been loaded. Throws Refusal if the
  /// saved run had other values.
  void noteInitialValues(DeviceState &Here) CUINT_LOCKED;

private:
  Action beforeReplayed(Call &Next) CUINT_LOCKED;
  Action actionFor(const Route &Ends, uint64_t Number) const;
  void afterReplayed(Call &Made, cudaError_t Result) CUINT_LOCKED;
  void requireSkippable(const ExaminedLaunch &Next) CUINT_LOCKED;
  void checkHiddenOrder(CUstream Stream, bool WritesDevice,
                        bool UsesHost) CUINT_LOCKED;
  void captureUnmarked(ForwardState &Gpus, BlobWriter &Out) CUINT_LOCKED;
  void load(const Checkpoint &Saved) CUINT_LOCKED;

  Session &Run;
  MarkedLoop &Marks;
  std::function<void(const Refusal &)> RefuseNow;
  PerDevice<ForwardDevice> Devices;
  /// From the first call on, one of these two exists while the program is
  /// replayable. A call that releases the job's mutex shares the recorder.
  std::shared_ptr<Recorder> Record;
  std::unique_ptr<Player> Play;
  /// What prepare() has done of the next capture, for each GPU.
  std::vector<DeviceSnapshot::Plan> Plans;
  /// The position of the last checkpoint, if no launch was running there.
  uint64_t SavedCalls = 0;
  /// These two tell of the time since no kernel that may wait was outstanding.
  bool KernelMayBeReleased = false;
  bool HostMayBeHeld = false;
};

} // namespace cuint

#endif // CUINT_RESUME_FORWARD_FASTFORWARD_H
