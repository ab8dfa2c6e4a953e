#include "Atomics.h"

#include "Library.h"

#include "clang/AST/ASTContext.h"
#include "llvm/ADT/StringSwitch.h"

using namespace clang;

namespace interruptify {
namespace {

enum class Primitive : uint8_t { None, Atomic, Reference, Wide, WithinBlock };

/// What an object, or a pointer to one, is among libcu++'s classes.
Primitive primitiveOf(const Expr &Object) {
  const CXXRecordDecl *Class = Object.IgnoreParenImpCasts()
                                   ->getType()
                                   ->getPointeeOrArrayElementType()
                                   ->getAsCXXRecordDecl();
  if (!Class || !isInSystemHeader(*Class))
    return Primitive::None;
  const std::string Qualified = qualifiedName(*Class);
  StringRef Name = Qualified;
  if (!Name.consume_front("cuda::std::") && !Name.consume_front("cuda::"))
    return Primitive::None;
  if (Name == "atomic" || Name == "atomic_flag")
    return Primitive::Atomic;
  if (Name == "atomic_ref")
    return Primitive::Reference;
  if (!llvm::is_contained({"barrier", "latch", "counting_semaphore", "pipeline",
                           "pipeline_shared_state"},
                          Name))
    return Primitive::None;

  const auto *Instance = dyn_cast<ClassTemplateSpecializationDecl>(Class);
  if (!Instance ||
      Instance->getTemplateArgs()[0].getKind() != TemplateArgument::Integral)
    return Primitive::Wide;
  const TemplateArgument &Scope = Instance->getTemplateArgs()[0];
  if (const EnumDecl *Scopes = Scope.getIntegralType()->getAsEnumDecl())
    for (const EnumConstantDecl *Each : Scopes->enumerators())
      if (llvm::APSInt::isSameValue(Each->getInitVal(),
                                    Scope.getAsIntegral()) &&
          llvm::is_contained({"thread_scope_block", "thread_scope_thread"},
                             Each->getName()))
        return Primitive::WithinBlock;
  return Primitive::Wide;
}

/// What an atomic_ref was made from.
Place referentOf(const Expr &Reference) {
  const Expr *Value = Reference.IgnoreParenCasts();
  if (const VarDecl *Variable = variableNamedBy(*Value);
      Variable && Variable->isLocalVarDecl() && Variable->getInit())
    Value = Variable->getInit()->IgnoreParenCasts();
  const auto *Made = dyn_cast<CXXConstructExpr>(Value);
  if (!Made || Made->getNumArgs() != 1)
    return {};
  if (!Made->getConstructor()->isCopyOrMoveConstructor())
    return {Made->getArg(0), false};
  return Made->isElidable() ? referentOf(*Made->getArg(0)) : Place{};
}

AtomicAccess::Operation operationOf(const FunctionDecl &Callee,
                                    Primitive Kind) {
  using Is = AtomicAccess;
  if (isa<CXXConversionDecl>(Callee))
    return Is::Load;
  const std::string Spelled = Callee.getNameAsString();
  StringRef Name = Spelled;
  if (Kind == Primitive::Wide) {
    if (Name.starts_with("try_"))
      return Is::Update;
    return Name.contains("wait") || Name.contains("acquire") ? Is::Wait
                                                             : Is::Store;
  }
  Name.consume_front("__nv_atomic_");
  return llvm::StringSwitch<Is::Operation>(Name)
      .StartsWith("atomicAdd", Is::Add)
      .StartsWith("atomicInc", Is::Add)
      .Cases({"fetch_add", "operator++", "operator+="}, Is::Add)
      .StartsWith("atomicSub", Is::Subtract)
      .StartsWith("atomicDec", Is::Subtract)
      .Cases({"sub", "fetch_sub", "operator--", "operator-="}, Is::Subtract)
      .StartsWith("atomicCAS", Is::CompareAndSwap)
      .StartsWith("compare_exchange", Is::CompareAndSwap)
      .StartsWith("load", Is::Load)
      .StartsWith("__ld", Is::Load)
      .StartsWith("store", Is::Store)
      .StartsWith("notify", Is::Store)
      .Cases({"operator=", "clear", "is_lock_free"}, Is::Store)
      .Case("wait", Is::Wait)
      .Default(Is::Update);
}

Place normalise(Place Memory) {
  for (;;) {
    // Taking the casts off a pointer also takes off its load.
    Memory.Value = Memory.Value->IgnoreParenCasts();
    const auto *Unary = dyn_cast<UnaryOperator>(Memory.Value);
    if (!Unary ||
        Unary->getOpcode() != (Memory.IsPointer ? UO_AddrOf : UO_Deref))
      return Memory;
    Memory = {Unary->getSubExpr(), !Memory.IsPointer};
  }
}

} // namespace

Root rootOf(const Place &Memory) {
  if (!Memory.Value)
    return {nullptr, true};
  return Memory.IsPointer ? rootOfPointer(*Memory.Value)
                          : rootOfObject(*Memory.Value);
}

bool isSamePlace(Place A, Place B, const ASTContext &Context) {
  if (!A.Value || !B.Value)
    return false;
  const auto Describe = [&](Place Memory) {
    Memory = normalise(Memory);
    llvm::FoldingSetNodeID Description;
    Description.AddBoolean(Memory.IsPointer);
    Memory.Value->Profile(Description, Context, true);
    return Description;
  };
  return Describe(A) == Describe(B);
}

std::optional<AtomicAccess> asAtomic(const Stmt &Part) {
  const auto *Call = dyn_cast<CallExpr>(&Part);
  const FunctionDecl *Callee = Call ? Call->getDirectCallee() : nullptr;
  if (!Callee || isa<CXXDestructorDecl>(Callee))
    return std::nullopt;
  AtomicAccess Result;
  Result.Operands = {Call->getArgs(), Call->getNumArgs()};
  const Expr *Object = objectOf(*Call);
  const Primitive Kind = Object ? primitiveOf(*Object) : Primitive::None;
  if (Kind == Primitive::None && Call->getNumArgs() != 0 &&
      roleOf(*Callee) == Role::FreshRead) {
    Result.Memory = {Result.Operands.consume_front(), true};
    Result.SetsOperand = !Result.Operands.empty() &&
                         Result.Operands[0]->getType()->isPointerType();
  } else if (Kind != Primitive::None && Kind != Primitive::WithinBlock) {
    Result.Memory = Kind == Primitive::Reference
                        ? referentOf(*Object)
                        : Place{Object, Object->getType()->isPointerType()};
    if (const auto *Operator = dyn_cast<CXXOperatorCallExpr>(Call))
      // The postfix forms have a dummy argument.
      Result.Operands = Result.Operands.drop_front().take_front(
          Operator->isAssignmentOp() ? 1 : 0);
    Result.SetsOperand = plainName(*Callee).starts_with("compare_exchange");
  } else {
    return std::nullopt;
  }
  Result.Does = operationOf(*Callee, Kind);
  Result.Wraps = plainName(*Callee).starts_with("atomicInc") ||
                 plainName(*Callee).starts_with("atomicDec");
  return Result;
}

bool callsSynchronisationLibrary(const Stmt &Part) {
  const auto *Call = dyn_cast<CallExpr>(&Part);
  if (!Call || !Call->getDirectCallee() ||
      !isInSystemHeader(*Call->getDirectCallee()))
    return false;
  if (const Expr *Object = objectOf(*Call))
    return primitiveOf(*Object) != Primitive::None;
  // Such as cuda::memcpy_async(to, from, size, barrier).
  return StringRef(qualifiedName(*Call->getDirectCallee()))
             .starts_with("cuda::") &&
         llvm::any_of(Call->arguments(), [](const Expr *Argument) {
           return primitiveOf(*Argument) == Primitive::WithinBlock;
         });
}

} // namespace interruptify
