#include "snapshot/Survey.h"

#include "support/Trace.h"

#include <algorithm>

// The kernel is loaded by hand, so that the program's own modules stay as they
// are and nothing is registered when the runtime is not in use.
asm(".pushsection .rodata\n"
    ".balign 16\n"
    ".hidden CuintSurveyImage\n"
    ".global CuintSurveyImage\n"
    "CuintSurveyImage: .incbin \"SurveyKernel.fatbin\"\n"
    ".popsection");
extern "C" const char CuintSurveyImage __attribute__((visibility("hidden")));

namespace cuint {
namespace {

constexpr size_t SuspectBytes = (SuspectSlots + 1) * sizeof(uint64_t);
/// Chunks in one launch. So the workspace need not grow once the device is
/// full.
constexpr size_t MostAtOnce = 1 << 15;
constexpr size_t WorkspaceSize = 2 << 20;
constexpr size_t BatchBytes = MostAtOnce * (sizeof(Range) + sizeof(Findings));
static_assert(BatchBytes + SuspectBytes < WorkspaceSize &&
              MostAtOnce * sizeof(Move) <= WorkspaceSize);

Owned<CUmodule> loadModule() {
  CUmodule Module = nullptr;
  check(driver().ModuleLoadData(&Module, &CuintSurveyImage),
        "load the runtime's kernel");
  return {Module, driver().ModuleUnload};
}

} // namespace

Surveyor::Surveyor(const SideStream &Stream)
    : Side(Stream), Module(loadModule()) {
  check(driver().ModuleGetFunction(&SurveyKernel, Module.get(), "cuint_survey"),
        "find the runtime's kernel");
  check(driver().ModuleGetFunction(&CopyKernel, Module.get(), "cuint_copy"),
        "find the runtime's kernel");
  Workspace.reserve(WorkspaceSize);
}

void Surveyor::run(CUfunction Kernel, size_t Blocks, void *Argument) {
  check(driver().LaunchKernel(Kernel, Blocks, 1, 1, SurveyLanes, 1, 1, 0,
                              Side.get(), &Argument, nullptr),
        "run the runtime's kernel");
}

Survey Surveyor::survey(const std::vector<Range> &Chunks,
                        const std::vector<ProcessMapping> &Watched) {
  Survey Result;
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
  SurveyJob Job{pointerTo<Range>(Input), pointerTo<Findings>(Output),
                pointerTo<Range>(Suspects + SuspectBytes), Ranges.size(),
                pointerTo<unsigned long long>(Suspects)};
  if (!Ranges.empty()) {
    Side.upload(addressOf(Job.Watched), Ranges.data(), RangeBytes);
    Side.zero(Suspects, SuspectBytes);
  }

  Result.Digests.reserve(Chunks.size());
  for (size_t First = 0; First < Chunks.size(); First += MostAtOnce) {
    const size_t Count = std::min(MostAtOnce, Chunks.size() - First);
    Side.upload(Input, &Chunks[First], Count * sizeof(Range));
    Side.zero(Output, Count * sizeof(Findings));
    run(SurveyKernel, Count, &Job);
    std::vector<Findings> Batch(Count);
    Side.download(Batch.data(), Output, Count * sizeof(Findings));
    for (const Findings &Each : Batch) {
      Result.Digests.push_back(Each.Content);
      Result.HasData.push_back(Each.HasData);
      Result.HasSuspect.push_back(Each.HasSuspect);
    }
  }

  if (std::count(Result.HasSuspect.begin(), Result.HasSuspect.end(), true) !=
      0) {
    std::vector<uint64_t> &Found = Result.Suspects;
    Found.resize(SuspectSlots + 1);
    Side.download(Found.data(), Suspects, SuspectBytes);
    Result.Overflowed = Found.back() != 0;
    Found.pop_back();
    Found.erase(std::remove(Found.begin(), Found.end(), 0), Found.end());
  }
  return Result;
}

void Surveyor::copy(const std::vector<Move> &Moves) {
  for (size_t First = 0; First < Moves.size(); First += MostAtOnce) {
    const size_t Count = std::min(MostAtOnce, Moves.size() - First);
    CUdeviceptr List = Workspace.reserve(WorkspaceSize);
    Side.upload(List, &Moves[First], Count * sizeof(Move));
    run(CopyKernel, Count, &List);
    Side.wait();
  }
}

} // namespace cuint
