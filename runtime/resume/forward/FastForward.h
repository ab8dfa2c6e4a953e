// Resumes a replayable program: the rerun skips the GPU's work, and gets its
// answers from the journal, until it arrives at the checkpoint's position.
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
