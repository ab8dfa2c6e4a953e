#include "Initialisers.h"

using namespace clang;

namespace interruptify {
namespace {

const InitListExpr *asWritten(const Expr *Value) {
  const auto *List = dyn_cast<InitListExpr>(Value->IgnoreImplicit());
  return List && List->getSyntacticForm() ? List->getSyntacticForm() : List;
}

/// An array cannot be the value of a conditional, but its elements can.
bool bypassElements(const InitListExpr &List, const KernelText &Text,
                    std::vector<Span> &Into) {
  SourceLocation Last = List.getLBraceLoc();
  for (const Expr *Element : List.inits()) {
    const InitListExpr *Inner = asWritten(Element);
    const Gap Begin = Text.between(Last, Element->getBeginLoc());
    const Gap End =
        Text.before(Element->getEndLoc(), {tok::comma, tok::r_brace});
    if (!Begin || !End || isa<DesignatedInitExpr>(Element) ||
        (Inner && !bypassElements(*Inner, Text, Into)))
      return false;
    // A literal that narrows must stay a constant.
    if (!Inner && anyStmt(Element, [](const Stmt &Part) {
          const VarDecl *Named = variableNamedBy(Part);
          return isa<CallExpr>(Part) ||
                 (Named && (Named->getType()->isDependentType() ||
                            !Named->isUsableInConstantExpressions(
                                Named->getASTContext())));
        }))
      Into.push_back({Span::Value, *Begin, *End});
    Last =
        Text.tokenAfter(Element->getEndLoc()).value_or(Token()).getLocation();
  }
  return true;
}

/// Whether the elements are only stored, with no constructor that could go
/// wrong on zeros.
bool isPlainList(const VarDecl &Array) {
  const ASTContext &Context = Array.getASTContext();
  const QualType Element = Context.getBaseElementType(Array.getType());
  const CXXRecordDecl *Class = Element->getAsCXXRecordDecl();
  return Element.isTrivialType(Context) && (!Class || Class->isAggregate());
}

/// Whether its value needs no conversion that is written as code.
bool isCopy(const VarDecl &Variable) {
  const QualType Given =
      Variable.getInit()->IgnoreUnlessSpelledInSource()->getType();
  return (Variable.getType()->isScalarType() && Given->isScalarType()) ||
         ASTContext::hasSameUnqualifiedType(Variable.getType(), Given);
}

bool isScalar(const VarDecl &Variable) {
  return Variable.getType()->isScalarType();
}

bool bindsDirectly(const VarDecl &Reference) {
  const Expr *Value = Reference.getInit()->IgnoreImpCasts();
  return isAlias(Reference) && Reference.getType()->isLValueReferenceType() &&
         Value->isLValue() &&
         ASTContext::hasSameUnqualifiedType(
             Value->getType(), Reference.getType().getNonReferenceType());
}

} // namespace

bool canBeBlank(QualType Type) {
  const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
  if (!Class)
    return Type->isScalarType();
  // __half2 and its kin have constructors that only copy.
  if (isInSystemHeader(*Class) && plainName(*Class).starts_with("__"))
    return !holdsPointer(Type);
  return Class->hasDefinition() && Class->hasTrivialCopyConstructor() &&
         !Class->hasNonTrivialCopyConstructor() &&
         !Class->hasNonTrivialMoveConstructor() && !Class->isLambda();
}

bool keepsTemporary(const VarDecl &Variable) {
  int Count =
      Variable.getType()->isReferenceType() && !isAlias(Variable) ? -1 : 0;
  forEachStmt(Variable.getInit(), [&](const Stmt &Part) {
    const auto *Temporary = dyn_cast<MaterializeTemporaryExpr>(&Part);
    Count += (Temporary && Temporary->getExtendingDecl()) ||
             isa<CompoundLiteralExpr>(Part);
  });
  return Count > 0;
}

std::optional<std::vector<Span>>
bypassInitialiser(const VarDecl &Written, ArrayRef<const VarDecl *> Each,
                  bool IsInFor, const KernelText &Text, Toolbox &Tools) {
  const auto All = [&](auto Test) {
    return llvm::all_of(Each, [&](const VarDecl *Same) { return Test(*Same); });
  };
  std::vector<Span> Spans;
  const InitListExpr *List =
      Written.getInit() ? asWritten(Written.getInit()) : nullptr;
  if (Written.getType()->isArrayType() || (IsInFor && List)) {
    if (List && All(isPlainList) && bypassElements(*List, Text, Spans))
      return Spans;
    return std::nullopt;
  }

  const SourceLocation Name = Written.getLocation();
  const std::optional<Token> Next = Text.tokenAfter(Name);
  const bool Binds = All(bindsDirectly);
  if (!Next || isa<DecompositionDecl>(Written) ||
      !(Binds || All([&](const VarDecl &Same) {
          return !isAlias(Same) && !Tools.Uses.pointsAtItself(Same) &&
                 canBeBlank(Same.getType().getNonReferenceType());
        })))
    return std::nullopt;
  const bool IsReference = Each.front()->getType()->isReferenceType();
  const bool IsDeduced =
      Written.getType()->getContainedDeducedType() != nullptr;

  Gap Begin;
  Gap End;
  Span::Role Form = Span::Construction;
  if (Next->is(tok::equal) && Written.getInit()) {
    const std::optional<Token> First = Text.tokenAfter(Next->getLocation());
    const bool IsList = First && First->is(tok::l_brace);
    if (IsList && (IsDeduced || IsReference))
      return std::nullopt;
    Form = Binds    ? Span::Binding
           : IsList ? Span::List
           : IsDeduced || (All(isCopy) && (IsInFor || All(isScalar)))
               ? Span::Value
               : Span::Conversion;
    Begin = Text.between(Next->getLocation(), Written.getInit()->getBeginLoc());
    End = Text.before(Written.getInit()->getEndLoc(), {tok::comma, tok::semi});
  } else if (IsInFor && Next->is(tok::l_paren) && All(isScalar) &&
             All(isCopy)) {
    // A template keeps the parentheses.
    const auto *Round = dyn_cast<ParenListExpr>(Written.getInit());
    const Expr *Value = Round ? Round->getExpr(0) : Written.getInit();
    Form = Span::Value;
    Begin = Text.between(Next->getLocation(), Value->getBeginLoc());
    End = Text.before(Value->getEndLoc(), tok::r_paren);
  } else if (!IsDeduced && !IsReference) {
    Form = Next->isOneOf(tok::comma, tok::semi) ? Span::Default : Form;
    Begin = End =
        Text.before(Name, {tok::l_paren, tok::l_brace, tok::comma, tok::semi});
  }
  if (!Begin || !End ||
      (IsInFor && Form != Span::Value && Form != Span::Binding))
    return std::nullopt;
  Spans.push_back({Form, *Begin, *End, 0, Written.getNameAsString()});
  return Spans;
}

} // namespace interruptify
