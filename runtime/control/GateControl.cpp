#include "control/GateControl.h"

#include "support/Log.h"

#include <algorithm>

namespace cuint {
namespace {

// Keeps the mask's writes off the cache line that every block reads.
constexpr uint64_t MaskOffset = 256;
// Held all the time. Anything more goes back to the program after the launch.
constexpr uint64_t StandingSize = 1 << 20;

} // namespace

GateControl::GateControl(const SideStream &Stream)
    : Side(Stream), One(allocatePinned(sizeof(int))) {
  *static_cast<int *>(One.get()) = 1;
  Memory.reserve(StandingSize);
}

Range GateControl::prepareMask(uint64_t Blocks) {
  if (Blocks > MaxBlocks)
    throw Failure("its grid has more than 2^32 blocks");
  Mask = {Memory.reserve(std::max(StandingSize, MaskOffset + Blocks)) +
              MaskOffset,
          Blocks};
  FirstToDo = 0;
  Side.zero(Mask.Start, Mask.Size);
  return Mask;
}

void GateControl::arm(const std::vector<CUdeviceptr> &Gates) {
  const Gate Value{pointerTo<int>(Memory.address()),
                   pointerTo<BlockState>(Mask.Start)};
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
  if (Mask.Size > 16 * StandingSize)
    Memory.release();
}

void GateControl::beginRound() {
  const BlockState MustRun = BlockMustRun;
  Side.zero(Memory.address(), sizeof(int));
  Side.upload(Mask.Start + FirstToDo, &MustRun, sizeof MustRun);
}

void GateControl::raiseFlag() {
  Side.upload(Memory.address(), One.get(), sizeof(int));
}

bool GateControl::gateWasPassed() {
  BlockState State = BlockToDo;
  Side.download(&State, Mask.Start + FirstToDo, sizeof State);
  return State == BlockDone;
}

uint64_t GateControl::countStarted(SnapshotTools &Tools) const {
  std::vector<Range> Parts;
  appendChunks({Mask.Start + FirstToDo, Mask.Size - FirstToDo}, Parts);
  uint64_t Started = FirstToDo;
  for (const Range &Part : Parts) {
    const std::string_view States = Tools.fetch(Part);
    Started += std::count(States.begin(), States.end(), BlockDone);
  }
  return Started;
}

uint64_t GateControl::countDone() {
  // All blocks before FirstToDo are done.
  uint64_t Done = FirstToDo;
  std::vector<BlockState> Part;
  for (uint64_t Next = FirstToDo; Next < Mask.Size; Next += Part.size()) {
    Part.resize(std::min(StandingSize, Mask.Size - Next));
    Side.download(Part.data(), Mask.Start + Next, Part.size());
    Done += std::count(Part.begin(), Part.end(), BlockDone);
    if (FirstToDo == Next)
      FirstToDo +=
          std::find(Part.begin(), Part.end(), BlockToDo) - Part.begin();
  }
  return Done;
}

} // namespace cuint
