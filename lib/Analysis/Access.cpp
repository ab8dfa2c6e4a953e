#include "Access.h"

#include "clang/AST/ASTLambda.h"
#include "clang/AST/Attr.h"
#include "llvm/ADT/Sequence.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr Root Untraceable{nullptr, true};

/// How a function names one variable.
struct Mentions {
  unsigned All = 0;
  unsigned Reads = 0;
  /// By ++, += and the like.
  unsigned Steps = 0;
};
using MentionsByVariable = llvm::DenseMap<const VarDecl *, Mentions>;

/// A large kernel is asked about at each of its loads.
llvm::DenseMap<const FunctionDecl *, MentionsByVariable> &counted() {
  thread_local llvm::DenseMap<const FunctionDecl *, MentionsByVariable> Counts;
  return Counts;
}

Mentions mentionsOf(const VarDecl &Variable, const FunctionDecl &Function) {
  const auto [Entry, IsNew] = counted().try_emplace(&Function);
  MentionsByVariable &Found = Entry->second;
  const auto Of = [&](const Stmt *Name) -> Mentions & {
    return Found[variableNamedBy(*Name)];
  };
  if (IsNew)
    forEachStmt(Function, [&](const Stmt &Part) {
      ++Of(&Part).All;
      if (const Expr *Loaded = loadedBy(Part))
        ++Of(Loaded->IgnoreParens()).Reads;
      if (const auto *Step = dyn_cast<UnaryOperator>(&Part);
          Step && Step->isIncrementDecrementOp())
        ++Of(Step->getSubExpr()->IgnoreParens()).Steps;
      if (const auto *Step = dyn_cast<CompoundAssignOperator>(&Part))
        ++Of(Step->getLHS()->IgnoreParens()).Steps;
    });
  return Found.lookup(&Variable);
}

/// Whether a pointer can come to point into another object than at first.
bool isReseated(const VarDecl &Pointer, const FunctionDecl &Function) {
  const Mentions Found = mentionsOf(Pointer, Function);
  return Found.All != Found.Reads + Found.Steps;
}

/// Templates get at dynamic shared memory through a function that returns it.
Root rootOfResult(const CallExpr &Call) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  const auto *Body =
      Callee ? dyn_cast_or_null<CompoundStmt>(Callee->getBody()) : nullptr;
  if (!Body || Body->body_empty() ||
      !llvm::all_of(llvm::drop_end(Body->body()), llvm::IsaPred<DeclStmt>))
    return Untraceable;
  const auto *Return = dyn_cast<ReturnStmt>(Body->body_back());
  const VarDecl *Array =
      Return && Return->getRetValue()
          ? variableNamedBy(*Return->getRetValue()->IgnoreParenCasts())
          : nullptr;
  return Array && isShared(*Array) && Array->getType()->isArrayType()
             ? Root{Array, false}
             : Untraceable;
}

} // namespace

const Expr *loadedBy(const Stmt &Part) {
  const auto *Cast = dyn_cast<ImplicitCastExpr>(&Part);
  return Cast && Cast->getCastKind() == CK_LValueToRValue ? Cast->getSubExpr()
                                                          : nullptr;
}

const VarDecl *variableNamedBy(const Stmt &Part) {
  const auto *Name = dyn_cast<DeclRefExpr>(&Part);
  if (!Name)
    return nullptr;
  const auto *Binding = dyn_cast<BindingDecl>(Name->getDecl());
  return dyn_cast_or_null<VarDecl>(Binding ? Binding->getDecomposedDecl()
                                           : Name->getDecl());
}

bool isModified(const VarDecl &Variable, const FunctionDecl &Function) {
  const Mentions Found = mentionsOf(Variable, Function);
  return Found.All != Found.Reads;
}

void forgetFunctions() { counted().clear(); }

void forEachWrite(
    const Stmt *Code,
    llvm::function_ref<void(const VarDecl &, const Expr *)> Visit) {
  forEachStmt(Code, [&](const Stmt &Part) {
    const Expr *Target = nullptr;
    const Expr *Value = nullptr;
    if (const auto *Declarations = dyn_cast<DeclStmt>(&Part)) {
      for (const Decl *Each : Declarations->decls())
        if (const auto *Variable = dyn_cast<VarDecl>(Each);
            Variable && Variable->hasInit())
          Visit(*Variable, Variable->getInit());
    } else if (const auto *Set = dyn_cast<BinaryOperator>(&Part);
               Set && Set->isAssignmentOp()) {
      Target = Set->getLHS();
      Value = Set->isCompoundAssignmentOp() ? nullptr : Set->getRHS();
    } else if (const auto *Step = dyn_cast<UnaryOperator>(&Part);
               Step && Step->isIncrementDecrementOp()) {
      Target = Step->getSubExpr();
    }
    if (const VarDecl *Variable =
            Target ? variableNamedBy(*Target->IgnoreParens()) : nullptr)
      Visit(*Variable, Value);
  });
}

bool isShared(const VarDecl &Variable) {
  return Variable.hasAttr<CUDASharedAttr>() ||
         isAnnotated(Variable, "cuint_shared");
}

Root rootOfObject(const Expr &Object) {
  const Expr *Inner = Object.IgnoreParenCasts();
  if (const VarDecl *Variable = variableNamedBy(*Inner))
    return {Variable, Variable->getType()->isReferenceType()};
  if (const auto *Member = dyn_cast<MemberExpr>(Inner)) {
    Root Result = Member->isArrow() ? rootOfPointer(*Member->getBase())
                                    : rootOfObject(*Member->getBase());
    const ValueDecl &Named = *Member->getMemberDecl();
    Result.Indirect |= Named.getType()->isReferenceType();
    Result.Strays |= Named.getType()->isReferenceType() || isa<VarDecl>(Named);
    return Result;
  }
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Inner))
    return rootOfPointer(*Element->getBase());
  if (const auto *Unary = dyn_cast<UnaryOperator>(Inner))
    return Unary->getOpcode() == UO_Deref ? rootOfPointer(*Unary->getSubExpr())
                                          : rootOfObject(*Unary->getSubExpr());
  return Untraceable;
}

Root rootOfPointer(const Expr &Pointer) {
  const Expr *Inner = Pointer.IgnoreParenCasts();
  if (const auto *Unary = dyn_cast<UnaryOperator>(Inner);
      Unary && Unary->getOpcode() == UO_AddrOf)
    return rootOfObject(*Unary->getSubExpr());
  if (const auto *Sum = dyn_cast<BinaryOperator>(Inner);
      Sum && Sum->isAdditiveOp())
    return rootOfPointer(Sum->getLHS()->getType()->isPointerType()
                             ? *Sum->getLHS()
                             : *Sum->getRHS());
  if (isa<CXXThisExpr>(Inner))
    return {nullptr, true, true};
  if (const auto *Call = dyn_cast<CallExpr>(Inner))
    return rootOfResult(*Call);
  Root Result = rootOfObject(*Inner);
  // A pointer that was loaded from memory may point anywhere.
  if (Result.Indirect && !Inner->getType()->isArrayType() &&
      !isa<DeclRefExpr>(Inner))
    return Untraceable;
  if (!Inner->getType()->isArrayType()) {
    Result.Strays |= Result.Indirect || !isa<DeclRefExpr>(Inner);
    Result.Indirect = true;
  }
  return Result;
}

const Expr *objectOf(const CallExpr &Call) {
  if (const auto *Member = dyn_cast<CXXMemberCallExpr>(&Call))
    return Member->getImplicitObjectArgument();
  return isa<CXXOperatorCallExpr>(Call) &&
                 isa_and_nonnull<CXXMethodDecl>(Call.getDirectCallee())
             ? Call.getArg(0)
             : nullptr;
}

ArrayRef<const Expr *> argumentsOf(const Stmt &Site) {
  if (const auto *Made = dyn_cast<CXXConstructExpr>(&Site))
    return {Made->getArgs(), Made->getNumArgs()};
  const auto *Call = dyn_cast<CallExpr>(&Site);
  if (!Call)
    return {};
  return ArrayRef(Call->getArgs(), Call->getNumArgs())
      .drop_front(isa<CXXOperatorCallExpr>(Call) && objectOf(*Call) ? 1 : 0);
}

bool mayBeWrittenThrough(const Expr *Argument) {
  const QualType Type = Argument->getType();
  if (Argument->isLValue())
    return !Type.isConstQualified();
  return Type->isPointerType() && !Type->getPointeeType().isConstQualified();
}

bool hasBit(uint64_t Bits, const ParmVarDecl &Parameter,
            const FunctionDecl &Function) {
  const unsigned Index = Parameter.getFunctionScopeIndex();
  return Parameter.getDeclContext() == &Function && Index < Frame::ThisBit &&
         (Bits >> Index & 1) != 0;
}

bool isPrivateToBlock(const Root &Memory, const Frame &Context) {
  Root Next = Memory;
  // Follows local pointers and references to what they were set to.
  for (unsigned Hops = 0; !Next.Strays && Hops < 8; ++Hops) {
    if (!Next.Variable)
      return Next.IsThis && (Context.Private >> Frame::ThisBit) != 0;
    const VarDecl &Variable = *Next.Variable;
    if (!Next.Indirect)
      return isShared(Variable) ? !Context.SharesNothing
                                : Variable.hasLocalStorage() ||
                                      Variable.hasAttr<CUDAConstantAttr>() ||
                                      Variable.isConstexpr();

    // In a lambda, the variable may be the enclosing function's.
    const auto *Owner = dyn_cast<FunctionDecl>(Variable.getDeclContext());
    const bool IsReference = Variable.getType()->isReferenceType();
    if (!Owner || !Variable.hasLocalStorage() ||
        (!IsReference && (!Variable.getType()->isPointerType() ||
                          isReseated(Variable, *Owner) ||
                          isReseated(Variable, *Context.Function))))
      return false;
    if (const auto *Parameter = dyn_cast<ParmVarDecl>(&Variable))
      return hasBit(Context.Private, *Parameter, *Context.Function);
    if (!Variable.getInit())
      return false;
    Next = IsReference ? rootOfObject(*Variable.getInit())
                       : rootOfPointer(*Variable.getInit());
  }
  return false;
}

uint64_t privateArguments(const Stmt &Site, const FunctionDecl &Callee,
                          const Frame &Caller) {
  uint64_t Bits = 0;
  const auto Mark = [&](unsigned Bit, const Expr &Value, bool IsPointer) {
    if (isPrivateToBlock(IsPointer ? rootOfPointer(Value) : rootOfObject(Value),
                         Caller))
      Bits |= uint64_t{1} << Bit;
  };
  const auto *Call = dyn_cast<CallExpr>(&Site);
  // In a lambda, `this` is not the closure.
  if (const Expr *Object = Call ? objectOf(*Call) : nullptr;
      Object && !isLambdaCallOperator(&Callee))
    Mark(Frame::ThisBit, *Object, Object->getType()->isPointerType());
  for (const auto [Index, Parameter, Argument] : llvm::zip(
           llvm::seq(Frame::ThisBit), Callee.parameters(), argumentsOf(Site)))
    if (Parameter->getType()->isPointerOrReferenceType())
      Mark(Index, *Argument, Parameter->getType()->isPointerType());
  return Bits;
}

} // namespace interruptify
