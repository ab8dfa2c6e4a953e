#include "CallForm.h"

#include "Initialisers.h"
#include "clang/AST/ASTLambda.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr const char *TooMuch =
    "a call that leads to its loop is part of a statement that a resumed "
    "thread cannot run again";

bool hasMutableParts(QualType Type) {
  const CXXRecordDecl *Class =
      Type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  return Class != nullptr && Class->hasMutableFields();
}

/// Judges expressions as a resumed thread would evaluate them, with its
/// caller's variables as they were at the stop.
class Repetition {
public:
  Repetition(const FunctionDecl &Function, const Scope &Variables,
             const UsesByPlace &ByStatement, Toolbox &Shared)
      : Caller(Function), Around(Variables), Uses(ByStatement), Tools(Shared) {}

  bool hasSameValue(const Expr *Value) {
    Value = Value->IgnoreParens();
    const auto *Cast = dyn_cast<CastExpr>(Value);
    const auto *Unary = dyn_cast<UnaryOperator>(Value);
    const auto *Binary = dyn_cast<BinaryOperator>(Value);
    if (isa<CXXThisExpr>(Value) || (isQuiet(Value) && !namesChanged(Value)))
      return true;
    if (Unary && Unary->getOpcode() == UO_AddrOf)
      return hasSameAddress(Unary->getSubExpr());
    if (Cast && Cast->getCastKind() == CK_ArrayToPointerDecay)
      return hasSameAddress(Cast->getSubExpr());
    if (Cast && Cast->getSubExpr()->isPRValue())
      return hasSameValue(Cast->getSubExpr());
    if (Binary && Binary->isAdditiveOp())
      return hasSameValue(Binary->getLHS()) && hasSameValue(Binary->getRHS());
    if (const auto *Lambda = dyn_cast<LambdaExpr>(Value))
      return llvm::all_of(Lambda->capture_inits(), [&](const Expr *Each) {
        return Each->isGLValue() ? hasSameAddress(Each) : hasSameValue(Each);
      });
    // A closure cannot change, unless it is mutable.
    const auto *Copy = dyn_cast<CXXConstructExpr>(Value);
    const CXXRecordDecl *Class = Value->getType()->getAsCXXRecordDecl();
    return Copy && Copy->getConstructor()->isTrivial() && Class->isLambda() &&
           Class->getLambdaCallOperator()->isConst() &&
           !Class->hasMutableFields() && Copy->getNumArgs() == 1 &&
           hasSameAddress(Copy->getArg(0), true);
  }

  /// With IsOnlyRead, a temporary will do if it is made the same again.
  bool hasSameAddress(const Expr *Object, bool IsOnlyRead = false) {
    Object = Object->IgnoreParens();
    if (const auto *Default = dyn_cast<CXXDefaultArgExpr>(Object))
      return hasSameAddress(Default->getExpr(), IsOnlyRead);
    if (const auto *Temporary = dyn_cast<MaterializeTemporaryExpr>(Object))
      return IsOnlyRead && !hasMutableParts(Object->getType()) &&
             hasSameValue(Temporary->getSubExpr());
    if (const auto *Cast = dyn_cast<CastExpr>(Object))
      return hasSameAddress(Cast->getSubExpr(), IsOnlyRead);
    if (const auto *Member = dyn_cast<MemberExpr>(Object))
      return Member->isArrow() ? hasSameValue(Member->getBase())
                               : hasSameAddress(Member->getBase(), IsOnlyRead);
    if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Object))
      return hasSameValue(Element->getBase()) &&
             hasSameValue(Element->getIdx());
    if (const auto *Unary = dyn_cast<UnaryOperator>(Object))
      return Unary->getOpcode() == UO_Deref &&
             hasSameValue(Unary->getSubExpr());
    const auto *Call = dyn_cast<CallExpr>(Object);
    if (Call && llvm::is_contained({Builtin::BIforward, Builtin::BImove},
                                   Call->getBuiltinCallee()))
      return hasSameAddress(Call->getArg(0), IsOnlyRead);
    return isa<DeclRefExpr>(Object);
  }

  /// Whether an overloaded assignment evaluates its left side last.
  bool assignsRightToLeft() const { return Caller.getLangOpts().CPlusPlus17; }

  /// Whether Part, which may load from anywhere, changes nothing.
  bool onlyReads(const Stmt *Part) {
    const auto *Unary = dyn_cast<UnaryOperator>(Part);
    const auto *Binary = dyn_cast<BinaryOperator>(Part);
    return isQuiet(Part) ||
           ((isa<ParenExpr, ImplicitCastExpr, MemberExpr, ArraySubscriptExpr>(
                 Part) ||
             (Unary && !Unary->isIncrementDecrementOp()) ||
             (Binary && !Binary->isAssignmentOp())) &&
            llvm::all_of(partsOf(*Part),
                         [&](const Stmt *Each) { return onlyReads(Each); }));
  }

private:
  /// Pure code may still write the variables that it names.
  bool isQuiet(const Stmt *Part) {
    return Tools.Purity.isPure(Part, Caller) &&
           !anyStmt(Part, [&](const Stmt &Inner) {
             const auto *Unary = dyn_cast<UnaryOperator>(&Inner);
             const auto *Binary = dyn_cast<BinaryOperator>(&Inner);
             return (Unary && Unary->isIncrementDecrementOp()) ||
                    (Binary && Binary->isAssignmentOp()) ||
                    (calleeOf(Inner) &&
                     llvm::any_of(Tools.Uses.in(&Inner, Caller),
                                  [](const auto &Entry) {
                                    return !Entry.second.Writes.empty();
                                  }));
           });
  }

  bool namesChanged(const Stmt *Part) const {
    return anyStmt(Part, [&](const Stmt &Inner) {
      const VarDecl *Variable = variableNamedBy(Inner);
      return Variable && llvm::any_of(Around.locals(), [&](const Local &Each) {
               return llvm::is_contained(Each.Each, Variable) &&
                      !changesTo(Each, Uses).empty();
             });
    });
  }

  const FunctionDecl &Caller;
  const Scope &Around;
  const UsesByPlace &Uses;
  Toolbox &Tools;
};

/// Returns the nodes from the call with that range up to Whole, or none.
SmallVector<const Stmt *> pathTo(SourceRange Range, const Stmt &Whole) {
  if (isa<CallExpr>(Whole) && Whole.getSourceRange() == Range &&
      calleeOf(Whole) && !isa<CXXConversionDecl>(calleeOf(Whole)))
    return {&Whole};
  for (const Stmt *Part : partsOf(Whole))
    if (SmallVector<const Stmt *> Path = pathTo(Range, *Part); !Path.empty()) {
      Path.push_back(&Whole);
      return Path;
    }
  return {};
}

bool isInvisible(const Stmt *Part) {
  const auto *Copy = dyn_cast<CXXConstructExpr>(Part);
  return isa<ImplicitCastExpr, FullExpr, MaterializeTemporaryExpr>(Part) ||
         (Copy && Copy->isElidable());
}

/// Whether Outer always evaluates Inner, and does nothing before that which
/// matters.
bool leadsOnlyTo(const Stmt &Outer, const Stmt *Inner, Repetition &Again) {
  const auto *Binary = dyn_cast<BinaryOperator>(&Outer);
  const auto *Operator = dyn_cast<CXXOperatorCallExpr>(&Outer);
  if (Binary && Binary->isAssignmentOp() && Binary->getRHS() == Inner)
    return Again.onlyReads(Binary->getLHS());
  if (Operator && Operator->isAssignmentOp() && Operator->getArg(1) == Inner)
    return Again.onlyReads(Operator->getArg(0)) &&
           (Again.assignsRightToLeft() ||
            Again.hasSameAddress(Operator->getArg(0)));
  if (Binary ? Binary->isLogicalOp()
             : !isInvisible(&Outer) &&
                   !isa<ParenExpr, CastExpr, UnaryOperator, MemberExpr,
                        CallExpr, ReturnStmt>(Outer))
    return false;
  return llvm::all_of(partsOf(Outer), [&](const Stmt *Each) {
    const auto *Value = cast<Expr>(Each);
    return Each == Inner ||
           (Value->isGLValue() ? Again.hasSameAddress(Value, true)
                               : Again.hasSameValue(Value));
  });
}

class CallExaminer {
public:
  CallExaminer(const Node &Whole, const Scope &Variables,
               const KernelText &Source, Toolbox &Shared)
      : Statement(Whole), Around(Variables), Text(Source), Tools(Shared) {}

  CallForm examine() {
    std::set<std::pair<SourceLocation, SourceLocation>> Ranges;
    for (const Twin &Each : Statement.Each)
      forEachStmt(Each.Code, [&](const Stmt &Part) {
        if (Tools.Calls.targetOf(Part))
          Ranges.emplace(Part.getBeginLoc(), Part.getEndLoc());
      });
    Range = {Ranges.begin()->first, Ranges.begin()->second};
    if (Ranges.size() != 1 ||
        !isa<Expr, ReturnStmt, DeclStmt>(Statement.Written) ||
        !llvm::all_of(Statement.Each,
                      [&](const Twin &Each) { return examine(Each); }) ||
        !placeEdits())
      Result.Refusal = TooMuch;
    return std::move(Result);
  }

private:
  bool examine(const Twin &Instance) {
    const SmallVector<const Stmt *> Path = pathTo(Range, *Instance.Code);
    if (Path.empty() || anyStmt(Instance.Code, [&](const Stmt &Part) {
          return isa<CXXBindTemporaryExpr>(Part) &&
                 !Tools.Purity.endsQuietly(cast<Expr>(Part).getType());
        }))
      return false;
    const auto &Call = *cast<CallExpr>(Path.front());
    // What the rest of the statement writes, it writes after the call.
    const UsesByPlace Uses = Around.usesIn({{&Call, Instance.Kernel}});
    Repetition Again(*Instance.Kernel, Around, Uses, Tools);
    Span::Role Form = Span::Call;
    Span::Role Wrapper =
        Call.getType()->isVoidType() ? Span::NoResult : Span::Result;
    const ArrayRef<const Stmt *> Outer = ArrayRef(Path).drop_front();
    if (const auto *Declared = dyn_cast<DeclStmt>(Instance.Code)) {
      Form = Span::Declaration;
      Wrapper = Span::CallValue;
      const auto *Variable = Declared->isSingleDecl()
                                 ? dyn_cast<VarDecl>(Declared->getSingleDecl())
                                 : nullptr;
      if (!Variable || !Variable->hasLocalStorage() ||
          !canBeBlank(Variable->getType()) ||
          isa<DecompositionDecl>(Variable) ||
          !llvm::all_of(Outer.drop_back(), isInvisible))
        return false;
    } else if (!llvm::all_of(Outer, isInvisible)) {
      Form = Span::AroundCall;
      for (size_t Index = 1; Index < Path.size(); ++Index)
        if (!leadsOnlyTo(*Path[Index], Path[Index - 1], Again))
          return false;
    }
    if (Form != Span::Call && Wrapper != Span::NoResult &&
        (!Call.isPRValue() || !canBeBlank(Call.getType()) ||
         !Tools.Purity.endsQuietly(Call.getType())))
      return false;
    if (!Result.Each.empty() &&
        (Result.Is != Form ||
         (Result.Wrapper && Result.Wrapper->Is != Wrapper)))
      return false;
    Result.Is = Form;
    if (Form != Span::Call)
      Result.Wrapper = Span{Wrapper};
    Result.Each.push_back({&Call, Instance.Kernel});
    return !Tools.Calls.targetOf(Call) || examineArguments(Call, Again);
  }

  bool examineArguments(const CallExpr &Call, Repetition &Again) {
    const FunctionDecl &Target = *Tools.Calls.targetOf(Call);
    if (const Expr *Object = objectOf(Call)) {
      const bool IsOnlyRead = cast<CXXMethodDecl>(Target).isConst();
      if (Object->getType()->isPointerType()
              ? !Again.hasSameValue(Object)
              : !Again.hasSameAddress(Object, IsOnlyRead))
        return false;
    }
    if (argumentsOf(Call).size() != Target.getNumParams())
      return false;
    for (const auto [Argument, Parameter] :
         llvm::zip(argumentsOf(Call), Target.parameters())) {
      const QualType Type = Parameter->getType();
      if (Type->isReferenceType()) {
        if (!Again.hasSameAddress(Argument,
                                  Type->getPointeeType().isConstQualified()))
          return false;
      } else if (!Again.hasSameValue(Argument)) {
        Bypassed.emplace(Argument->getBeginLoc(), Argument->getEndLoc());
      }
    }
    return true;
  }

  /// A bypass copies its argument, in all instances.
  bool canBeCopied(SourceRange Written) const {
    return llvm::all_of(Result.Each, [&](const CallTwin &Each) {
      return llvm::count_if(argumentsOf(*Each.Call), [&](const Expr *Argument) {
               const Expr *Spelled = Argument->IgnoreUnlessSpelledInSource();
               return Argument->getSourceRange() == Written &&
                      Argument->isPRValue() &&
                      canBeBlank(Argument->getType()) &&
                      !isa<InitListExpr>(Spelled) &&
                      (Argument->getType()->isScalarType()
                           ? Spelled->getType()->isScalarType()
                           : ASTContext::hasSameUnqualifiedType(
                                 Argument->getType(), Spelled->getType()));
             }) == 1;
    });
  }

  bool placeEdits() {
    for (const auto &[First, Last] : Bypassed) {
      const Gap Begin = Text.before(First);
      const Gap End = Text.before(Last, {tok::comma, tok::r_paren});
      if (!Begin || !End || !canBeCopied({First, Last}))
        return false;
      Result.Bypasses.push_back({Span::Value, *Begin, *End});
    }
    llvm::sort(Result.Bypasses,
               [](const Span &A, const Span &B) { return A.Begin < B.Begin; });
    if (!Result.Wrapper)
      return true;
    const Gap Begin = Text.before(Range.getBegin());
    const Gap End = Text.behind(Range.getEnd());
    Result.Wrapper->Begin = Begin.value_or(0);
    Result.Wrapper->End = End.value_or(0);
    return Begin && End;
  }

  const Node &Statement;
  const Scope &Around;
  const KernelText &Text;
  Toolbox &Tools;
  SourceRange Range;
  std::set<std::pair<SourceLocation, SourceLocation>> Bypassed;
  CallForm Result;
};

} // namespace

CallForm formOfCall(const Node &Statement, const Scope &Around,
                    const KernelText &Text, Toolbox &Tools) {
  return CallExaminer(Statement, Around, Text, Tools).examine();
}

} // namespace interruptify
