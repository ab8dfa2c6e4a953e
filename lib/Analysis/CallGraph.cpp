#include "CallGraph.h"

#include "Verdict/Ticket.h"

#include <set>

using namespace clang;

namespace interruptify {
namespace {

Frame enter(const CallSite &Call, const Frame &Caller) {
  const FunctionDecl &Callee = *Call.Callee;
  // Groups other than the grid work within a block.
  if (isInSystemHeader(Callee) &&
      (Caller.Trusted || isInCooperativeGroups(Callee) ||
       (Call.Site && callsSynchronisationLibrary(*Call.Site))))
    return {&Callee, 0, true};
  if (!Call.Site)
    return {&Callee, 0, false, 0, Caller.SharesNothing};
  return {&Callee, privateArguments(*Call.Site, Callee, Caller), false,
          stepArguments(*Call.Site, Callee, Caller), Caller.SharesNothing};
}

} // namespace

const Facts &CallGraph::factsOn(const FunctionDecl &Function) {
  const auto [Entry, IsNew] = Known.try_emplace(&Function);
  if (IsNew)
    Entry->second = factsOf(Function, Unit);
  return Entry->second;
}

void CallGraph::forEachCallee(const Frame &Caller, Visitor Visit) {
  const auto [Entry, IsNew] = Edges.try_emplace(Caller);
  if (IsNew) {
    const Facts &Own = factsOn(*Caller.Function);
    for (const CallSite &Call :
         llvm::concat<const CallSite>(Own.Calls, Own.IndirectCalls))
      Entry->second.emplace_back(enter(Call, Caller), Call.Site);
  }
  for (const auto &[Callee, Site] : Entry->second)
    Visit(Callee, Site);
}

std::vector<Frame> CallGraph::framesFrom(const Frame &Start) {
  // Knowing less is safe, and keeps the number of frames in bounds.
  constexpr unsigned MaxFramesEach = 16;
  std::vector<Frame> Frames{Start};
  std::set<Frame> Seen{Start};
  llvm::DenseMap<const FunctionDecl *, unsigned> Counts;
  for (size_t Next = 0; Next < Frames.size(); ++Next)
    forEachCallee(Frame(Frames[Next]), [&](Frame Callee, const Stmt *) {
      if (Seen.count(Callee) == 0 && ++Counts[Callee.Function] > MaxFramesEach)
        Callee.Private = Callee.Steps = 0;
      if (Seen.insert(Callee).second)
        Frames.push_back(Callee);
    });
  return Frames;
}

} // namespace interruptify
