#include "control/GateControl.h"

#include "support/Log.h"

namespace cuint {
namespace {

// Keeps the mask's writes off the cache line that every block reads.
constexpr uint64_t MaskOffset = 256;
// Held all the time. Anything more goes back to the program after the launch.
constexpr uint64_t StandingSize = 1 << 20;

} // namespace

GateControl::GateControl(const SideStream &Stream)
    : Side(Stream), One(allocatePinned(1)) {
  *static_cast<unsigned char *>(One.get()) = 1;
  Memory.reserve(StandingSize);
}

Range GateControl::prepareMask(uint64_t Blocks) {
  if (Blocks > MaxBlocks)
    throw Failure("its grid has more than 2^32 blocks");
  MaskSize = Blocks;
  const CUdeviceptr Mask =
      Memory.reserve(std::max(StandingSize, MaskOffset + Blocks)) + MaskOffset;
  Side.zero(Mask, Blocks);
  return {Mask, Blocks};
}

void GateControl::arm(const std::vector<CUdeviceptr> &Gates) {
  const Gate Value{pointerTo<GateFlags>(Memory.address()),
                   pointerTo<unsigned char>(Memory.address() + MaskOffset)};
  Armed = Gates;
  for (const CUdeviceptr Address : Gates)
    Side.upload(Address, &Value, sizeof Value);
}

void GateControl::disarm() noexcept {
  try {
    const Gate Null{};
    for (const CUdeviceptr Address : Armed)
      Side.upload(Address, &Null, sizeof Null);
  } catch (const Failure &Error) {
    // An armed gate would make the next launch skip blocks.
    if (driver().CtxSynchronize() == CUDA_SUCCESS)
      fatal(ExitStatus::Failed, Error.what());
  }
  Armed.clear();
  if (MaskOffset + MaskSize > 16 * StandingSize)
    Memory.release();
}

void GateControl::beginRound() {
  Side.zero(Memory.address(), sizeof(GateFlags));
}

void GateControl::raiseFlag() {
  Side.upload(Memory.address() + offsetof(GateFlags, EachFlag.StopRequested),
              One.get(), 1);
}

GateFlags GateControl::readFlags() {
  GateFlags Flags{};
  Side.download(&Flags, Memory.address(), sizeof Flags);
  return Flags;
}

} // namespace cuint
