#include "Trips.h"

#include "clang/AST/ASTContext.h"

using namespace clang;

namespace interruptify {
namespace {

bool names(const Expr *Value, const VarDecl *Variable) {
  return variableNamedBy(*Value->IgnoreParenImpCasts()) == Variable;
}

/// Sets the step, if Statement moves the index towards the bound.
bool steps(const Stmt *Statement, bool Rises, Counting &Loop) {
  if (const auto *Unary = dyn_cast_or_null<UnaryOperator>(Statement))
    return (Rises ? Unary->isIncrementOp() : Unary->isDecrementOp()) &&
           names(Unary->getSubExpr(), Loop.Index);
  const auto *Set = dyn_cast_or_null<BinaryOperator>(Statement);
  if (Set && Set->isCommaOp())
    return steps(Set->getLHS(), Rises, Loop) ||
           steps(Set->getRHS(), Rises, Loop);
  if (!Set || !Set->isAssignmentOp() || !names(Set->getLHS(), Loop.Index))
    return false;
  BinaryOperatorKind Kind = BO_Assign;
  if (Set->isCompoundAssignmentOp()) {
    Kind = BinaryOperator::getOpForCompoundAssignment(Set->getOpcode());
  } else {
    Set = dyn_cast<BinaryOperator>(Set->getRHS()->IgnoreParenImpCasts());
    if (!Set || !names(Set->getLHS(), Loop.Index))
      return false;
    Kind = Set->getOpcode();
  }
  Loop.Step = Set->getRHS();
  Loop.Scales = Rises ? Kind == BO_Mul || Kind == BO_Shl
                      : Kind == BO_Div || Kind == BO_Shr;
  return Loop.Scales || Kind == (Rises ? BO_Add : BO_Sub);
}

/// With a block's size taken at its limit.
std::optional<int64_t> valueOf(const Expr *Value, const ASTContext &Context,
                               const Constants &Known) {
  if (const auto Found = Known.find(
          Value ? variableNamedBy(*Value->IgnoreParenImpCasts()) : nullptr);
      Found != Known.end())
    return Found->second;
  if (Expr::EvalResult Result; Value && Value->EvaluateAsInt(Result, Context))
    return Result.Val.getInt().tryExtValue().value_or(INT64_MAX);
  if (Value && isa<PseudoObjectExpr>(Value->IgnoreParenImpCasts()) &&
      anyStmt(Value, [](const Stmt &Part) {
        const auto *Getter = dyn_cast_or_null<CXXMethodDecl>(calleeOf(Part));
        return Getter != nullptr &&
               plainName(*Getter->getParent()) == "__cuda_builtin_blockDim_t";
      }))
    return 1024;
  return std::nullopt;
}

bool isNegation(const Stmt &Part) {
  const auto *Unary = dyn_cast<UnaryOperator>(&Part);
  return Unary != nullptr && Unary->getOpcode() == UO_Minus;
}

const Expr *startOf(const Stmt &Loop, const VarDecl &Index) {
  const auto *For = dyn_cast<ForStmt>(&Loop);
  const Expr *Start = nullptr;
  forEachWrite(For ? For->getInit() : nullptr,
               [&](const VarDecl &Variable, const Expr *Value) {
                 Start = &Variable == &Index ? Value : Start;
               });
  return Start;
}

} // namespace

std::optional<Counting> countingOf(const Stmt &Loop) {
  const std::optional<LoopParts> Whole = asLoop(Loop);
  if (!Whole || !Whole->Condition)
    return std::nullopt;
  const auto *Condition = cast<Expr>(Whole->Condition);
  Counting Result{nullptr, dyn_cast<BinaryOperator>(Condition), nullptr, false};
  if (Result.Test && !Result.Test->isComparisonOp())
    return std::nullopt;
  Result.Index =
      variableNamedBy(*(Result.Test ? Result.Test->getLHS() : Condition)
                           ->IgnoreParenImpCasts());
  if (!Result.Index || !Result.Index->getType()->isIntegerType())
    return std::nullopt;
  const BinaryOperatorKind Kind =
      Result.Test ? Result.Test->getOpcode() : BO_NE;
  SmallVector<const Stmt *> Candidates{Whole->Increment};
  if (const auto *Block = dyn_cast<CompoundStmt>(Whole->Body))
    llvm::append_range(Candidates, Block->body());
  else
    Candidates.push_back(Whole->Body);
  unsigned Writes = 0;
  for (const Stmt *Each : Candidates)
    forEachWrite(Each, [&](const VarDecl &Variable, const Expr *) {
      Writes += &Variable == Result.Index ? 1 : 0;
    });
  if (Writes != 1)
    return std::nullopt;
  for (const Stmt *Each : Candidates) {
    for (const bool Rises : {true, false})
      if (Counting Tried = Result;
          (Kind == BO_NE || Rises == (Kind == BO_LT || Kind == BO_LE)) &&
          steps(Each, Rises, Tried)) {
        Tried.Rises = Rises;
        Tried.Stepper = Each;
        return Tried;
      }
    if (anyStmt(Each, llvm::IsaPred<ContinueStmt, GotoStmt>))
      break;
  }
  return std::nullopt;
}

Constants constantsAt(const Stmt &Call, const FunctionDecl &Callee,
                      const Constants &Known) {
  Constants Found;
  for (const auto [Argument, Parameter] :
       llvm::zip(argumentsOf(Call), Callee.parameters()))
    // A negative bound often stands for none.
    if (const std::optional<int64_t> Value =
            valueOf(Argument, Callee.getASTContext(), Known);
        Value && *Value >= 0 && !isModified(*Parameter, Callee))
      Found[Parameter] = *Value;
  return Found;
}

std::optional<uint64_t> tripsOf(const Stmt &Loop, const ASTContext &Context,
                                const Constants &Known) {
  if (const auto *Each = dyn_cast<CXXForRangeStmt>(&Loop)) {
    const ConstantArrayType *Array =
        Context.getAsConstantArrayType(Each->getRangeInit()->getType());
    return Array ? std::optional(Array->getZExtSize()) : std::nullopt;
  }
  const std::optional<LoopParts> Whole = asLoop(Loop);
  if (Whole &&
      valueOf(cast_or_null<Expr>(Whole->Condition), Context, Known) == 0)
    return 1;
  const std::optional<Counting> Count = countingOf(Loop);
  if (!Count)
    return std::nullopt;
  // It would overflow.
  if (Count->Scales)
    return 32;
  const Expr *Start = startOf(Loop, *Count->Index);
  std::optional<int64_t> From = valueOf(Start, Context, Known);
  const std::optional<int64_t> To =
      Count->Test ? valueOf(Count->Test->getRHS(), Context, Known) : 0;
  // It starts at a thread's number, most likely.
  if (!From && Count->Rises && To > 0 && !anyStmt(Start, isNegation))
    From = 0;
  if (!From || !To)
    return std::nullopt;
  Expr::EvalResult Step;
  const uint64_t Stride =
      Count->Step && Count->Step->EvaluateAsInt(Step, Context)
          ? std::max<uint64_t>(Step.Val.getInt().getLimitedValue(), 1)
          : 1;
  const uint64_t Distance = static_cast<uint64_t>(std::max(*From, *To)) -
                            static_cast<uint64_t>(std::min(*From, *To));
  return std::max<uint64_t>(llvm::divideCeil(Distance, Stride), 1);
}

std::optional<uint64_t> CostFinder::of(const Stmt *Code) {
  constexpr uint64_t Slow = 24;
  uint64_t Sum = 0;
  SmallVector<std::pair<const Stmt *, uint64_t>> Pending;
  if (Code)
    Pending.emplace_back(Code, 1);
  while (!Pending.empty()) {
    auto [Part, Times] = Pending.pop_back_val();
    std::optional<uint64_t> Own = 0;
    if (asLoop(*Part)) {
      const std::optional<uint64_t> Trips = tripsOf(*Part, Context, Given);
      Own = Trips ? Own : std::nullopt;
      Times = llvm::SaturatingMultiply(Times, Trips.value_or(0));
    } else if (const FunctionDecl *Callee = calleeOf(*Part)) {
      if (!Callee->hasBody(Callee)) {
        Own = Callee->isTrivial() || Callee->param_empty() ? 1 : Slow;
      } else if (const auto [Entry, IsNew] = Known.try_emplace(Callee); IsNew) {
        Own = of(Callee->getBody());
        Known[Callee] = Own;
      } else {
        Own = Entry->second;
      }
    } else if (isa<CallExpr, GotoStmt>(Part)) {
      Own.reset();
    } else if (const auto *Binary = dyn_cast<BinaryOperator>(Part)) {
      Own = Binary->getOpcode() == BO_Assign ? 0
            : Binary->isMultiplicativeOp() && Binary->getOpcode() != BO_Mul
                ? Slow
                : 1;
    } else if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Part)) {
      Own = rootOfObject(*Element).Indirect ? Slow : 1;
    } else if (isa<UnaryOperator, AsmStmt, ConditionalOperator>(Part)) {
      Own = 1;
    }
    if (!Own)
      return std::nullopt;
    Sum = llvm::SaturatingMultiplyAdd(*Own, Times, Sum);
    for (const Stmt *Inner : partsOf(*Part))
      Pending.emplace_back(Inner, Times);
  }
  return Sum;
}

bool CostFinder::isShort(const Stmt &Loop) {
  constexpr uint64_t FewTrips = 32;
  constexpr uint64_t SomeTrips = 1024;
  const uint64_t Trips = tripsOf(Loop, Context, Given).value_or(UINT64_MAX);
  return Trips <= FewTrips ||
         (Trips <= SomeTrips && of(&Loop).value_or(UINT64_MAX) <= LittleWork);
}

} // namespace interruptify
