#include "launch/GateControl.h"

#include "support/Log.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

constexpr uint64_t MaxBlocks = uint64_t{1} << 32;
// Keeps the mask's writes off the cache line that every block reads.
constexpr uint64_t MaskOffset = 256;
// Memory for the mask that is always kept. A far larger one is freed after use.
constexpr uint64_t StandingSize = 2 << 20;
static_assert(SafepointsBit + sizeof(Control) <= MaskOffset);
// Blocks that end within this time need no frames in the checkpoint.
constexpr Duration TimeToEnd = std::chrono::microseconds(500);
// The respite at which the user is warned of blocks that cannot be saved. A
// number that only looks like an address is mostly gone by then.
constexpr Duration NoticeableRespite = std::chrono::milliseconds(64);
constexpr Duration LongestRespite = std::chrono::seconds(1);
// Looking at a larger mask would take too long.
constexpr uint64_t MostWatchedBlocks = 1 << 26;

/// Counts blocks in that state. Byte-sized sums let the compiler vectorise it.
uint64_t countOf(BlockState Wanted, std::string_view States) {
  constexpr size_t Stretch = 240;
  uint64_t Total = 0;
  for (size_t Start = 0; Start < States.size(); Start += Stretch) {
    uint8_t Count = 0;
    for (const char State : States.substr(Start, Stretch))
      Count += State == static_cast<char>(Wanted) ? 1 : 0;
    Total += Count;
  }
  return Total;
}

size_t leadingDone(std::string_view States) {
  constexpr size_t Stretch = 4096;
  size_t Start = 0;
  while (countOf(BlockDone, States.substr(Start, Stretch)) == Stretch)
    Start += Stretch;
  return std::min(States.size(), States.find_first_not_of(BlockDone, Start));
}

} // namespace

void BlockMask::reset(const Range &Place) {
  Bytes = Place;
  FirstToDo = Done = 0;
  FirstIsSuspended = false;
  Side.zero(Bytes.Start, Bytes.Size);
}

void BlockMask::forceFirst() const {
  const BlockState MustRun = BlockMustRun;
  if (!FirstIsSuspended)
    Side.upload(Bytes.Start + FirstToDo, &MustRun, sizeof MustRun);
}

bool BlockMask::isFirstDone() const {
  BlockState State = BlockToDo;
  Side.download(&State, Bytes.Start + FirstToDo, sizeof State);
  return State == BlockDone;
}

std::vector<Range> BlockMask::rest() const {
  return chunksOf({Bytes.Start + FirstToDo, Bytes.Size - FirstToDo});
}

uint64_t BlockMask::countStarted(SnapshotTools &Tools) const {
  uint64_t Started = FirstToDo;
  bestEffort([&] {
    for (const Range &Part : rest()) {
      const std::string_view States = Tools.fetch(Part);
      Started += countOf(BlockDone, States) + countOf(BlockSuspended, States);
    }
  });
  return Started;
}

uint64_t BlockMask::recount(SnapshotTools &Tools,
                            const std::vector<uint64_t> &Suspended) {
  auto Pending = Suspended.begin();
  // All blocks before FirstToDo are done.
  Done = FirstToDo;
  for (const Range &Part : rest()) {
    const uint64_t Next = Part.Start - Bytes.Start;
    const std::string_view States = Tools.fetch(Part);
    uint64_t Marked = 0;
    for (; Pending != Suspended.end() && *Pending - Next < Part.Size;
         ++Pending, ++Marked)
      Tools.buffer()[*Pending - Next] = BlockSuspended;
    if (countOf(BlockSuspended, States) != Marked)
      throw Failure("its mask and its suspended blocks do not fit");
    if (Marked != 0)
      Tools.put(Part);
    Done += countOf(BlockDone, States);
    if (FirstToDo == Next)
      FirstToDo += leadingDone(States);
  }
  FirstIsSuspended = !Suspended.empty() && Suspended.front() == FirstToDo;
  return Done;
}

GateControl::GateControl(Device &Gpu)
    : Side(Gpu.side()), One(allocatePinned(sizeof(int))), Frames(Gpu) {
  *static_cast<int *>(One.get()) = 1;
  Standing.reserve(StandingSize);
}

void GateControl::prepare(const Kernel &Code, const LaunchShape &Launch) {
  const uint64_t Blocks = blockCount(Launch);
  if (Blocks > MaxBlocks)
    throw Failure("its grid has more than 2^32 blocks");
  const uint64_t Size = MaskOffset + Blocks;
  Start = Size <= StandingSize ? Standing.address() : Larger.reserve(Size);
  DoneBefore = 0;
  EarlierRounds = {};
  Respite = TimeToEnd;
  Mask.reset({Start + MaskOffset, Blocks});
  Frames.prepare(Code, Launch);
  if (Code.Frames)
    Start += SafepointsBit;
  Lookout.beginLaunch(Code);
}

void GateControl::arm(const std::vector<CUdeviceptr> &Gates) {
  const Gate Value{pointerTo<int>(Start),
                   pointerTo<BlockState>(Mask.bytes().Start)};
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
  if (Mask.bytes().Size > 8 * StandingSize)
    Larger.release();
  Frames.finish();
}

void GateControl::beginRound(bool KeepFlag) {
  Control Fresh = Frames.beginRound();
  Fresh.StopFlag = KeepFlag ? 1 : 0;
  Side.upload(Start, &Fresh, sizeof Fresh);
  Mask.forceFirst();
  SuspendAt.reset();
  Suspending = false;
  Lookout.beginRound(Mask.done());
  RoundBegan = Clock::now();
}

void GateControl::raiseFlag(bool Hurry) {
  Side.upload(Start, One.get(), sizeof(int));
  if (Hurry && Frames.canSuspend())
    SuspendAt = Clock::now() + Respite;
  if (Hurry)
    Lookout.noteFlag();
}

void GateControl::attend(SnapshotTools &Tools) {
  if (SuspendAt && !Suspending && Clock::now() >= *SuspendAt) {
    Suspending = true;
    Frames.noteAsked();
    Side.upload(Start + offsetof(Control, SuspendFlag), One.get(), sizeof(int));
  }
  if (Mask.bytes().Size <= MostWatchedBlocks)
    Lookout.look([&] { return countStarted(Tools); });
}

LaunchStatus GateControl::status(SnapshotTools &Tools,
                                 const LaunchProgress &Launch) const {
  LaunchStatus Now{
      Launch.Kernel, Launch.Site, Mask.bytes().Size, countStarted(Tools), {}};
  const Duration Ran =
      EarlierRounds + (Clock::now() - RoundBegan.value_or(Clock::now()));
  if (Now.Started > DoneBefore && Now.Started < Now.Blocks)
    Now.Left = std::chrono::duration_cast<Duration>(
        Ran * (static_cast<double>(Now.Blocks - Now.Started) /
               static_cast<double>(Now.Started - DoneBefore)));
  return Now;
}

uint64_t GateControl::endRound(SnapshotTools &Tools) {
  const Traced Scope("read the mask");
  EarlierRounds += Clock::now() - RoundBegan.value_or(Clock::now());
  RoundBegan.reset();
  Frames.endRound(std::exchange(Suspending, false));
  return Mask.recount(Tools, Frames.suspendedBlocks());
}

bool GateControl::mustGoOn(
    SnapshotTools &Tools, const std::function<ForeignAddresses()> &MakeFinder) {
  bool Found = false;
  if (Frames.hasSuspended()) {
    ForeignAddresses Finder = MakeFinder();
    Frames.search(Tools, Finder);
    Found = Finder.anyFound();
  }
  Respite = Found ? std::min(2 * Respite, LongestRespite) : TimeToEnd;
  if (Respite >= NoticeableRespite)
    warn("threads of " + inQuotes(Frames.kernelName()) +
         " hold an address that a resume could not correct, such as a "
         "pointer to host memory, so a checkpoint must wait until they "
         "drop it or their blocks end; keep an index in its place");
  return Found;
}

void GateControl::save(SnapshotTools &Tools, BlobWriter &Out,
                       LaunchProgress &Saved) const {
  Tools.save(Mask.bytes(), Out);
  Saved.Suspended = {};
  if (Saved.BlocksDone != Saved.Blocks)
    Frames.save(Tools, Out, Saved.Suspended);
  report((Saved.Suspended.Owners.empty() ? "captured 0 " : "captured 1 ") +
         Saved.Kernel);
}

uint64_t GateControl::restore(SnapshotTools &Tools, const Generation &From,
                              size_t &Next, const LaunchProgress &Saved) {
  Tools.restore(Mask.bytes(), From, Next);
  Frames.restore(Tools, From, Next, Saved.Suspended);
  return DoneBefore = Mask.recount(Tools, Frames.suspendedBlocks());
}

} // namespace cuint
