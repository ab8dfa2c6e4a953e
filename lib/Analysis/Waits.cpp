#include "Waits.h"

#include "Access.h"
#include "Library.h"

#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

const FunctionDecl *calleeOf(const Stmt &Part) {
  if (const auto *Call = dyn_cast<CallExpr>(&Part))
    return Call->getDirectCallee();
  if (const auto *Made = dyn_cast<CXXConstructExpr>(&Part))
    return Made->getConstructor();
  return nullptr;
}

/// The lvalue that Part loads, or null.
const Expr *loadedBy(const Stmt &Part) {
  const auto *Cast = dyn_cast<ImplicitCastExpr>(&Part);
  return Cast && Cast->getCastKind() == CK_LValueToRValue ? Cast->getSubExpr()
                                                          : nullptr;
}

/// A work counter: each trip moves the value on, so no trip waits.
bool takesTicket(const CallExpr &Call, const ASTContext &Context) {
  const StringRef Name = plainName(*Call.getDirectCallee());
  if (Name.starts_with("atomicInc"))
    return true;
  if (!Name.starts_with("atomicAdd") || Call.getNumArgs() != 2)
    return false;
  const Expr &Amount = *Call.getArg(1)->IgnoreParenImpCasts();
  Expr::EvalResult Constant;
  if (Amount.isValueDependent() || !Amount.EvaluateAsRValue(Constant, Context))
    return true;
  return Constant.Val.isInt() && Constant.Val.getInt().isStrictlyPositive();
}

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
         !takesTicket(*Call, Function.getASTContext());
}

bool isFence(const Stmt &Part, WaitFinder &Finder) {
  if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part))
    return roleOf(*Assembly) == Role::Fence ||
           (Assembly->getAsmString().empty() &&
            Assembly->getNumClobbers() != 0);
  const FunctionDecl *Callee = calleeOf(Part);
  return Callee != nullptr && Finder.effectsOf(*Callee).Fences;
}

struct LoopParts {
  const Stmt *Condition = nullptr;
  const Stmt *Increment = nullptr;
  const Stmt *Body = nullptr;
  const Stmt *ConditionVariable = nullptr;
};

std::optional<LoopParts> asLoop(const Stmt &Part) {
  if (const auto *For = dyn_cast<ForStmt>(&Part))
    return LoopParts{For->getCond(), For->getInc(), For->getBody(),
                     For->getConditionVariableDeclStmt()};
  if (const auto *While = dyn_cast<WhileStmt>(&Part))
    return LoopParts{While->getCond(), nullptr, While->getBody(),
                     While->getConditionVariableDeclStmt()};
  if (const auto *Do = dyn_cast<DoStmt>(&Part))
    return LoopParts{Do->getCond(), nullptr, Do->getBody(), nullptr};
  if (const auto *Each = dyn_cast<CXXForRangeStmt>(&Part))
    return LoopParts{Each->getCond(), Each->getInc(), Each->getBody(),
                     Each->getLoopVarStmt()};
  return std::nullopt;
}

/// Follows the values of some reads through one loop, ignoring the order of
/// statements, to see whether they decide when the loop ends.
class Influence {
public:
  using Test = llvm::function_ref<bool(const Stmt &)>;

  /// With ThroughBranches, what is set under an influenced branch is
  /// influenced.
  Influence(const LoopParts &Loop, Test Source, bool ThroughBranches)
      : IsSource(Source), FollowsBranches(ThroughBranches) {
    for (size_t Before = -1; Before != Influenced.size();) {
      Before = Influenced.size();
      walk(Loop.ConditionVariable, {});
      walk(Loop.Condition, {});
      walk(Loop.Increment, {});
      Skippable = false;
      walk(Loop.Body, {});
      Skippable = false;
    }
    DecidesExit |= reaches(Loop.Condition);
  }

  bool decidesExit() const { return DecidesExit; }

  bool reaches(const Stmt *Value) const {
    return anyStmt(Value, [&](const Stmt &Part) {
      if (isa<CXXThisExpr>(Part))
        return Influenced.contains(nullptr);
      const auto *Name = dyn_cast<DeclRefExpr>(&Part);
      const auto *Variable =
          Name ? dyn_cast<VarDecl>(Name->getDecl()) : nullptr;
      if (!Variable)
        return IsSource(Part);
      return Influenced.contains(Variable) ||
             (CalleeMaySetGlobals && Variable->hasGlobalStorage() &&
              !Variable->getType().isConstQualified());
    });
  }

private:
  struct Scope {
    /// Whether this code runs depends on a source.
    bool Guarded = false;
    /// break and continue belong to a statement inside the loop.
    bool OwnsBreak = false;
    bool OwnsContinue = false;
  };

  void influence(const Root &Target) {
    // What is stored through a local pointer or reference shows in its target.
    const VarDecl *Alias = Target.Variable;
    if (Influenced.insert(Alias).second && Alias && Target.Indirect &&
        Alias->isLocalVarDecl() && Alias->getInit())
      influence(Alias->getType()->isPointerType()
                    ? rootOfPointer(*Alias->getInit())
                    : rootOfObject(*Alias->getInit()));
  }

  /// A callee can pass values on through whatever it may write.
  void influenceOutputs(const CallExpr &Call) {
    const FunctionDecl *Callee = Call.getDirectCallee();
    if (!Callee || roleOf(*Callee) != Role::Ordinary)
      return;
    CalleeMaySetGlobals |= IsSource(Call) && !isInSystemHeader(*Callee);
    SmallVector<const Expr *> Arguments(Call.arguments());
    if (const auto *Member = dyn_cast<CXXMemberCallExpr>(&Call))
      Arguments.push_back(Member->getImplicitObjectArgument());
    for (const Expr *Argument : Arguments) {
      const QualType Type = Argument->getType();
      const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
      if (Class && Class->isLambda()) {
        for (const LambdaCapture &Capture : Class->captures())
          if (Capture.getCaptureKind() == LCK_ByRef)
            influence({dyn_cast<VarDecl>(Capture.getCapturedVar()), false});
      } else if (Argument->isLValue() && !Type.isConstQualified()) {
        influence(rootOfObject(*Argument));
      } else if (Type->isPointerType() &&
                 !Type->getPointeeType().isConstQualified()) {
        influence(rootOfPointer(*Argument));
      }
    }
  }

  void noteWrites(const Stmt &Part, bool Guarded) {
    const auto Carries = [&](const Stmt *Value) {
      return (Guarded && FollowsBranches) || reaches(Value);
    };
    if (const auto *Set = dyn_cast<BinaryOperator>(&Part)) {
      if (Set->isAssignmentOp() && Carries(Set->getRHS()))
        influence(rootOfObject(*Set->getLHS()));
    } else if (const auto *Step = dyn_cast<UnaryOperator>(&Part)) {
      if (Step->isIncrementDecrementOp() && Carries(nullptr))
        influence(rootOfObject(*Step->getSubExpr()));
    } else if (const auto *Declarations = dyn_cast<DeclStmt>(&Part)) {
      for (const Decl *Each : Declarations->decls())
        if (const auto *Variable = dyn_cast<VarDecl>(Each);
            Variable && reaches(Variable->getInit()))
          influence({Variable, false});
    } else if (const auto *Call = dyn_cast<CallExpr>(&Part)) {
      if (Carries(Call))
        influenceOutputs(*Call);
    } else if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part)) {
      if (Carries(Assembly))
        for (const Expr *Output : Assembly->outputs())
          influence(rootOfObject(*Output));
    }
  }

  /// The expression that decides which of Part's other parts run, or null.
  static const Stmt *guardOf(const Stmt &Part) {
    if (const auto *If = dyn_cast<IfStmt>(&Part))
      return If->getCond();
    if (const auto *Switch = dyn_cast<SwitchStmt>(&Part))
      return Switch->getCond();
    if (const auto *Choice = dyn_cast<AbstractConditionalOperator>(&Part))
      return Choice->getCond();
    if (const auto *Logic = dyn_cast<BinaryOperator>(&Part))
      return Logic->isLogicalOp() ? Logic->getLHS() : nullptr;
    const std::optional<LoopParts> Inner = asLoop(Part);
    return Inner ? Inner->Condition : nullptr;
  }

  void walk(const Stmt *Part, Scope Around) {
    if (!Part)
      return;
    Around.Guarded |= Skippable;
    noteWrites(*Part, Around.Guarded);
    if (Around.Guarded) {
      DecidesExit |= isa<ReturnStmt, GotoStmt>(Part) ||
                     (isa<BreakStmt>(Part) && !Around.OwnsBreak);
      Skippable |= isa<ContinueStmt>(Part) && !Around.OwnsContinue;
    }
    const bool IsLoop = asLoop(*Part).has_value();
    Around.OwnsContinue |= IsLoop;
    Around.OwnsBreak |= IsLoop || isa<SwitchStmt>(Part);
    Around.Guarded |= reaches(guardOf(*Part));
    for (const Stmt *Inner : partsOf(*Part))
      walk(Inner, Around);
  }

  Test IsSource;
  bool FollowsBranches;
  /// Null stands for *this and all else that has no variable.
  llvm::SmallPtrSet<const VarDecl *, 8> Influenced;
  bool CalleeMaySetGlobals = false;
  /// An influenced `continue` may have skipped what is being walked.
  bool Skippable = false;
  bool DecidesExit = false;
};

const CallExpr *asCompareAndSwap(const Stmt &Part) {
  const auto *Call = dyn_cast<CallExpr>(&Part);
  return Call && Call->getDirectCallee() && Call->getNumArgs() == 3 &&
                 plainName(*Call->getDirectCallee()).starts_with("atomicCAS")
             ? Call
             : nullptr;
}

/// Whether Swap compares with what it last returned, and so fails only when
/// another thread has just made progress.
bool isRetry(const CallExpr &Swap, const LoopParts &Loop) {
  const auto IsSwap = [&](const Stmt &Part) { return &Part == &Swap; };
  const Influence Returned(Loop, IsSwap, false);
  const auto VariableIn = [](const Expr *Value) {
    const auto *Name = dyn_cast<DeclRefExpr>(Value->IgnoreParenCasts());
    return Name ? Name->getDecl() : nullptr;
  };
  // Swapping a value for itself is only a read.
  const ValueDecl *Compared = VariableIn(Swap.getArg(1));
  const bool OnlyReads = Compared && Compared == VariableIn(Swap.getArg(2));
  const bool HasOtherReasonToGoOn =
      anyStmt(Loop.Condition, [&](const Stmt &Part) {
        const auto *Logic = dyn_cast<BinaryOperator>(&Part);
        return Logic != nullptr && Logic->getOpcode() == BO_LOr &&
               Returned.reaches(Logic);
      });
  return Returned.reaches(Swap.getArg(1)) && !OnlyReads &&
         !HasOtherReasonToGoOn;
}

bool waits(const Stmt &Whole, const LoopParts &Loop,
           const FunctionDecl &Function, WaitFinder &Finder) {
  const bool Fenced =
      anyStmt(&Whole, [&](const Stmt &Part) { return isFence(Part, Finder); });
  llvm::SmallPtrSet<const Stmt *, 8> Sources;
  forEachStmt(&Whole, [&](const Stmt &Part) {
    const FunctionDecl *Callee = calleeOf(Part);
    const Expr *Loaded = loadedBy(Part);
    const CallExpr *Swap = asCompareAndSwap(Part);
    const bool MayReadAnything =
        (Loaded && !isPrivateToBlock(rootOfObject(*Loaded), Function)) ||
        (Callee && !isInSystemHeader(*Callee));
    if ((isFreshRead(Part, Function) && !(Swap && isRetry(*Swap, Loop))) ||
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
  if (!All.ReadsAfresh && !All.Fences)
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
