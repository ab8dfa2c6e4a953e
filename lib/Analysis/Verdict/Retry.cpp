#include "Retry.h"

#include <map>

using namespace clang;

namespace interruptify {
namespace {

/// Takes a member for its union, if all members are numbers that fill that.
const Expr *wholeOf(const Expr *Value) {
  Value = Value->IgnoreParens();
  const auto *Member = dyn_cast<MemberExpr>(Value);
  const auto *Field =
      Member ? dyn_cast<FieldDecl>(Member->getMemberDecl()) : nullptr;
  if (!Field || Member->isArrow() || !Field->getParent()->isUnion())
    return Value;
  const ASTContext &Context = Field->getASTContext();
  const auto Fills = [&](const FieldDecl *Each) {
    return Each->getType()->isArithmeticType() && !Each->isBitField() &&
           Context.getTypeSize(Each->getType()) ==
               Context.getTypeSize(Member->getBase()->getType());
  };
  return llvm::all_of(Field->getParent()->fields(), Fills)
             ? Member->getBase()->IgnoreParenImpCasts()
             : Value;
}

/// Like forEachWrite(), but also with the writes to a member of such a union.
void forEachWholeWrite(
    const Stmt *Code,
    llvm::function_ref<void(const VarDecl &, const Expr *)> Visit) {
  forEachWrite(Code, Visit);
  forEachStmt(Code, [&](const Stmt &Part) {
    const auto *Set = dyn_cast<BinaryOperator>(&Part);
    const auto *Step = dyn_cast<UnaryOperator>(&Part);
    const Expr *Target = Set && Set->isAssignmentOp() ? Set->getLHS()
                         : Step && Step->isIncrementDecrementOp()
                             ? Step->getSubExpr()
                             : nullptr;
    if (!Target || !isa<MemberExpr>(Target->IgnoreParens()))
      return;
    if (const VarDecl *Variable = variableNamedBy(*wholeOf(Target)))
      Visit(*Variable,
            Set && Set->getOpcode() == BO_Assign ? Set->getRHS() : nullptr);
  });
}

/// Looks through casts, such unions, and the likes of __float_as_int.
const Expr *sameBits(const Expr *Value) {
  for (;;) {
    Value = wholeOf(Value->IgnoreParenCasts());
    // As in *(int *)&x.
    if (const auto *Load = dyn_cast<UnaryOperator>(Value);
        Load && Load->getOpcode() == UO_Deref)
      if (const auto *Address =
              dyn_cast<UnaryOperator>(Load->getSubExpr()->IgnoreParenCasts());
          Address && Address->getOpcode() == UO_AddrOf)
        Value = Address->getSubExpr()->IgnoreParenCasts();
    const auto *Call = dyn_cast<CallExpr>(Value);
    if (!Call || Call->getNumArgs() != 1 || !Call->getDirectCallee() ||
        !plainName(*Call->getDirectCallee()).contains("_as_"))
      return Value;
    Value = Call->getArg(0);
  }
}

/// The variable that an operand is, or is the address of.
const VarDecl *variableIn(const Expr *Operand) {
  Operand = sameBits(Operand);
  if (const auto *Address = dyn_cast<UnaryOperator>(Operand);
      Address && Address->getOpcode() == UO_AddrOf)
    Operand = sameBits(Address->getSubExpr());
  return variableNamedBy(*Operand);
}

/// Also takes a call of a function that does nothing but return a swap of its
/// three parameters.
std::optional<AtomicAccess> asSwap(const Stmt &Part) {
  if (const std::optional<AtomicAccess> Access = asAtomic(Part))
    return Access->Does == AtomicAccess::CompareAndSwap &&
                   Access->Operands.size() >= 2
               ? Access
               : std::nullopt;
  const auto *Call = dyn_cast<CallExpr>(&Part);
  const FunctionDecl *Callee = Call ? Call->getDirectCallee() : nullptr;
  const auto *Body =
      Callee ? dyn_cast_or_null<CompoundStmt>(Callee->getBody(Callee))
             : nullptr;
  const auto *Return = Body && Body->size() == 1
                           ? dyn_cast<ReturnStmt>(Body->body_front())
                           : nullptr;
  if (!Return || !Return->getRetValue() || Call->getNumArgs() != 3 ||
      Callee->getNumParams() != 3 || isa<CXXOperatorCallExpr>(Call))
    return std::nullopt;
  std::optional<AtomicAccess> Inner =
      asAtomic(*sameBits(Return->getRetValue()));
  if (!Inner || Inner->Does != AtomicAccess::CompareAndSwap ||
      Inner->SetsOperand || Inner->Operands.size() != 2 ||
      !Inner->Memory.Value || !Inner->Memory.IsPointer)
    return std::nullopt;
  for (const auto [Operand, Parameter] :
       llvm::zip(std::array{Inner->Memory.Value, Inner->Operands[0],
                            Inner->Operands[1]},
                 Callee->parameters()))
    if (variableNamedBy(*sameBits(Operand)) != Parameter)
      return std::nullopt;
  const ASTContext &Context = Callee->getASTContext();
  for (const QualType Type :
       {Callee->getReturnType(), Callee->getParamDecl(1)->getType(),
        Callee->getParamDecl(2)->getType()})
    if (Type->isVoidType() ||
        Context.getTypeSize(Type.getNonReferenceType()) <
            Context.getTypeSize(Inner->Operands[0]->getType()))
      return std::nullopt;
  Inner->Memory.Value = Call->getArg(0);
  Inner->Operands = {Call->getArgs() + 1, 2};
  return Inner;
}

bool contains(const Stmt *Whole, const Stmt &Wanted) {
  return anyStmt(Whole, [&](const Stmt &Part) { return &Part == &Wanted; });
}

bool endsByLeaving(const Stmt *Code) {
  const auto *Block = dyn_cast<CompoundStmt>(Code);
  return isa_and_nonnull<BreakStmt, ReturnStmt>(Block ? Block->body_back()
                                                      : Code);
}

/// Follows one trip of a loop in which the swap succeeds, or else finds what an
/// earlier success has left. Equal numbers stand for equal values.
class SuccessfulTrip {
public:
  SuccessfulTrip(const Stmt &Call, const AtomicAccess &Access,
                 const LoopParts &Loop, bool Earlier, const ASTContext &Tree)
      : Swap(Call), Operation(Access), Context(Tree),
        SucceededEarlier(Earlier) {
    run(Loop.Body);
    run(Loop.Increment);
    if (Now == State::Running && Loop.Condition &&
        valueOf(cast<Expr>(Loop.Condition)) == False)
      Now = State::Left;
  }

  bool leaves() const { return Now == State::Left && Swapped; }
  bool maySkipSwap() const { return MaySkip; }

private:
  enum class State : uint8_t { Running, Left, Lost };
  static constexpr unsigned False = 0;
  static constexpr unsigned True = 1;

  unsigned unknown() { return ++LastValue; }

  unsigned negate(unsigned Value) {
    return Value <= True ? True - Value : unknown();
  }

  /// Steps over code that may or may not run.
  void skip(const Stmt *Code) {
    forEachStmt(Code, [&](const Stmt &Part) {
      if (isa<ContinueStmt, GotoStmt>(Part)) {
        MaySkip = true;
        if (Swapped)
          Now = State::Lost;
      }
    });
    forEachWholeWrite(Code, [&](const VarDecl &Variable, const Expr *) {
      Values.erase(&Variable);
    });
  }

  unsigned valueOfLogic(const BinaryOperator &Logic) {
    const unsigned Deciding = Logic.getOpcode() == BO_LOr ? True : False;
    const unsigned Left = valueOf(Logic.getLHS());
    if (Left == Deciding)
      return Left;
    const unsigned Right = valueOf(Logic.getRHS());
    return Right == Deciding || Left <= True ? Right : unknown();
  }

  unsigned valueOf(const Expr *Value) {
    Value = sameBits(Value);
    if (Value == &Swap) {
      Swapped = true;
      if (Operation.SetsOperand)
        return SucceededEarlier ? unknown() : True;
      const unsigned Compared = valueOf(Operation.Operands[0]);
      return SucceededEarlier ? valueOf(Operation.Operands[1]) : Compared;
    }
    if (Expr::EvalResult Known;
        !Value->isValueDependent() && Value->EvaluateAsInt(Known, Context))
      if (const std::optional<int64_t> Number =
              Known.Val.getInt().tryExtValue())
        return Constants.try_emplace(*Number, unknown()).first->second;
    if (const VarDecl *Variable = variableNamedBy(*Value))
      return Values.try_emplace(Variable, unknown()).first->second;
    if (const auto *Not = dyn_cast<UnaryOperator>(Value);
        Not && Not->getOpcode() == UO_LNot)
      return negate(valueOf(Not->getSubExpr()));

    const auto *Binary = dyn_cast<BinaryOperator>(Value);
    if (Binary && Binary->isLogicalOp())
      return valueOfLogic(*Binary);
    if (Binary && (Binary->isEqualityOp() || Binary->isRelationalOp() ||
                   Binary->isCommaOp())) {
      const unsigned Left = valueOf(Binary->getLHS());
      const unsigned Right = valueOf(Binary->getRHS());
      if (Binary->isCommaOp())
        return Right;
      const bool Same = Left == Right;
      if (!Same && (std::max(Left, Right) > True || Binary->isRelationalOp()))
        return unknown();
      return Same == llvm::is_contained({BO_EQ, BO_LE, BO_GE},
                                        Binary->getOpcode())
                 ? True
                 : False;
    }
    if (Binary && Binary->getOpcode() == BO_Assign)
      if (const VarDecl *Target = variableNamedBy(*wholeOf(Binary->getLHS()))) {
        const unsigned Assigned = valueOf(Binary->getRHS());
        return Values[Target] = Assigned;
      }
    skip(Value);
    return unknown();
  }

  void runBranch(const IfStmt &If) {
    run(If.getInit());
    run(If.getConditionVariableDeclStmt());
    const unsigned Taken = If.getCond() ? valueOf(If.getCond()) : unknown();
    for (const auto &[Branch, When] :
         {std::pair{If.getThen(), True}, std::pair{If.getElse(), False}})
      if (Taken == When || contains(Branch, Swap)) {
        MaySkip |= Taken != When && !Swapped;
        run(Branch);
        return;
      }
    if (Taken > True) {
      skip(If.getThen());
      endsByLeaving(If.getThen()) ? run(If.getElse()) : skip(If.getElse());
    }
  }

  void run(const Stmt *Code) {
    if (!Code || Now != State::Running)
      return;
    if (const auto *Block = dyn_cast<CompoundStmt>(Code)) {
      for (const Stmt *Part : Block->body())
        run(Part);
    } else if (isa<BreakStmt, ReturnStmt>(Code)) {
      Now = State::Left;
    } else if (const auto *If = dyn_cast<IfStmt>(Code)) {
      runBranch(*If);
    } else if (const auto *Value = dyn_cast<Expr>(Code)) {
      valueOf(Value);
    } else if (isa<DeclStmt>(Code)) {
      forEachWrite(Code, [&](const VarDecl &Variable, const Expr *Initial) {
        const unsigned Assigned = Initial ? valueOf(Initial) : unknown();
        Values[&Variable] = Assigned;
      });
    } else {
      skip(Code);
    }
  }

  const Stmt &Swap;
  const AtomicAccess &Operation;
  const ASTContext &Context;
  bool SucceededEarlier;
  std::map<uint64_t, unsigned> Constants{{0, False}, {1, True}};
  llvm::DenseMap<const VarDecl *, unsigned> Values;
  unsigned LastValue = True;
  State Now = State::Running;
  bool Swapped = false;
  bool MaySkip = false;
};

/// Whether a variable only ever gets values that the swapped memory has held.
class Freshness {
public:
  Freshness(const Stmt &Call, const AtomicAccess &Access,
            const LoopParts &Parts, const FunctionDecl &Around)
      : Swap(Call), Operation(Access), Loop(Parts), Function(Around),
        Context(Around.getASTContext()) {}

  bool holds(const VarDecl &Variable) {
    if (!Seen.insert(&Variable).second)
      return true;
    bool Refreshed = Operation.SetsOperand &&
                     variableIn(Operation.Operands[0]) == &Variable &&
                     !isDeclaredInLoop(Variable);
    bool Computed = false;
    for (const Stmt *Code : {Loop.Condition, Loop.Increment, Loop.Body})
      forEachWholeWrite(Code, [&](const VarDecl &Target, const Expr *Value) {
        if (&Target == &Variable)
          (Value && isFresh(sameBits(Value)) ? Refreshed : Computed) = true;
      });
    return Refreshed && !Computed && !mayChangeUnseen(Variable);
  }

private:
  /// By a call, through an alias, or in part.
  bool mayChangeUnseen(const VarDecl &Variable) const {
    llvm::SmallPtrSet<const Stmt *, 16> Harmless;
    const auto Excuse = [&](const Expr *Use) {
      if (const Root Memory = rootOfObject(*Use); Memory.Variable == &Variable)
        forEachStmt(Use, [&](const Stmt &Part) { Harmless.insert(&Part); });
    };
    const auto InLoop = [&](const Stmt &Part) {
      return contains(Loop.Condition, Part) || contains(Loop.Increment, Part) ||
             contains(Loop.Body, Part);
    };
    bool Found = false;
    forEachStmt(Function, [&](const Stmt &Part) {
      const auto *Value = dyn_cast<Expr>(&Part);
      const auto *Set = dyn_cast<BinaryOperator>(&Part);
      const std::optional<AtomicAccess> Access = asAtomic(Part);
      if (const Expr *Loaded = loadedBy(Part))
        Excuse(Loaded);
      else if (isa<ImplicitCastExpr>(Part) && Value->isLValue() &&
               Value->getType().isConstQualified())
        Excuse(Value);
      else if (Set && Set->isAssignmentOp() &&
               (variableNamedBy(*wholeOf(Set->getLHS())) || !InLoop(Part)))
        Excuse(Set->getLHS());
      else if (Access && Access->SetsOperand &&
               (&Part == &Swap || !InLoop(Part)))
        forEachStmt(Access->Operands[0],
                    [&](const Stmt &Each) { Harmless.insert(&Each); });
      Found |= variableNamedBy(Part) == &Variable && !Harmless.contains(&Part);
    });
    return Found;
  }

  bool isDeclaredInLoop(const VarDecl &Variable) const {
    return anyStmt(Loop.Body, [&](const Stmt &Part) {
      const auto *Declared = dyn_cast<DeclStmt>(&Part);
      return Declared && llvm::is_contained(Declared->decls(), &Variable);
    });
  }

  bool isFresh(const Expr *Value) {
    const std::optional<AtomicAccess> Read = asAtomic(*Value);
    const Place Source = Read && Read->Does == AtomicAccess::Load
                             ? Read->Memory
                             : Place{Value, false};
    if (Value == &Swap || isSamePlace(Source, Operation.Memory, Context))
      return true;
    // One atomic_ref may have an unknown referent.
    if (Read && Read->Does == AtomicAccess::Load)
      return isSamePlace({objectOf(cast<CallExpr>(*Value))},
                         {objectOf(cast<CallExpr>(Swap))}, Context);
    const VarDecl *Copied = variableNamedBy(*Value);
    return Copied != nullptr && holds(*Copied);
  }

  const Stmt &Swap;
  const AtomicAccess &Operation;
  const LoopParts &Loop;
  const FunctionDecl &Function;
  const ASTContext &Context;
  llvm::SmallPtrSet<const VarDecl *, 4> Seen;
};

/// How the address of a swap changes after it has failed.
enum class Move : uint8_t {
  None,
  /// It is computed from the last one, as in a hash table with open addressing.
  Probes,
  /// It is what a swap has found, as in a linked list or in union-find.
  Follows,
};

Move moveOf(const AtomicAccess &Swap, const LoopParts &Loop) {
  llvm::DenseMap<const VarDecl *, SmallVector<const Expr *>> Writes;
  for (const Stmt *Code : {Loop.Condition, Loop.Increment, Loop.Body})
    forEachWrite(Code, [&](const VarDecl &Target, const Expr *Value) {
      Writes[&Target].push_back(Value);
    });
  const auto Names = [](const Expr *Code, const VarDecl *Variable) {
    return anyStmt(Code, [&](const Stmt &Part) {
      return variableNamedBy(Part) == Variable;
    });
  };
  const auto IsSwap = [](const Expr *Value) {
    return Value && asSwap(*sameBits(Value));
  };
  const auto IsFound = [&](const Expr *Value) {
    const auto Copied =
        Writes.find(Value ? variableNamedBy(*sameBits(Value)) : nullptr);
    return IsSwap(Value) ||
           (Copied != Writes.end() && llvm::all_of(Copied->second, IsSwap));
  };
  Move Found = Move::None;
  for (const auto &[Variable, Values] : Writes) {
    if (!Names(Swap.Memory.Value, Variable))
      continue;
    if (llvm::all_of(Values, IsFound))
      return Move::Follows;
    if (llvm::all_of(Values, [&, Own = Variable](const Expr *Value) {
          return !Value || Names(Value, Own);
        }))
      Found = Move::Probes;
  }
  return Found;
}

} // namespace

Retry retryBy(const Stmt &Part, const LoopParts &Loop,
              const FunctionDecl &Function) {
  const std::optional<AtomicAccess> Swap = asSwap(Part);
  if (!Swap)
    return Retry::No;
  const Expr *Operand = sameBits(Swap->Operands[0]);
  // As in atomicCAS(p, assumed = old, next).
  if (const auto *Set = dyn_cast<BinaryOperator>(Operand);
      Set && Set->getOpcode() == BO_Assign)
    Operand = Set->getLHS();
  const VarDecl *Compared = variableIn(Operand);
  const SuccessfulTrip Now(Part, *Swap, Loop, false, Function.getASTContext());
  const SuccessfulTrip Earlier(Part, *Swap, Loop, true,
                               Function.getASTContext());
  if (Compared && Freshness(Part, *Swap, Loop, Function).holds(*Compared))
    for (const SuccessfulTrip *Trip : {&Now, &Earlier})
      if (Trip->leaves())
        return Trip->maySkipSwap() ? Retry::Sometimes : Retry::EveryTrip;
  // A search for a free slot of a pool or a queue may wait. Unlike an insertion
  // into a set, it does not end on finding its own value.
  const Move Next = moveOf(*Swap, Loop);
  return Now.leaves() && (Next == Move::Follows ||
                          (Next == Move::Probes && Earlier.leaves()))
             ? Retry::Sometimes
             : Retry::No;
}

} // namespace interruptify
