#include "Progress.h"

#include "Library.h"

#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace interruptify {
namespace {

bool isBarrier(const Stmt &Part) {
  const FunctionDecl *Callee = calleeOf(Part);
  return Callee != nullptr && isInSystemHeader(*Callee) &&
         (plainName(*Callee).starts_with("__sync") ||
          plainName(*Callee) == "__threadfence_block" ||
          plainName(*Callee) == "sync");
}

/// Finds what differs from trip to trip by the loop's own doing.
class Changes {
public:
  Changes(const LoopParts &Loop, const Frame &Where) : Context(Where) {
    const std::array Parts{Loop.ConditionVariable, Loop.Condition,
                           Loop.Increment, Loop.Body};
    HasBarrier = llvm::any_of(
        Parts, [](const Stmt *Code) { return anyStmt(Code, isBarrier); });
    for (const Stmt *Code : Parts)
      forEachStmt(Code, [&](const Stmt &Part) { visit(Part); });
    for (const VarDecl *Variable : llvm::make_first_range(Inputs))
      if (feedsItself(Variable))
        Variables.insert(Variable);
  }

  bool include(const Stmt &Part) const {
    const VarDecl *Variable = variableNamedBy(Part);
    return Calls.contains(&Part) || ((Variable || isa<CXXThisExpr>(Part)) &&
                                     Variables.contains(Variable));
  }

private:
  bool feedsItself(const VarDecl *Start) const {
    llvm::SetVector<const VarDecl *> Reached;
    Reached.insert_range(Inputs.lookup(Start));
    for (size_t Next = 0; Next < Reached.size(); ++Next)
      Reached.insert_range(Inputs.lookup(Reached[Next]));
    return Reached.contains(Start);
  }

  void assign(const VarDecl *Target, const Expr *Value) {
    forEachStmt(Value, [&](const Stmt &Part) {
      if (const VarDecl *Input = variableNamedBy(Part);
          Input || isa<CXXThisExpr>(Part))
        Inputs[Target].push_back(Input);
    });
  }

  // With no barrier, the compiler need not repeat a plain read, so the loop is
  // no working wait. Then anything but idling counts as work.
  void visit(const Stmt &Part) {
    if (const auto *Declarations = dyn_cast<DeclStmt>(&Part)) {
      for (const Decl *Each : Declarations->decls())
        if (const auto *Variable = dyn_cast<VarDecl>(Each))
          assign(Variable, Variable->getInit());
    } else if (const auto *Step = dyn_cast<UnaryOperator>(&Part)) {
      if (Step->isIncrementDecrementOp())
        Variables.insert(rootOfObject(*Step->getSubExpr()).Variable);
    } else if (const auto *Set = dyn_cast<BinaryOperator>(&Part)) {
      if (!Set->isAssignmentOp())
        return;
      const Root Target = rootOfObject(*Set->getLHS());
      assign(Target.Variable, Set->getRHS());
      if (Set->isCompoundAssignmentOp() || !isPrivateToBlock(Target, Context) ||
          (!HasBarrier && !loadedBy(*Set->getRHS())))
        Variables.insert(Target.Variable);
    } else if (isa<CallExpr, AsmStmt>(Part) && !isBarrier(Part)) {
      visitCall(Part);
    }
  }

  void visitCall(const Stmt &Call) {
    const FunctionDecl *Callee = calleeOf(Call);
    if (Callee && plainName(*Callee).starts_with("__fetch_builtin"))
      return;
    if (!HasBarrier || !Callee || !isInSystemHeader(*Callee) ||
        llvm::any_of(cast<CallExpr>(Call).arguments(), mayBeWrittenThrough) ||
        (isa<CXXMemberCallExpr>(Call) &&
         mayBeWrittenThrough(objectOf(cast<CallExpr>(Call)))))
      Calls.insert(&Call);
  }

  const Frame &Context;
  bool HasBarrier = false;
  /// Null stands for *this and all else that has no variable.
  llvm::SmallPtrSet<const VarDecl *, 8> Variables;
  llvm::SmallPtrSet<const Stmt *, 8> Calls;
  llvm::DenseMap<const VarDecl *, SmallVector<const VarDecl *>> Inputs;
};

} // namespace

bool drivesItself(const LoopParts &Loop, const Frame &Context) {
  const Changes Found(Loop, Context);
  const auto IsSource = [&](const Stmt &Part) { return Found.include(Part); };
  return Influence(Loop, IsSource).decidesExit();
}

} // namespace interruptify
