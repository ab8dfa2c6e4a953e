#include "interruptify/Analysis/Flow.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtCXX.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace interruptify {
namespace {

using Holders = SmallVectorImpl<const Decl *>;

bool hasPadding(QualType Type, const ASTContext &Context) {
  const RecordDecl *Record =
      Context.getBaseElementType(Type)->getAsRecordDecl();
  if (!Record || !Record->isCompleteDefinition() || Record->isInvalidDecl())
    return false;
  uint64_t Bits = 0;
  for (const FieldDecl *Field : Record->fields())
    if (!hasPadding(Field->getType(), Context))
      Bits += Context.getTypeSize(Field->getType());
  return Bits != Context.getTypeSize(Context.getBaseElementType(Type));
}

/// Whether Value is one element of an array, or its address.
bool isElement(const Expr *Value) {
  Value = Value->IgnoreParenCasts();
  if (const auto *Address = dyn_cast<UnaryOperator>(Value);
      Address && Address->getOpcode() == UO_AddrOf)
    Value = Address->getSubExpr()->IgnoreParenCasts();
  const auto *Call = dyn_cast<CXXOperatorCallExpr>(Value);
  return isa<ArraySubscriptExpr>(Value) ||
         (Call && Call->getOperator() == OO_Subscript);
}

/// Whether a call is a memcpy from Source that may take unset bytes along:
/// padding, or the rest of a buffer that is copied at a fixed size.
bool copiesUnsetBytes(const FunctionDecl &Callee, ArrayRef<const Expr *> Values,
                      const Expr *Source) {
  const unsigned Kind = Callee.getMemoryFunctionKind();
  if ((Kind != Builtin::BImemcpy && Kind != Builtin::BImemmove) ||
      Values.size() < 3 || Values[1] != Source)
    return false;
  const ASTContext &Context = Callee.getASTContext();
  const QualType Type = Source->IgnoreParenCasts()->getType();
  return hasPadding(Type->isPointerType() ? Type->getPointeeType() : Type,
                    Context) ||
         (!isElement(Source) && !Values[2]->isValueDependent() &&
          Values[2]->isIntegerConstantExpr(Context));
}

/// Value is one of the arguments, or else the object whose method is called.
Escape passTo(const FunctionDecl *Callee, ArrayRef<const Expr *> Arguments,
              const Expr *Value, Holders &Found) {
  if (!Callee)
    return Escape::OutOfSight;
  // The target of a download is only written.
  if (StringRef(Callee->getNameAsString()).starts_with("cudaMemcpy") &&
      !Arguments.empty() && Arguments.front() == Value)
    return Escape::Stays;
  if (isOfCuda(*Callee) || copiesUnsetBytes(*Callee, Arguments, Value))
    return Escape::GpuOrCopy;
  const size_t Index = llvm::find(Arguments, Value) - Arguments.begin();
  const bool IsObject = Index == Arguments.size();
  if (!Callee->hasBody(Callee) ||
      (!IsObject && Index >= Callee->getNumParams()))
    return Escape::OutOfSight;
  Found.push_back(IsObject ? static_cast<const Decl *>(Callee)
                           : Callee->getParamDecl(Index));
  return Escape::Stays;
}

Escape storeIn(const Expr *Target, Holders &Found) {
  for (;;) {
    Target = Target->IgnoreParenImpCasts();
    if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Target))
      Target = Element->getBase();
    else if (const auto *Member = dyn_cast<MemberExpr>(Target))
      Target = Member->getBase();
    else
      break;
    if (Target->IgnoreParenImpCasts()->getType()->isPointerType())
      return Escape::OutOfSight;
  }
  const auto *Name = dyn_cast<DeclRefExpr>(Target);
  const auto *Variable = Name ? dyn_cast<VarDecl>(Name->getDecl()) : nullptr;
  if (!Variable || !Variable->hasLocalStorage() ||
      Variable->getType()->isReferenceType())
    return Escape::OutOfSight;
  Found.push_back(Variable);
  return Escape::Stays;
}

/// The two sides of an assignment that only copies bytes, or two nulls.
std::pair<const Expr *, const Expr *> sidesOf(const Stmt *Code) {
  if (const auto *Plain = dyn_cast<BinaryOperator>(Code);
      Plain && Plain->isAssignmentOp())
    return {Plain->getLHS(), Plain->getRHS()};
  if (const auto *Call = dyn_cast<CXXOperatorCallExpr>(Code);
      Call && Call->getOperator() == OO_Equal && Call->getDirectCallee() &&
      Call->getDirectCallee()->isTrivial())
    return {Call->getArg(0), Call->getArg(1)};
  return {};
}

/// Where Parent takes the bytes of Value, other than into its own result.
Escape step(const Expr *Value, const Stmt *Parent, Holders &Found) {
  const bool IsWhole = holdsArray(Value->getType()) && !isElement(Value);
  // A copy in C++ is a constructor's call, and one in C reads the object.
  if (isa<ArrayInitLoopExpr>(Parent) ||
      (IsWhole && isa<ImplicitCastExpr>(Value) && Value->isPRValue()))
    return Escape::GpuOrCopy;
  if (const auto [Target, Source] = sidesOf(Parent); Target) {
    if (Value != Source)
      return Escape::Stays;
    return IsWhole ? Escape::GpuOrCopy : storeIn(Target, Found);
  }
  if (const auto *Made = dyn_cast<CXXConstructExpr>(Parent)) {
    if (Made->getConstructor()->isTrivial())
      return IsWhole ? Escape::GpuOrCopy : Escape::Stays;
    return passTo(Made->getConstructor(), {Made->getArgs(), Made->getNumArgs()},
                  Value, Found);
  }
  if (const auto *Call = dyn_cast<CallExpr>(Parent)) {
    const FunctionDecl *Callee = Call->getDirectCallee();
    const bool StartsWithObject = isa<CXXOperatorCallExpr>(Call) &&
                                  isa_and_present<CXXMethodDecl>(Callee);
    return passTo(Callee,
                  ArrayRef(Call->getArgs(), Call->getNumArgs())
                      .drop_front(StartsWithObject ? 1 : 0),
                  Value, Found);
  }
  if (const auto *Declaration = dyn_cast<DeclStmt>(Parent))
    for (const Decl *Each : Declaration->decls())
      if (const auto *Variable = dyn_cast<VarDecl>(Each);
          Variable && Variable->getInit() == Value)
        Found.push_back(Variable);
  // A pointer that is returned is followed from the call.
  const bool ReturnsObject = isa<ReturnStmt>(Parent) && Value->isPRValue() &&
                             Value->getType()->isRecordType();
  return ReturnsObject || isa<RecoveryExpr, CXXNewExpr>(Parent)
             ? Escape::OutOfSight
             : Escape::Stays;
}

SmallVector<const Stmt *> operandsOf(const Stmt &Code) {
  // A lambda's body is added as its call operator, once for each instance.
  if (const auto *Lambda = dyn_cast<LambdaExpr>(&Code))
    return {Lambda->capture_init_begin(), Lambda->capture_init_end()};
  // The array that is copied is not among the children.
  if (const auto *Copy = dyn_cast<ArrayInitLoopExpr>(&Code))
    return {Copy->getCommonExpr()->getSourceExpr()};
  return {Code.child_begin(), Code.child_end()};
}

} // namespace

bool isOfCuda(const FunctionDecl &Callee) {
  static const llvm::Regex Names(
      "^(thrust|cuint)::|(^|::)__nv_|__device_stub|^(__)?(cu|cuda|nccl|cublas|"
      "cudnn|cufft|curand|cusolver|cusparse|cutensor)[A-Z]");
  return Callee.hasAttr<CUDAGlobalAttr>() ||
         Names.match(Callee.getQualifiedNameAsString());
}

bool holdsArray(QualType Type) {
  if (Type->isArrayType())
    return true;
  const RecordDecl *Record = Type->getAsRecordDecl();
  if (!Record || !Record->isCompleteDefinition() || Record->isInvalidDecl())
    return false;
  const auto Holds = [](const auto &Part) {
    return holdsArray(Part.getType());
  };
  const auto *Class = dyn_cast<CXXRecordDecl>(Record);
  return any_of(llvm::make_pointee_range(Record->fields()), Holds) ||
         (Class && any_of(Class->bases(), Holds));
}

void Flow::add(const FunctionDecl &Function) {
  add(Function.getBody(), Function, false);
  if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Function))
    for (const CXXCtorInitializer *Member : Constructor->inits())
      add(Member->getInit(), Function, false);
}

void Flow::add(const Stmt *Code, const FunctionDecl &Function, bool InLoop) {
  if (!Code)
    return;
  if (const auto *Name = dyn_cast<DeclRefExpr>(Code))
    Uses[Name->getDecl()].push_back(Name);
  else if (const auto *This = dyn_cast<CXXThisExpr>(Code))
    Uses[&Function].push_back(This);
  else if (const auto *Declaration = dyn_cast<DeclStmt>(Code))
    for (const Decl *Each : Declaration->decls())
      if (const auto *Local = dyn_cast<VarDecl>(Each);
          Local && Local->hasLocalStorage()) {
        Locals.push_back(Local);
        if (InLoop)
          InLoops.insert(Local);
      }
  InLoop |= isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(Code);
  for (const Stmt *Child : operandsOf(*Code))
    if (Child) {
      Parents[Child] = Code;
      add(Child, Function, InLoop);
    }
}

Escape Flow::follow(const Expr *Use, Holders &Found) const {
  Escape Farthest = Escape::Stays;
  while (Use && !Use->getType().isNull() && !Use->getType()->isVoidType() &&
         !(Use->isPRValue() && Use->getType()->isArithmeticType())) {
    const Stmt *Parent = Parents.lookup(Use);
    // Only what a constructor gives to a member has no parent.
    Farthest = std::max(Farthest,
                        Parent ? step(Use, Parent, Found) : Escape::OutOfSight);
    Use = dyn_cast_if_present<Expr>(Parent);
  }
  return Farthest;
}

Escape Flow::escapeOf(const VarDecl &Local) const {
  Escape Farthest = Escape::Stays;
  SmallVector<const Decl *> Pending{&Local};
  llvm::DenseSet<const Decl *> Seen;
  while (!Pending.empty() && Farthest != Escape::GpuOrCopy) {
    const auto Holder = Uses.find(Pending.pop_back_val());
    if (Holder != Uses.end() && Seen.insert(Holder->first).second)
      for (const Expr *Use : Holder->second)
        Farthest = std::max(Farthest, follow(Use, Pending));
  }
  return Farthest;
}

bool Flow::isInLoop(const VarDecl &Local) const {
  return InLoops.contains(&Local);
}

} // namespace interruptify
