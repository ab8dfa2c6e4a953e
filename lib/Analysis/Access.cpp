#include "Access.h"

#include "clang/AST/Attr.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr Root Untraceable{nullptr, true};

/// Whether a local pointer can come to point somewhere else than at first.
bool isReseated(const VarDecl &Pointer, const FunctionDecl &Function) {
  unsigned Mentions = 0;
  unsigned Reads = 0;
  const auto IsPointer = [&](const Stmt *Part) {
    const auto *Name = dyn_cast<DeclRefExpr>(Part);
    return Name != nullptr && Name->getDecl() == &Pointer;
  };
  forEachStmt(Function, [&](const Stmt &Part) {
    Mentions += IsPointer(&Part) ? 1 : 0;
    if (const auto *Cast = dyn_cast<ImplicitCastExpr>(&Part);
        Cast && Cast->getCastKind() == CK_LValueToRValue)
      Reads += IsPointer(Cast->getSubExpr()->IgnoreParens()) ? 1 : 0;
  });
  return Mentions != Reads;
}

} // namespace

Root rootOfObject(const Expr &Object) {
  const Expr *Inner = Object.IgnoreParenCasts();
  if (const auto *Name = dyn_cast<DeclRefExpr>(Inner)) {
    const auto *Variable = dyn_cast<VarDecl>(Name->getDecl());
    return {Variable, !Variable || Variable->getType()->isReferenceType()};
  }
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
    else if (Type->isPointerType() && !isReseated(Variable, Function))
      Next = rootOfPointer(*Variable.getInit());
    else
      return false;
  }
  return false;
}

} // namespace interruptify
