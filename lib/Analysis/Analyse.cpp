#include "interruptify/Analysis/Analyse.h"

#include "PassPlan.h"

#include "interruptify/Analysis/Scratch.h"

#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/ThreadPool.h"

#include <future>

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
  Into.SearchNames.merge(From.SearchNames);
}

/// A byte counts if it does in any pass.
void mergeLayout(const std::string &From, std::string &Into) {
  constexpr StringRef ByWeight = "xXpPdD";
  if (From.size() != Into.size())
    Into.clear();
  for (size_t Index = 0; Index < Into.size(); ++Index)
    if (ByWeight.find(From[Index]) > ByWeight.find(Into[Index]))
      Into[Index] = From[Index];
}

void merge(Kernel &From, Kernel &Into) {
  Into.Name = From.Name;
  Into.Where = From.Where;
  Into.IsLibrary = From.IsLibrary;
  Into.BodyStarts.merge(From.BodyStarts);
  Into.Findings.merge(From.Findings);
  merge(From.Stops, Into.Stops);
  for (auto &[Symbol, Read] : From.Instances) {
    Instance &Merged = Into.Instances.try_emplace(Symbol, Read).first->second;
    for (auto [Layout, MergedLayout] :
         zip(Read.ParameterLayouts, Merged.ParameterLayouts))
      mergeLayout(Layout, MergedLayout);
    Merged.CodeHashes.merge(Read.CodeHashes);
    Merged.Uses |= Read.Uses;
    Merged.Findings.merge(Read.Findings);
    Merged.Imports.merge(Read.Imports);
  }
}

/// One pool, so that analysing many files at once does not multiply threads.
ThreadPoolInterface &parserThreads() {
  static DefaultThreadPool Threads;
  return Threads;
}

/// The scratch of the toolkit and of the C++ library is cheap to clear.
bool hasOwnScratch(const ParsedPass &Parsed) {
  const clang::SourceManager &Sources = Parsed.Context->getSourceManager();
  return any_of(placesOfScratch(*Parsed.Context),
                [&](clang::SourceLocation Where) {
                  return !isInToolkit(Where, Sources, Parsed) &&
                         !isInCppLibrary(Where, Sources);
                });
}

struct Outcome {
  Plan Found;
  Variation Varies = Variation::None;
  std::shared_ptr<const Repairs> Learned;
  std::string Problem;
};

/// Adds what some passes find to Merged, running them side by side.
Expected<Variation> read(const Installation &Home, const NvccCommand &Command,
                         const CudaSource &Source, EditRange Range,
                         ArrayRef<Pass> Passes, const std::string &Stem,
                         std::shared_ptr<const Repairs> &Known, Plan &Merged) {
  std::vector<Outcome> Outcomes(Passes.size());
  ThreadPoolTaskGroup Tasks(parserThreads());
  for (size_t Index = 0; Index < Passes.size(); ++Index)
    Tasks.async([&, Index] {
      const Pass &Reading = Passes[Index];
      Outcome &Result = Outcomes[Index];
      std::future<NvccReading> Nvcc = std::async([&] {
        return readWithNvcc(Home, Command, Source, Reading,
                            Stem + std::to_string(Index));
      });
      Result.Problem =
          toString(parse(Home, Command, Source, Reading, Known.get(),
                         [&](const ParsedPass &Parsed) {
                           // This need not wait for nvcc.
                           const bool HasScratch = hasOwnScratch(Parsed);
                           Result.Found = planPass(Parsed, Nvcc.get(), Command,
                                                   Source.Path,
                                                   Reading.Architecture, Range);
                           Result.Found.HasScratch = HasScratch;
                           Result.Varies = Parsed.Varies;
                           Result.Learned = Parsed.Learned;
                         }));
    });
  Tasks.wait();

  Variation Varies = Variation::None;
  for (Outcome &Result : Outcomes) {
    if (!Result.Problem.empty())
      return createStringError("cannot analyse '" + Source.Path +
                               "': " + Result.Problem);
    merge(Result.Found, Merged);
    Varies = std::max(Varies, Result.Varies);
    Known = Result.Learned;
  }
  return Varies;
}

} // namespace

void merge(Plan &From, Plan &Into) {
  Into.MainFile = From.MainFile;
  for (auto &[Path, File] : From.Files)
    merge(File, Into.Files[Path]);
  for (auto &[Key, Found] : From.Kernels)
    merge(Found, Into.Kernels[Key]);
  for (auto &[Symbol, Found] : From.Exports) {
    Export &Merged = Into.Exports[Symbol];
    Merged.IsHarmless &= Found.IsHarmless;
    Merged.Imports.merge(Found.Imports);
  }
  Into.Launches.merge(From.Launches);
  Into.ConstantMemoryIsFull |= From.ConstantMemoryIsFull;
  Into.HasScratch |= From.HasScratch;
  if (!Into.FirstError)
    Into.FirstError = From.FirstError;
}

Expected<Plan> analyse(const Installation &Home, const NvccCommand &Command,
                       const CudaSource &Source, EditRange Range,
                       const std::string &Directory) {
  if (const std::error_code Problem = sys::fs::create_directories(Directory))
    return createFileError(Directory, Problem);
  // The newest architecture sees the most of the toolkit.
  std::vector<Pass> Others = Source.Passes;
  stable_sort(Others, [](const Pass &A, const Pass &B) {
    return A.Architecture < B.Architecture;
  });
  const Pass Newest = Others.back();
  Others.pop_back();

  Plan Merged;
  std::shared_ptr<const Repairs> Known;
  Expected<Variation> Varies = read(Home, Command, Source, Range, Newest,
                                    Directory + "/newest", Known, Merged);
  if (!Varies)
    return Varies.takeError();
  if (!Merged.FirstError)
    erase_if(Others, [&](const Pass &Reading) {
      return *Varies < (Reading.Architecture == 0 ? Variation::BySide
                                                  : Variation::ByArchitecture);
    });
  if (Error Problem = read(Home, Command, Source, Range, Others,
                           Directory + "/other", Known, Merged)
                          .takeError())
    return Problem;

  // An error may have hidden the launches that instantiate a template.
  for (auto &[Key, Found] : Merged.Kernels)
    if (Found.Instances.empty() && Merged.FirstError)
      Found.Findings.emplace(FindingKind::ParseError, *Merged.FirstError);
  return Merged;
}

} // namespace interruptify
