#include "Facts.h"

#include "cuint/kernel.cuh"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

bool holdsPointer(QualType Type) {
  const clang::Type &Element = *Type->getBaseElementTypeUnsafe();
  if (Element.isPointerType() || Element.isReferenceType())
    return true;
  const CXXRecordDecl *Class = Element.getAsCXXRecordDecl();
  if (!Class || !Class->hasDefinition())
    return false;
  return llvm::any_of(Class->fields(),
                      [](const FieldDecl *Field) {
                        return holdsPointer(Field->getType());
                      }) ||
         llvm::any_of(Class->bases(), [](const CXXBaseSpecifier &Base) {
           return holdsPointer(Base.getType());
         });
}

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
        Variable && Variable->hasGlobalStorage() &&
        !Variable->hasAttr<CUDASharedAttr>() && holdsPointer(Type))
      return true;
  if (const auto *Member = dyn_cast<MemberExpr>(&Value)) {
    const auto *Field = dyn_cast<FieldDecl>(Member->getMemberDecl());
    if (Field && Field->getParent()->isUnion() && holdsPointer(Type))
      return true;
  }
  return Type->isPointerType() && holdsPointer(Type->getPointeeType());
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

class Collector {
public:
  Collector(const FunctionDecl &Subject, const ParsedPass &Pass)
      : Function(Subject), Parsed(Pass),
        Sources(Pass.Context->getSourceManager()) {}

  Facts collect() {
    findErrors();
    if (Function.hasAttr<CUDAClusterDimsAttr>())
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
    if (Function.isInvalidDecl())
      noteBrokenCode(Function.getLocation());
  }

  /// The error itself was reported somewhere else.
  void noteBrokenCode(SourceLocation Where) {
    observe(FindingKind::ParseError, Where,
            "this depends on a declaration with an error");
  }

  bool isIntrinsic(const FunctionDecl &Callee) const {
    return Callee.getBuiltinID() != 0 || Callee.isDefaulted() ||
           Callee.isImplicit() || isFromToolkit(Callee, Parsed);
  }

  /// libcu++'s atomics hand their own helpers around as function references.
  void noteIndirection(SourceLocation Where) {
    if (!isFromToolkit(Function, Parsed) ||
        !plainName(Function).starts_with("__cuda_fetch_"))
      observe(FindingKind::IndirectCall, Where);
  }

  void use(Role Kind, SourceLocation Where, const std::string &Detail) {
    if (const std::optional<FindingKind> Found = findingFor(Kind))
      observe(*Found, Where, Detail);
    if (Kind == Role::Printf)
      Result.Uses |= cuint::UsesPrintf;
    if (Kind == Role::AnyGroupSync)
      Result.AnyGroupSync = Where;
  }

  void call(const FunctionDecl *Callee, SourceLocation Where) {
    if (!Callee || Callee->isTrivial() || Callee->hasAttr<CUDAGlobalAttr>())
      return;
    const auto Detail = [&] {
      return "'" + qualifiedName(*Callee) + "' is called here";
    };
    const FunctionDecl *Definition = nullptr;
    if (const Role Kind = roleOf(*Callee); Kind != Role::Ordinary)
      use(Kind, Where, Detail());
    else if (Callee->hasBody(Definition))
      Result.Calls.push_back({Definition, Where});
    else if (Callee->isInvalidDecl())
      noteBrokenCode(Where);
    // A template that nothing instantiates has not instantiated its callees.
    else if (!isIntrinsic(*Callee) && !Callee->isPureVirtual() &&
             !(Function.isTemplated() && Callee->isImplicitlyInstantiable()))
      observe(FindingKind::UnseenCode, Where, Detail());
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
    } else if (!Call.isTypeDependent() && !Call.containsErrors() &&
               !isa<CXXPseudoDestructorExpr>(Callee)) {
      noteIndirection(Where);
      Result.PointerCalls.push_back(Where);
    }
    call(Target, Where);

    const auto *Method = dyn_cast_or_null<CXXMethodDecl>(Target);
    const auto *Member = dyn_cast<MemberExpr>(Callee);
    if (Method && Method->isVirtual() && !(Member && Member->hasQualifier())) {
      observe(FindingKind::IndirectCall, Where);
      Result.VirtualCalls.push_back({Method, Where});
    }
  }

  void visitName(const Expr &Name, const ValueDecl &Named) {

    if (Named.isInvalidDecl())
      noteBrokenCode(Name.getExprLoc());
    const auto *Target = dyn_cast<FunctionDecl>(&Named);
    if (Target && !DirectCallees.contains(&Name) &&
        !Target->hasAttr<CUDAGlobalAttr>()) {
      noteIndirection(Name.getExprLoc());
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
    if (Variable.isStaticLocal() && !Variable.hasAttr<CUDASharedAttr>() &&
        !Variable.getType().isConstantStorage(*Parsed.Context, true, true))
      observe(FindingKind::StaticLocal, Variable.getLocation());
  }

  void visitExpr(const Expr &Value) {
    const SourceLocation Where = Value.getExprLoc();
    if (isa<RecoveryExpr>(Value))
      noteBrokenCode(Where);
    if (!Value.getType().isNull() && movesPointer(Value))
      Result.Uses |= cuint::UsesStoredPointers;
    if (measuresPointer(Value))
      Result.Uses |= cuint::UsesPointerDistances;

    if (const auto *Call = dyn_cast<CallExpr>(&Value)) {
      visitCall(*Call);
    } else if (const auto *Name = dyn_cast<DeclRefExpr>(&Value)) {
      visitName(Value, *Name->getDecl());
    } else if (const auto *Member = dyn_cast<MemberExpr>(&Value)) {
      visitName(Value, *Member->getMemberDecl());
    } else if (const auto *Made = dyn_cast<CXXConstructExpr>(&Value)) {
      call(Made->getConstructor(), Where);
      // The object holds the address of its virtual table.
      if (Made->getConstructor()->getParent()->isDynamicClass())
        observe(FindingKind::IndirectCall, Where);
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
  const ParsedPass &Parsed;
  const SourceManager &Sources;
  llvm::SmallPtrSet<const Stmt *, 16> DirectCallees;
  Facts Result;
};

} // namespace

bool isFromToolkit(const FunctionDecl &Function, const ParsedPass &Parsed) {
  const SourceManager &Sources = Parsed.Context->getSourceManager();
  return llvm::any_of(Function.redecls(), [&](const FunctionDecl *Each) {
    const OptionalFileEntryRef File = Sources.getFileEntryRefForID(
        Sources.getFileID(Sources.getExpansionLoc(Each->getLocation())));
    if (!File || !isInSystemHeader(*Each))
      return false;
    const StringRef Path = Sources.getFileManager().getCanonicalName(*File);
    return llvm::any_of(Parsed.ToolkitDirectories, [&](StringRef Directory) {
      return Path.starts_with(Directory);
    });
  });
}

Facts factsOf(const FunctionDecl &Function, const ParsedPass &Parsed) {
  return Collector(Function, Parsed).collect();
}

} // namespace interruptify
