#include "Influence.h"

#include "Atomics.h"
#include "Library.h"

using namespace clang;

namespace interruptify {
namespace {

/// The expression that decides which of Part's other parts run, or null.
const Stmt *guardOf(const Stmt &Part) {
  if (const auto *If = dyn_cast<IfStmt>(&Part))
    return If->getCond();
  if (const auto *Switch = dyn_cast<SwitchStmt>(&Part))
    return Switch->getCond();
  if (const auto *Choice = dyn_cast<AbstractConditionalOperator>(&Part))
    return Choice->getCond();
  if (const auto *Logic = dyn_cast<BinaryOperator>(&Part))
    return Logic->isLogicalOp() ? Logic->getLHS() : nullptr;
  const std::optional<LoopParts> Inner = asLoop(Part);
  return Inner ? Inner->Condition : nullptr;
}

bool leavesFunction(const Stmt &Part) {
  const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part);
  return isa<ReturnStmt>(Part) ||
         (Assembly != nullptr &&
          StringRef(Assembly->getAsmString()).contains("exit"));
}

/// The variables that a local pointer, reference or object was set to refer to.
SmallVector<const VarDecl *> referentsOf(const VarDecl &Holder) {
  SmallVector<const VarDecl *> Referents;
  if (!Holder.isLocalVarDecl() || Holder.getType()->isArithmeticType())
    return Referents;
  llvm::SmallPtrSet<const Stmt *, 8> Loaded;
  forEachStmt(Holder.getInit(), [&](const Stmt &Part) {
    if (const Expr *Value = loadedBy(Part);
        Value && !Value->getType()->isPointerType())
      Loaded.insert(Value);
    const VarDecl *Variable = variableNamedBy(Part);
    if (Variable && Variable != &Holder && !Loaded.contains(&Part) &&
        !Variable->getType().isConstQualified())
      Referents.push_back(Variable);
  });
  return Referents;
}

} // namespace

std::optional<LoopParts> asLoop(const Stmt &Part) {
  if (const auto *For = dyn_cast<ForStmt>(&Part))
    return LoopParts{For->getCond(), For->getInc(), For->getBody(),
                     For->getConditionVariableDeclStmt()};
  if (const auto *While = dyn_cast<WhileStmt>(&Part))
    return LoopParts{While->getCond(), nullptr, While->getBody(),
                     While->getConditionVariableDeclStmt()};
  if (const auto *Do = dyn_cast<DoStmt>(&Part))
    return LoopParts{Do->getCond(), nullptr, Do->getBody(), nullptr};
  if (const auto *Each = dyn_cast<CXXForRangeStmt>(&Part))
    return LoopParts{Each->getCond(), Each->getInc(), Each->getBody(),
                     Each->getLoopVarStmt()};
  return std::nullopt;
}

Influence::Influence(const LoopParts &Loop, Test Source) : IsSource(Source) {
  for (size_t Before = -1; Before != Influenced.size();) {
    Before = Influenced.size();
    walk(Loop.ConditionVariable, {});
    walk(Loop.Condition, {});
    walk(Loop.Increment, {});
    Skippable = false;
    walk(Loop.Body, {});
    Skippable = false;
  }
  DecidesExit |= reaches(Loop.Condition);
}

bool Influence::isInfluenced(const VarDecl &Variable) const {
  return Influenced.contains(&Variable) ||
         (CalleeMaySetGlobals && Variable.hasGlobalStorage() &&
          !Variable.getType().isConstQualified()) ||
         llvm::any_of(referentsOf(Variable), [&](const VarDecl *Referent) {
           return isInfluenced(*Referent);
         });
}

bool Influence::reaches(const Stmt *Value) const {
  return anyStmt(Value, [&](const Stmt &Part) {
    if (isa<CXXThisExpr>(Part))
      return Influenced.contains(nullptr) || IsSource(Part);
    const VarDecl *Variable = variableNamedBy(Part);
    return (Variable && isInfluenced(*Variable)) || IsSource(Part);
  });
}

void Influence::influence(const Root &Target) {
  Influenced.insert(Target.Variable);
  // What is stored through a pointer or a reference shows in its referent.
  if (Target.Variable && Target.Indirect)
    for (const VarDecl *Referent : referentsOf(*Target.Variable))
      influence({Referent, true});
}

void Influence::influenceOutputs(const CallExpr &Call) {
  if (const std::optional<AtomicAccess> Access = asAtomic(Call)) {
    for (const Expr *Operand : Access->Operands)
      if (Access->SetsOperand &&
          (Operand->isLValue() || Operand->getType()->isPointerType()))
        influence(rootOf({Operand, !Operand->isLValue()}));
    // Other threads of the block may read what is put in shared memory.
    if (const Root Target = rootOf(Access->Memory);
        Target.Variable && !Target.Indirect)
      influence(Target);
    return;
  }
  const FunctionDecl *Callee = Call.getDirectCallee();
  if (Callee && roleOf(*Callee) != Role::Ordinary)
    return;
  CalleeMaySetGlobals |=
      IsSource(Call) && (!Callee || !isInSystemHeader(*Callee));
  SmallVector<const Expr *> Arguments(Call.arguments());
  if (const auto *Member = dyn_cast<CXXMemberCallExpr>(&Call))
    Arguments.push_back(Member->getImplicitObjectArgument());
  for (const Expr *Argument : Arguments) {
    const QualType Type = Argument->getType();
    // Even a constant object can hold references.
    if (Argument->isLValue() && (!Type.isConstQualified() ||
                                 (Type->isRecordType() && IsSource(Call)))) {
      influence({rootOfObject(*Argument).Variable, true});
    } else if (Type->isPointerType() &&
               !Type->getPointeeType().isConstQualified()) {
      influence(rootOfPointer(*Argument));
    }
  }
}

void Influence::noteWrites(const Stmt &Part, bool Guarded) {
  const auto Carries = [&](const Stmt *Value) {
    return Guarded || reaches(Value);
  };
  if (const auto *Set = dyn_cast<BinaryOperator>(&Part)) {
    if (Set->isAssignmentOp() && Carries(Set->getRHS()))
      influence(rootOfObject(*Set->getLHS()));
  } else if (const auto *Step = dyn_cast<UnaryOperator>(&Part)) {
    if (Step->isIncrementDecrementOp() && Carries(nullptr))
      influence(rootOfObject(*Step->getSubExpr()));
  } else if (const auto *Declarations = dyn_cast<DeclStmt>(&Part)) {
    for (const Decl *Each : Declarations->decls())
      if (const auto *Variable = dyn_cast<VarDecl>(Each);
          Variable && reaches(Variable->getInit()))
        influence({Variable, false});
  } else if (const auto *Call = dyn_cast<CallExpr>(&Part)) {
    if (Carries(Call))
      influenceOutputs(*Call);
  } else if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part)) {
    if (Carries(Assembly))
      for (const Expr *Output : Assembly->outputs())
        influence(rootOfObject(*Output));
  }
}

void Influence::walk(const Stmt *Part, Scope Around) {
  if (!Part)
    return;
  Around.Guarded |= Skippable;
  noteWrites(*Part, Around.Guarded);
  if (Around.Guarded) {
    DecidesExit |= leavesFunction(*Part) || isa<GotoStmt>(Part) ||
                   (isa<BreakStmt>(Part) && !Around.OwnsBreak);
    Skippable |= isa<ContinueStmt>(Part) && !Around.OwnsContinue;
  }
  const bool IsLoop = asLoop(*Part).has_value();
  Around.OwnsContinue |= IsLoop;
  Around.OwnsBreak |= IsLoop || isa<SwitchStmt>(Part);
  Around.Guarded |= reaches(guardOf(*Part));
  for (const Stmt *Inner : partsOf(*Part))
    walk(Inner, Around);
}

} // namespace interruptify
