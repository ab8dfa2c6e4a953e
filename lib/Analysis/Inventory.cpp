#include "Inventory.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"

using namespace clang;

namespace interruptify {
namespace {

class InventoryTaker final : public ConstDynamicRecursiveASTVisitor {
public:
  explicit InventoryTaker(Inventory &Into) : Found(Into) {
    ShouldVisitTemplateInstantiations = true;
  }

  bool TraverseDecl(const Decl *Declared) override {
    if (!Declared || (!isa<TranslationUnitDecl, VarDecl>(Declared) &&
                      isInSystemHeader(*Declared)))
      return true;
    return ConstDynamicRecursiveASTVisitor::TraverseDecl(Declared);
  }

  bool VisitFunctionDecl(const FunctionDecl *Function) override {
    if (Function->isInvalidDecl() && Function->hasAttr<CUDADeviceAttr>())
      Found.Broken.insert(Function->getDeclName());
    if (!Function->doesThisDeclarationHaveABody() || !Function->getBody())
      return true;
    Found.Defined.push_back(Function);
    if (Function->hasAttr<CUDAGlobalAttr>())
      Found.Kernels.insert(Function);
    if (const auto *Method = dyn_cast<CXXMethodDecl>(Function);
        Method && Method->isVirtual())
      Found.Virtual.push_back(Method);
    return true;
  }

  bool VisitLambdaExpr(const LambdaExpr *Lambda) override {
    Found.Defined.push_back(Lambda->getCallOperator());
    return true;
  }

  bool VisitVarDecl(const VarDecl *Variable) override {
    const QualType Type = Variable->getType();
    if (!Variable->hasGlobalStorage() || Variable->isInvalidDecl() ||
        Variable->isTemplated() || Type->isIncompleteType())
      return true;
    if (const auto *Constant = Variable->getAttr<CUDAConstantAttr>();
        Constant && !Constant->isImplicit()) {
      const ASTContext &Context = Variable->getASTContext();
      Found.ConstantBytes += Context.getTypeSizeInChars(Type).getQuantity() +
                             Context.getDeclAlign(Variable).getQuantity();
    }
    forEachStmt(Variable->getInit(), [&](const Stmt &Part) {
      const auto *Name = dyn_cast<DeclRefExpr>(&Part);
      const auto *Target =
          Name ? dyn_cast<FunctionDecl>(Name->getDecl()) : nullptr;
      if (Target && Target->hasAttr<CUDADeviceAttr>() &&
          Target->hasBody(Target))
        Found.InTables.push_back(Target);
    });
    return true;
  }

  bool VisitCUDAKernelCallExpr(const CUDAKernelCallExpr *Call) override {
    Found.Launches.push_back(Call);
    return true;
  }

private:
  Inventory &Found;
};

/// Kernels are never members, so the headers' classes need no visit.
void findLibraryKernels(const DeclContext &Scope, Inventory &Found) {
  const auto Add = [&](const FunctionDecl *Function) {
    if (Function->hasAttr<CUDAGlobalAttr>() && Function->hasBody(Function) &&
        isInSystemHeader(*Function) && !Function->isInvalidDecl())
      Found.LibraryKernels.insert(Function);
  };
  for (const Decl *Declared : Scope.decls()) {
    if (isa<NamespaceDecl, LinkageSpecDecl>(Declared))
      findLibraryKernels(*cast<DeclContext>(Declared), Found);
    else if (const auto *Template = dyn_cast<FunctionTemplateDecl>(Declared))
      llvm::for_each(Template->specializations(), Add);
    else if (const auto *Function = dyn_cast<FunctionDecl>(Declared))
      Add(Function);
  }
}

} // namespace

Inventory takeInventory(ASTContext &Context) {
  Inventory Found;
  InventoryTaker(Found).TraverseAST(Context);
  findLibraryKernels(*Context.getTranslationUnitDecl(), Found);
  return Found;
}

} // namespace interruptify
