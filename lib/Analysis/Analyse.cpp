#include "interruptify/Analysis/Analyse.h"

#include "PassPlan.h"

#include "llvm/Support/ThreadPool.h"

using namespace llvm;

namespace interruptify {
namespace {

void merge(SourceFile &From, SourceFile &Into) {
  if (Into.Name.empty()) {
    Into = std::move(From);
    return;
  }
  for (auto &[Offset, Directive] : From.Includes)
    Into.Includes.try_emplace(Offset, Directive)
        .first->second.Targets.merge(Directive.Targets);
  Into.OtherBraces.merge(From.OtherBraces);
  Into.Pinned |= From.Pinned;
}

/// A byte counts if it does in any pass.
void mergeLayout(const std::string &From, std::string &Into) {
  constexpr StringRef ByWeight = "xpd";
  if (From.size() != Into.size())
    Into.clear();
  for (size_t Index = 0; Index < Into.size(); ++Index)
    if (ByWeight.find(From[Index]) > ByWeight.find(Into[Index]))
      Into[Index] = From[Index];
}

void merge(Kernel &From, Kernel &Into) {
  Into.Name = From.Name;
  Into.Where = From.Where;
  Into.BodyStarts.merge(From.BodyStarts);
  Into.Findings.merge(From.Findings);
  for (auto &[Symbol, Read] : From.Instances) {
    Instance &Merged = Into.Instances.try_emplace(Symbol, Read).first->second;
    for (auto [Layout, MergedLayout] :
         zip(Read.ParameterLayouts, Merged.ParameterLayouts))
      mergeLayout(Layout, MergedLayout);
    Merged.CodeHashes.merge(Read.CodeHashes);
    Merged.Uses |= Read.Uses;
  }
}

void merge(Plan &From, Plan &Into) {
  Into.MainFile = From.MainFile;
  for (auto &[Path, File] : From.Files)
    merge(File, Into.Files[Path]);
  for (auto &[Key, Found] : From.Kernels)
    merge(Found, Into.Kernels[Key]);
  Into.Launches.merge(From.Launches);
  Into.ConstantMemoryIsFull |= From.ConstantMemoryIsFull;
  if (!Into.FirstError)
    Into.FirstError = From.FirstError;
}

} // namespace

Expected<Plan> analyse(const Installation &Home, const NvccCommand &Command,
                       const CudaSource &Source) {
  const size_t Count = Source.Passes.size();
  std::vector<Plan> Plans(Count);
  Strings Problems(Count);
  DefaultThreadPool Threads;
  for (size_t Index = 0; Index < Count; ++Index)
    Threads.async([&, Index] {
      const Pass &Reading = Source.Passes[Index];
      Problems[Index] = toString(
          parse(Home, Command, Source, Reading, [&](const ParsedPass &Parsed) {
            Plans[Index] = planPass(Parsed, Source.Path, Command.MathOptions,
                                    Reading.Architecture != 0);
          }));
    });
  Threads.wait();

  Plan Merged;
  for (size_t Index = 0; Index < Count; ++Index) {
    if (!Problems[Index].empty())
      return createStringError(Problems[Index]);
    merge(Plans[Index], Merged);
  }
  // An error may have hidden the launches that instantiate a template.
  for (auto &[Key, Found] : Merged.Kernels)
    if (Found.Instances.empty() && Merged.FirstError)
      Found.Findings.emplace(FindingKind::ParseError, *Merged.FirstError);
  return Merged;
}

} // namespace interruptify
