#include "Influence.h"

#include "Atomics.h"
#include "Library.h"

#include "clang/AST/Attr.h"
#include "llvm/ADT/SetVector.h"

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

const Expr *indexOf(const Expr &Target) {
  const auto *Element = dyn_cast<ArraySubscriptExpr>(Target.IgnoreParens());
  return Element ? Element->getIdx() : nullptr;
}

bool leavesFunction(const Stmt &Part) {
  const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part);
  return isa<ReturnStmt>(Part) ||
         (Assembly != nullptr &&
          StringRef(Assembly->getAsmString()).contains("exit"));
}

/// The variables whose addresses Value may hold.
void addReferents(const Expr *Value, llvm::SetVector<const VarDecl *> &Found) {
  llvm::SmallPtrSet<const Stmt *, 8> Loaded;
  forEachStmt(Value, [&](const Stmt &Part) {
    if (const Expr *Operand = loadedBy(Part);
        Operand && !Operand->getType()->isPointerType())
      Loaded.insert(Operand);
    const VarDecl *Variable = variableNamedBy(Part);
    if (Variable && !Loaded.contains(&Part) &&
        !Variable->getType().isConstQualified())
      Found.insert(Variable);
  });
}

bool isWritable(const VarDecl &Global) {
  return Global.hasGlobalStorage() && !Global.getType().isConstQualified() &&
         !Global.hasAttr<CUDAConstantAttr>();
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
  const auto Size = [&] {
    return Influenced.size() + Beyond.size() + CutShort.size() +
           (CalleeMaySetGlobals ? 1 : 0);
  };
  for (size_t Before = -1; Before != Size();) {
    Before = Size();
    walk(Loop.ConditionVariable, {});
    walk(Loop.Condition, {});
    walk(Loop.Increment, {});
    Skippable = false;
    walk(Loop.Body, {});
    Skippable = false;
  }
  DecidesExit |= reaches(Loop.Condition);
}

const Influence::Variables &Influence::referentsOf(const VarDecl &Holder) {
  const auto [Entry, IsNew] = Referents.try_emplace(&Holder);
  if (!IsNew)
    return Entry->second;
  llvm::SetVector<const VarDecl *> Found;
  Found.insert(&Holder);
  for (size_t Next = 0; Next < Found.size(); ++Next) {
    const VarDecl &Each = *Found[Next];
    if (!Each.isLocalVarDeclOrParm() || Each.getType()->isArithmeticType())
      continue;
    addReferents(Each.isLocalVarDecl() ? Each.getInit() : nullptr, Found);
    if (const auto *Owner = dyn_cast<FunctionDecl>(Each.getDeclContext());
        Owner && Each.getType()->isPointerType())
      forEachWrite(Owner->getBody(),
                   [&](const VarDecl &Target, const Expr *Value) {
                     if (&Target == &Each)
                       addReferents(Value, Found);
                   });
  }
  Entry->second.insert_range(llvm::drop_begin(Found));
  return Entry->second;
}

bool Influence::isInfluenced(const VarDecl &Variable) {
  const auto Itself = [&](const VarDecl *Each) {
    return Influenced.contains(Each) || Beyond.contains(Each) ||
           (CalleeMaySetGlobals && isWritable(*Each));
  };
  return Itself(&Variable) || llvm::any_of(referentsOf(Variable), Itself);
}

bool Influence::reaches(const Stmt *Value) {
  // Such as p in p.count, after a store through p.data.
  llvm::SmallPtrSet<const Stmt *, 8> Untouched;
  return anyStmt(Value, [&](const Stmt &Part) {
    if (IsSource(Part))
      return true;
    if (const Expr *Loaded = loadedBy(Part);
        Loaded && Loaded->getType()->isArithmeticType()) {
      const Root Memory = rootOfObject(*Loaded);
      while (const auto *Member = dyn_cast<MemberExpr>(Loaded))
        Loaded = Member->getBase()->IgnoreParenImpCasts();
      if (!Memory.Strays && (Memory.IsThis || !Memory.Indirect) &&
          !Influenced.contains(Memory.Variable) &&
          (Memory.IsThis || isa<ParmVarDecl>(Memory.Variable)))
        Untouched.insert(Loaded);
    }
    if (Untouched.contains(&Part))
      return false;
    if (isa<CXXThisExpr>(Part))
      return Influenced.contains(nullptr) || Beyond.contains(nullptr);
    // A callee can read a variable at namespace scope by its name.
    if (const FunctionDecl *Callee = calleeOf(Part))
      return !isInSystemHeader(*Callee) &&
             llvm::any_of(Influenced, [](const VarDecl *Each) {
               return Each != nullptr && Each->isFileVarDecl() &&
                      isShared(*Each);
             });
    const VarDecl *Variable = variableNamedBy(Part);
    return Variable != nullptr && isInfluenced(*Variable);
  });
}

void Influence::influence(const Root &Target) {
  const bool Itself = !Target.Strays && (!Target.Indirect || Target.IsThis);
  (Itself ? Influenced : Beyond).insert(Target.Variable);
  // What is stored through a pointer or a reference shows in its referent.
  if (Target.Variable && Target.Indirect)
    Influenced.insert_range(referentsOf(*Target.Variable));
}

void Influence::influenceOutputs(const Expr &Call) {
  if (const std::optional<AtomicAccess> Access = asAtomic(Call)) {
    for (const Expr *Operand : Access->Operands)
      if (Access->SetsOperand && mayBeWrittenThrough(Operand))
        influence(rootOf({Operand, !Operand->isLValue()}));
    // Other threads of the block may read what is put in shared memory.
    if (const Root Target = rootOf(Access->Memory);
        Target.Variable && !Target.Indirect)
      influence(Target);
    return;
  }
  const FunctionDecl *Callee = calleeOf(Call);
  if (Callee && roleOf(*Callee) != Role::Ordinary)
    return;
  CalleeMaySetGlobals |=
      IsSource(Call) && (!Callee || !isInSystemHeader(*Callee));
  SmallVector<const Expr *> Arguments(argumentsOf(Call));
  if (const auto *Invocation = dyn_cast<CallExpr>(&Call))
    if (const Expr *Object = objectOf(*Invocation))
      Arguments.push_back(Object);
  for (const Expr *Argument : Arguments) {
    const Root Target = rootOf({Argument, !Argument->isLValue()});
    if (mayBeWrittenThrough(Argument))
      influence(Target);
    // Even a constant object can hold references.
    if (Argument->isLValue() &&
        (mayBeWrittenThrough(Argument) ||
         (Argument->getType()->isRecordType() && IsSource(Call))))
      influence({Target.Variable, true});
  }
}

void Influence::noteWrites(const Stmt &Part, bool Guarded) {
  const auto Carries = [&](const Stmt *Value) {
    return Guarded || reaches(Value);
  };
  if (const auto *Set = dyn_cast<BinaryOperator>(&Part)) {
    if (Set->isAssignmentOp() &&
        (Carries(Set->getRHS()) || reaches(indexOf(*Set->getLHS()))))
      influence(rootOfObject(*Set->getLHS()));
  } else if (const auto *Step = dyn_cast<UnaryOperator>(&Part)) {
    if (Step->isIncrementDecrementOp() && Carries(nullptr))
      influence(rootOfObject(*Step->getSubExpr()));
  } else if (const auto *Declarations = dyn_cast<DeclStmt>(&Part)) {
    for (const Decl *Each : Declarations->decls())
      if (const auto *Variable = dyn_cast<VarDecl>(Each);
          Variable && reaches(Variable->getInit()))
        influence({Variable, false});
  } else if (isa<CallExpr, CXXConstructExpr>(Part)) {
    if (Carries(&Part))
      influenceOutputs(cast<Expr>(Part));
  } else if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part)) {
    if (Carries(Assembly))
      for (const Expr *Output : Assembly->outputs())
        influence(rootOfObject(*Output));
  }
}

void Influence::walk(const Stmt *Part, Scope Around) {
  if (!Part)
    return;
  Around.Guarded |= Skippable || CutShort.contains(Part);
  noteWrites(*Part, Around.Guarded);
  if (Around.Guarded) {
    DecidesExit |= leavesFunction(*Part) || isa<GotoStmt>(Part) ||
                   (isa<BreakStmt>(Part) && !Around.OwnsBreak);
    Skippable |= isa<ContinueStmt>(Part) && !Around.OwnsContinue;
    if (isa<BreakStmt, ContinueStmt>(Part))
      CutShort.insert(isa<BreakStmt>(Part) ? Around.OwnsBreak
                                           : Around.OwnsContinue);
  }
  if (asLoop(*Part))
    Around.OwnsBreak = Around.OwnsContinue = Part;
  if (isa<SwitchStmt>(Part))
    Around.OwnsBreak = Part;
  Around.Guarded |= reaches(guardOf(*Part));
  for (const Stmt *Inner : partsOf(*Part))
    walk(Inner, Around);
}

} // namespace interruptify
