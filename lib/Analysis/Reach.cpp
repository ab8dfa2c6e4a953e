#include "Reach.h"

#include "Record/CodeHash.h"

#include "cuint/kernel.cuh"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/xxhash.h"

using namespace clang;

namespace interruptify {
namespace {

struct Edge {
  const FunctionDecl *Caller = nullptr;
  SourceLocation Where;
};

/// In breadth-first order, so that each chain is a shortest one.
using CallTree = llvm::MapVector<const FunctionDecl *, Edge>;

Finding explain(const Observation &Seen, const FunctionDecl *Function,
                const CallTree &Tree, const SourceMap &Map) {
  Finding Result{Seen.Kind, Map.locate(Seen.Where), Seen.Detail, {}};
  for (Edge Up = Tree.lookup(Function); Up.Caller;
       Function = Up.Caller, Up = Tree.lookup(Function)) {
    const Call Link{qualifiedName(*Up.Caller), qualifiedName(*Function),
                    Map.locate(Up.Where)};
    // The story ends where the user's code enters a library for good.
    if (Result.Chain.empty() && isInSystemHeader(*Function)) {
      Result.Where = Link.Where;
      Result.Detail = "'" + Link.Callee + "' is called here";
      if (Seen.Kind == FindingKind::ParseError)
        Result.Detail += "; inside it: " + Seen.Detail;
    } else {
      Result.Chain.insert(Result.Chain.begin(), Link);
    }
  }
  return Result;
}

unsigned usesImpliedBy(FindingKind Kind) {
  switch (Kind) {
  case FindingKind::StaticLocal:
    return cuint::UsesStaticLocal;
  case FindingKind::DeviceHeap:
    return cuint::UsesDeviceHeap;
  case FindingKind::Textures:
    return cuint::UsesTextures;
  default:
    return 0;
  }
}

bool hidesCode(const Observation &Seen) {
  return Seen.Kind == FindingKind::ParseError ||
         Seen.Kind == FindingKind::UnseenCode;
}

} // namespace

const ReachAnalysis::Summary &
ReachAnalysis::summaryOf(const FunctionDecl &Function) {
  const auto [Entry, IsNew] = Summaries.try_emplace(&Function);
  Summary &Result = Entry->second;
  if (!IsNew)
    return Result;
  Result.Fields = FieldUse(Function);
  if (!isStandard(Function, Unit.Parsed))
    Result.Hash = hashCode(Function);
  return Result;
}

// The functions that count, and their order, are part of the checkpoint format.
// The target of a pointer is in a table, or else the kernel that took its
// address has it in its own hash, and a rerun compares that kernel too.
void ReachAnalysis::identify(const FunctionDecl &Kernel, Reach &Result) {
  llvm::SetVector<const FunctionDecl *> Functions;
  Functions.insert(&Kernel);
  std::string Hashes;
  for (size_t Next = 0; Next < Functions.size(); ++Next) {
    const Facts &Own = Graph.factsOn(*Functions[Next]);
    const Summary &Found = summaryOf(*Functions[Next]);
    for (const CallSite &Site : Own.Calls)
      Functions.insert(Site.Callee);
    for (const FunctionDecl *Named : Own.CalledIndirectly)
      for (const CXXMethodDecl *Method : Unit.Declared.Virtual)
        if (Named && overrides(*Method, *Named))
          Functions.insert(Method);
    if (llvm::is_contained(Own.CalledIndirectly, nullptr))
      Functions.insert_range(Unit.Declared.InTables);
    // No kernel takes the address of an overrider that a member pointer
    // reaches, or that is in a system header.
    for (const CallSite &Site : Own.IndirectCalls)
      if (const auto *Method = dyn_cast<CXXMethodDecl>(Site.Callee);
          Method && Method->isVirtual() && !isa<CXXDestructorDecl>(Method))
        Functions.insert(Method);

    Result.Uses |= Own.Uses;
    Result.Fields.merge(Found.Fields);
    if (Own.HandlesCodeAddresses || llvm::any_of(Own.Observations, hidesCode)) {
      Result.Uses |= cuint::UsesStoredPointers | cuint::UsesPointerDistances;
      Result.Fields.assumeEverything();
    }
    if (Found.Hash != 0)
      Hashes += std::to_string(Found.Hash) + ' ';
  }
  Result.CodeHash = llvm::xxh3_64bits(Hashes);
}

void ReachAnalysis::listFunctions(const FunctionDecl &Kernel, Reach &Result) {
  llvm::SetVector<const FunctionDecl *> Functions;
  Functions.insert(&Kernel);
  for (size_t Next = 0; Next < Functions.size(); ++Next) {
    const Facts &Own = Graph.factsOn(*Functions[Next]);
    for (const CallSite &Site :
         llvm::concat<const CallSite>(Own.Calls, Own.IndirectCalls))
      Functions.insert(Site.Callee);
    for (const CallSite &Site : Own.IndirectCalls)
      Result.IndirectTargets.insert(Site.Callee);
  }
  Result.Functions.assign(Functions.begin(), Functions.end());
}

Reach ReachAnalysis::analyse(const FunctionDecl &Kernel) {
  Reach Result;
  listFunctions(Kernel, Result);
  identify(Kernel, Result);

  CallTree Tree;
  Tree[&Kernel] = {};
  const auto Note = [&](const Observation &Seen, const FunctionDecl *Function) {
    if (Result.Findings.count(Seen.Kind) == 0)
      Result.Findings.emplace(Seen.Kind, explain(Seen, Function, Tree, Map));
    Result.Uses |= usesImpliedBy(Seen.Kind);
  };
  const FunctionDecl *SyncsAnyGroup = nullptr;
  bool HidesGrid = false;
  bool HandlesCodeAddresses = false;
  for (size_t Next = 0; Next < Tree.size(); ++Next) {
    const FunctionDecl *Function = Tree.getArrayRef()[Next].first;
    const Facts &Own = Graph.factsOn(*Function);
    for (const CallSite &Site :
         llvm::concat<const CallSite>(Own.Calls, Own.IndirectCalls))
      Tree.insert({Site.Callee, {Function, Site.Where}});
    for (const Observation &Seen : Own.Observations)
      Note(Seen, Function);
    for (const CallSite &Site : Own.UnseenCalls)
      Result.Imports.insert(Site.Callee);
    Result.Uses |= Own.Uses;
    HidesGrid |= Own.HidesGridInGroup;
    HandlesCodeAddresses |= Own.HandlesCodeAddresses;
    if (!SyncsAnyGroup && Own.AnyGroupSync.isValid())
      SyncsAnyGroup = Function;
  }
  Result.SyncsAnyGroup = SyncsAnyGroup != nullptr;
  if (SyncsAnyGroup && HidesGrid)
    Note({FindingKind::GridSync, Graph.factsOn(*SyncsAnyGroup).AnyGroupSync,
          "this group can be the grid"},
         SyncsAnyGroup);

  for (const Frame &Context : Graph.framesFrom({&Kernel})) {
    if (const SourceLocation Where = Waits.findWait(Context); Where.isValid())
      Note({FindingKind::MayWait, Where,
            "this repeats until a value in memory changes"},
           Context.Function);
    // Without one that it made itself, it could only copy those that were there
    // before the launch, and a resume compares these.
    if (HandlesCodeAddresses || !Unit.Declared.InTables.empty())
      forEachStmt(*Context.Function, [&](const Stmt &Part) {
        if (storesCodeAddress(Part, Context))
          Note({FindingKind::CodeAddress, Part.getBeginLoc(), ""},
               Context.Function);
      });
  }
  return Result;
}

Reach ReachAnalysis::analyseLibrary(const FunctionDecl &Kernel) {
  Reach Result;
  identify(Kernel, Result);
  Result.Uses = 0;
  for (const ParmVarDecl *Parameter : Kernel.parameters())
    if (anyPartOf(Parameter->getType(), leadsToPointer))
      Result.Uses = cuint::UsesStoredPointers;

  listFunctions(Kernel, Result);
  for (const FunctionDecl *Function : Result.Functions) {
    const Facts &Own = Graph.factsOn(*Function);
    const bool Trusted = summaryOf(*Function).Hash == 0;
    for (const Observation &Seen : Own.Observations)
      if (!Trusted || Seen.Kind == FindingKind::UnseenCode ||
          Seen.Kind == FindingKind::DeviceHeap) {
        Result.Findings.emplace(Seen.Kind, Finding{Seen.Kind, {}, "", {}});
        Result.Uses |= usesImpliedBy(Seen.Kind);
      }
    if (Trusted)
      continue;
    Result.Uses |= Own.Uses;
    if (Own.HandlesCodeAddresses)
      Result.Uses |= cuint::UsesStoredPointers | cuint::UsesPointerDistances;
  }
  return Result;
}

} // namespace interruptify
