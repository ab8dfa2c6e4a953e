#include "host/ProgramHeap.h"

#include "host/EarlyBlocks.h"
#include "host/OwnImports.h"
#include "support/Algorithms.h"
#include "support/Clock.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <pthread.h>
#include <sys/mman.h>
#include <unordered_map>
#include <utility>

namespace cuint {
namespace {

enum class HeapUse : uint8_t {
  Sized,
  Counted,
  Aligned,
  Placed,
  ForMpi,
  Text,
  Mapped,
  Resizes,
  Frees
};

struct HeapCall {
  const char *Name;
  HeapUse Use;
};

constexpr std::array<HeapCall, 28> HeapCalls{
    {{"malloc", HeapUse::Sized},
     {"_Znwm", HeapUse::Sized},
     {"_Znam", HeapUse::Sized},
     {"_ZnwmSt11align_val_t", HeapUse::Sized},
     {"_ZnamSt11align_val_t", HeapUse::Sized},
     {"calloc", HeapUse::Counted},
     {"aligned_alloc", HeapUse::Aligned},
     {"memalign", HeapUse::Aligned},
     {"posix_memalign", HeapUse::Placed},
     {"valloc", HeapUse::Sized},
     {"fftw_malloc", HeapUse::Sized},
     {"fftwf_malloc", HeapUse::Sized},
     {"MPI_Alloc_mem", HeapUse::ForMpi},
     {"strdup", HeapUse::Text},
     {"mmap", HeapUse::Mapped},
     {"mmap64", HeapUse::Mapped},
     {"munmap", HeapUse::Frees},
     {"MPI_Free_mem", HeapUse::Frees},
     {"realloc", HeapUse::Resizes},
     {"free", HeapUse::Frees},
     {"_ZdlPv", HeapUse::Frees},
     {"_ZdlPvm", HeapUse::Frees},
     {"_ZdaPv", HeapUse::Frees},
     {"_ZdaPvm", HeapUse::Frees},
     {"_ZdlPvSt11align_val_t", HeapUse::Frees},
     {"_ZdlPvmSt11align_val_t", HeapUse::Frees},
     {"_ZdaPvSt11align_val_t", HeapUse::Frees},
     {"_ZdaPvmSt11align_val_t", HeapUse::Frees}}};

using HeapFunction = uint64_t(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                              uint64_t);
std::array<HeapFunction *, HeapCalls.size()> RealHeapCalls{};

std::atomic<bool> IsNotingBlocks{false};
std::mutex BlocksLock;
std::unordered_map<uint64_t, uint64_t> *BlockSizes = nullptr;
/// Sorted.
std::atomic<const std::vector<uint64_t> *> WatchedStarts{nullptr};
std::atomic<uint64_t> FreedStart{0};

/// The static CUDA runtime allocates its state in a constructor of priority
/// 150. That is no part of the program's, but a stale pointer may lead there.
std::atomic<bool> IsCudaStarting{false};
__attribute__((constructor(149))) void beforeCuda() { IsCudaStarting = true; }
__attribute__((constructor(151))) void afterCuda() { IsCudaStarting = false; }

/// A Size of 0 forgets the block.
void noteBlock(uint64_t Start, uint64_t Size) {
  if (!IsNotingBlocks || Start == 0 || IsCudaStarting ||
      OutsideProgram::depth() != 0)
    return;
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(BlocksLock);
  if (Size == 0)
    BlockSizes->erase(Start);
  else
    (*BlockSizes)[Start] = Size;
}

void noteFree(uint64_t Start) {
  noteBlock(Start, 0);
  if (const std::vector<uint64_t> *const Starts = WatchedStarts;
      Starts && std::binary_search(Starts->begin(), Starts->end(), Start))
    FreedStart = Start;
}

template <size_t Which>
uint64_t heapWrapper(uint64_t First, uint64_t Second, uint64_t Third,
                     uint64_t Fourth, uint64_t Fifth, uint64_t Sixth) {
  constexpr HeapUse Use = HeapCalls[Which].Use;
  if (Use == HeapUse::Resizes || Use == HeapUse::Frees)
    noteFree(First);
  const uint64_t Result =
      RealHeapCalls[Which](First, Second, Third, Fourth, Fifth, Sixth);
  const bool IsGood = static_cast<int>(Result) == 0;
  if (Use == HeapUse::Sized)
    noteBlock(Result, First);
  else if (Use == HeapUse::Counted)
    noteBlock(Result, First * Second);
  else if (Use == HeapUse::Aligned || Use == HeapUse::Resizes ||
           (Use == HeapUse::Mapped && pointerTo(Result) != MAP_FAILED &&
            (Third & PROT_WRITE) != 0 &&
            (Fourth & (MAP_ANONYMOUS | MAP_PRIVATE)) != 0))
    noteBlock(Result, Second);
  else if (Use == HeapUse::Placed && IsGood)
    noteBlock(*pointerTo<uint64_t>(First), Third);
  else if (Use == HeapUse::ForMpi && IsGood)
    noteBlock(*pointerTo<uint64_t>(Third), First);
  else if (Use == HeapUse::Text)
    noteBlock(Result, std::strlen(pointerTo<char>(First)) + 1);
  return Result;
}

template <size_t... Which>
constexpr auto heapWrappers(std::index_sequence<Which...> /*All*/) {
  return std::array{heapWrapper<Which>...};
}

} // namespace

void *wrapperOfHeapCall(const char *Import) {
  constexpr auto Wrappers =
      heapWrappers(std::make_index_sequence<HeapCalls.size()>());
  // An allocator within the program maps its own memory, under its own locks.
  static const bool HasAllocator =
      !anyOf(readOwnImports().Uses, [](const OwnImports::Use &Each) {
        return std::string_view(Each.Name) == "free";
      });
  for (size_t Index = 0; Index < HeapCalls.size(); ++Index)
    if (std::string_view(Import) == HeapCalls[Index].Name &&
        (!HasAllocator || HeapCalls[Index].Use != HeapUse::Mapped))
      return wrapImport(Import, RealHeapCalls[Index], Wrappers[Index]);
  return nullptr;
}

void watchProgramHeap() {
  BlockSizes = new std::unordered_map<uint64_t, uint64_t>;
  // Another thread may have had the lock.
  pthread_atfork(nullptr, nullptr, [] { IsNotingBlocks = false; });
  IsNotingBlocks = true;
}

void noteBlocksReachedFrom(const std::vector<Range> &Roots) {
  if (!IsNotingBlocks)
    return;
  const std::vector<Range> Blocks = blocksReachedFrom(Roots);
  const std::lock_guard<std::mutex> Held(BlocksLock);
  for (const auto &[Start, Size] : Blocks)
    BlockSizes->try_emplace(Start, Size);
}

std::vector<Range> takeProgramHeap() {
  std::vector<Range> Blocks;
  if (!IsNotingBlocks.exchange(false))
    return Blocks;
  const std::lock_guard<std::mutex> Held(BlocksLock);
  for (const auto &[Start, Size] : std::exchange(*BlockSizes, {}))
    Blocks.push_back({Start, Size});
  return Blocks;
}

void watchFrees(std::vector<uint64_t> Starts) {
  std::sort(Starts.begin(), Starts.end());
  WatchedStarts = new std::vector<uint64_t>(std::move(Starts));
}

uint64_t freedBlock() { return FreedStart; }

} // namespace cuint
