#include "Effects.h"

#include "Influence.h"
#include "Ticket.h"

using namespace clang;

namespace interruptify {
namespace {

bool readsOnlyPrivateMemory(const GCCAsmStmt &Assembly, const Frame &Context) {
  // An address may also come as an integer, so each 64-bit input must be known.
  const ASTContext &Tree = Context.Function->getASTContext();
  bool Found = false;
  for (const Expr *Input : Assembly.inputs()) {
    if (Input->isTypeDependent())
      return false;
    if (Tree.getTypeSize(Input->getType()) < 64)
      continue;
    if (!Input->getType()->isPointerType() ||
        !isPrivateToBlock(rootOfPointer(*Input), Context))
      return false;
    Found = true;
  }
  return Found;
}

/// Tests each object that Value may be, as both arms of `c ? a[i] : a[j]` are.
bool anyObjectOf(const Expr &Value,
                 llvm::function_ref<bool(const Root &)> Test) {
  if (const auto *Choice = dyn_cast<ConditionalOperator>(Value.IgnoreParens()))
    return anyObjectOf(*Choice->getTrueExpr(), Test) ||
           anyObjectOf(*Choice->getFalseExpr(), Test);
  return Test(rootOfObject(Value));
}

/// What Part copies as a whole, with no load in the AST.
Place copiedBy(const Stmt &Part) {
  const FunctionDecl *Callee = calleeOf(Part);
  const ArrayRef<const Expr *> Arguments = argumentsOf(Part);
  if (Callee && Callee->isTrivial() && Arguments.size() == 1 &&
      !isa<MaterializeTemporaryExpr>(Arguments[0]))
    return {Arguments[0], false};
  if (Callee && plainName(*Callee).ends_with("memcpy") && Arguments.size() == 3)
    return {Arguments[1], true};
  return {};
}

/// The parts of Whole whose values go nowhere.
SmallVector<const Stmt *> statementsOf(const Stmt &Whole) {
  if (const auto *Block = dyn_cast<CompoundStmt>(&Whole))
    return {Block->body_begin(), Block->body_end()};
  if (const auto *If = dyn_cast<IfStmt>(&Whole))
    return {If->getThen(), If->getElse()};
  if (const std::optional<LoopParts> Loop = asLoop(Whole))
    return {Loop->Body, Loop->Increment};
  return {};
}

} // namespace

bool EffectFinder::isDiscarded(const Stmt &Part, const FunctionDecl &Function) {
  const auto [Entry, IsNew] = Discarded.try_emplace(&Function);
  llvm::DenseSet<const Stmt *> &Found = Entry->second;
  llvm::SmallPtrSet<const Stmt *, 4> Yielding;
  if (IsNew)
    forEachStmt(Function, [&](const Stmt &Whole) {
      if (const auto *Block = dyn_cast<StmtExpr>(&Whole))
        Yielding.insert(Block->getSubStmt());
      if (Yielding.contains(&Whole))
        return;
      for (const Stmt *Statement : statementsOf(Whole))
        if (const auto *Value = dyn_cast_or_null<Expr>(Statement))
          Found.insert(Value->IgnoreParenCasts());
    });
  return Found.contains(&Part);
}

Effects EffectFinder::ownOf(const Stmt &Part, const Frame &Context) {
  Effects Result;
  const auto IsOutside = [&](const Root &Memory) {
    return !isPrivateToBlock(Memory, Context);
  };
  if (const Expr *Loaded = loadedBy(Part)) {
    Result.ReadsGlobal = anyObjectOf(*Loaded, IsOutside);
    Result.ReadsAfresh =
        Result.ReadsGlobal && Loaded->getType().isVolatileQualified();
  } else if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part)) {
    const Role Kind = roleOf(*Assembly);
    Result.ReadsAfresh =
        Kind == Role::FreshRead && !readsOnlyPrivateMemory(*Assembly, Context);
    Result.Fences = Kind == Role::Fence || (Assembly->getAsmString().empty() &&
                                            Assembly->getNumClobbers() != 0);
  } else if (const auto *Atomic = dyn_cast<AtomicExpr>(&Part)) {
    Result.ReadsAfresh = IsOutside(rootOfPointer(*Atomic->getPtr()));
  } else if (const std::optional<AtomicAccess> Access = asAtomic(Part)) {
    if (Access->Does == AtomicAccess::Store || accumulates(*Access, Context) ||
        !IsOutside(rootOf(Access->Memory)))
      return Result;
    const int Direction =
        directionOf(*Access, Context.Function->getASTContext());
    Result.Raises = Direction > 0;
    Result.Lowers = Direction < 0;
    if (Access->SetsOperand || !isDiscarded(Part, *Context.Function))
      (takesTicket(Part, *Access, Context) ? Result.Draws
                                           : Result.ReadsAfresh) = true;
  } else if (const Place Source = copiedBy(Part); Source.Value) {
    Result.ReadsGlobal = IsOutside(rootOf(Source));
  } else if (const FunctionDecl *Callee = calleeOf(Part)) {
    Result.Fences = roleOf(*Callee) == Role::Fence;
    // Another file's function may read anything, and does so on each call.
    Result.ReadsGlobal = Result.ReadsAfresh =
        llvm::any_of(Graph.factsOn(*Context.Function).UnseenCalls,
                     [&](const CallSite &Each) { return Each.Site == &Part; });
  }
  return Result;
}

Effects EffectFinder::of(const Stmt &Part, const Frame &Context) {
  Effects Result = ownOf(Part, Context);
  if (isa<CallExpr, CXXConstructExpr>(Part))
    Graph.forEachCallee(Context, [&](const Frame &Callee, const Stmt *Site) {
      if (Site == &Part)
        Result |= of(Callee);
    });
  return Result;
}

Effects EffectFinder::of(const Frame &Called) {
  if (const auto Found = WithCallees.find(Called); Found != WithCallees.end())
    return Found->second;
  Effects Result;
  for (const Frame &Each : Graph.framesFrom(Called)) {
    const auto [Entry, IsNew] = Own.try_emplace(Each);
    Effects &Found = Entry->second;
    if (IsNew && !Each.Trusted)
      forEachStmt(*Each.Function,
                  [&](const Stmt &Part) { Found |= ownOf(Part, Each); });
    if (IsNew && Found.Draws && onlyAppends(*Each.Function))
      Found.Draws = Found.Raises = Found.Lowers = false;
    Result |= Found;
  }
  return WithCallees[Called] = Result;
}

} // namespace interruptify
