#include "control/GateControl.h"

#include "support/Log.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

// Keeps the mask's writes off the cache line that every block reads.
constexpr uint64_t MaskOffset = 256;
// Held all the time. Anything more goes back to the program after the launch.
constexpr uint64_t StandingSize = 1 << 20;
static_assert(sizeof(Control) <= MaskOffset);
// Blocks that end within this time need no frames in the checkpoint.
constexpr Duration TimeToEnd = std::chrono::microseconds(500);
// For blocks that cannot be saved as they are. A number that only looks like an
// address is mostly gone before the warning.
constexpr Duration NoticeableRespite = std::chrono::milliseconds(64);
constexpr Duration LongestRespite = std::chrono::seconds(1);
// Looking at a larger mask would take too long.
constexpr uint64_t MostWatchedBlocks = 1 << 26;

} // namespace

GateControl::GateControl(Device &Gpu)
    : Side(Gpu.side()), One(allocatePinned(sizeof(int))), Frames(Gpu) {
  *static_cast<int *>(One.get()) = 1;
  Memory.reserve(StandingSize);
}

void GateControl::prepare(const Kernel &Code, const LaunchShape &Launch) {
  const uint64_t Blocks = blockCount(Launch);
  if (Blocks > MaxBlocks)
    throw Failure("its grid has more than 2^32 blocks");
  Mask = {Memory.reserve(std::max(StandingSize, MaskOffset + Blocks)) +
              MaskOffset,
          Blocks};
  FirstToDo = Done = 0;
  FirstIsSuspended = false;
  Respite = TimeToEnd;
  Side.zero(Mask.Start, Mask.Size);
  Frames.prepare(Code, Launch);
  Lookout.beginLaunch(Code);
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
  Frames.finish();
}

void GateControl::beginRound(bool KeepFlag) {
  const BlockState MustRun = BlockMustRun;
  Control Fresh = Frames.beginRound();
  Fresh.StopFlag = KeepFlag ? 1 : 0;
  Side.upload(Memory.address(), &Fresh, sizeof Fresh);
  if (!FirstIsSuspended)
    Side.upload(Mask.Start + FirstToDo, &MustRun, sizeof MustRun);
  SuspendAt.reset();
  Suspending = false;
  Lookout.beginRound(Done);
}

void GateControl::raiseFlag(bool Hurry) {
  Side.upload(Memory.address(), One.get(), sizeof(int));
  if (Hurry && Frames.canSuspend())
    SuspendAt = Clock::now() + Respite;
  if (Hurry)
    Lookout.noteFlag();
}

void GateControl::attend(SnapshotTools &Tools) {
  if (SuspendAt && !Suspending && Clock::now() >= *SuspendAt) {
    Suspending = true;
    Frames.noteAsked();
    Side.upload(Memory.address() + offsetof(Control, SuspendFlag), One.get(),
                sizeof(int));
  }
  if (Mask.Size <= MostWatchedBlocks)
    Lookout.look([&] { return countStarted(Tools); });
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
    Started += std::count(States.begin(), States.end(), BlockDone) +
               std::count(States.begin(), States.end(), BlockSuspended);
  }
  return Started;
}

uint64_t GateControl::countDone() {
  const std::vector<uint64_t> Suspended = Frames.suspendedBlocks();
  auto Pending = Suspended.begin();
  // All blocks before FirstToDo are done.
  Done = FirstToDo;
  std::vector<BlockState> Part;
  for (uint64_t Next = FirstToDo; Next < Mask.Size; Next += Part.size()) {
    Part.resize(std::min(StandingSize, Mask.Size - Next));
    Side.download(Part.data(), Mask.Start + Next, Part.size());
    const auto First = Pending;
    for (; Pending != Suspended.end() && *Pending - Next < Part.size();
         ++Pending)
      Part[*Pending - Next] = BlockSuspended;
    if (std::count(Part.begin(), Part.end(), BlockSuspended) != Pending - First)
      throw Failure("its mask and its suspended blocks do not fit");
    if (Pending != First)
      Side.upload(Mask.Start + Next, Part.data(), Part.size());
    Done += std::count(Part.begin(), Part.end(), BlockDone);
    if (FirstToDo == Next)
      FirstToDo +=
          std::find_if(Part.begin(), Part.end(),
                       [](BlockState Each) { return Each != BlockDone; }) -
          Part.begin();
  }
  FirstIsSuspended = !Suspended.empty() && Suspended.front() == FirstToDo;
  return Done;
}

uint64_t GateControl::endRound() {
  Frames.endRound(std::exchange(Suspending, false));
  return countDone();
}

bool GateControl::mustGoOn(SnapshotTools &Tools, ForeignAddresses Finder) {
  Frames.search(Tools, Finder);
  const bool Found = Finder.anyFound();
  Respite = Found ? std::min(2 * Respite, LongestRespite) : TimeToEnd;
  if (Respite >= NoticeableRespite)
    warnOnce("threads of " + inQuotes(Frames.kernelName()) +
             " hold an address that a resume could not correct, such as a "
             "pointer to host memory, so a checkpoint must wait until they "
             "drop it or their blocks end; keep an index in its place");
  return Found;
}

void GateControl::save(SnapshotTools &Tools, BlobWriter &Out,
                       LaunchProgress &Saved) const {
  Tools.save(Mask, Out);
  Saved.Suspended = {};
  if (Saved.BlocksDone != Saved.Blocks)
    Frames.save(Tools, Out, Saved.Suspended);
}

uint64_t GateControl::restore(SnapshotTools &Tools, const Generation &From,
                              size_t &Next, const LaunchProgress &Saved) {
  Tools.restore(Mask, From, Next);
  Frames.restore(Tools, From, Next, Saved.Suspended);
  return countDone();
}

} // namespace cuint
