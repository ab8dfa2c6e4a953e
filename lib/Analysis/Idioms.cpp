#include "Idioms.h"

using namespace clang;

namespace interruptify {
namespace {

/// Part as a call of a function whose name begins with Prefix, or null.
const CallExpr *asCallOf(const Stmt &Part, StringRef Prefix) {
  const auto *Call = dyn_cast<CallExpr>(&Part);
  return Call && Call->getDirectCallee() && Call->getNumArgs() >= 2 &&
                 plainName(*Call->getDirectCallee()).starts_with(Prefix)
             ? Call
             : nullptr;
}

/// None unless Value is a constant.
std::optional<bool> isPositive(const Expr *Value, const ASTContext &Context) {
  Value = Value->IgnoreParenImpCasts();
  Expr::EvalResult Constant;
  if (Value->isValueDependent() || !Value->EvaluateAsRValue(Constant, Context))
    return std::nullopt;
  return Constant.Val.isInt() && Constant.Val.getInt().isStrictlyPositive();
}

/// Looks through casts, and the likes of __float_as_int.
const Expr *sameBits(const Expr *Value) {
  for (;;) {
    Value = Value->IgnoreParenCasts();
    const auto *Call = dyn_cast<CallExpr>(Value);
    if (!Call || Call->getNumArgs() != 1 || !Call->getDirectCallee() ||
        !plainName(*Call->getDirectCallee()).contains("_as_"))
      return Value;
    Value = Call->getArg(0);
  }
}

/// Whether the loop sets Variable to anything but a copy of a variable or of
/// Swap's result.
bool isComputed(const VarDecl &Variable, const CallExpr &Swap,
                const LoopParts &Loop) {
  const auto IsCopy = [&](const Expr *Value) {
    return sameBits(Value) == &Swap ||
           variableNamedBy(*sameBits(Value)) != nullptr;
  };
  return anyStmt(Loop.Body, [&](const Stmt &Part) {
    if (const auto *Declared = dyn_cast<DeclStmt>(&Part))
      return llvm::is_contained(Declared->decls(), &Variable) &&
             Variable.hasInit() && !IsCopy(Variable.getInit());
    const auto *Set = dyn_cast<BinaryOperator>(&Part);
    return Set != nullptr && Set->isAssignmentOp() &&
           variableNamedBy(*Set->getLHS()) == &Variable &&
           (Set->isCompoundAssignmentOp() || !IsCopy(Set->getRHS()));
  });
}

} // namespace

bool takesTicket(const CallExpr &Call, const FunctionDecl &Function) {
  if (!asCallOf(Call, "atomicAdd") && !asCallOf(Call, "atomicInc"))
    return false;
  const ASTContext &Context = Function.getASTContext();
  bool GivesBack = false;
  bool OnlyCompared = false;
  forEachStmt(Function, [&](const Stmt &Part) {
    const CallExpr *Add = asCallOf(Part, "atomicAdd");
    const auto *Amount =
        Add ? dyn_cast<UnaryOperator>(Add->getArg(1)->IgnoreParenCasts())
            : nullptr;
    GivesBack |= asCallOf(Part, "atomicSub") != nullptr ||
                 asCallOf(Part, "atomicDec") != nullptr ||
                 (Amount != nullptr && Amount->getOpcode() == UO_Minus);
    if (const auto *Test = dyn_cast<BinaryOperator>(&Part);
        Test && Test->isComparisonOp())
      OnlyCompared |= Test->getLHS()->IgnoreParenCasts() == &Call ||
                      Test->getRHS()->IgnoreParenCasts() == &Call;
  });
  // Adding and taking back is a semaphore.
  if (GivesBack)
    return false;
  if (const std::optional<bool> Positive = isPositive(Call.getArg(1), Context))
    return *Positive;
  // An amount such as a chunk's size; but adding zero is only a read.
  return !OnlyCompared && !anyStmt(Call.getArg(1), [&](const Stmt &Part) {
    const VarDecl *Variable = variableNamedBy(Part);
    return Variable != nullptr && Variable->hasLocalStorage() &&
           Variable->getType()->isArithmeticType() &&
           (isModified(*Variable, Function) ||
            (Variable->hasInit() &&
             !isPositive(Variable->getInit(), Context).value_or(true)));
  });
}

bool isRetry(const Stmt &Part, const LoopParts &Loop) {
  const CallExpr *Swap = asCallOf(Part, "atomicCAS");
  if (!Swap || Swap->getNumArgs() != 3)
    return false;
  const VarDecl *Compared = variableNamedBy(*sameBits(Swap->getArg(1)));
  // Swapping a value for itself is only a read.
  if (!Compared || isComputed(*Compared, *Swap, Loop) ||
      Compared == variableNamedBy(*sameBits(Swap->getArg(2))))
    return false;

  const auto IsSwap = [&](const Stmt &Each) { return &Each == Swap; };
  const Influence Returned(Loop, IsSwap, false);
  const auto Joins = [&](const Stmt *Test, BinaryOperatorKind Operator) {
    return anyStmt(Test, [&](const Stmt &Each) {
      const auto *Logic = dyn_cast<BinaryOperator>(&Each);
      return Logic != nullptr && Logic->getOpcode() == Operator &&
             Returned.reaches(Logic);
    });
  };
  // Success must be enough to leave the loop.
  const bool WantsMore = Joins(Loop.Condition, BO_LOr) ||
                         anyStmt(Loop.Body, [&](const Stmt &Each) {
                           const auto *If = dyn_cast<IfStmt>(&Each);
                           return If != nullptr &&
                                  !Returned.reaches(Loop.Condition) &&
                                  Joins(If->getCond(), BO_LAnd);
                         });
  return Returned.reaches(Swap->getArg(1)) && !WantsMore;
}

} // namespace interruptify
