#include "LoopForm.h"

#include "clang/AST/Attr.h"
#include "llvm/ADT/bit.h"

using namespace clang;

namespace interruptify {
namespace {

/// About a millisecond of a full GPU's time.
constexpr uint64_t CostOfStrip = 1 << 18;
constexpr uint64_t FewestTrips = 16;
constexpr uint64_t MostTrips = 2048;

Gap startOfCondition(const ForStmt &For, const KernelText &Text) {
  const Stmt *Next = For.getCond() ? For.getCond() : For.getInc();
  const SourceLocation After = Next ? Next->getBeginLoc() : For.getRParenLoc();
  if (const Stmt *Start = For.getInit())
    return Text.afterStatement(Start->getEndLoc(), After);
  const std::optional<Token> Semicolon = Text.tokenAfter(For.getLParenLoc());
  return Semicolon && Semicolon->is(tok::semi)
             ? Text.between(Semicolon->getLocation(), After)
             : std::nullopt;
}

bool isFixed(const Expr &Value, const Twin &Loop, const Scope &Around,
             const UsesByPlace &ByLoop, Toolbox &Tools) {
  if (!Value.getType()->isIntegerType() ||
      Tools.Context.getTypeSize(Value.getType()) > 64 ||
      !Tools.Purity.isPure(&Value, *Loop.Kernel))
    return false;
  return llvm::all_of(Tools.Uses.in(&Value, *Loop.Kernel), [&](auto &Entry) {
    const auto Found = llvm::find_if(Around.locals(), [&](const Local &Each) {
      return llvm::is_contained(Each.Each, Entry.first);
    });
    return Found != Around.locals().end() && !Found->IsHidden &&
           changesTo(*Found, ByLoop).empty();
  });
}

/// A strip might never end if a call or a pointer could set the index back.
bool isOnlyStepped(const Counting &Count, const Twin &Loop, Toolbox &Tools) {
  const FunctionDecl &Kernel = *Loop.Kernel;
  if (Tools.Uses.in(Kernel.getBody(), Kernel).lookup(Count.Index).Escapes)
    return false;
  const Stmt *Body = asLoop(*Loop.Code).value_or(LoopParts()).Body;
  return Body == Count.Stepper ||
         llvm::all_of(
             isa<CompoundStmt>(Body) ? partsOf(*Body)
                                     : SmallVector<const Stmt *, 4>{Body},
             [&](const Stmt *Each) {
               return Each == Count.Stepper || Tools.Uses.in(Each, Kernel)
                                                   .lookup(Count.Index)
                                                   .Writes.empty();
             });
}

std::optional<Strips> stripsOf(const Twin &Loop, const Scope &Around,
                               const UsesByPlace &ByLoop,
                               const KernelText &Text, Toolbox &Tools) {
  const std::optional<Counting> Count = countingOf(*Loop.Code);
  if (!Count || Count->Scales || !Count->Test || !Count->Test->isRelationalOp())
    return std::nullopt;
  const Expr &Bound = *Count->Test->getRHS();
  const VarDecl &Index = *Count->Index;
  const std::optional<std::string> BoundText = Text.spelling(Bound);
  const std::optional<std::string> StepText =
      Count->Step ? Text.spelling(*Count->Step) : "1";
  if (!BoundText || !StepText || !Index.hasLocalStorage() || isShared(Index) ||
      isCaptured(Index, *Loop.Kernel) || plainName(Index).empty() ||
      Index.getType().isVolatileQualified() ||
      !isOnlyStepped(*Count, Loop, Tools) ||
      !isFixed(Bound, Loop, Around, ByLoop, Tools) ||
      (Count->Step && !isFixed(*Count->Step, Loop, Around, ByLoop, Tools)))
    return std::nullopt;

  const LoopParts Whole = asLoop(*Loop.Code).value_or(LoopParts());
  const uint64_t Trips =
      CostOfStrip /
      std::clamp<uint64_t>(Tools.Costs.of(Whole.Body).value_or(CostOfStrip),
                           CostOfStrip / MostTrips, CostOfStrip);
  return Strips{
      Index.getNameAsString(), Count->Test->getOpcodeStr().str(), *BoundText,
      *StepText,
      Trips < FewestTrips ? 0 : static_cast<unsigned>(llvm::bit_floor(Trips))};
}

} // namespace

std::optional<Span> formOf(const Node &Loop, const KernelText &Text) {
  const LoopParts Whole = asLoop(*Loop.Written).value_or(LoopParts());
  if (!Loop.End || Whole.ConditionVariable)
    return std::nullopt;
  Span Result;
  Gap Begin;
  SourceLocation HeaderEnd;
  if (const auto *For = dyn_cast<ForStmt>(Loop.Written)) {
    Result.Is = For->getCond() ? Span::For : Span::Forever;
    HeaderEnd = For->getRParenLoc();
    Begin = startOfCondition(*For, Text);
  } else if (const auto *While = dyn_cast<WhileStmt>(Loop.Written)) {
    Result.Is = Span::While;
    HeaderEnd = While->getRParenLoc();
    Begin =
        Text.between(While->getLParenLoc(), While->getCond()->getBeginLoc());
  } else if (const auto *Do = dyn_cast<DoStmt>(Loop.Written)) {
    Result.Is = Span::Do;
    Begin = Text.between(Do->getDoLoc(), Whole.Body->getBeginLoc());
  }
  if (const Gap Body = HeaderEnd.isValid() && !Begin
                           ? Text.between(HeaderEnd, Whole.Body->getBeginLoc())
                           : std::nullopt) {
    Result.Is = Span::MacroLoop;
    Result.Body = *Body;
    Begin = Loop.Begin;
  } else if (Loop.Hint) {
    const Expr *Count = Loop.Hint->getValue();
    Result.Unroll = Loop.Hint->getState() == LoopHintAttr::Disable ? "1"
                    : Count ? Text.spelling(*Count)
                            : "";
  }
  if (!Begin)
    return std::nullopt;
  Result.Begin = *Begin;
  Result.End = *Loop.End;
  return Result;
}

std::optional<Strips> stripsOf(const Node &Loop, const Scope &Around,
                               const KernelText &Text, Toolbox &Tools) {
  const UsesByPlace ByLoop = Around.usesIn(Loop.Each);
  std::optional<Strips> Shortest;
  for (const Twin &Each : Loop.Each) {
    const std::optional<Strips> Own =
        stripsOf(Each, Around, ByLoop, Text, Tools);
    if (!Own)
      return std::nullopt;
    if (!Shortest || Own->Trips < Shortest->Trips)
      Shortest = Own;
  }
  return Shortest;
}

std::optional<Bursts> burstsOf(const Node &Loop, const KernelText &Text,
                               Toolbox &Tools) {
  // The test takes about ten instructions, and the count two.
  constexpr uint64_t CostOfBurst = 4096;
  constexpr uint64_t CostOfUnrolled = 128;
  uint64_t Cost = 1;
  for (const Twin &Each : Loop.Each) {
    const LoopParts Whole = asLoop(*Each.Code).value_or(LoopParts());
    uint64_t Sum = 0;
    for (const Stmt *Part : {Whole.Condition, Whole.Increment, Whole.Body})
      Sum += std::min(Tools.Costs.of(Part).value_or(CostOfBurst), CostOfBurst);
    Cost = std::max(Cost, Sum);
  }
  const auto Fitting = [&](uint64_t Total, uint64_t Most) {
    return static_cast<unsigned>(
        llvm::bit_floor(std::clamp<uint64_t>(Total / Cost, 1, Most)));
  };
  Bursts Result{Fitting(CostOfBurst, 256), Fitting(CostOfUnrolled, 16)};
  if (Result.Trips < 4)
    return std::nullopt;
  if (const Stmt *Condition =
          asLoop(*Loop.Written).value_or(LoopParts()).Condition) {
    const Gap Begin = Text.before(Condition->getBeginLoc());
    const Gap End =
        Text.before(Condition->getEndLoc(), {tok::semi, tok::r_paren});
    if (!Begin || !End)
      return std::nullopt;
    Result.ConditionBegin = *Begin;
    Result.ConditionEnd = *End;
  }
  return Result;
}

} // namespace interruptify
