#include "launch/FramePools.h"

#include "launch/PointerRebaser.h"
#include "support/Log.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace cuint {
namespace {

constexpr uint64_t LargestStandingPool = 16 << 20;

} // namespace

const FramePools::Build &FramePools::buildOf(const Kernel &Code) {
  const std::pair Key(Code.Stub, Code.Identity);
  if (const auto Found = Builds.find(Key); Found != Builds.end())
    return Found->second;
  cudaFunction_t Function = nullptr;
  cudaError_t Result = cudaSuccess;
  runAside([&] { Result = cudaGetFuncBySymbol(&Function, Code.Stub); });
  if (Result != cudaSuccess)
    throw Failure(std::string("cannot load it: ") + cudaGetErrorString(Result));
  const auto Ask = [&](CUfunction_attribute Which) {
    int Value = 0;
    cuint::check(driver().FuncGetAttribute(&Value, Which, Function),
                 "examine a kernel");
    return static_cast<unsigned>(Value);
  };
  const Build Loaded{Ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
                     Ask(CU_FUNC_ATTRIBUTE_NUM_REGS),
                     Ask(CU_FUNC_ATTRIBUTE_BINARY_VERSION)};
  return Builds[Key] = Loaded;
}

uint64_t FramePools::mostResident(const Build &Loaded) const {
  const auto Room = [&](CUdevice_attribute Which, uint64_t Need) {
    const int Value = deviceAttribute(Which, Gpu.ordinal());
    return Need == 0 ? UINT64_MAX : std::max<uint64_t>(Value / Need, 1);
  };
  return Room(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1) *
         std::min(
             {Room(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 1),
              Room(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, Threads),
              Room(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR,
                   uint64_t{Threads} * Loaded.Registers),
              Room(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
                   Rounds.SharedBytes)});
}

void FramePools::prepare(const Kernel &Code, const LaunchShape &Launch) {
  Owners.clear();
  Rounds = {};
  Kind.reset();
  Blocks = blockCount(Launch);
  Threads = Launch.Block.x * Launch.Block.y * Launch.Block.z;
  // Beyond these, the launch is about to fail, or blocks have no 32-bit key.
  if (!Code.Frames || Blocks > UINT32_MAX || Threads > 1024 ||
      Launch.SharedBytes > ChunkSize)
    return;
  KernelName = Code.Name;
  const Build &Loaded = buildOf(Code);
  FrameKind &Frames = Kind.emplace(*Code.Frames);
  if (Frames.SharedPlaces != NoSharedMemory) {
    Rounds.StaticSharedBytes = Loaded.SharedBytes;
    Rounds.SharedBytes = Loaded.SharedBytes + Launch.SharedBytes;
  }
  // A block that is saving its shared memory counts its threads in the gap.
  Rounds.FirstFrame =
      roundUp(Rounds.SharedBytes + sizeof(unsigned), FrameAlignment);
  Rounds.FrameBytes = Frames.Bytes;
  Rounds.SlotBytes = Rounds.FirstFrame + Threads * Frames.Bytes;
  Frames.Layout =
      digestOfAll(Frames.Layout, Frames.Bytes, Frames.PointerWords, Threads,
                  Rounds.SharedBytes,
                  Frames.SharedPlaces > OneSharedObject ? Loaded.Version : 0)
          .Low;
  Resident = mostResident(Loaded);
}

void FramePools::finish() {
  for (Pool &Each : Pools)
    if (Each.Size > LargestStandingPool)
      Each = {};
}

FramePool FramePools::provide(Pool &Which, uint64_t Capacity) {
  const uint64_t Table = roundUp(Capacity * sizeof(unsigned), 256);
  const uint64_t Size = Table + Capacity * Rounds.SlotBytes;
  if (Size > Which.Size) {
    Which = {};
    Which.Memory.reserve(Size);
    Which.Size = Size;
  }
  const CUdeviceptr Start = Which.Memory.address();
  if (Size > Which.Clean)
    Gpu.side().zero(Start, Which.Clean = Size);
  return {pointerTo<unsigned>(Start), pointerTo<char>(Start + Table),
          static_cast<unsigned>(Capacity)};
}

Control FramePools::beginRound() {
  Rounds.Suspended = {};
  if (!Kind)
    return Rounds;
  // Those that are resident when the flag rises, and those of the last round
  // that have yet to start. The table is then at most half full, as a rule.
  const uint64_t Waiting =
      Owners.size() - std::count(Owners.begin(), Owners.end(), 0);
  const uint64_t Capacity =
      std::min(Blocks, Resident + std::max(Resident, Waiting) + 1);
  if (Owners.empty()) {
    Held = 1;
    Rounds.Resumed = {};
  }
  try {
    Rounds.Suspended = provide(Pools[1 - Held], Capacity);
  } catch (const Failure &) {
    warn("the GPU has no room for the " +
         describeBytes(Capacity * Rounds.SlotBytes) +
         " that the safepoints of " + inQuotes(KernelName) +
         " need, so a stop must wait for its running blocks to end");
  }
  return Rounds;
}

void FramePools::endRound(bool WasAsked) {
  Owners.clear();
  if (!WasAsked)
    return;
  Owners.resize(Rounds.Suspended.Capacity);
  Gpu.side().download(Owners.data(), addressOf(Rounds.Suspended.Owners),
                      Owners.size() * sizeof(unsigned));
  if (suspendedBlocks().empty())
    return Owners.clear();
  Held = 1 - Held;
  Rounds.Resumed = Rounds.Suspended;
}

std::vector<uint64_t> FramePools::suspendedBlocks() const {
  std::vector<uint64_t> All;
  for (const uint32_t Owner : Owners)
    if (Owner != 0)
      All.push_back(Owner - 1);
  std::sort(All.begin(), All.end());
  return All;
}

std::vector<Range> FramePools::chunksInUse() const {
  std::vector<Range> Chunks;
  for (auto End = Owners.begin(); End != Owners.end();) {
    const auto Begin = std::find_if(End, Owners.end(),
                                    [](uint32_t Each) { return Each != 0; });
    End = std::find(Begin, Owners.end(), 0);
    appendChunks({addressOf(Rounds.Resumed.Slots) +
                      (Begin - Owners.begin()) * uint64_t{Rounds.SlotBytes},
                  (End - Begin) * uint64_t{Rounds.SlotBytes}},
                 Chunks);
  }
  return Chunks;
}

template <typename Callable>
void FramePools::forEachPointer(const Range &Chunk, char *Bytes,
                                Callable Visit) const {
  const unsigned Words = Kind ? Kind->PointerWords : 0;
  const uint64_t First =
      Chunk.Start -
      (Chunk.Start - addressOf(Rounds.Resumed.Slots)) % Rounds.SlotBytes;
  for (uint64_t Slot = First; Words != 0 && Slot < Chunk.Start + Chunk.Size;
       Slot += Rounds.SlotBytes)
    for (uint64_t Frame = Slot + Rounds.FirstFrame;
         Frame < Slot + Rounds.SlotBytes; Frame += Rounds.FrameBytes)
      for (uint64_t At = Frame + FrameWord; At <= Frame + Words * FrameWord;
           At += FrameWord)
        if (holds(Chunk, At)) {
          uint64_t Pointer = 0;
          std::memcpy(&Pointer, Bytes + (At - Chunk.Start), sizeof Pointer);
          Visit(Pointer);
          std::memcpy(Bytes + (At - Chunk.Start), &Pointer, sizeof Pointer);
        }
}

void FramePools::search(SnapshotTools &Tools, ForeignAddresses &Finder) {
  PointerRebaser Near(Gpu);
  for (const Range &Chunk : chunksInUse()) {
    const std::string_view Bytes = Tools.fetch(Chunk);
    forEachPointer(Chunk, Tools.buffer(), [&](uint64_t &Pointer) {
      Near.note(Pointer);
      Finder.notePointer(std::exchange(Pointer, 0));
    });
    Finder.noteNumbers(Bytes, Chunk.Start);
  }
  Nearby = Near.noted();
}

void FramePools::save(SnapshotTools &Tools, BlobWriter &Out,
                      SuspendedBlocks &Saved) const {
  Saved = {};
  if (Owners.empty() || !Kind)
    return;
  for (const Range &Chunk : chunksInUse())
    Tools.save(Chunk, Out);
  Saved = {Kind->Layout, {Owners.begin(), Owners.end()}, Nearby};
}

void FramePools::check(const SuspendedBlocks &Saved) const {
  if (Saved.Owners.empty())
    return;
  if (!Kind)
    throw Failure(
        "it has blocks that stopped at a safepoint, and this build of "
        "the kernel has none; build it with --safepoints=all");
  if (Kind->Layout != Saved.Layout)
    throw Failure(
        "it has blocks that stopped at a safepoint, and this build of "
        "the kernel lays out their variables or shared memory in "
        "another way; use the build and the kind of GPU that saved it");
  [[maybe_unused]] const PointerRebaser Translatable(Saved.Landmarks,
                                                     PointerRebaser(Gpu));
}

void FramePools::restore(SnapshotTools &Tools, const Generation &From,
                         size_t &Next, const SuspendedBlocks &Saved) {
  check(Saved);
  Owners.assign(Saved.Owners.begin(), Saved.Owners.end());
  if (Owners.empty())
    return;
  Rounds.Resumed = provide(Pools[Held], Owners.size());
  Pools[Held].Clean = 0;
  Gpu.side().upload(addressOf(Rounds.Resumed.Owners), Owners.data(),
                    Owners.size() * sizeof(unsigned));
  const PointerRebaser Moved(Saved.Landmarks, PointerRebaser(Gpu));
  for (const Range &Chunk : chunksInUse()) {
    readBlob(From, Next++, Tools.buffer(), Chunk.Size);
    forEachPointer(Chunk, Tools.buffer(), [&](uint64_t &Pointer) {
      Pointer = Moved.translate(Pointer);
    });
    Tools.put(Chunk);
  }
}

} // namespace cuint
