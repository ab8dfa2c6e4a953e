#include "CodeAddresses.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace interruptify {
namespace {

bool isCodePointer(QualType Type) {
  return Type->isFunctionPointerType() || Type->isFunctionReferenceType() ||
         Type->isMemberFunctionPointerType();
}

/// Assignment leaves an object's virtual table alone.
bool holdsCodeAddress(QualType Type, bool CountTables) {
  return anyPartOf(Type, [&](QualType Part) {
    const CXXRecordDecl *Class = Part->getAsCXXRecordDecl();
    return isCodePointer(Part) ||
           (CountTables && Class != nullptr && Class->hasDefinition() &&
            Class->isDynamicClass());
  });
}

/// The virtual function that Part calls by way of the table, or null.
const CXXMethodDecl *virtualCalleeOf(const Stmt &Part) {
  const CXXMethodDecl *Method = nullptr;
  if (const auto *Delete = dyn_cast<CXXDeleteExpr>(&Part)) {
    const QualType Type = Delete->getDestroyedType();
    const CXXRecordDecl *Class =
        Type.isNull() ? nullptr : Type->getAsCXXRecordDecl();
    if (Class && Class->hasDefinition())
      Method = Class->getDestructor();
  } else if (const auto *Call = dyn_cast<CallExpr>(&Part)) {
    const auto *Member =
        dyn_cast<MemberExpr>(Call->getCallee()->IgnoreParenImpCasts());
    if (!Member || !Member->hasQualifier())
      Method = dyn_cast_or_null<CXXMethodDecl>(Call->getDirectCallee());
  }
  return Method && Method->isVirtual() ? Method : nullptr;
}

/// C code often calls a function through a pointer to another kind of pointer.
bool mayStandFor(const FunctionProtoType &Called,
                 const FunctionDecl &Function) {
  const auto Fits = [&](QualType A, QualType B) {
    return (A->isPointerOrReferenceType() && B->isPointerOrReferenceType()) ||
           (A->isIntegralOrEnumerationType() &&
            B->isIntegralOrEnumerationType()) ||
           Function.getASTContext().hasSameUnqualifiedType(A, B);
  };
  const auto *Own = Function.getType()->getAs<FunctionProtoType>();
  return Own == nullptr ||
         (Own->getNumParams() == Called.getNumParams() &&
          std::equal(Own->param_type_begin(), Own->param_type_end(),
                     Called.param_type_begin(), Fits));
}

class Search final : public ConstDynamicRecursiveASTVisitor {
public:
  Search() {
    ShouldVisitTemplateInstantiations = ShouldVisitImplicitCode = true;
  }

  bool VisitCXXMethodDecl(const CXXMethodDecl *Method) override {
    if (Method->isVirtual() && isCandidate(*Method))
      Virtual.insert(Method->getCanonicalDecl());
    return true;
  }
  bool VisitCallExpr(const CallExpr *Call) override {
    if (Call->getDirectCallee())
      Callees.insert(Call->getCallee()->IgnoreParenImpCasts());
    // A lambda's conversion to a pointer names the function that it returns.
    if (const auto *Conversion =
            dyn_cast_or_null<CXXConversionDecl>(Call->getDirectCallee());
        Conversion && Conversion->getParent()->isLambda())
      TraverseStmt(Conversion->getBody());
    return true;
  }
  bool VisitDeclRefExpr(const DeclRefExpr *Name) override {
    if (const auto *Function = dyn_cast<FunctionDecl>(Name->getDecl());
        Function && !Callees.contains(Name) && isCandidate(*Function))
      AddressTaken.insert(Function->getCanonicalDecl());
    return true;
  }

  llvm::SetVector<const FunctionDecl *> AddressTaken;
  llvm::SetVector<const CXXMethodDecl *> Virtual;

private:
  static bool isCandidate(const FunctionDecl &Function) {
    const auto *Method = dyn_cast<CXXMethodDecl>(&Function);
    return !Function.isTemplated() &&
           (Function.hasAttr<CUDADeviceAttr>() ||
            (Method != nullptr && Method->isImplicit()));
  }

  llvm::DenseSet<const Expr *> Callees;
};

} // namespace

bool isIndirectCall(const Stmt &Part) {
  const auto *Call = dyn_cast<CallExpr>(&Part);
  return virtualCalleeOf(Part) != nullptr ||
         (Call != nullptr && Call->getDirectCallee() == nullptr &&
          !Call->isTypeDependent() && !Call->containsErrors() &&
          !isa<CXXPseudoDestructorExpr>(
              Call->getCallee()->IgnoreParenImpCasts()));
}

bool storesCodeAddress(const Stmt &Part, const Frame &Context) {
  const auto IsLasting = [&](const Root &Memory) {
    return !isPrivateToBlock(Memory, Context);
  };
  if (const auto *Set = dyn_cast<BinaryOperator>(&Part))
    return Set->getOpcode() == BO_Assign && isCodePointer(Set->getType()) &&
           IsLasting(rootOfObject(*Set->getLHS()));
  if (const auto *Set = dyn_cast<CXXOperatorCallExpr>(&Part))
    return Set->getOperator() == OO_Equal &&
           holdsCodeAddress(Set->getArg(0)->getType(), false) &&
           IsLasting(rootOfObject(*Set->getArg(0)));
  if (const auto *New = dyn_cast<CXXNewExpr>(&Part)) {
    const FunctionDecl *Allocator = New->getOperatorNew();
    // The heap is a finding of its own.
    if (!Allocator || Allocator->isReplaceableGlobalAllocationFunction() ||
        !holdsCodeAddress(New->getAllocatedType(), true))
      return false;
    return !Allocator->isReservedGlobalPlacementOperator() ||
           IsLasting(rootOfPointer(*New->getPlacementArg(0)));
  }
  // In disguise it could go anywhere.
  if (const auto *Member = dyn_cast<MemberExpr>(&Part)) {
    const auto *Field = dyn_cast<FieldDecl>(Member->getMemberDecl());
    return Field != nullptr && Field->getParent()->isUnion() &&
           holdsCodeAddress(Field->getType(), true);
  }
  const auto *Cast = dyn_cast<CastExpr>(&Part);
  if (!Cast || isCodePointer(Cast->getType()))
    return false;
  const QualType From = Cast->getSubExpr()->getType();
  switch (Cast->getCastKind()) {
  case CK_PointerToIntegral:
    return isCodePointer(From);
  case CK_BitCast:
    return isCodePointer(From) ||
           (From->isPointerType() &&
            holdsCodeAddress(From->getPointeeType(), true));
  case CK_LValueBitCast:
  case CK_LValueToRValueBitCast:
    return holdsCodeAddress(From, true);
  default:
    return false;
  }
}

bool overrides(const CXXMethodDecl &Method, const FunctionDecl &Base) {
  return llvm::any_of(Method.overridden_methods(), [&](const auto *Parent) {
    return Parent->getCanonicalDecl() == Base.getCanonicalDecl() ||
           overrides(*Parent, Base);
  });
}

void CallTargets::search() {
  if (std::exchange(Searched, true))
    return;
  Search Found;
  Found.TraverseAST(Context);
  AddressTaken.assign(Found.AddressTaken.begin(), Found.AddressTaken.end());
  Virtual.assign(Found.Virtual.begin(), Found.Virtual.end());
}

void CallTargets::addOverriders(const CXXMethodDecl &Base,
                                Answer &Result) const {
  if (!Base.isPureVirtual())
    Result.Functions.push_back(&Base);
  for (const CXXMethodDecl *Method : Virtual)
    if (!Method->isPureVirtual() && overrides(*Method, Base))
      Result.Functions.push_back(Method);
}

CallTargets::Answer CallTargets::of(const Stmt &Part) {
  search();
  Answer Result;
  const auto *Call = dyn_cast<CallExpr>(&Part);
  if (const CXXMethodDecl *Method = virtualCalleeOf(Part)) {
    const Expr *Object = Call ? objectOf(*Call) : nullptr;
    if (const CXXMethodDecl *Only =
            Object ? Method->getDevirtualizedMethod(Object, false) : nullptr)
      return {{Only}, true};
    addOverriders(*Method, Result);
    Result.Closed = !Method->isExternallyVisible();
    return Result;
  }

  const QualType Pointee = Call->getCallee()->getType()->getPointeeType();
  const auto *Called =
      Pointee.isNull() ? nullptr : Pointee->getAs<FunctionProtoType>();
  for (const FunctionDecl *Function : AddressTaken) {
    const auto *Method = dyn_cast<CXXMethodDecl>(Function);
    const bool NeedsObject = Method != nullptr && Method->isInstance();
    if (NeedsObject != isa<CXXMemberCallExpr>(Call) ||
        (Called && !mayStandFor(*Called, *Function)))
      continue;
    if (NeedsObject)
      addOverriders(*Method, Result);
    else
      Result.Functions.push_back(Function);
  }
  return Result;
}

} // namespace interruptify
