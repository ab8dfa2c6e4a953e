#include "Reach.h"

#include "CodeHash.h"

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

bool overrides(const CXXMethodDecl &Method, const FunctionDecl &Base) {
  return llvm::any_of(Method.overridden_methods(), [&](const auto *Parent) {
    return Parent->getCanonicalDecl() == Base.getCanonicalDecl() ||
           overrides(*Parent, Base);
  });
}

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

bool hidesCode(FindingKind Kind) {
  return llvm::is_contained({FindingKind::ParseError, FindingKind::UnseenCode,
                             FindingKind::IndirectCall},
                            Kind);
}

} // namespace

void ReachAnalysis::addIndirectCalls(Facts &Own) const {
  for (const CallSite &Site : Own.VirtualCalls)
    for (const CXXMethodDecl *Method : Targets.Virtual)
      if (overrides(*Method, *Site.Callee))
        Own.Calls.push_back({Method, Site.Where});
  for (const SourceLocation Where : Own.PointerCalls)
    for (const FunctionDecl *Target : Targets.InTables)
      Own.Calls.push_back({Target, Where});
}

const ReachAnalysis::Node &
ReachAnalysis::nodeFor(const FunctionDecl &Function) {
  const auto [Entry, IsNew] = Nodes.try_emplace(&Function);
  Node &Result = Entry->second;
  if (!IsNew)
    return Result;
  Result.Own = factsOf(Function, Parsed);
  Result.Fields = FieldUse(Function);
  addIndirectCalls(Result.Own);
  if (const SourceLocation Loop = Waits.findWait(Function); Loop.isValid())
    Result.Own.Observations.push_back(
        {FindingKind::MayWait, Loop,
         "this repeats until a value in memory changes"});
  if (!isInSystemHeader(Function) ||
      !(isFromToolkit(Function, Parsed) ||
        StringRef(qualifiedName(Function)).starts_with("std::") ||
        plainName(Function).starts_with("__")))
    Result.Hash = hashCode(Function);
  return Result;
}

Reach ReachAnalysis::analyse(const FunctionDecl &Kernel) {
  Reach Result;
  CallTree Tree;
  Tree[&Kernel] = {};
  const auto Note = [&](const Observation &Seen, const FunctionDecl *Function) {
    if (Result.Findings.count(Seen.Kind) == 0)
      Result.Findings.emplace(Seen.Kind, explain(Seen, Function, Tree, Map));
    Result.Uses |= usesImpliedBy(Seen.Kind);
    if (hidesCode(Seen.Kind)) {
      Result.Uses |= cuint::UsesStoredPointers | cuint::UsesPointerDistances;
      Result.Fields.assumeEverything();
    }
  };

  const FunctionDecl *SyncsAnyGroup = nullptr;
  bool HidesGrid = false;
  std::string Hashes;
  for (size_t Next = 0; Next < Tree.size(); ++Next) {
    const FunctionDecl *Function = Tree.getArrayRef()[Next].first;
    const Node &Found = nodeFor(*Function);
    for (const CallSite &Site : Found.Own.Calls)
      Tree.insert({Site.Callee, {Function, Site.Where}});
    for (const Observation &Seen : Found.Own.Observations)
      Note(Seen, Function);
    Result.Uses |= Found.Own.Uses;
    Result.Fields.merge(Found.Fields);
    HidesGrid |= Found.Own.HidesGridInGroup;
    if (!SyncsAnyGroup && Found.Own.AnyGroupSync.isValid())
      SyncsAnyGroup = Function;
    if (Found.Hash != 0)
      Hashes += std::to_string(Found.Hash) + ' ';
  }
  if (SyncsAnyGroup && HidesGrid)
    Note({FindingKind::GridSync, nodeFor(*SyncsAnyGroup).Own.AnyGroupSync,
          "this group can be the grid"},
         SyncsAnyGroup);

  Result.CodeHash = llvm::xxh3_64bits(Hashes);
  return Result;
}

} // namespace interruptify
