#include "Access.h"

#include "clang/AST/Attr.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr Root Untraceable{nullptr, true};

} // namespace

const Expr *loadedBy(const Stmt &Part) {
  const auto *Cast = dyn_cast<ImplicitCastExpr>(&Part);
  return Cast && Cast->getCastKind() == CK_LValueToRValue ? Cast->getSubExpr()
                                                          : nullptr;
}

const VarDecl *variableNamedBy(const Stmt &Part) {
  const auto *Name = dyn_cast<DeclRefExpr>(&Part);
  if (!Name)
    return nullptr;
  const auto *Binding = dyn_cast<BindingDecl>(Name->getDecl());
  return dyn_cast_or_null<VarDecl>(Binding ? Binding->getDecomposedDecl()
                                           : Name->getDecl());
}

bool isModified(const VarDecl &Variable, const FunctionDecl &Function) {
  unsigned Mentions = 0;
  unsigned Reads = 0;
  forEachStmt(Function, [&](const Stmt &Part) {
    Mentions += variableNamedBy(Part) == &Variable ? 1 : 0;
    if (const Expr *Loaded = loadedBy(Part))
      Reads += variableNamedBy(*Loaded->IgnoreParens()) == &Variable ? 1 : 0;
  });
  return Mentions != Reads;
}

Root rootOfObject(const Expr &Object) {
  const Expr *Inner = Object.IgnoreParenCasts();
  if (const VarDecl *Variable = variableNamedBy(*Inner))
    return {Variable, Variable->getType()->isReferenceType()};
  if (const auto *Member = dyn_cast<MemberExpr>(Inner)) {
    Root Result = Member->isArrow() ? rootOfPointer(*Member->getBase())
                                    : rootOfObject(*Member->getBase());
    Result.Indirect |= Member->getMemberDecl()->getType()->isReferenceType();
    return Result;
  }
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Inner))
    return rootOfPointer(*Element->getBase());
  if (const auto *Unary = dyn_cast<UnaryOperator>(Inner))
    return Unary->getOpcode() == UO_Deref ? rootOfPointer(*Unary->getSubExpr())
                                          : rootOfObject(*Unary->getSubExpr());
  return Untraceable;
}

Root rootOfPointer(const Expr &Pointer) {
  const Expr *Inner = Pointer.IgnoreParenCasts();
  if (const auto *Unary = dyn_cast<UnaryOperator>(Inner);
      Unary && Unary->getOpcode() == UO_AddrOf)
    return rootOfObject(*Unary->getSubExpr());
  if (const auto *Sum = dyn_cast<BinaryOperator>(Inner);
      Sum && Sum->isAdditiveOp())
    return rootOfPointer(Sum->getLHS()->getType()->isPointerType()
                             ? *Sum->getLHS()
                             : *Sum->getRHS());
  Root Result = rootOfObject(*Inner);
  // A pointer that was loaded from memory may point anywhere.
  if (Result.Indirect && !Inner->getType()->isArrayType() &&
      !isa<DeclRefExpr>(Inner))
    return Untraceable;
  Result.Indirect |= !Inner->getType()->isArrayType();
  return Result;
}

bool isPrivateToBlock(const Root &Memory, const FunctionDecl &Function) {
  Root Next = Memory;
  // Follows local pointers and references to what they were set to.
  for (unsigned Hops = 0; Next.Variable && Hops < 8; ++Hops) {
    const VarDecl &Variable = *Next.Variable;
    if (!Next.Indirect)
      return Variable.hasLocalStorage() || Variable.hasAttr<CUDASharedAttr>() ||
             Variable.hasAttr<CUDAConstantAttr>() || Variable.isConstexpr();
    if (!Variable.isLocalVarDecl() || !Variable.getInit())
      return false;
    const QualType Type = Variable.getType();
    if (Type->isReferenceType() && !Type->getPointeeType()->isPointerType())
      Next = rootOfObject(*Variable.getInit());
    else if (Type->isPointerType() && !isModified(Variable, Function))
      Next = rootOfPointer(*Variable.getInit());
    else
      return false;
  }
  return false;
}

} // namespace interruptify
