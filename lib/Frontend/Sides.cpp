#include "Sides.h"

#include "clang/AST/Attr.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/SemaCUDA.h"
#include "clang/Sema/TemplateInstCallback.h"

using namespace clang;

namespace interruptify {
namespace {

using Synthesis = Sema::CodeSynthesisContext;

/// Whether Step makes only types and truth values, and no code that is run.
bool onlyAsks(const Synthesis &Step) {
  switch (Step.Kind) {
  case Synthesis::DefaultTemplateArgumentInstantiation:
  case Synthesis::ExplicitTemplateArgumentSubstitution:
  case Synthesis::DeducedTemplateArgumentSubstitution:
  case Synthesis::PriorTemplateArgumentSubstitution:
  case Synthesis::ExceptionSpecInstantiation:
  case Synthesis::RequirementInstantiation:
  case Synthesis::NestedRequirementConstraintsCheck:
  case Synthesis::ConstraintsCheck:
  case Synthesis::ConstraintSubstitution:
  case Synthesis::TypeAliasTemplateInstantiation:
    return true;
  default:
    return false;
  }
}

/// Makes the function that Clang takes for the caller __host__ __device__,
/// which may name any function. Only the innermost step has its callers
/// changed, so that what is instantiated meanwhile inherits nothing.
class SideOpener final : public TemplateInstantiationCallback {
public:
  explicit SideOpener(Sema &Parser)
      : Actions(Parser), Host(CUDAHostAttr::CreateImplicit(Parser.Context)),
        Device(CUDADeviceAttr::CreateImplicit(Parser.Context)) {}

  void initialize(const Sema & /*Parser*/) override {}
  void finalize(const Sema & /*Parser*/) override {}

  void atTemplateBegin(const Sema & /*Parser*/,
                       const Synthesis &Step) override {
    close();
    // Outside functions, the side is that of the variable being initialised.
    Steps.push_back({{},
                     std::exchange(Actions.CUDA().CurCUDATargetCtx.Target,
                                   CUDAFunctionTarget::HostDevice)});
    if (onlyAsks(Step))
      Steps.back().Callers = {Actions.getCurFunctionDecl(true),
                              Step.Entity ? Step.Entity->getAsFunction()
                                          : nullptr};
    open();
  }

  void atTemplateEnd(const Sema & /*Parser*/,
                     const Synthesis & /*Step*/) override {
    close();
    if (!Steps.empty())
      Actions.CUDA().CurCUDATargetCtx.Target = Steps.pop_back_val().Outside;
    open();
  }

private:
  struct Pending {
    /// The function that asks, and the template that is asked about. Either
    /// may be null.
    std::array<FunctionDecl *, 2> Callers;
    CUDAFunctionTarget Outside;
  };

  void open() {
    if (Steps.empty())
      return;
    for (FunctionDecl *Caller : Steps.back().Callers) {
      if (!Caller || Actions.CUDA().IdentifyTarget(Caller) ==
                         CUDAFunctionTarget::HostDevice)
        continue;
      Opened.emplace_back(Caller, Caller->getAttr<CUDAGlobalAttr>());
      Caller->dropAttr<CUDAGlobalAttr>();
      Caller->addAttr(Host);
      Caller->addAttr(Device);
    }
  }

  void close() {
    for (const auto &[Caller, Kernel] : Opened) {
      llvm::erase(Caller->getAttrs(), Host);
      llvm::erase(Caller->getAttrs(), Device);
      if (Kernel)
        Caller->addAttr(Kernel);
      if (Caller->getAttrs().empty())
        Caller->dropAttrs();
    }
    Opened.clear();
  }

  Sema &Actions;
  Attr *Host;
  Attr *Device;
  SmallVector<Pending> Steps;
  /// Each with the __global__ that was taken from it, or null.
  SmallVector<std::pair<FunctionDecl *, Attr *>, 2> Opened;
};

} // namespace

void ignoreSidesInSubstitutions(Sema &Actions) {
  Actions.TemplateInstCallbacks.push_back(
      std::make_unique<SideOpener>(Actions));
}

} // namespace interruptify
