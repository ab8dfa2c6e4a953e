#include "Ticket.h"

using namespace clang;

namespace interruptify {
namespace {

/// None unless Value is a constant.
std::optional<bool> isPositive(const Expr *Value, const ASTContext &Context) {
  Value = Value->IgnoreParenImpCasts();
  Expr::EvalResult Constant;
  if (Value->isValueDependent() || !Value->EvaluateAsRValue(Constant, Context))
    return std::nullopt;
  return Constant.Val.isInt() && Constant.Val.getInt().isStrictlyPositive();
}

bool lowers(const AtomicAccess &Access) {
  if (Access.Does != AtomicAccess::Add || Access.Operands.empty())
    return Access.Does == AtomicAccess::Subtract;
  const auto *Amount =
      dyn_cast<UnaryOperator>(Access.Operands[0]->IgnoreParenCasts());
  return Amount != nullptr && Amount->getOpcode() == UO_Minus;
}

} // namespace

bool takesTicket(const Stmt &Call, const AtomicAccess &Access,
                 const FunctionDecl &Function) {
  if (Access.Does != AtomicAccess::Add)
    return false;
  const ASTContext &Context = Function.getASTContext();
  bool GivesBack = false;
  bool OnlyCompared = false;
  forEachStmt(Function, [&](const Stmt &Part) {
    const std::optional<AtomicAccess> Other = asAtomic(Part);
    GivesBack |= Other && lowers(*Other);
    if (const auto *Test = dyn_cast<BinaryOperator>(&Part);
        Test && Test->isComparisonOp())
      OnlyCompared |= Test->getLHS()->IgnoreParenCasts() == &Call ||
                      Test->getRHS()->IgnoreParenCasts() == &Call;
  });
  // Adding and taking back is a semaphore.
  if (GivesBack || Access.Operands.empty())
    return !GivesBack;
  const Expr *Amount = Access.Operands[0];
  if (const std::optional<bool> Positive = isPositive(Amount, Context))
    return *Positive;
  // An amount such as a chunk's size; but adding zero is only a read.
  return !OnlyCompared && !anyStmt(Amount, [&](const Stmt &Part) {
    const VarDecl *Variable = variableNamedBy(Part);
    return Variable != nullptr && Variable->hasLocalStorage() &&
           Variable->getType()->isArithmeticType() &&
           (isModified(*Variable, Function) ||
            (Variable->hasInit() &&
             !isPositive(Variable->getInit(), Context).value_or(true)));
  });
}

} // namespace interruptify
