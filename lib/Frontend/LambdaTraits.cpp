#include "LambdaTraits.h"

#include "interruptify/Frontend/Parse.h"

#include "clang/AST/Attr.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/TemplateInstCallback.h"

using namespace clang;

namespace interruptify {
namespace {

/// The preamble has these numbers.
enum class Trait : uint8_t { Device, HostDevice, DeviceWithReturnType };

template <typename Attribute> bool isMarked(const Decl &Declared) {
  return llvm::any_of(Declared.specific_attrs<Attribute>(),
                      [](const Attr *Each) { return !Each->isImplicit(); });
}

/// An extended lambda is one marked __device__ in code that the host can run.
bool isExtended(const CXXMethodDecl &Body) {
  bool IsInFunction = false;
  for (const DeclContext *Scope = Body.getParent(); Scope;
       Scope = Scope->getParent())
    if (const auto *Outer = dyn_cast<FunctionDecl>(Scope)) {
      if (Outer->hasAttr<CUDAGlobalAttr>() ||
          (isMarked<CUDADeviceAttr>(*Outer) && !isMarked<CUDAHostAttr>(*Outer)))
        return false;
      IsInFunction = true;
    }
  return IsInFunction && isMarked<CUDADeviceAttr>(Body);
}

bool holds(Trait Asked, QualType Type) {
  const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
  const CXXMethodDecl *Body = Class ? Class->getLambdaCallOperator() : nullptr;
  if (!Body || !isExtended(*Body) ||
      isMarked<CUDAHostAttr>(*Body) != (Asked == Trait::HostDevice))
    return false;
  return Asked != Trait::DeviceWithReturnType ||
         !Body->getDeclaredReturnType()->getContainedAutoType();
}

class TraitAnswerer final : public TemplateInstantiationCallback {
public:
  void initialize(const Sema & /*Actions*/) override {}
  void finalize(const Sema & /*Actions*/) override {}
  void atTemplateBegin(const Sema & /*Actions*/,
                       const Sema::CodeSynthesisContext & /*Step*/) override {}

  void atTemplateEnd(const Sema &Actions,
                     const Sema::CodeSynthesisContext &Step) override {
    auto *Function =
        Step.Kind == Sema::CodeSynthesisContext::TemplateInstantiation
            ? dyn_cast_or_null<FunctionDecl>(Step.Entity)
            : nullptr;
    if (!Function || !Function->getIdentifier() ||
        Function->getName() != LambdaTraitName || !Function->getBody())
      return;
    const TemplateArgumentList &Asked =
        *Function->getTemplateSpecializationArgs();
    if (!holds(static_cast<Trait>(Asked[0].getAsIntegral().getZExtValue()),
               Asked[1].getAsType()))
      return;
    const ASTContext &Tree = Actions.Context;
    const SourceLocation Where = Function->getLocation();
    Stmt *Answer = ReturnStmt::Create(
        Tree, Where, CXXBoolLiteralExpr::Create(Tree, true, Tree.BoolTy, Where),
        nullptr);
    Function->setBody(CompoundStmt::Create(Tree, Answer, {}, Where, Where));
  }
};

} // namespace

void answerLambdaTraits(Sema &Actions) {
  Actions.TemplateInstCallbacks.push_back(std::make_unique<TraitAnswerer>());
}

} // namespace interruptify
