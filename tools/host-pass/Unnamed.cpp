#include "Unnamed.h"

#include "interruptify/Analysis/Flow.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtCXX.h"

using namespace clang;

namespace interruptify {
namespace {

/// A variable, or a member of one. All elements of an array count as one.
struct AccessPath {
  const VarDecl *Root = nullptr;
  /// Such as ".time".
  std::string Members;
};

bool isFromHeap(const VarDecl &Pointer) {
  const Expr *Value =
      Pointer.getInit() ? Pointer.getInit()->IgnoreParenCasts() : nullptr;
  const auto *Call = dyn_cast_if_present<CallExpr>(Value);
  return isa_and_present<CXXNewExpr>(Value) ||
         (Call && llvm::is_contained({"malloc", "calloc"}, calleeOf(*Call)));
}

/// Has no root where a pointer may lead to managed or pinned memory, which is
/// saved without a name.
AccessPath pathOf(const Expr *Place) {
  Place = Place->IgnoreParenCasts();
  if (const auto *Name = dyn_cast<DeclRefExpr>(Place))
    return {dyn_cast<VarDecl>(Name->getDecl()->getCanonicalDecl()), ""};
  if (const auto *Member = dyn_cast<MemberExpr>(Place);
      Member && !Member->isArrow()) {
    AccessPath Whole = pathOf(Member->getBase());
    Whole.Members += "." + Member->getMemberDecl()->getNameAsString();
    return Whole;
  }
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Place)) {
    const Expr *Array = Element->getBase()->IgnoreParenCasts();
    const AccessPath Whole = pathOf(Array);
    return Array->getType()->isArrayType() ||
                   (Whole.Root && isFromHeap(*Whole.Root))
               ? Whole
               : AccessPath{};
  }
  if (const auto *Call = dyn_cast<CXXOperatorCallExpr>(Place);
      Call && Call->getOperator() == OO_Subscript && Call->getDirectCallee() &&
      Call->getDirectCallee()->getParent()->getParent()->isStdNamespace())
    return pathOf(Call->getArg(0));
  return {};
}

/// Returns what Code changes, if it says so plainly.
SmallVector<const Expr *, 2> targetsOf(const Stmt &Code) {
  if (const auto *Assignment = dyn_cast<BinaryOperator>(&Code);
      Assignment && Assignment->isAssignmentOp())
    return {Assignment->getLHS()};
  if (const auto *Step = dyn_cast<UnaryOperator>(&Code);
      Step && Step->isIncrementDecrementOp())
    return {Step->getSubExpr()};
  const auto *Call = dyn_cast<CallExpr>(&Code);
  if (!Call)
    return {};
  if (calleeOf(*Call) == "swap" && Call->getNumArgs() == 2)
    return {Call->getArg(0), Call->getArg(1)};
  if (const auto *Method = dyn_cast<CXXMemberCallExpr>(Call);
      Method && calleeOf(*Call).ends_with("_back"))
    return {Method->getImplicitObjectArgument()};
  // A distribution draws from its generator.
  if (const auto *Operator = dyn_cast<CXXOperatorCallExpr>(Call);
      Operator && Operator->getOperator() == OO_Call)
    if (const Expr *Last = Call->getArg(Call->getNumArgs() - 1);
        const CXXRecordDecl *Class = Last->getType()->getAsCXXRecordDecl())
      if (Class->isInStdNamespace() && Class->getName().ends_with("_engine"))
        return {Last};
  return {};
}

/// The statics of nvcc's own code, and of system headers, are not the
/// program's.
bool isOfLibrary(const FunctionDecl &Function) {
  return isOfCuda(Function) ||
         Function.getASTContext().getSourceManager().isInSystemHeader(
             Function.getLocation());
}

void addNamed(const Stmt *Address, std::vector<AccessPath> &Paths) {
  const auto *Place = dyn_cast_if_present<Expr>(Address);
  if (!Place)
    return;
  if (const AccessPath Found = pathOf(Place);
      Found.Root && !Place->hasPlaceholderType()) {
    Paths.push_back(Found);
    // It may be another name for what it was set to.
    if (const QualType Type = Found.Root->getType();
        (Type->isPointerType() || Type->isReferenceType()) &&
        llvm::count_if(Paths, [&](const AccessPath &Each) {
          return Each.Root == Found.Root;
        }) == 1)
      addNamed(Found.Root->getInit(), Paths);
    return;
  }
  for (const Stmt *Child : Place->children())
    addNamed(Child, Paths);
}

} // namespace

std::map<std::string, SourceLocation>
findUnnamed(const Liveness &Flow, ArrayRef<const Expr *> Named) {
  std::vector<AccessPath> Kept;
  for (const Expr *Address : Named)
    addNamed(Address, Kept);
  // A helper that names its parameter may be given anything.
  if (llvm::any_of(Kept, [&](const AccessPath &Each) {
        return isa<ParmVarDecl>(Each.Root) && !Flow.isOwn(*Each.Root);
      }))
    return {};

  const Stmt *Loop = nullptr;
  for (const Stmt *Outer : Flow.enclosing())
    if (isa<ForStmt, WhileStmt, DoStmt>(Outer))
      Loop = Outer;
  std::map<std::string, SourceLocation> Missing;
  const auto Consider = [&](const Expr *Target) {
    const AccessPath Path = pathOf(Target);
    if (!Path.Root || llvm::any_of(Kept, [&](const AccessPath &Each) {
          return Each.Root == Path.Root &&
                 (StringRef(Path.Members + ".")
                      .starts_with(Each.Members + ".") ||
                  StringRef(Each.Members).starts_with(Path.Members + "."));
        }))
      return;
    if (Path.Root->hasGlobalStorage() ||
        (Flow.isOwn(*Path.Root) && !Path.Root->getType()->isReferenceType() &&
         Flow.useOf(*Path.Root) == LocalUse::Live))
      Missing.try_emplace(Path.Root->getNameAsString() + Path.Members,
                          Target->getExprLoc());
  };
  llvm::DenseSet<const FunctionDecl *> Seen;
  SmallVector<const Stmt *> Pending{Loop};
  if (const auto *For = dyn_cast_if_present<ForStmt>(Loop))
    Pending = {For->getCond(), For->getInc(), For->getBody()};
  while (!Pending.empty())
    forEachOwnStmt(Pending.pop_back_val(), [&](const Stmt &Code) {
      llvm::for_each(targetsOf(Code), Consider);
      const auto *Call = dyn_cast<CallExpr>(&Code);
      const FunctionDecl *Callee = Call ? Call->getDirectCallee() : nullptr;
      if (Callee && Callee->hasBody(Callee) && !isOfLibrary(*Callee) &&
          Seen.insert(Callee).second)
        Pending.push_back(Callee->getBody());
    });
  return Missing;
}

} // namespace interruptify
