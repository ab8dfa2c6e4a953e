#include "Liveness.h"

#include "../Verdict/Influence.h"
#include "Uses.h"

using namespace clang;

namespace interruptify {
namespace {

FirstUse anyMention(const VarDecl &Variable, const Stmt *Code) {
  return anyStmt(Code,
                 [&](const Stmt &Part) {
                   return variableNamedBy(Part) == &Variable;
                 })
             ? FirstUse::MayRead
             : FirstUse::None;
}

/// The value that Code replaces all of Variable by, or null.
const Expr *newValueOf(const VarDecl &Variable, const Stmt *Code) {
  if (variableSetBy(Code) == &Variable)
    return cast<BinaryOperator>(Code)->getRHS();
  const auto *Call = dyn_cast<CXXOperatorCallExpr>(Code);
  const auto *Name = Call && Call->getOperator() == OO_Equal &&
                             Call->getDirectCallee() &&
                             Call->getDirectCallee()->isTrivial()
                         ? dyn_cast<DeclRefExpr>(Call->getArg(0))
                         : nullptr;
  return Name && Name->getDecl() == &Variable ? Call->getArg(1) : nullptr;
}

} // namespace

bool tripMayRead(const VarDecl &Variable, const Stmt &Loop) {
  if (anyStmt(&Loop, llvm::IsaPred<GotoStmt>))
    return anyMention(Variable, &Loop) == FirstUse::MayRead;
  const auto *For = dyn_cast<ForStmt>(&Loop);
  return llvm::any_of(partsOf(Loop), [&](const Stmt *Part) {
    return (!For || Part != For->getInit()) &&
           firstUse(Variable, Part) == FirstUse::MayRead;
  });
}

FirstUse firstUse(const VarDecl &Variable, const Stmt *Code) {
  if (!Code)
    return FirstUse::None;
  if (const Expr *Value = newValueOf(Variable, Code))
    return anyMention(Variable, Value) == FirstUse::None ? FirstUse::Overwrites
                                                         : FirstUse::MayRead;
  if (asLoop(*Code)) {
    const auto *For = dyn_cast<ForStmt>(Code);
    if (const FirstUse Start =
            firstUse(Variable, For ? For->getInit() : nullptr);
        Start != FirstUse::None)
      return Start;
    // There may be no trip, or a break may cut it short.
    return tripMayRead(Variable, *Code) ? FirstUse::MayRead : FirstUse::None;
  }
  if (const auto *If = dyn_cast<IfStmt>(Code)) {
    unsigned Overwriting = 0;
    for (const Stmt *Part : partsOf(*If)) {
      const bool IsArm = Part == If->getThen() || Part == If->getElse();
      const FirstUse Found =
          IsArm ? firstUse(Variable, Part) : anyMention(Variable, Part);
      if (Found == FirstUse::MayRead)
        return Found;
      Overwriting += Found == FirstUse::Overwrites ? 1 : 0;
    }
    return Overwriting == 2 ? FirstUse::Overwrites : FirstUse::None;
  }
  const auto *Binary = dyn_cast<BinaryOperator>(Code);
  if (!isa<CompoundStmt, AttributedStmt, ExprWithCleanups>(Code) &&
      !(Binary && Binary->isCommaOp()))
    return anyMention(Variable, Code);
  for (const Stmt *Part : partsOf(*Code))
    if (const FirstUse Found = firstUse(Variable, Part);
        Found != FirstUse::None)
      return Found;
  return FirstUse::None;
}

} // namespace interruptify
