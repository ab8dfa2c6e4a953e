#include "device/ChunkScan.h"

#include "support/Algorithms.h"
#include "support/Trace.h"

#include <algorithm>

// The kernel is loaded by hand, so that the program's own modules stay as they
// are and nothing is registered when the runtime is not in use.
asm(".pushsection .rodata\n"
    ".balign 16\n"
    ".hidden CuintScanImage\n"
    ".global CuintScanImage\n"
    "CuintScanImage: .incbin \"ScanKernel.fatbin\"\n"
    ".popsection");
extern "C" const char CuintScanImage __attribute__((visibility("hidden")));

namespace cuint {
namespace {

constexpr size_t SuspectBytes = (SuspectSlots + 1) * sizeof(uint64_t);
/// The most chunks in one launch, so that the workspace need not grow once the
/// device is full.
constexpr size_t MostAtOnce = 1 << 15;
constexpr size_t WorkspaceSize = 2 << 20;
constexpr size_t BatchBytes = MostAtOnce * (sizeof(Range) + sizeof(Findings));
static_assert(BatchBytes + SuspectBytes < WorkspaceSize &&
              sizeof(Range) <= sizeof(Move) &&
              sizeof(Findings) <= sizeof(Move));

Owned<CUmodule> loadModule() {
  CUmodule Module = nullptr;
  check(driver().ModuleLoadData(&Module, &CuintScanImage),
        "load the runtime's kernel");
  return {Module, driver().ModuleUnload};
}

} // namespace

ChunkScanner::ChunkScanner(const SideStream &Stream)
    : Side(Stream), Module(loadModule()),
      Pinned(allocatePinned(MostAtOnce * sizeof(Move))) {
  check(driver().ModuleGetFunction(&ScanKernel, Module.get(), "cuint_scan"),
        "find the runtime's kernel");
  check(driver().ModuleGetFunction(&CopyKernel, Module.get(), "cuint_copy"),
        "find the runtime's kernel");
  Workspace.reserve(WorkspaceSize);
}

template <typename T>
void ChunkScanner::run(CUfunction Kernel, const T *Items, size_t Count,
                       void *Argument) {
  std::copy_n(Items, Count, static_cast<T *>(Pinned.get()));
  check(driver().MemcpyHtoDAsync(Workspace.address(), Pinned.get(),
                                 Count * sizeof(T), Side.get()),
        "copy to the GPU");
  check(driver().LaunchKernel(Kernel, Count, 1, 1, ScanLanes, 1, 1, 0,
                              Side.get(), &Argument, nullptr),
        "run the runtime's kernel");
}

ChunkScan ChunkScanner::scan(const std::vector<Range> &Chunks,
                             const std::vector<ProcessMapping> &Watched) {
  ChunkScan Result;
  if (Chunks.empty())
    return Result;
  const Traced Scope("digest");

  std::vector<Range> Ranges;
  Ranges.reserve(Watched.size());
  for (const ProcessMapping &Mapping : Watched)
    Ranges.push_back(Mapping.Bytes);
  const size_t RangeBytes = Ranges.size() * sizeof(Range);
  const CUdeviceptr Input =
      Workspace.reserve(BatchBytes + SuspectBytes + RangeBytes);
  const CUdeviceptr Output = Input + MostAtOnce * sizeof(Range);
  const CUdeviceptr Suspects = Input + BatchBytes;
  ScanJob Job{pointerTo<Range>(Input), pointerTo<Findings>(Output),
              pointerTo<Range>(Suspects + SuspectBytes), Ranges.size(),
              pointerTo<unsigned long long>(Suspects)};
  if (!Ranges.empty()) {
    Side.upload(addressOf(Job.Watched), Ranges.data(), RangeBytes);
    Side.zero(Suspects, SuspectBytes);
  }

  for (size_t First = 0; First < Chunks.size(); First += MostAtOnce) {
    const size_t Count = std::min(MostAtOnce, Chunks.size() - First);
    check(
        driver().MemsetD8Async(Output, 0, Count * sizeof(Findings), Side.get()),
        "clear device memory");
    run(ScanKernel, &Chunks[First], Count, &Job);
    // The host has time for this while the GPU works.
    if (First == 0) {
      Result.Digests.resize(Chunks.size());
      Result.HasData.resize(Chunks.size());
      Result.HasSuspect.resize(Chunks.size());
    }
    Side.download(Pinned.get(), Output, Count * sizeof(Findings));
    for (size_t Index = 0; Index < Count; ++Index) {
      const Findings &Each = static_cast<Findings *>(Pinned.get())[Index];
      Result.Digests[First + Index] = Each.Content;
      Result.HasData[First + Index] = Each.HasData;
      Result.HasSuspect[First + Index] = Each.HasSuspect;
    }
  }

  if (isAmong(true, Result.HasSuspect)) {
    std::vector<uint64_t> &Found = Result.Suspects;
    Found.resize(SuspectSlots + 1);
    Side.download(Found.data(), Suspects, SuspectBytes);
    Result.Overflowed = Found.back() != 0;
    Found.pop_back();
    Found.erase(std::remove(Found.begin(), Found.end(), 0), Found.end());
  }
  return Result;
}

void ChunkScanner::copy(const std::vector<Move> &Moves) {
  const Traced Scope("copy on the GPU");
  for (size_t First = 0; First < Moves.size(); First += MostAtOnce) {
    const size_t Count = std::min(MostAtOnce, Moves.size() - First);
    CUdeviceptr List = Workspace.reserve(WorkspaceSize);
    run(CopyKernel, &Moves[First], Count, &List);
    Side.wait();
  }
}

} // namespace cuint
