#include "FieldUse.h"

#include "../Access.h"
#include "../Verdict/Library.h"

using namespace clang;

namespace interruptify {
namespace {

/// The operand that Part reads, writes or takes a field of, or null.
const Expr *accessedBy(const Stmt &Part) {
  const Expr *Operand = loadedBy(Part);
  if (const auto *Set = dyn_cast<BinaryOperator>(&Part))
    Operand = Set->isAssignmentOp() ? Set->getLHS() : nullptr;
  else if (const auto *Step = dyn_cast<UnaryOperator>(&Part))
    Operand = Step->isIncrementDecrementOp() ? Step->getSubExpr() : nullptr;
  else if (const auto *Member = dyn_cast<MemberExpr>(&Part))
    Operand =
        isa<FieldDecl>(Member->getMemberDecl()) ? Member->getBase() : nullptr;
  return Operand ? Operand->IgnoreParens() : nullptr;
}

bool reinterprets(const CastExpr &Cast) {
  return llvm::is_contained({CK_BitCast, CK_LValueBitCast,
                             CK_LValueToRValueBitCast, CK_PointerToIntegral},
                            Cast.getCastKind());
}

const FieldDecl *fieldOf(const Stmt *Part) {
  const auto *Member = dyn_cast<MemberExpr>(Part);
  return Member ? dyn_cast<FieldDecl>(Member->getMemberDecl()) : nullptr;
}

} // namespace

FieldUse::FieldUse(const FunctionDecl &Function) {
  llvm::SmallPtrSet<const Stmt *, 16> Accessed;
  forEachStmt(Function, [&](const Stmt &Part) {
    if (const Expr *Operand = accessedBy(Part))
      Accessed.insert(Operand);

    if (const auto *Name = dyn_cast<DeclRefExpr>(&Part)) {
      noteName(*Name->getDecl());
    } else if (const FieldDecl *Field = fieldOf(&Part)) {
      noteName(*Field);
      // From a reference to x, code reaches y and z as (&x)[i].
      if (Field->getParent()->isUnion() ||
          (cast<Expr>(Part).isLValue() && !Accessed.contains(&Part)))
        expose(*Field->getParent());

    } else if (const auto *Binary = dyn_cast<BinaryOperator>(&Part)) {
      if (Binary->isPtrMemOp())
        expose(Binary->getLHS()->getType());
    } else if (const auto *Cast = dyn_cast<CastExpr>(&Part)) {
      if (reinterprets(*Cast)) {
        expose(Cast->getSubExpr()->getType());
        expose(Cast->getType());
      }
    } else if (const auto *Call = dyn_cast<CallExpr>(&Part)) {
      noteCall(*Call);
    } else if (isa<CXXNewExpr, AsmStmt, AtomicExpr>(Part)) {
      for (const Stmt *Operand : partsOf(Part))
        if (const auto *Value = dyn_cast<Expr>(Operand))
          expose(Value->getType());
    }
  });
}

void FieldUse::noteName(const ValueDecl &Named) {
  Names.insert(&Named);
  if (const auto *Binding = dyn_cast<BindingDecl>(&Named);
      Binding && Binding->getDecomposedDecl())
    expose(Binding->getDecomposedDecl()->getType());
}

void FieldUse::noteCall(const CallExpr &Call) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  if (Callee && !Callee->isTrivial() && !Callee->isVariadic() &&
      Callee->hasBody() && roleOf(*Callee) == Role::Ordinary)
    return;
  // Copying to a local keeps the fields under their names.
  if (const auto *Operator = dyn_cast<CXXOperatorCallExpr>(&Call);
      Operator && Operator->getOperator() == OO_Equal)
    if (const Root Target = rootOfObject(*Call.getArg(0));
        !Target.Indirect && Target.Variable->hasLocalStorage())
      return;
  for (const Expr *Argument : Call.arguments())
    expose(Argument->getType());
}

void FieldUse::expose(QualType Type) {
  if (Type.isNull())
    return;
  while (!Type->getPointeeType().isNull() || Type->isArrayType())
    Type = Type->isArrayType() ? Type->getAsArrayTypeUnsafe()->getElementType()
                               : Type->getPointeeType();
  if (const RecordDecl *Class = Type->getAsRecordDecl())
    expose(*Class);
}

void FieldUse::expose(const RecordDecl &Class) {
  const auto *Definition =
      dyn_cast_or_null<CXXRecordDecl>(Class.getDefinition());
  if (!Definition || !Exposed.insert(Class.getCanonicalDecl()).second)
    return;
  for (const FieldDecl *Field : Definition->fields())
    expose(Field->getType());
  for (const CXXBaseSpecifier &Base : Definition->bases())
    expose(Base.getType());
}

void FieldUse::merge(const FieldUse &Other) {
  Names.insert_range(Other.Names);
  Exposed.insert_range(Other.Exposed);
  Everything |= Other.Everything;
}

} // namespace interruptify
