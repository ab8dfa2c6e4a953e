#include "Pointers.h"

#include "../Facts.h"

#include "clang/AST/ASTLambda.h"
#include "clang/AST/Attr.h"
#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace interruptify {
namespace {

/// What Part assigns to, or null.
const Expr *targetOf(const Stmt &Part) {
  if (const auto *Set = dyn_cast<BinaryOperator>(&Part))
    return Set->isAssignmentOp() ? Set->getLHS() : nullptr;
  const auto *Call = dyn_cast<CXXOperatorCallExpr>(&Part);
  return Call && Call->getOperator() == OO_Equal ? Call->getArg(0) : nullptr;
}

bool isInThis(const Root &Memory, const FunctionDecl &Function) {
  // In a lambda, that is not the object which it is called on.
  return Memory.IsThis && !Memory.Strays && !isLambdaCallOperator(&Function);
}

/// The object that Part calls a method on, if it does.
std::optional<Root> receiverOf(const Stmt &Part) {
  const auto *Call = dyn_cast<CallExpr>(&Part);
  const Expr *Object = Call ? objectOf(*Call) : nullptr;
  if (!Object)
    return std::nullopt;
  return Object->getType()->isPointerType() ? rootOfPointer(*Object)
                                            : rootOfObject(*Object);
}

/// Whether Method, or one that it calls, may put a pointer in its object.
bool storesInThis(const FunctionDecl *Method) {
  llvm::SetVector<const FunctionDecl *> Reached;
  Reached.insert(Method);
  bool Stores = false;
  for (size_t Next = 0; Next < Reached.size() && !Stores; ++Next) {
    const auto *Each = dyn_cast_or_null<CXXMethodDecl>(Reached[Next]);
    if (!Each || Each->isVirtual())
      return true;
    if (const FunctionDecl *Definition = nullptr; Each->hasBody(Definition))
      forEachStmt(*Definition, [&](const Stmt &Part) {
        const Expr *Target = targetOf(Part);
        Stores |= Target != nullptr && holdsPointer(Target->getType()) &&
                  rootOfObject(*Target).IsThis;
        if (receiverOf(Part).value_or(Root()).IsThis)
          Reached.insert(calleeOf(Part));
      });
  }
  return Stores;
}

template <typename Attribute> bool isMarked(const VarDecl &Variable) {
  const auto *Found = Variable.getAttr<Attribute>();
  return Found != nullptr && !Found->isImplicit();
}

/// The variable outside any thread's or block's memory that Part uses, or null.
const VarDecl *staticNamedBy(const Stmt &Part) {
  const ValueDecl *Named = nullptr;
  if (const auto *Name = dyn_cast<DeclRefExpr>(&Part))
    Named = Name->isNonOdrUse() == NOUR_Unevaluated ? nullptr : Name->getDecl();
  else if (const auto *Member = dyn_cast<MemberExpr>(&Part))
    Named = Member->getMemberDecl();
  const auto *Variable = dyn_cast_or_null<VarDecl>(Named);
  return Variable && Variable->hasGlobalStorage() && !isShared(*Variable)
             ? Variable
             : nullptr;
}

bool castExposesAddress(const CastExpr &Cast) {
  const Expr &Operand = *Cast.getSubExpr();
  const QualType From = Operand.getType();
  switch (Cast.getCastKind()) {
  case CK_PointerToIntegral:
    return true;
  case CK_LValueBitCast:
  case CK_LValueToRValueBitCast:
    return From->isPointerType() ||
           (holdsPointer(From) && isLocal(rootOfObject(Operand)));
  case CK_BitCast:
    // memset and memcpy take what they write to as a void *.
    return leadsToPointer(From) &&
           (From->getPointeeType()->isPointerType() ||
            (isLocal(rootOfPointer(Operand)) &&
             (!Cast.getType()->isVoidPointerType() ||
              Cast.getType()->getPointeeType().isConstQualified())));
  default:
    return false;
  }
}

} // namespace

bool isLocal(const Root &Memory) {
  return !Memory.Indirect && !Memory.Strays && Memory.Variable &&
         Memory.Variable->hasLocalStorage() && !isShared(*Memory.Variable);
}

bool storesPointer(const Stmt &Part, const FunctionDecl &Function) {
  const auto IsAway = [&](const Root &Memory) {
    return !isLocal(Memory) && !isInThis(Memory, Function);
  };
  if (const auto *New = dyn_cast<CXXNewExpr>(&Part))
    return anyPartOf(New->getAllocatedType(), [](QualType Type) {
      const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
      return Type->isPointerOrReferenceType() ||
             (Class != nullptr && Class->isDynamicClass());
    });
  if (const auto *Cast = dyn_cast<CastExpr>(&Part)) {
    const Expr &Operand = *Cast->getSubExpr();
    if (Cast->getCastKind() == CK_LValueBitCast)
      return holdsPointer(Cast->getType());
    return Cast->getCastKind() == CK_BitCast &&
           (leadsToPointer(Cast->getType()) ||
            (leadsToPointer(Operand.getType()) && mayBeWrittenThrough(Cast) &&
             !isLocal(rootOfPointer(Operand))));
  }
  if (const Expr *Target = targetOf(Part); Target &&
                                           holdsPointer(Target->getType()) &&
                                           IsAway(rootOfObject(*Target)))
    return true;
  const FunctionDecl *Callee = calleeOf(Part);
  // The stores in a library's code are not looked at.
  if (Callee && isInSystemHeader(*Callee) && !Callee->isTrivial() &&
      llvm::any_of(argumentsOf(Part), [&](const Expr *Each) {
        return Each->isLValue() && mayBeWrittenThrough(Each) &&
               holdsPointer(Each->getType()) && IsAway(rootOfObject(*Each));
      }))
    return true;
  const std::optional<Root> Receiver = receiverOf(Part);
  return Receiver && IsAway(*Receiver) && storesInThis(Callee);
}

bool exposesAddress(const Stmt &Part) {
  if (const auto *Cast = dyn_cast<CastExpr>(&Part))
    return castExposesAddress(*Cast);
  if (const auto *Member = dyn_cast<MemberExpr>(&Part)) {
    const auto *Field = dyn_cast<FieldDecl>(Member->getMemberDecl());
    return Field != nullptr && Field->getParent()->isUnion() &&
           !Field->getType()->isPointerType() &&
           llvm::any_of(Field->getParent()->fields(), [&](auto *Each) {
             return Each != Field && holdsPointer(Each->getType());
           });
  }
  if (const auto *Binary = dyn_cast<BinaryOperator>(&Part))
    return Binary->getOpcode() == BO_Sub &&
           Binary->getRHS()->getType()->isPointerType() &&
           isa<IntegerLiteral, CXXNullPtrLiteralExpr, GNUNullExpr>(
               Binary->getRHS()->IgnoreParenCasts());
  if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part))
    return Assembly->getNumOutputs() != 0 &&
           !StringRef(Assembly->getAsmString()).contains('[') &&
           llvm::any_of(Assembly->inputs(), [](const Expr *Each) {
             return Each->getType()->isPointerType();
           });
  const FunctionDecl *Callee = calleeOf(Part);
  if (!Callee || !plainName(*Callee).ends_with("memcpy") ||
      argumentsOf(Part).size() != 3)
    return false;
  const auto HasPointers = [&](unsigned Index) {
    const QualType Type =
        argumentsOf(Part)[Index]->IgnoreParenCasts()->getType();
    return Type->isArrayType() ? holdsPointer(Type) : leadsToPointer(Type);
  };
  return HasPointers(1) && !HasPointers(0);
}

bool isUnlisted(const Stmt &Part) {
  const VarDecl *Variable = staticNamedBy(Part);
  return Variable ? Variable->isStaticLocal() ||
                        !(isMarked<CUDADeviceAttr>(*Variable) ||
                          isMarked<CUDAConstantAttr>(*Variable))
                  : isa<clang::StringLiteral>(Part);
}

bool leadsToUnlisted(const Stmt &Part) {
  const VarDecl *Variable = staticNamedBy(Part);
  return Variable != nullptr && holdsPointer(Variable->getType()) &&
         anyStmt(Variable->getAnyInitializer(), [](const Stmt &Inner) {
           const VarDecl *Next = staticNamedBy(Inner);
           return (isUnlisted(Inner) &&
                   !cast<Expr>(Inner).getType()->isArithmeticType()) ||
                  (Next != nullptr && holdsPointer(Next->getType()));
         });
}

} // namespace interruptify
