#include "Facts.h"

#include "cuint/kernel.cuh"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

/// Whether a pointer may pass to or from memory that outlives the thread.
bool movesPointer(const Expr &Value) {
  if (const auto *Cast = dyn_cast<CastExpr>(&Value);
      Cast && llvm::is_contained({CK_IntegralToPointer, CK_PointerToIntegral,
                                  CK_LValueBitCast, CK_LValueToRValueBitCast},
                                 Cast->getCastKind()))
    return holdsPointer(Cast->getType()) ||
           holdsPointer(Cast->getSubExpr()->getType());
  const QualType Type = Value.getType();
  if (const auto *Name = dyn_cast<DeclRefExpr>(&Value))
    if (const auto *Variable = dyn_cast<VarDecl>(Name->getDecl());
        Variable && Variable->hasGlobalStorage() && !isShared(*Variable) &&
        holdsPointer(Type))
      return true;
  if (const auto *Member = dyn_cast<MemberExpr>(&Value)) {
    const auto *Field = dyn_cast<FieldDecl>(Member->getMemberDecl());
    if (Field && Field->getParent()->isUnion() && holdsPointer(Type))
      return true;
  }
  return leadsToPointer(Type);
}

bool measuresPointer(const Expr &Value) {
  if (const auto *Cast = dyn_cast<CastExpr>(&Value))
    return Cast->getCastKind() == CK_PointerToIntegral;
  const auto IsAddress = [](const Expr *Operand) {
    return Operand->IgnoreParenImpCasts()->getType()->canDecayToPointerType() ||
           Operand->IgnoreParenImpCasts()->getType()->isPointerType();
  };
  const auto *Binary = dyn_cast<BinaryOperator>(&Value);
  return Binary != nullptr &&
         (Binary->getOpcode() == BO_Sub || Binary->isComparisonOp()) &&
         IsAddress(Binary->getLHS()) && IsAddress(Binary->getRHS());
}

bool isDeclaredForDevice(const FunctionDecl &Function) {
  return llvm::any_of(Function.redecls(), [](const FunctionDecl *Each) {
    const auto *Mark = Each->getAttr<CUDADeviceAttr>();
    return Mark != nullptr && (!Mark->isImplicit() || Each->isConstexpr());
  });
}

class Collector {
public:
  Collector(const FunctionDecl &Subject, Surroundings &Around)
      : Function(Subject), Unit(Around), Parsed(Around.Parsed),
        Sources(Parsed.Context->getSourceManager()) {}

  Facts collect() {
    findErrors();
    callLambda();
    if (Function.hasAttr<CUDAClusterDimsAttr>() ||
        isAnnotated(Function, "cuint_clusters"))
      observe(FindingKind::Clusters, Function.getLocation());
    for (const ParmVarDecl *Parameter : Function.parameters())
      destroy(Parameter->getType(), Parameter->getLocation());
    if (const auto *Destructor = dyn_cast<CXXDestructorDecl>(&Function)) {
      for (const FieldDecl *Field : Destructor->getParent()->fields())
        destroy(Field->getType(), Function.getLocation());
      for (const CXXBaseSpecifier &Base : Destructor->getParent()->bases())
        destroy(Base.getType(), Function.getLocation());
    }
    forEachStmt(Function, [&](const Stmt &Part) { visit(Part); });
    return std::move(Result);
  }

private:
  void observe(FindingKind Kind, SourceLocation Where,
               std::string Detail = "") {
    Result.Observations.push_back({Kind, Where, std::move(Detail)});
  }

  /// The function that a lambda converts to has an empty body in the AST.
  void callLambda() {
    const auto *Method = dyn_cast<CXXMethodDecl>(&Function);
    if (!Method || !Method->isLambdaStaticInvoker())
      return;
    const CXXMethodDecl *Body = Method->getParent()->getLambdaCallOperator();
    if (const FunctionTemplateDecl *Generic =
            Body->getDescribedFunctionTemplate())
      for (const FunctionDecl *Instance : Generic->specializations())
        call(Instance, Function.getLocation());
    else
      call(Body, Function.getLocation());
  }

  void findErrors() {
    const CharSourceRange Range =
        Sources.getExpansionRange(Function.getSourceRange());
    if (Range.isInvalid())
      return;
    for (const ParseError &Error : Parsed.Errors)
      if (Sources.isPointWithin(Sources.getExpansionLoc(Error.Where),
                                Range.getBegin(), Range.getEnd())) {
        observe(FindingKind::ParseError, Error.Where, Error.Message);
        return;
      }
    if (Function.isInvalidDecl() || (Function.hasAttr<CUDAGlobalAttr>() &&
                                     Function.isTemplateInstantiation() &&
                                     mayHaveLostDeclaration(Function)))
      noteBrokenCode(Function.getLocation());
  }

  /// The error itself was reported somewhere else.
  void noteBrokenCode(SourceLocation Where) {
    observe(FindingKind::ParseError, Where,
            "this depends on a declaration with an error");
  }

  bool mayHaveLostDeclaration(const FunctionDecl &Subject) const {
    return Unit.Declared.Broken.contains(Subject.getDeclName()) ||
           llvm::any_of(Parsed.Errors, [&](const ParseError &Error) {
             return !Error.Word.empty() && Error.Word == plainName(Subject) &&
                    !Sources.isInSystemHeader(Error.Where);
           });
  }

  bool isIntrinsic(const FunctionDecl &Callee) const {
    return Callee.getBuiltinID() != 0 || Callee.isDefaulted() ||
           Callee.isImplicit() || isFromToolkit(Callee, Parsed);
  }

  /// libcu++'s atomics hand their own helpers around as function references.
  bool isAtomicHelper() const {
    return plainName(Function).starts_with("__cuda_fetch_") &&
           isFromToolkit(Function, Parsed);
  }

  void callIndirectly(const Expr &Site) {
    const SourceLocation Where = Site.getExprLoc();
    const CallTargets::Answer Targets = Unit.Targets.of(Site);
    if (Targets.Functions.empty())
      observe(FindingKind::IndirectCall, Where,
              "nothing in this file can be the target of this call");
    else if (Unit.Relocatable && !Targets.Closed)
      observe(FindingKind::IndirectCall, Where,
              "with relocatable device code, the target of this call can be in "
              "another file");
    for (const FunctionDecl *Target : Targets.Functions)
      // The compiler leaves out what no object needs.
      if (Target->hasBody() || !Target->isImplicitlyInstantiable())
        call(Target, Where, &Site, &Facts::IndirectCalls);
  }

  void use(Role Kind, SourceLocation Where, const std::string &Detail) {
    if (const std::optional<FindingKind> Found = findingFor(Kind))
      observe(*Found, Where, Detail);
    if (Kind == Role::Textures)
      Result.Uses |= cuint::UsesTextures;
    if (Kind == Role::Printf)
      Result.Uses |= cuint::UsesPrintf;
    if (Kind == Role::AnyGroupSync)
      Result.AnyGroupSync = Where;
  }

  void call(const FunctionDecl *Callee, SourceLocation Where,
            const Stmt *Site = nullptr,
            std::vector<CallSite> Facts::*List = &Facts::Calls) {
    if (!Callee || Callee->isTrivial() || Callee->hasAttr<CUDAGlobalAttr>())
      return;
    const auto Detail = [&] {
      return "'" + qualifiedName(*Callee) + "' is called here";
    };
    // The declaration that was lost might have been the better match.
    if (mayHaveLostDeclaration(*Callee))
      noteBrokenCode(Where);
    const FunctionDecl *Definition = nullptr;
    if (const Role Kind = roleOf(*Callee); Kind != Role::Ordinary)
      use(Kind, Where, Detail());
    else if (Callee->hasBody(Definition))
      (Result.*List).push_back({Definition, Where, Site});
    else if (Callee->isInvalidDecl())
      noteBrokenCode(Where);
    // nvcc leaves calls of host functions out of device code. A template that
    // nothing instantiates has not instantiated its callees.
    else if (isDeclaredForDevice(*Callee) && !isIntrinsic(*Callee) &&
             !Callee->isPureVirtual() &&
             !(Function.isTemplated() && Callee->isImplicitlyInstantiable()))
      callUnseen({Callee, Where, Site}, Detail());
  }

  void callUnseen(const CallSite &Call, std::string Detail) {
    observe(FindingKind::UnseenCode, Call.Where, std::move(Detail));
    Result.UnseenCalls.push_back(Call);
  }

  void destroy(QualType Type, SourceLocation Where) {
    const CXXRecordDecl *Class =
        Type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
    if (Class && Class->hasDefinition() && !Class->hasTrivialDestructor())
      call(Class->getDestructor(), Where);
  }

  void visitCall(const CallExpr &Call) {
    const SourceLocation Where = Call.getExprLoc();
    if (isa<CUDAKernelCallExpr>(Call))
      observe(FindingKind::DeviceLaunch, Where);
    const Expr *Callee = Call.getCallee()->IgnoreParenImpCasts();
    const FunctionDecl *Target = Call.getDirectCallee();
    if (Target) {
      // A template argument has more around the name.
      forEachStmt(Callee, [&](const Stmt &Part) {
        const auto *Name = dyn_cast<DeclRefExpr>(&Part);
        if (&Part == Callee || (Name && Name->getDecl() == Target))
          DirectCallees.insert(&Part);
      });
    }
    call(Target, Where, &Call);
    if (isIndirectCall(Call)) {
      Result.HandlesCodeAddresses |= !isAtomicHelper();
      Result.CalledIndirectly.push_back(Target);
    }
  }

  void visitName(const Expr &Name, const ValueDecl &Named) {
    if (Named.isInvalidDecl())
      noteBrokenCode(Name.getExprLoc());
    const auto *Target = dyn_cast<FunctionDecl>(&Named);
    if (Target && !DirectCallees.contains(&Name) &&
        !Target->hasAttr<CUDAGlobalAttr>()) {
      Result.HandlesCodeAddresses |= !isAtomicHelper();
      call(Target, Name.getExprLoc());
    }
    // A structured binding may stand for a call of get().
    if (const auto *Binding = dyn_cast<BindingDecl>(&Named))
      if (const VarDecl *Holder = Binding->getHoldingVar())
        forEachStmt(Holder->getInit(), [&](const Stmt &Part) { visit(Part); });
  }

  void visitVariable(const VarDecl &Variable) {
    if (Variable.isInvalidDecl())
      noteBrokenCode(Variable.getLocation());
    destroy(Variable.getType(), Variable.getLocation());
    if (Variable.isStaticLocal() && !isShared(Variable) &&
        !Variable.getType().isConstantStorage(*Parsed.Context, true, true))
      observe(FindingKind::StaticLocal, Variable.getLocation());
  }

  void visitExpr(const Expr &Value) {
    const SourceLocation Where = Value.getExprLoc();
    if (isa<RecoveryExpr>(Value))
      noteBrokenCode(Where);
    if (!Value.getType().isNull() && movesPointer(Value))
      Result.Uses |= cuint::UsesStoredPointers;
    if (isIndirectCall(Value) && !isa<CUDAKernelCallExpr>(Value) &&
        !isAtomicHelper())
      callIndirectly(Value);
    if (measuresPointer(Value))
      Result.Uses |= cuint::UsesPointerDistances;

    if (const auto *Call = dyn_cast<CallExpr>(&Value)) {
      visitCall(*Call);
    } else if (const auto *Name = dyn_cast<DeclRefExpr>(&Value)) {
      visitName(Value, *Name->getDecl());
    } else if (const auto *Member = dyn_cast<MemberExpr>(&Value)) {
      visitName(Value, *Member->getMemberDecl());
    } else if (const auto *Made = dyn_cast<CXXConstructExpr>(&Value)) {
      call(Made->getConstructor(), Where, Made);
      // The object holds the address of its virtual table.
      Result.HandlesCodeAddresses |=
          Made->getConstructor()->getParent()->isDynamicClass();
    } else if (const auto *Base = dyn_cast<CXXInheritedCtorInitExpr>(&Value)) {
      call(Base->getConstructor(), Where);
    } else if (isa<CXXBindTemporaryExpr>(Value)) {
      destroy(Value.getType(), Where);
    } else if (const auto *New = dyn_cast<CXXNewExpr>(&Value)) {
      call(New->getOperatorNew(), Where);
    } else if (const auto *Delete = dyn_cast<CXXDeleteExpr>(&Value)) {
      call(Delete->getOperatorDelete(), Where);
      if (!Delete->getDestroyedType().isNull())
        destroy(Delete->getDestroyedType(), Where);
    } else if (const auto *Cast = dyn_cast<CastExpr>(&Value)) {
      Result.HidesGridInGroup |= Cast->getCastKind() == CK_DerivedToBase &&
                                 isGridGroup(Cast->getSubExpr()->getType()) &&
                                 !isInCooperativeGroups(Function);
    }
  }

  void visit(const Stmt &Part) {
    if (const auto *Value = dyn_cast<Expr>(&Part)) {
      visitExpr(*Value);
    } else if (const auto *Declarations = dyn_cast<DeclStmt>(&Part)) {
      for (const Decl *Each : Declarations->decls())
        if (const auto *Variable = dyn_cast<VarDecl>(Each))
          visitVariable(*Variable);
    } else if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part)) {
      use(roleOf(*Assembly), Assembly->getAsmLoc(), "");
      if (!isInSystemHeader(Function))
        Result.Uses |= cuint::UsesStoredPointers;
    }
  }

  const FunctionDecl &Function;
  Surroundings &Unit;
  const ParsedPass &Parsed;
  const SourceManager &Sources;
  llvm::SmallPtrSet<const Stmt *, 16> DirectCallees;
  Facts Result;
};

} // namespace

bool isStandard(const FunctionDecl &Function, const ParsedPass &Parsed) {
  return isInSystemHeader(Function) &&
         (isFromToolkit(Function, Parsed) ||
          StringRef(qualifiedName(Function)).starts_with("std::") ||
          plainName(Function).starts_with("__"));
}

bool holdsPointer(QualType Type) {
  return anyPartOf(
      Type, [](QualType Part) { return Part->isPointerOrReferenceType(); });
}

bool leadsToPointer(QualType Type) {
  return Type->isPointerType() && holdsPointer(Type->getPointeeType());
}

bool isFromToolkit(const FunctionDecl &Function, const ParsedPass &Parsed) {
  const SourceManager &Sources = Parsed.Context->getSourceManager();
  return llvm::any_of(Function.redecls(), [&](const FunctionDecl *Each) {
    return Each->getLocation().isValid() &&
           isInToolkit(Each->getLocation(), Sources, Parsed);
  });
}

Facts factsOf(const FunctionDecl &Function, Surroundings &Unit) {
  return Collector(Function, Unit).collect();
}

} // namespace interruptify
