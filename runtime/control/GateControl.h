// The host's end of the gate: the flag and the mask in device memory.
#ifndef CUINT_CONTROL_GATECONTROL_H
#define CUINT_CONTROL_GATECONTROL_H

#include "cuint/kernel.cuh"
#include "snapshot/Chunks.h"

namespace cuint {

class GateControl {
public:
  static constexpr uint64_t MaxBlocks = uint64_t{1} << 32;

  explicit GateControl(const SideStream &Stream);

  /// A mask with no block done. Throws if there is no room for it.
  Range prepareMask(uint64_t Blocks);
  void arm(const std::vector<CUdeviceptr> &Gates);
  /// Does nothing on a device that has faulted, where no kernel runs again.
  void disarm() noexcept;

  /// Lowers the flag. Some block must be left to do.
  void beginRound();
  /// Takes effect while the kernel runs.
  void raiseFlag();
  /// Whether the round that has just ended went through a gate at all.
  bool gateWasPassed();
  /// Reads the mask. Call it whenever the next round's blocks have changed.
  uint64_t countDone();
  /// This one may be called while the kernel runs.
  uint64_t countStarted(SnapshotTools &Tools) const;

private:
  const SideStream &Side;
  /// Pinned, since a copy from pageable memory may wait for the kernel.
  Owned<void *> One;
  /// The flag, then the mask.
  Scratch Memory;
  Range Mask{};
  uint64_t FirstToDo = 0;
  std::vector<CUdeviceptr> Armed;
};

} // namespace cuint

#endif // CUINT_CONTROL_GATECONTROL_H
