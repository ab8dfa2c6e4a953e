#include "Fibers.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <ucontext.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" char __start_standin_shared[];

namespace cuint_stand_in {
namespace {

// The stand-in is linked after the kernels, so this ends the section.
alignas(16) __attribute__((section("standin_shared")))
std::array<char, DynamicSharedBytes> DynamicShared;

constexpr size_t StackBytes = 64 << 10;
constexpr size_t WarpSize = 32;

enum class Waits : uint8_t { No, ForBlock, ForWarp, ForEver };

struct Fiber {
  ucontext_t Context{};
  uint3 Index{};
  Waits State = Waits::No;
  int Site = 0;
  uint64_t Given = 0;
  unsigned Lane = 0;
  uint64_t Got = 0;
};

struct Resident {
  uint3 Index;
  std::vector<Fiber> Threads;
  std::vector<char> Stacks;
  std::vector<char> Shared;
};

thread_local ucontext_t Scheduler;
thread_local Fiber *Running = nullptr;
thread_local const std::function<void()> *Work = nullptr;

[[noreturn]] void complain(const char *Message) {
  std::fprintf(stderr, "stand-in: %s\n", Message);
  std::abort();
}

uint64_t wait(Waits What) {
  Running->State = What;
  swapcontext(&Running->Context, &Scheduler);
  return Running->Got;
}

uint3 indexOf(uint64_t Number, dim3 Size) {
  return {static_cast<unsigned>(Number % Size.x),
          static_cast<unsigned>(Number / Size.x % Size.y),
          static_cast<unsigned>(Number / Size.x / Size.y)};
}

void start(Fiber &Thread, char *Stack) {
  getcontext(&Thread.Context);
  Thread.Context.uc_stack = {Stack, 0, StackBytes};
  makecontext(
      &Thread.Context,
      [] {
        (*Work)();
        wait(Waits::ForEver);
      },
      0);
}

void start(Resident &Block, uint3 Index, dim3 Size) {
  Block.Index = Index;
  Block.Threads.assign(size_t{Size.x} * Size.y * Size.z, {});
  Block.Stacks.resize(Block.Threads.size() * StackBytes);
  // What a resume fails to restore must not happen to be there still.
  Block.Shared.assign(DynamicShared.end() - staticSharedMemory(), 0x5a);
  for (size_t Number = 0; Number < Block.Threads.size(); ++Number) {
    Block.Threads[Number].Index = indexOf(Number, Size);
    start(Block.Threads[Number], &Block.Stacks[Number * StackBytes]);
  }
}

bool allWait(const Fiber *Begin, const Fiber *End, Waits What) {
  return std::all_of(Begin, End, [&](const Fiber &Each) {
    return Each.State == What || Each.State == Waits::ForEver;
  });
}

void releaseWarp(Fiber *Begin, Fiber *End) {
  for (Fiber *Each = Begin; Each != End; ++Each)
    Each->Got = (Each->Lane < End - Begin ? Begin[Each->Lane] : *Each).Given;
  for (Fiber *Each = Begin; Each != End; ++Each)
    if (Each->State == Waits::ForWarp)
      Each->State = Waits::No;
}

void releaseBlock(std::vector<Fiber> &Threads) {
  uint64_t Votes = 0;
  const Fiber *First = nullptr;
  for (const Fiber &Each : Threads)
    if (Each.State == Waits::ForBlock) {
      First = First ? First : &Each;
      if (Each.Site != First->Site)
        complain("threads meet at unlike barriers");
      Votes += Each.Given;
    }
  for (Fiber &Each : Threads)
    if (Each.State == Waits::ForBlock) {
      Each.State = Waits::No;
      Each.Got = Votes;
    }
}

/// Gives each thread a turn. False once all have returned.
bool advance(Resident &Block) {
  position().Block = Block.Index;
  bool AnyRan = false;
  for (Fiber &Each : Block.Threads)
    if (Each.State == Waits::No) {
      position().Thread = Each.Index;
      Running = &Each;
      swapcontext(&Scheduler, &Each.Context);
      Running = nullptr;
      AnyRan = true;
    }
  Fiber *const Begin = Block.Threads.data();
  Fiber *const End = Begin + Block.Threads.size();
  if (allWait(Begin, End, Waits::ForEver))
    return false;
  if (!AnyRan)
    complain("threads wait for each other");
  for (Fiber *Warp = Begin, *Next = nullptr; Warp != End; Warp = Next)
    if (Next = Warp + std::min<size_t>(WarpSize, End - Warp);
        allWait(Warp, Next, Waits::ForWarp))
      releaseWarp(Warp, Next);
  if (allWait(Begin, End, Waits::ForBlock))
    releaseBlock(Block.Threads);
  return true;
}

} // namespace

char *staticSharedMemory() { return __start_standin_shared; }
char *dynamicSharedMemory() { return DynamicShared.data(); }

bool isInFiber() { return Running != nullptr; }

bool liesInStack(uintptr_t Address) {
  const auto Start =
      reinterpret_cast<uintptr_t>(Running->Context.uc_stack.ss_sp);
  return Address - Start < StackBytes;
}

void pauseThread() {
  if (Running)
    wait(Waits::No);
}

int meetBlock(bool Vote, int Site) {
  Running->Given = Vote ? 1 : 0;
  Running->Site = Site;
  return static_cast<int>(wait(Waits::ForBlock));
}

uint64_t meetWarp(uint64_t Value, unsigned Lane) {
  Running->Given = Value;
  Running->Lane = Lane;
  return wait(Waits::ForWarp);
}

void runGridInFibers(dim3 Grid, dim3 Block, Pause Point,
                     const std::function<void()> &Thread) {
  position().GridSize = Grid;
  position().BlockSize = Block;
  Work = &Thread;
  thread_local std::array<Resident, ResidentBlocks> Places;
  const uint64_t Blocks = uint64_t{Grid.x} * Grid.y * Grid.z;
  uint64_t Started = 0;
  // Since a block last started. One that is refused is gone after two.
  unsigned Turns = 0;
  for (bool AnyRuns = true; AnyRuns || Started < Blocks;) {
    AnyRuns = false;
    Point.beforeTurn(Turns);
    // So a launch takes its time even on a fast machine, and leaves the cores
    // free.
    if (++Turns > 2)
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    for (Resident &Each : Places) {
      if (Each.Threads.empty() && Started < Blocks) {
        start(Each, indexOf(Started++, Grid), Block);
        Turns = 0;
      }
      if (Each.Threads.empty())
        continue;
      std::memcpy(staticSharedMemory(), Each.Shared.data(), Each.Shared.size());
      if (!advance(Each))
        Each.Threads.clear();
      std::memcpy(Each.Shared.data(), staticSharedMemory(), Each.Shared.size());
      AnyRuns |= !Each.Threads.empty();
    }
  }
}

} // namespace cuint_stand_in
