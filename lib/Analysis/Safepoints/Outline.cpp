#include "Outline.h"

#include "../Verdict/Influence.h"

#include "clang/AST/Attr.h"

using namespace clang;

namespace interruptify {
namespace {

const Stmt *withoutAttributes(const Stmt *Code) {
  while (const auto *Marked = dyn_cast<AttributedStmt>(Code))
    Code = Marked->getSubStmt();
  return Code;
}

Node outline(const Stmt &Written, Twins Each, Gap Begin, Gap End,
             const KernelText &Text);

void outlineBlock(Node &Whole, const KernelText &Text) {
  const auto &Block = *cast<CompoundStmt>(Whole.Written);
  const ArrayRef<const Stmt *> All(Block.body_begin(), Block.size());
  const auto StartFrom = [&](size_t Index) {
    const auto *Next =
        llvm::find_if_not(All.drop_front(Index), llvm::IsaPred<NullStmt>);
    return Next == All.end() ? Block.getRBracLoc() : (*Next)->getBeginLoc();
  };
  Gap Begin = Text.between(Block.getLBracLoc(), StartFrom(0));
  for (size_t Index = 0; Index < All.size(); ++Index) {
    if (isa<NullStmt>(All[Index]))
      continue;
    const Gap End =
        Text.afterStatement(All[Index]->getEndLoc(), StartFrom(Index + 1));
    Whole.Parts.push_back(
        outline(*All[Index],
                partOfEach<CompoundStmt>(Whole.Each,
                                         [&](const CompoundStmt &Same) {
                                           return Same.body_begin()[Index];
                                         }),
                Begin, End, Text));
    Begin = End;
  }
}

void outlineBranch(Node &Whole, const KernelText &Text) {
  const auto &If = *cast<IfStmt>(Whole.Written);
  const auto AddArm = [&](bool IsFirst, SourceLocation Last, Gap End) {
    const Stmt &Arm = *(IsFirst ? If.getThen() : If.getElse());
    const auto IfKept = [&](const IfStmt &Same) {
      const Stmt *Own = IsFirst ? Same.getThen() : Same.getElse();
      return llvm::is_contained(partsOf(Same), Own) ? Own : nullptr;
    };
    Whole.Parts.push_back(outline(Arm, partOfEach<IfStmt>(Whole.Each, IfKept),
                                  Text.between(Last, Arm.getBeginLoc()), End,
                                  Text));
  };
  AddArm(true, If.getRParenLoc(),
         If.getElse()
             ? Text.afterStatement(If.getThen()->getEndLoc(), If.getElseLoc())
             : Whole.End);
  if (If.getElse())
    AddArm(false, If.getElseLoc(), Whole.End);
}

Node outline(const Stmt &Written, Twins Each, Gap Begin, Gap End,
             const KernelText &Text) {
  Node Result;
  Result.Written = withoutAttributes(&Written);
  Result.Begin = Begin;
  Result.End = End;
  if (const auto *Marked = dyn_cast<AttributedStmt>(&Written))
    Result.Hint = getSpecificAttr<LoopHintAttr>(Marked->getAttrs());
  const auto *Block = dyn_cast<CompoundStmt>(Result.Written);
  bool AreAlike = !Each.empty();
  for (Twin &Same : Each) {
    Same.Code = withoutAttributes(Same.Code);
    AreAlike &=
        Same.Code->getStmtClass() == Result.Written->getStmtClass() &&
        (!Block || cast<CompoundStmt>(Same.Code)->size() == Block->size());
  }
  Result.Each = std::move(Each);
  const auto *If = dyn_cast<IfStmt>(Result.Written);
  if (!AreAlike)
    return Result;
  if (Block) {
    Result.Is = Node::Block;
    outlineBlock(Result, Text);
  } else if (If && !If->getInit() && !If->getConditionVariable() &&
             !If->isConsteval()) {
    Result.Is = Node::Branch;
    outlineBranch(Result, Text);
  } else if (asLoop(*Result.Written)) {
    Result.Is = Node::Loop;
  }
  return Result;
}

} // namespace

Node outlineOf(const FunctionDecl &Written,
               ArrayRef<const FunctionDecl *> Instances,
               const KernelText &Text) {
  Twins Bodies;
  for (const FunctionDecl *Kernel : Instances)
    Bodies.push_back({Kernel->getBody(), Kernel});
  return outline(*Written.getBody(), Bodies, {}, {}, Text);
}

} // namespace interruptify
