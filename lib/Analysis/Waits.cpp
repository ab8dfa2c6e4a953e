#include "Waits.h"

#include "Retry.h"

#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

bool isBarrier(const FunctionDecl &Callee) {
  return isInSystemHeader(Callee) &&
         (plainName(Callee).starts_with("__sync") ||
          plainName(Callee).starts_with("__threadfence") ||
          plainName(Callee).ends_with("sync") || roleOf(Callee) == Role::Fence);
}

/// Whether the loop's own work bears on when it ends: a counter, a walk along
/// pointers, a store, or a call that could do any of these.
bool drivesItself(const LoopParts &Loop, const Frame &Context) {
  // Null stands for *this and all else that has no variable.
  llvm::SmallPtrSet<const VarDecl *, 8> Assigned;
  llvm::SmallPtrSet<const VarDecl *, 8> Changing;
  llvm::SmallPtrSet<const Stmt *, 8> Calls;
  SmallVector<const Expr *> Addresses;
  const auto Note = [&](const Stmt &Part) {
    const FunctionDecl *Callee = calleeOf(Part);
    if (isa<AsmStmt>(Part) ||
        (isa<CallExpr>(Part) &&
         !(Callee && (isBarrier(*Callee) ||
                      plainName(*Callee).starts_with("__fetch_builtin")))))
      Calls.insert(&Part);
    if (const Expr *Loaded = loadedBy(Part);
        Loaded && !variableNamedBy(*Loaded->IgnoreParens()))
      Addresses.push_back(Loaded);
    if (const auto *Step = dyn_cast<UnaryOperator>(&Part);
        Step && Step->isIncrementDecrementOp())
      Changing.insert(rootOfObject(*Step->getSubExpr()).Variable);
    const auto *Set = dyn_cast<BinaryOperator>(&Part);
    if (!Set || !Set->isAssignmentOp())
      return;
    const Root Target = rootOfObject(*Set->getLHS());
    const bool Accumulates = anyStmt(Set->getRHS(), [&](const Stmt &Operand) {
      return Target.Variable && variableNamedBy(Operand) == Target.Variable;
    });
    if (Accumulates || Set->isCompoundAssignmentOp() ||
        !isPrivateToBlock(Target, Context))
      Changing.insert(Target.Variable);
    Assigned.insert(Target.Variable);
  };
  for (const Stmt *Code :
       {Loop.ConditionVariable, Loop.Condition, Loop.Increment, Loop.Body})
    forEachStmt(Code, Note);
  for (const Expr *Address : Addresses)
    forEachStmt(Address, [&](const Stmt &Part) {
      const VarDecl *Variable = variableNamedBy(Part);
      if (Variable && Assigned.contains(Variable) &&
          (Variable->getType()->isScalarType() ||
           Address->getType()->isPointerType()))
        Changing.insert(Variable);
    });
  const auto Changes = [&](const Stmt &Part) {
    const VarDecl *Variable = variableNamedBy(Part);
    return Calls.contains(&Part) || ((Variable || isa<CXXThisExpr>(Part)) &&
                                     Changing.contains(Variable));
  };
  return Influence(Loop, Changes).decidesExit();
}

bool waits(const Stmt &Whole, const LoopParts &Loop, const Frame &Context,
           EffectFinder &Finder) {
  llvm::DenseMap<const Stmt *, Effects> ByPart;
  Effects All;
  bool Retries = false;
  forEachStmt(&Whole, [&](const Stmt &Part) {
    Effects Found = Finder.of(Part, Context);
    if (Found.ReadsAfresh) {
      const Retry Kind = retryBy(Part, Loop, Context.Function->getASTContext());
      Retries |= Kind == Retry::EveryTrip;
      Found.ReadsAfresh = Kind == Retry::No;
    }
    if (Found.ReadsAfresh || Found.ReadsGlobal)
      ByPart[&Part] = Found;
    All |= Found;
  });
  if (Retries || ByPart.empty())
    return false;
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
         recurses(Part, Context);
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
