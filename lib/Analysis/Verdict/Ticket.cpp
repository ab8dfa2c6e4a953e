#include "Ticket.h"

#include "Influence.h"

#include "clang/AST/Attr.h"
#include "llvm/ADT/Sequence.h"

using namespace clang;

namespace interruptify {
namespace {

/// None unless Value is a constant. Unsigned numbers wrap, and reals give 0.
std::optional<int> signOf(const Expr *Value, const ASTContext &Context) {
  Value = Value->IgnoreParenImpCasts();
  Expr::EvalResult Constant;
  if (Value->isValueDependent() || !Value->EvaluateAsRValue(Constant, Context))
    return std::nullopt;
  if (!Constant.Val.isInt() || Constant.Val.getInt().isZero())
    return 0;
  const llvm::APInt &Bits = Constant.Val.getInt();
  return Bits.getBitWidth() > 1 && Bits.isNegative() ? -1 : 1;
}

/// Whether Amount is one such as a chunk's size. Adding zero is only a read.
bool isStep(const Expr *Amount, const Frame &Context) {
  const FunctionDecl &Function = *Context.Function;
  if (const std::optional<int> Sign = signOf(Amount, Function.getASTContext()))
    return *Sign != 0;
  return !anyStmt(Amount, [&](const Stmt &Part) {
    const VarDecl *Variable = variableNamedBy(Part);
    if (!Variable || !Variable->hasLocalStorage() ||
        !Variable->getType().getNonReferenceType()->isArithmeticType())
      return false;
    if (const auto *Parameter = dyn_cast<ParmVarDecl>(Variable))
      return isModified(*Variable, Function) ||
             !(cast<Decl>(Parameter->getDeclContext())
                   ->hasAttr<CUDAGlobalAttr>() ||
               hasBit(Context.Steps, *Parameter, Function));
    return isModified(*Variable, Function) ||
           (Variable->hasInit() &&
            signOf(Variable->getInit(), Function.getASTContext()) == 0);
  });
}

/// Not a constant, nor a name that could stand for one.
bool isComputedReal(const Expr *Amount, const Frame &Context) {
  const FunctionDecl &Function = *Context.Function;
  if (!Amount->getType()->isRealFloatingType() ||
      signOf(Amount, Function.getASTContext()))
    return false;
  const Expr *Inner = Amount->IgnoreParenCasts();
  if (const auto *Negated = dyn_cast<UnaryOperator>(Inner);
      Negated && Negated->getOpcode() == UO_Minus)
    return isComputedReal(Negated->getSubExpr(), Context);
  const VarDecl *Variable = variableNamedBy(*Inner);
  if (!Variable)
    return true;
  if (const auto *Parameter = dyn_cast<ParmVarDecl>(Variable))
    return hasBit(Context.Steps, *Parameter, Function);
  bool Computed = false;
  forEachWrite(
      Function.getBody(), [&](const VarDecl &Target, const Expr *Value) {
        Computed |= &Target == Variable &&
                    (!Value || (!variableNamedBy(*Value->IgnoreParenCasts()) &&
                                !signOf(Value, Function.getASTContext())));
      });
  return Computed;
}

} // namespace

bool accumulates(const AtomicAccess &Access, const Frame &Context) {
  return Access.Does == AtomicAccess::Add && !Access.Operands.empty() &&
         isComputedReal(Access.Operands[0], Context);
}

int directionOf(const AtomicAccess &Access, const ASTContext &Context) {
  if (Access.Does != AtomicAccess::Add && Access.Does != AtomicAccess::Subtract)
    return 0;
  const int Direction = Access.Does == AtomicAccess::Add ? 1 : -1;
  if (Access.Operands.empty() || Access.Wraps)
    return Direction;
  const auto *Negated =
      dyn_cast<UnaryOperator>(Access.Operands[0]->IgnoreParenCasts());
  return Direction *
         signOf(Access.Operands[0], Context)
             .value_or(Negated && Negated->getOpcode() == UO_Minus ? -1 : 1);
}

bool takesTicket(const Stmt &Call, const AtomicAccess &Access,
                 const Frame &Context) {
  const ASTContext &Tree = Context.Function->getASTContext();
  if (directionOf(Access, Tree) == 0)
    return false;
  if (Access.Operands.empty())
    return true;
  bool OnlyCompared = false;
  forEachStmt(*Context.Function, [&](const Stmt &Part) {
    if (const auto *Test = dyn_cast<BinaryOperator>(&Part);
        Test && Test->isComparisonOp())
      OnlyCompared |= Test->getLHS()->IgnoreParenCasts() == &Call ||
                      Test->getRHS()->IgnoreParenCasts() == &Call;
  });
  return isStep(Access.Operands[0], Context) &&
         (!OnlyCompared || signOf(Access.Operands[0], Tree).has_value());
}

bool onlyAppends(const FunctionDecl &Function) {
  if (!Function.getReturnType()->isVoidType() || isa<CXXMethodDecl>(Function))
    return false;
  const VarDecl *Slot = nullptr;
  Place Counter;
  bool Holds = true;
  const auto IsInSlot = [&](const Expr *Target) {
    const Root Memory = rootOfObject(*Target);
    return Memory.Indirect
               ? anyStmt(Target,
                         [&](const Stmt &Part) {
                           return variableNamedBy(Part) == Slot;
                         })
               : Memory.Variable && Memory.Variable->hasLocalStorage() &&
                     !isShared(*Memory.Variable);
  };
  forEachStmt(Function, [&](const Stmt &Part) {
    const std::optional<AtomicAccess> Access = asAtomic(Part);
    const auto *Set = dyn_cast<BinaryOperator>(&Part);
    const auto *Step = dyn_cast<UnaryOperator>(&Part);
    const auto *Operator = dyn_cast<CXXOperatorCallExpr>(&Part);
    if (!Slot) {
      const auto *Declaration = dyn_cast<DeclStmt>(&Part);
      const auto *Variable =
          Declaration && Declaration->isSingleDecl()
              ? dyn_cast<VarDecl>(Declaration->getSingleDecl())
              : nullptr;
      Holds &= !Access && !asLoop(Part);
      if (const auto Draw =
              Variable && Variable->hasInit()
                  ? asAtomic(*Variable->getInit()->IgnoreParenCasts())
                  : std::nullopt) {
        Slot = Variable;
        Counter = Draw->Memory;
      }
    } else if (Access) {
      Holds &= isSamePlace(Access->Memory, Counter, Function.getASTContext());
    } else if (Set && Set->isAssignmentOp()) {
      Holds &= IsInSlot(Set->getLHS());
    } else if (Step && Step->isIncrementDecrementOp()) {
      Holds &= IsInSlot(Step->getSubExpr());
    } else if (Operator && Operator->getOperator() == OO_Equal) {
      Holds &= IsInSlot(Operator->getArg(0));
    } else if (isa<CallExpr>(Part)) {
      Holds &= calleeOf(Part) && isInSystemHeader(*calleeOf(Part)) &&
               llvm::none_of(argumentsOf(Part), mayBeWrittenThrough);
    } else {
      Holds &= !isa<GotoStmt, AsmStmt>(Part);
    }
  });
  return Slot != nullptr && Holds;
}

uint64_t stepArguments(const Stmt &Site, const FunctionDecl &Callee,
                       const Frame &Caller) {
  // Other functions would only get more frames.
  if (!anyStmt(Callee.getBody(),
               [](const Stmt &Part) { return asAtomic(Part).has_value(); }))
    return 0;
  uint64_t Bits = 0;
  for (const auto [Index, Argument] :
       llvm::zip(llvm::seq(Frame::ThisBit), argumentsOf(Site)))
    if (isComputedReal(Argument, Caller) ||
        (Argument->getType()->isIntegerType() && isStep(Argument, Caller) &&
         signOf(Argument, Callee.getASTContext()) != -1 &&
         !isa<UnaryOperator>(Argument->IgnoreParenCasts())))
      Bits |= uint64_t{1} << Index;
  return Bits;
}

} // namespace interruptify
