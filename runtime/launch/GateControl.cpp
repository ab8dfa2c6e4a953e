#include "launch/GateControl.h"

#include "support/Log.h"
#include "support/Report.h"
#include "support/Trace.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

// Keeps the mask's writes off the cache line that every block reads.
constexpr uint64_t MaskOffset = 256;
// Held all the time. Much more goes back to the program after the launch.
constexpr uint64_t StandingSize = 2 << 20;
static_assert(sizeof(Control) <= MaskOffset);
// Blocks that end within this time need no frames in the checkpoint.
constexpr Duration TimeToEnd = std::chrono::microseconds(500);
// For blocks that cannot be saved as they are. A number that only looks like an
// address is mostly gone before the warning.
constexpr Duration NoticeableRespite = std::chrono::milliseconds(64);
constexpr Duration LongestRespite = std::chrono::seconds(1);
// Looking at a larger mask would take too long.
constexpr uint64_t MostWatchedBlocks = 1 << 26;

/// Sums of a byte each let the compiler count sixteen states at once.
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
  Mask = {Start + MaskOffset, Blocks};
  FirstToDo = Done = DoneBefore = 0;
  EarlierRounds = {};
  FirstIsSuspended = false;
  Respite = TimeToEnd;
  Side.zero(Mask.Start, Mask.Size);
  Frames.prepare(Code, Launch);
  Lookout.beginLaunch(Code);
}

void GateControl::arm(const std::vector<CUdeviceptr> &Gates) {
  const Gate Value{pointerTo<int>(Start), pointerTo<BlockState>(Mask.Start)};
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
  if (Mask.Size > 8 * StandingSize)
    Larger.release();
  Frames.finish();
}

void GateControl::beginRound(bool KeepFlag) {
  const BlockState MustRun = BlockMustRun;
  Control Fresh = Frames.beginRound();
  Fresh.StopFlag = KeepFlag ? 1 : 0;
  Side.upload(Start, &Fresh, sizeof Fresh);
  if (!FirstIsSuspended)
    Side.upload(Mask.Start + FirstToDo, &MustRun, sizeof MustRun);
  SuspendAt.reset();
  Suspending = false;
  Lookout.beginRound(Done);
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
  try {
    for (const Range &Part : Parts) {
      const std::string_view States = Tools.fetch(Part);
      Started += countOf(BlockDone, States) + countOf(BlockSuspended, States);
    }
  } catch (const Failure &Error) {
    debug(Error.what());
  }
  return Started;
}

LaunchStatus GateControl::status(SnapshotTools &Tools,
                                 const LaunchProgress &Launch) const {
  LaunchStatus Now{
      Launch.Kernel, Launch.Site, Mask.Size, countStarted(Tools), {}};
  const Duration Ran =
      EarlierRounds + (Clock::now() - RoundBegan.value_or(Clock::now()));
  if (Now.Started > DoneBefore && Now.Started < Now.Blocks)
    Now.Left = std::chrono::duration_cast<Duration>(
        Ran * (static_cast<double>(Now.Blocks - Now.Started) /
               static_cast<double>(Now.Started - DoneBefore)));
  return Now;
}

uint64_t GateControl::countDone(SnapshotTools &Tools) {
  const std::vector<uint64_t> Suspended = Frames.suspendedBlocks();
  auto Pending = Suspended.begin();
  // All blocks before FirstToDo are done.
  Done = FirstToDo;
  std::vector<Range> Parts;
  appendChunks({Mask.Start + FirstToDo, Mask.Size - FirstToDo}, Parts);
  for (const Range &Part : Parts) {
    const uint64_t Next = Part.Start - Mask.Start;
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

uint64_t GateControl::endRound(SnapshotTools &Tools) {
  const Traced Scope("read the mask");
  EarlierRounds += Clock::now() - RoundBegan.value_or(Clock::now());
  RoundBegan.reset();
  Frames.endRound(std::exchange(Suspending, false));
  return countDone(Tools);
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
  report("captured", !Saved.Suspended.Owners.empty(), Saved.Kernel);
}

uint64_t GateControl::restore(SnapshotTools &Tools, const Generation &From,
                              size_t &Next, const LaunchProgress &Saved) {
  Tools.restore(Mask, From, Next);
  Frames.restore(Tools, From, Next, Saved.Suspended);
  return DoneBefore = countDone(Tools);
}

} // namespace cuint
