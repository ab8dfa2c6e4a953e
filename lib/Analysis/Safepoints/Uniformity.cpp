#include "Uniformity.h"

#include "../Verdict/Influence.h"

using namespace clang;

namespace interruptify {

Uniformity::Uniformity(const FunctionDecl &Kernel, Toolbox &Tools,
                       const Entrance &Given, bool TrustsLoads)
    : Function(Kernel), Finder(Tools.Syncs), Touches(Tools.Uses),
      Calls(Tools.Calls), LoadsAgree(TrustsLoads),
      ObjectVaries(Given.Varying[TrustsLoads ? 1 : 0].count({}) != 0) {
  for (const ParmVarDecl *Each : Kernel.parameters())
    if (Given.Varying[TrustsLoads ? 1 : 0].count(Each->getLocation()) != 0)
      (isAlias(*Each) ? Escaped : Varying).insert(Each);
  for (const auto &[Variable, How] : Touches.in(Kernel.getBody(), Kernel))
    if (How.Escapes || (isCaptured(*Variable, Kernel) &&
                        (ObjectVaries || !isFixedCapture(*Variable, Kernel))))
      Escaped.insert(Variable);
  walk(Kernel.getBody(), {});
}

bool Uniformity::varies(const Stmt *Value) {
  SmallVector<const Stmt *> Pending{Value};
  while (!Pending.empty()) {
    const Stmt *Part = Pending.pop_back_val();
    if (!Part || isVote(*Part))
      continue;
    const VarDecl *Variable = variableNamedBy(*Part);
    const SyncEffects Own = Finder.ofNode(*Part, Function);
    if (Own.Varies || (Own.ReadsMemory && !LoadsAgree) ||
        Varying.contains(Variable) || Escaped.contains(Variable) ||
        (ObjectVaries && isa<CXXThisExpr>(Part)))
      return true;
    llvm::append_range(Pending, partsOf(*Part));
  }
  return false;
}

// This follows the writes of Code, since a callee sees those that it makes.
void Uniformity::noteArguments(const Stmt &Code) {
  forEachStmt(&Code, [&](const Stmt &Part) {
    if (!Calls.targetOf(Part))
      return;
    SmallVector<const Expr *> Given(argumentsOf(Part));
    Given.push_back(objectOf(cast<CallExpr>(Part)));
    for (const Expr *Each : Given)
      if (varies(Each))
        VaryingArguments.insert(Each);
  });
}

bool Uniformity::evaluate(const Stmt *Code, const Place &Here) {
  if (!Code)
    return false;
  const VarDecl *Set = variableSetBy(Code);
  const bool Differs =
      Here.IsDivergent ||
      varies(Set ? cast<BinaryOperator>(Code)->getRHS() : Code);
  // A vote hides what varies within it, but not from the variables set there.
  const bool Spreads =
      Differs || anyStmt(Code, [&](const Stmt &Part) {
        return isVote(Part) && llvm::any_of(partsOf(Part), [&](auto *Inner) {
                 return varies(Inner);
               });
      });
  for (const auto &[Variable, How] : Touches.in(Code, Function))
    if (!How.Writes.empty() && (Variable == Set ? Differs : Spreads))
      Varying.insert(Variable);
  noteArguments(*Code);
  if (Set && !Differs && Here.IsAtTop)
    Varying.erase(Set);
  const bool IsConditional = anyStmt(Code, [&](const Stmt &Part) {
    const auto *Logic = dyn_cast<BinaryOperator>(&Part);
    const auto *Choice = dyn_cast<ConditionalOperator>(&Part);
    return isa<StmtExpr, BinaryConditionalOperator>(Part) ||
           (Choice && varies(Choice->getCond())) ||
           (Logic && Logic->isLogicalOp() && varies(Logic->getLHS()));
  });
  if ((Here.IsDivergent || (IsConditional && Differs)) &&
      Finder.of(Code, Function).HasBarrier)
    Doubtful.insert(Code->getBeginLoc());
  if (Here.Outermost &&
      anyStmt(Code, llvm::IsaPred<ReturnStmt, BreakStmt, ContinueStmt>))
    Uneven.insert({Here.Outermost, Here.OwnsBreak});
  return Differs;
}

void Uniformity::walkLoop(const Stmt &Whole, Place Here) {
  if (const auto *For = dyn_cast<ForStmt>(&Whole))
    walk(For->getInit(), Here);
  if (const auto *Each = dyn_cast<CXXForRangeStmt>(&Whole))
    for (const Stmt *Part : std::initializer_list<const Stmt *>{
             Each->getInit(), Each->getRangeStmt(), Each->getBeginStmt(),
             Each->getEndStmt()})
      walk(Part, Here);
  const LoopParts Loop = asLoop(Whole).value_or(LoopParts());
  Here.IsAtTop = false;
  Here.OwnsBreak = &Whole;
  Here.Outermost = Here.Outermost ? Here.Outermost : &Whole;
  if (anyStmt(&Whole, llvm::IsaPred<GotoStmt>))
    Uneven.insert(&Whole);
  for (size_t Before = -1; Before != Varying.size() + Uneven.size();) {
    Before = Varying.size() + Uneven.size();
    Here.IsDivergent |= Uneven.contains(&Whole);
    Here.SomeSkipped = nullptr;
    walk(Loop.ConditionVariable, Here);
    if (evaluate(Loop.Condition, Here))
      Uneven.insert(&Whole);
    evaluate(Loop.Increment, Here);
    bool SomeSkipped = false;
    Place Within = Here;
    Within.SomeSkipped = &SomeSkipped;
    walk(Loop.Body, Within);
  }
}

void Uniformity::walk(const Stmt *Code, Place Here) {
  if (!Code)
    return;
  Here.IsDivergent |= Here.SomeSkipped && *Here.SomeSkipped;
  if (asLoop(*Code)) {
    walkLoop(*Code, Here);
  } else if (const auto *If = dyn_cast<IfStmt>(Code)) {
    walk(If->getInit(), Here);
    walk(If->getConditionVariableDeclStmt(), Here);
    if (evaluate(If->getCond(), Here)) {
      Here.IsDivergent = true;
      Uneven.insert(If);
    }
    Here.IsAtTop = false;
    for (const Stmt *Arm : partsOf(*If))
      if (Arm == If->getThen() || Arm == If->getElse())
        walk(Arm, Here);
  } else if (const auto *Switch = dyn_cast<SwitchStmt>(Code)) {
    Here.IsDivergent = true;
    Here.OwnsBreak = Switch;
    for (const Stmt *Part : partsOf(*Switch))
      walk(Part, Here);
  } else if (const auto *Declarations = dyn_cast<DeclStmt>(Code)) {
    for (const Decl *Each : Declarations->decls())
      if (const auto *Variable = dyn_cast<VarDecl>(Each);
          Variable && evaluate(Variable->getInit(), Here))
        Varying.insert(Variable);
  } else if (isa<BreakStmt>(Code)) {
    if (Here.IsDivergent)
      Uneven.insert(Here.OwnsBreak);
  } else if (isa<ContinueStmt>(Code)) {
    if (Here.SomeSkipped)
      *Here.SomeSkipped |= Here.IsDivergent;
  } else if (isa<ReturnStmt>(Code)) {
    if (Here.IsDivergent && Here.Outermost)
      Left.insert(Here.Outermost);
  } else if (isa<Expr, AsmStmt>(Code)) {
    evaluate(Code, Here);
  } else {
    for (const Stmt *Part : partsOf(*Code))
      walk(Part, Here);
  }
}

} // namespace interruptify
