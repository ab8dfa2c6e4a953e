#include "Purity.h"

#include "../Verdict/Library.h"

#include "Uses.h"
#include "clang/AST/ASTLambda.h"
#include "clang/AST/Attr.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace interruptify {
namespace {

enum class Need : uint8_t { Read, Write };

bool isOwn(const VarDecl &Variable, Need Access, const Frame &Context) {
  if (isShared(Variable))
    return false;
  if (Variable.getType()->isReferenceType()) {
    const auto *Parameter = dyn_cast<ParmVarDecl>(&Variable);
    return Parameter != nullptr &&
           hasBit(Context.Private, *Parameter, *Context.Function);
  }
  if (isCaptured(Variable, *Context.Function))
    return Access == Need::Read && isFixedCapture(Variable, *Context.Function);
  return Variable.hasLocalStorage() ||
         (Access == Need::Read && (Variable.hasAttr<CUDAConstantAttr>() ||
                                   Variable.getType().isConstantStorage(
                                       Variable.getASTContext(), true, true)));
}

/// Value is an object, or else a pointer to the one that is meant.
bool isOwn(const Expr *Value, bool IsPointer, Need Access,
           const Frame &Context) {
  const auto Ask = [&](const Expr *Next, bool Points) {
    return isOwn(Next, Points, Access, Context);
  };
  Value = Value->IgnoreParens();
  if (!IsPointer &&
      (Value->isPRValue() || isa<MaterializeTemporaryExpr>(Value)))
    return true;
  if (const Expr *Loaded = loadedBy(*Value)) {
    const auto *Parameter =
        dyn_cast_or_null<ParmVarDecl>(variableNamedBy(*Loaded->IgnoreParens()));
    return Parameter != nullptr && Parameter->getType()->isPointerType() &&
           hasBit(Context.Private, *Parameter, *Context.Function) &&
           !isModified(*Parameter, *Context.Function);
  }
  if (const auto *Cast = dyn_cast<CastExpr>(Value))
    return Cast->getCastKind() != CK_IntegralToPointer &&
           Cast->getCastKind() != CK_UserDefinedConversion &&
           Ask(Cast->getSubExpr(),
               IsPointer && Cast->getCastKind() != CK_ArrayToPointerDecay);
  if (const VarDecl *Variable = variableNamedBy(*Value))
    return isOwn(*Variable, Access, Context);
  if (isa<CXXThisExpr>(Value))
    return (Context.Private >> Frame::ThisBit) != 0;
  if (const auto *Opaque = dyn_cast<OpaqueValueExpr>(Value))
    return Opaque->getSourceExpr() && Ask(Opaque->getSourceExpr(), IsPointer);
  if (const auto *Member = dyn_cast<MemberExpr>(Value)) {
    if (const auto *Static = dyn_cast<VarDecl>(Member->getMemberDecl()))
      return isOwn(*Static, Access, Context);
    return !Member->getMemberDecl()->getType()->isReferenceType() &&
           Ask(Member->getBase(), Member->isArrow());
  }
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Value))
    return Ask(Element->getBase(), true);
  if (const auto *Unary = dyn_cast<UnaryOperator>(Value))
    return (!IsPointer || Unary->getOpcode() == UO_AddrOf) &&
           Ask(Unary->getSubExpr(), Unary->getOpcode() == UO_Deref);
  if (const auto *Choice = dyn_cast<ConditionalOperator>(Value))
    return Ask(Choice->getTrueExpr(), IsPointer) &&
           Ask(Choice->getFalseExpr(), IsPointer);
  const auto *Binary = dyn_cast<BinaryOperator>(Value);
  return Binary != nullptr &&
         (IsPointer ? Binary->isAdditiveOp() &&
                          Binary->getLHS()->getType()->isPointerType()
                    : Binary->isAssignmentOp()) &&
         Ask(Binary->getLHS(), IsPointer);
}

/// These only describe the thread's place, whatever their bodies suggest.
bool describesGroup(const FunctionDecl &Function) {
  static const llvm::Regex Names(
      "^cooperative_groups::(this_thread_block|this_grid|tiled_partition|"
      "thread_block_tile::(operator )?thread_block_tile(<.*>)?|"
      ".*::(size|num_(threads|blocks)|(thread|block|meta_group)_rank|"
      "(thread|block|group)_index|group_dim|dim_(threads|blocks)))$");
  return isInSystemHeader(Function) && Names.match(qualifiedName(Function));
}

/// For a function without a body.
bool onlyComputes(const FunctionDecl &Function) {
  const StringRef Name = plainName(Function);
  return roleOf(Function) == Role::Ordinary && isInSystemHeader(Function) &&
         (Function.hasAttr<ConstAttr>() || isa<CXXConversionDecl>(Function) ||
          Name.starts_with("__nv_") || Name.starts_with("__fetch_builtin_") ||
          Name == "__builtin_assume" || Name.ends_with("memcpy") ||
          Name.ends_with("memset"));
}

bool onlyComputes(const GCCAsmStmt &Assembly) {
  static const llvm::Regex Outside("\\[|%[[:alpha:]]|sync|activemask");
  return !Assembly.isVolatile() && Assembly.getNumOutputs() != 0 &&
         Assembly.getNumClobbers() == 0 &&
         !Outside.match(Assembly.getAsmString());
}

} // namespace

bool PurityFinder::endsQuietly(QualType Type) {
  return !anyPartOf(Type, [](QualType Part) {
    const CXXRecordDecl *Class = Part->getAsCXXRecordDecl();
    return Class != nullptr && Class->hasDefinition() &&
           !Class->hasTrivialDestructor() &&
           Class->getDestructor()->isUserProvided() &&
           !Class->getDestructor()->hasTrivialBody();
  });
}

bool PurityFinder::isPure(const Frame &Called) {
  const auto [Entry, IsNew] = Known.try_emplace(Called, false);
  if (!IsNew)
    return Entry->second;
  bool Holds = true;
  forEachStmt(*Called.Function, [&](const Stmt &Part) {
    Holds = Holds && isPureNode(Part, Called);
  });
  return Entry->second = Holds;
}

bool PurityFinder::isPureCall(const Stmt &Call, const Frame &Context) {
  const FunctionDecl *Callee = calleeOf(Call);
  const auto *Method = dyn_cast_or_null<CXXMethodDecl>(Callee);
  if (!Callee || isLambdaCallOperator(Callee) ||
      (Method && Method->isVirtual()))
    return false;
  if (describesGroup(*Callee))
    return true;
  const bool IsOpaque = Callee->isTrivial() || !Callee->hasBody(Callee);
  if (IsOpaque && !Callee->isTrivial() && !onlyComputes(*Callee))
    return false;
  Frame Called{Callee};
  bool AllOwn = true;
  const auto Give = [&](unsigned Bit, const Expr *Value, bool IsPointer,
                        bool IsConst) {
    AllOwn &=
        isOwn(Value, IsPointer, IsConst ? Need::Read : Need::Write, Context);
    if (isOwn(Value, IsPointer, Need::Write, Context))
      Called.Private |= uint64_t{1} << Bit;
  };
  if (isa<CXXConstructExpr>(Call))
    Called.Private = uint64_t{1} << Frame::ThisBit;
  else if (const Expr *Object = objectOf(cast<CallExpr>(Call));
           Object && Method && Method->isInstance())
    Give(Frame::ThisBit, Object, Object->getType()->isPointerType(),
         Method->isConst());
  for (const auto [Index, Parameter, Argument] : llvm::zip(
           llvm::seq(Frame::ThisBit), Callee->parameters(), argumentsOf(Call)))
    if (const QualType Type = Parameter->getType();
        Type->isPointerOrReferenceType())
      Give(Index, Argument, Type->isPointerType(),
           Type->getPointeeType().isConstQualified());
  return IsOpaque ? AllOwn
                  : roleOf(*Callee) == Role::Ordinary && isPure(Called);
}

bool PurityFinder::isPureNode(const Stmt &Part, const Frame &Context) {
  const auto CanWrite = [&](const Expr *Target) {
    return isOwn(Target, false, Need::Write, Context);
  };
  if (const Expr *Loaded = loadedBy(Part))
    return isOwn(Loaded, false, Need::Read, Context);
  if (const auto *Cast = dyn_cast<BuiltinBitCastExpr>(&Part))
    return isOwn(Cast->getSubExpr(), false, Need::Read, Context);
  if (const auto *Binary = dyn_cast<BinaryOperator>(&Part))
    return !Binary->isAssignmentOp() || CanWrite(Binary->getLHS());
  if (const auto *Unary = dyn_cast<UnaryOperator>(&Part))
    return !Unary->isIncrementDecrementOp() || CanWrite(Unary->getSubExpr());
  // Binding a reference member's target is a load that the AST does not show.
  if (const auto *Member = dyn_cast<MemberExpr>(&Part))
    return !Member->getMemberDecl()->getType()->isReferenceType() ||
           isOwn(Member->getBase(), Member->isArrow(), Need::Read, Context);
  if (isa<CallExpr, CXXConstructExpr>(Part))
    return isPureCall(Part, Context) && endsQuietly(cast<Expr>(Part).getType());
  if (const auto *List = dyn_cast<InitListExpr>(&Part))
    return endsQuietly(List->getType());
  if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part))
    return onlyComputes(*Assembly) &&
           llvm::all_of(Assembly->outputs(), CanWrite);
  if (asLoop(Part))
    return Cost.isShort(Part) && Cost.of(&Part).has_value();
  return !isa<GotoStmt, IndirectGotoStmt, AtomicExpr, CXXNewExpr, CXXDeleteExpr,
              CXXInheritedCtorInitExpr, VAArgExpr>(Part);
}

bool PurityFinder::isPure(const Stmt *Code, const FunctionDecl &Function) {
  return !anyStmt(
      Code, [&](const Stmt &Part) { return !isPureNode(Part, {&Function}); });
}

} // namespace interruptify
