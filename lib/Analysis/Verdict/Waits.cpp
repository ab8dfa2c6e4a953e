#include "Waits.h"

#include "Progress.h"
#include "Retry.h"

#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

/// Adding and taking back is a semaphore, and its tickets are fresh reads.
bool isTakenBack(const Stmt &Drawing, const Effects &Drawn,
                 const llvm::DenseMap<const Stmt *, Effects> &ByPart) {
  const auto CounterOf = [](const Stmt &Part) -> const VarDecl * {
    const std::optional<AtomicAccess> Access = asAtomic(Part);
    const Root Memory = Access ? rootOf(Access->Memory) : Root{};
    // A local pointer may be another name for any counter.
    return Memory.Variable && !Memory.Variable->isLocalVarDecl()
               ? Memory.Variable
               : nullptr;
  };
  const VarDecl *Counter = CounterOf(Drawing);
  return llvm::any_of(ByPart, [&](const auto &Entry) {
    const VarDecl *Other = CounterOf(*Entry.first);
    return ((Drawn.Raises && Entry.second.Lowers) ||
            (Drawn.Lowers && Entry.second.Raises)) &&
           (!Counter || !Other || Counter == Other);
  });
}

bool waits(const Stmt &Whole, const LoopParts &Loop, const Frame &Context,
           EffectFinder &Finder) {
  llvm::DenseMap<const Stmt *, Effects> ByPart;
  Effects All;
  bool Retries = false;
  forEachStmt(&Whole, [&](const Stmt &Part) {
    Effects Found = Finder.of(Part, Context);
    if (Found.ReadsAfresh) {
      const Retry Kind = retryBy(Part, Loop, *Context.Function);
      Retries |= Kind == Retry::EveryTrip;
      Found.ReadsAfresh = Kind == Retry::No;
    }
    if (Found.ReadsAfresh || Found.ReadsGlobal || Found.Raises || Found.Lowers)
      ByPart[&Part] = Found;
    All |= Found;
  });
  if (Retries || ByPart.empty())
    return false;
  for (auto &[Part, Found] : ByPart)
    if (Found.Draws && isTakenBack(*Part, Found, ByPart))
      All.ReadsAfresh = Found.ReadsAfresh = true;
  // A fence makes plain reads fresh. And a loop that nothing else could end is
  // meant to wait, whether or not the compiler reads the memory again.
  const bool PlainReadsCount = All.Fences || !drivesItself(Loop, Context);
  const auto IsSource = [&](const Stmt &Part) {
    const Effects Found = ByPart.lookup(&Part);
    return Found.ReadsAfresh || (PlainReadsCount && Found.ReadsGlobal);
  };
  return (All.ReadsAfresh || PlainReadsCount) &&
         Influence(Loop, IsSource).decidesExit();
}

/// Whether a store to memory always follows Call in its function. Recursion
/// through such a call fills the stack, so it cannot wait.
bool precedesStore(const Stmt &Call, const Frame &Context) {
  const auto *Body = dyn_cast<CompoundStmt>(Context.Function->getBody());
  bool HasCalled = false;
  for (const Stmt *Each :
       Body ? partsOf(*Body) : SmallVector<const Stmt *, 4>()) {
    const auto *Set = dyn_cast<BinaryOperator>(Each);
    if (HasCalled && Set && Set->isAssignmentOp() &&
        rootOfObject(*Set->getLHS()).Indirect)
      return true;
    HasCalled |= Each == &Call;
    if (HasCalled && anyStmt(Each, llvm::IsaPred<ReturnStmt, GotoStmt>))
      break;
  }
  return false;
}

/// As in `do { ... } while (0)`.
bool runsOnce(const LoopParts &Loop, const ASTContext &Context) {
  const auto *Condition = cast_or_null<Expr>(Loop.Condition);
  bool Repeats = true;
  return Condition != nullptr && !Condition->isValueDependent() &&
         Condition->EvaluateAsBooleanCondition(Repeats, Context) && !Repeats;
}

} // namespace

bool WaitFinder::recurses(const Stmt &Part, const Frame &Context) {
  bool Found = false;
  Graph.forEachCallee(Context, [&](const Frame &Callee, const Stmt *Site) {
    Found |= Site == &Part &&
             llvm::any_of(Graph.framesFrom(Callee), [&](const Frame &Each) {
               return Each.Function == Context.Function;
             });
  });
  return Found;
}

bool WaitFinder::waitsAt(const Stmt &Part, const Frame &Context) {
  const ASTContext &Tree = Context.Function->getASTContext();
  if (const std::optional<LoopParts> Loop = asLoop(Part))
    return !runsOnce(*Loop, Tree) && waits(Part, *Loop, Context, Finder);
  if (const auto *Jump = dyn_cast<GotoStmt>(&Part)) {
    const Stmt &Body = *Context.Function->getBody();
    return Tree.getSourceManager().isBeforeInTranslationUnit(
               Jump->getLabel()->getLocation(), Jump->getGotoLoc()) &&
           waits(Body, {nullptr, nullptr, &Body, nullptr}, Context, Finder);
  }
  // The load may be in another asm statement than the branch.
  if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part))
    return branches(*Assembly) && Finder.of(Context).ReadsAfresh;
  if (const std::optional<AtomicAccess> Access = asAtomic(Part))
    return Access->Does == AtomicAccess::Wait &&
           !isPrivateToBlock(rootOf(Access->Memory), Context);
  return isa<CallExpr>(Part) && Finder.of(Context).ReadsAfresh &&
         !precedesStore(Part, Context) && recurses(Part, Context);
}

SourceLocation WaitFinder::findWait(const Frame &Context) {
  const auto [Entry, IsNew] = Known.try_emplace(Context);
  SourceLocation &Found = Entry->second;
  if (IsNew && !Context.Trusted)
    forEachStmt(*Context.Function, [&](const Stmt &Part) {
      if (Found.isInvalid() && waitsAt(Part, Context))
        Found = Part.getBeginLoc();
    });
  return Found;
}

} // namespace interruptify
