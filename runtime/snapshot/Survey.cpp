#include "snapshot/Survey.h"

#include "snapshot/SurveyLane.h"

#include <algorithm>
#include <array>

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

Owned<CUmodule> loadModule() {
  CUmodule Module = nullptr;
  check(driver().ModuleLoadData(&Module, &CuintSurveyImage),
        "load the runtime's kernel");
  return {Module, driver().ModuleUnload};
}

} // namespace

Surveyor::Surveyor(const SideStream &Stream)
    : Side(Stream), Module(loadModule()) {
  check(driver().ModuleGetFunction(&Kernel, Module.get(), "cuint_survey"),
        "find the runtime's kernel");
  // Enough for most programs, and taken before they fill the device.
  Workspace.reserve(1 << 20);
}

Survey Surveyor::survey(const std::vector<Range> &Chunks,
                        const std::vector<ProcessMapping> &Watched) {
  Survey Result;
  if (Chunks.empty())
    return Result;

  std::vector<Range> Ranges = Chunks;
  for (const ProcessMapping &Mapping : Watched)
    Ranges.push_back(Mapping.Bytes);
  const size_t RangeBytes = Ranges.size() * sizeof(Range);
  const size_t DigestBytes = Chunks.size() * sizeof(Digest);
  const size_t OutputBytes = DigestBytes + (Watched.empty() ? 0 : SuspectBytes);
  const CUdeviceptr Input = Workspace.reserve(RangeBytes + OutputBytes);
  const CUdeviceptr Output = Input + RangeBytes;
  Side.upload(Input, Ranges.data(), RangeBytes);
  Side.zero(Output, OutputBytes);

  SurveyJob Job{pointerTo<Range>(Input), pointerTo<Digest>(Output),
                pointerTo<Range>(Input) + Chunks.size(), Watched.size(),
                pointerTo<unsigned long long>(Output + DigestBytes)};
  std::array<void *, 1> Arguments{&Job};
  check(driver().LaunchKernel(Kernel, Chunks.size(), 1, 1, SurveyLanes, 1, 1, 0,
                              Side.get(), Arguments.data(), nullptr),
        "survey device memory");

  Result.Digests.resize(Chunks.size());
  Side.download(Result.Digests.data(), Output, DigestBytes);
  if (!Watched.empty()) {
    std::vector<uint64_t> &Found = Result.Suspects;
    Found.resize(SuspectSlots + 1);
    Side.download(Found.data(), Output + DigestBytes, SuspectBytes);
    Result.Overflowed = Found.back() != 0;
    Found.pop_back();
    Found.erase(std::remove(Found.begin(), Found.end(), 0), Found.end());
  }
  return Result;
}

} // namespace cuint
