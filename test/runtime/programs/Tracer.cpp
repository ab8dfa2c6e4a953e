// What a profiler is to NVTX. Given as NVTX_INJECTION64_PATH, it prints each
// range to standard error when the outermost one of its thread ends.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdio>
#include <vector>

namespace {

struct Span {
  const char *Domain;
  const char *Name;
  int Depth;
  double Start;
  double Time;
};

thread_local std::vector<Span> Spans;
thread_local std::vector<size_t> Open;

double milliseconds() {
  return std::chrono::duration<double, std::milli>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

const char *createDomain(const char *Name) { return Name; }

int push(const char *Domain, const nvtxEventAttributes_t *Range) {
  const int Depth = static_cast<int>(Open.size());
  Open.push_back(Spans.size());
  Spans.push_back({Domain, Range->message.ascii, Depth, milliseconds(), 0});
  return Depth;
}

int pop(const char * /*Domain*/) {
  Span &Last = Spans[Open.back()];
  Last.Time = milliseconds() - Last.Start;
  Open.pop_back();
  if (!Open.empty())
    return static_cast<int>(Open.size());
  for (const Span &Each : Spans)
    std::fprintf(stderr, "range %.3f %8.3f ms %*s%s:%s\n", Each.Start,
                 Each.Time, 2 * Each.Depth, "", Each.Domain, Each.Name);
  Spans.clear();
  return 0;
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t GetTable) {
  NvtxFunctionTable Slots = nullptr;
  unsigned Count = 0;
  static_cast<const NvtxExportTableCallbacks *>(GetTable(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &Slots, &Count);
  const auto Set = [&](unsigned Slot, auto *Function) {
    *Slots[Slot] = reinterpret_cast<NvtxFunctionPointer>(Function);
  };
  Set(NVTX_CBID_CORE2_DomainCreateA, createDomain);
  Set(NVTX_CBID_CORE2_DomainRangePushEx, push);
  Set(NVTX_CBID_CORE2_DomainRangePop, pop);
  return 1;
}
