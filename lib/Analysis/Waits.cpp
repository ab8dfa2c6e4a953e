#include "Waits.h"

#include "Idioms.h"
#include "Library.h"

#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

/// Whether Part itself, not a function with a body that it calls, can see
/// another block's writes.
bool isFreshRead(const Stmt &Part, const FunctionDecl &Function) {
  if (const Expr *Loaded = loadedBy(Part))
    return Loaded->getType().isVolatileQualified() &&
           !isPrivateToBlock(rootOfObject(*Loaded), Function);
  if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part))
    return roleOf(*Assembly) == Role::FreshRead;
  if (const auto *Atomic = dyn_cast<AtomicExpr>(&Part))
    return !isPrivateToBlock(rootOfPointer(*Atomic->getPtr()), Function);
  const auto *Call = dyn_cast<CallExpr>(&Part);
  return Call != nullptr && Call->getDirectCallee() != nullptr &&
         Call->getNumArgs() != 0 &&
         roleOf(*Call->getDirectCallee()) == Role::FreshRead &&
         !isPrivateToBlock(rootOfPointer(*Call->getArg(0)), Function) &&
         !takesTicket(*Call, Function);
}

bool isFence(const Stmt &Part, WaitFinder &Finder) {
  if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part))
    return roleOf(*Assembly) == Role::Fence ||
           (Assembly->getAsmString().empty() &&
            Assembly->getNumClobbers() != 0);
  const FunctionDecl *Callee = calleeOf(Part);
  return Callee != nullptr && Finder.effectsOf(*Callee).Fences;
}

bool isBarrier(const Stmt &Part) {
  const FunctionDecl *Callee = calleeOf(Part);
  return Callee != nullptr && isInSystemHeader(*Callee) &&
         (plainName(*Callee).starts_with("__sync") ||
          plainName(*Callee) == "sync");
}

/// Whether Part can make one trip of a loop differ from the last.
bool makesProgress(const Stmt &Part, const FunctionDecl &Function) {
  if (const auto *Step = dyn_cast<UnaryOperator>(&Part))
    return Step->isIncrementDecrementOp();
  if (const FunctionDecl *Callee = calleeOf(Part))
    return !isInSystemHeader(*Callee) || Callee->isOverloadedOperator() ||
           roleOf(*Callee) == Role::FreshRead;
  const auto *Set = dyn_cast<BinaryOperator>(&Part);
  if (!Set || !Set->isAssignmentOp())
    return false;
  const Root Target = rootOfObject(*Set->getLHS());
  return Set->isCompoundAssignmentOp() || !isPrivateToBlock(Target, Function) ||
         anyStmt(Set->getRHS(), [&](const Stmt &Operand) {
           return variableNamedBy(Operand) == Target.Variable;
         });
}

bool waits(const Stmt &Whole, const LoopParts &Loop,
           const FunctionDecl &Function, WaitFinder &Finder) {
  // A barrier makes plain reads fresh too. But most loops around one are driven
  // by a counter or by the block's own data, so it counts only in an idle loop.
  const bool Fenced =
      anyStmt(&Whole,
              [&](const Stmt &Part) { return isFence(Part, Finder); }) ||
      (anyStmt(&Whole, isBarrier) && !anyStmt(&Whole, [&](const Stmt &Part) {
         return makesProgress(Part, Function);
       }));
  llvm::SmallPtrSet<const Stmt *, 8> Sources;
  forEachStmt(&Whole, [&](const Stmt &Part) {
    const FunctionDecl *Callee = calleeOf(Part);
    const Expr *Loaded = loadedBy(Part);

    const bool MayReadAnything =
        (Loaded && !isPrivateToBlock(rootOfObject(*Loaded), Function)) ||
        (Callee && !isInSystemHeader(*Callee));
    if ((isFreshRead(Part, Function) && !isRetry(Part, Loop)) ||
        (Callee && Finder.effectsOf(*Callee).ReadsAfresh) ||
        (Fenced && MayReadAnything))
      Sources.insert(&Part);
  });
  const auto IsSource = [&](const Stmt &Part) {
    return Sources.contains(&Part);
  };
  return !Sources.empty() && Influence(Loop, IsSource, true).decidesExit();
}

/// Whether Part repeats earlier code other than by a loop statement.
bool goesBack(const Stmt &Part, const FunctionDecl &Function) {
  if (const auto *Jump = dyn_cast<GotoStmt>(&Part))
    return Function.getASTContext()
        .getSourceManager()
        .isBeforeInTranslationUnit(Jump->getLabel()->getLocation(),
                                   Jump->getGotoLoc());
  const FunctionDecl *Callee = calleeOf(Part);
  return Callee != nullptr &&
         Callee->getCanonicalDecl() == Function.getCanonicalDecl();
}

} // namespace

WaitFinder::Effects WaitFinder::effectsOf(const FunctionDecl &Function) {
  const Role Kind = roleOf(Function);
  const FunctionDecl *Definition = nullptr;
  // Groups other than the grid work within a block.
  if (Kind != Role::Ordinary || !Function.hasBody(Definition) ||
      isInCooperativeGroups(Function))
    return {false, Kind == Role::Fence};
  if (const auto [Entry, IsNew] = Known.try_emplace(Definition); !IsNew)
    return Entry->second;

  Effects Found;
  forEachStmt(*Definition, [&](const Stmt &Part) {
    const FunctionDecl *Callee = calleeOf(Part);
    Found.ReadsAfresh |= isFreshRead(Part, *Definition) ||
                         (Callee != nullptr && effectsOf(*Callee).ReadsAfresh);
    Found.Fences |= isFence(Part, *this);
  });
  return Known[Definition] = Found;
}

SourceLocation WaitFinder::findWait(const FunctionDecl &Function) {
  const Effects All = effectsOf(Function);
  SourceLocation Found;
  if (isInCooperativeGroups(Function))
    return Found;
  forEachStmt(Function, [&](const Stmt &Part) {
    if (Found.isValid())
      return;
    bool Waits = false;
    if (const std::optional<LoopParts> Loop = asLoop(Part)) {
      Waits = waits(Part, *Loop, Function, *this);
    } else if (isa<GotoStmt>(Part) && goesBack(Part, Function)) {
      const Stmt &Body = *Function.getBody();
      Waits = waits(Body, {nullptr, nullptr, &Body, nullptr}, Function, *this);
    } else if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part)) {
      Waits = roleOf(*Assembly) == Role::FreshRead &&
              StringRef(Assembly->getAsmString()).contains("bra");
    } else {
      Waits = All.ReadsAfresh && goesBack(Part, Function);
    }
    if (Waits)
      Found = Part.getBeginLoc();
  });
  return Found;
}

} // namespace interruptify
