#include "Selection.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {

const SyncEffects &Selection::syncEffectsOf(const Node &Whole) {
  const auto [Entry, IsNew] = Syncs.try_emplace(&Whole);
  if (IsNew)
    for (const auto &[Code, Kernel] : Whole.Each)
      Entry->second |= Tools.Syncs.of(Code, *Kernel);
  return Entry->second;
}

const Uniformity &Selection::uniformityIn(const FunctionDecl &Kernel,
                                          bool TrustsLoads) {
  return Uniform
      .try_emplace({&Kernel, TrustsLoads}, Kernel, Tools, Given, TrustsLoads)
      .first->second;
}

bool Selection::isUniform(const Node &Control) {
  return llvm::all_of(Control.Each, [&](const Twin &Each) {
    return uniformityIn(*Each.Kernel,
                        Tools.Syncs.of(Each.Code, *Each.Kernel).HasBarrier)
        .isUniform(*Each.Code);
  });
}

bool Selection::isShort(const Node &Loop) {
  const bool IsUnrolled = Loop.Hint && !Loop.Hint->getValue() &&
                          Loop.Hint->getState() != LoopHintAttr::Disable;
  return llvm::all_of(Loop.Each, [&](const Twin &Each) {
    return Tools.Costs.isShort(*Each.Code) ||
           (IsUnrolled && tripsOf(*Each.Code, Tools.Context));
  });
}

bool Selection::othersMeetAfter(ArrayRef<Node *> Path) {
  for (size_t Depth = 1; Depth < Path.size(); ++Depth)
    for (const Node &Sibling : Path[Depth - 1]->Parts)
      if ((&Sibling > Path[Depth] ||
           (&Sibling < Path[Depth] && Path[Depth - 1]->Is == Node::Branch)) &&
          meetsOthers(syncEffectsOf(Sibling)))
        return true;
  return false;
}

/// A barrier of ours goes at the end of Path, so every thread that has not
/// returned must get there, and none be left at one of the user's.
std::optional<Obstacle> Selection::whyNotAllReach(ArrayRef<Node *> Path) {
  for (const Node *Outer : Path.drop_back())
    if (Outer->Is == Node::Branch && !isUniform(*Outer))
      return Obstacle{"its loop shares a branch with a barrier, a warp "
                      "collective or a volatile read, and perhaps only some "
                      "threads take that branch",
                      Outer->Written->getBeginLoc()};
  for (const Twin &Each : Path.back()->Each)
    for (const SourceLocation Barrier :
         uniformityIn(*Each.Kernel, true).doubtfulBarriers())
      if (Tools.Context.getSourceManager().isBeforeInTranslationUnit(
              Barrier, Each.Code->getEndLoc()))
        return Obstacle{"it has a barrier that perhaps only some threads reach",
                        Barrier};
  return std::nullopt;
}

void Selection::refuse(const Node &Loop, Obstacle Why) {
  if (Why.Where.isInvalid())
    Why.Where = Loop.Written->getBeginLoc();
  Refused.emplace(Numbers.lookup(&Loop), std::move(Why));
}

/// To a callee that waits for other threads, those that return must be as good
/// as gone.
std::optional<Obstacle> Selection::whyCannotMeet(ArrayRef<Node *> Path) {
  if (othersMeetAfter(Path))
    return Obstacle{"it has a barrier, a warp collective or a volatile read "
                    "both in a function with a long loop and after its call",
                    {}};
  return whyNotAllReach(Path);
}

void Selection::chooseLoop(ArrayRef<Node *> Path) {
  Node &Loop = *Path.back();
  Loop.Stops = Stopping::Alone;
  const bool Meets = meetsOthers(syncEffectsOf(Loop));
  if (IsSealed || (!Given.MayMeet && (Meets || othersMeetAfter(Path))))
    return refuse(Loop,
                  {"it waits for other threads in several functions", {}});
  if (Meets && Loop.Is != Node::Loop) {
    if (std::optional<Obstacle> Why = whyCannotMeet(Path))
      return refuse(Loop, std::move(*Why));
    Loop.CalleeMeets = IsSealed = true;
  } else if (Meets) {
    Loop.Stops = Stopping::Together;
    if (!isUniform(Loop))
      return refuse(
          Loop,
          {"its loop has a barrier, a warp collective or a volatile read, and "
           "perhaps not the same trips in all threads of a block",
           {}});
  } else if (HasShared || othersMeetAfter(Path)) {
    Loop.Stops = Stopping::Joined;
    // The join follows the largest statement in which no threads meet.
    while (Path.size() > 2 &&
           !meetsOthers(syncEffectsOf(*Path.drop_back().back())))
      Path = Path.drop_back();
  }
  if (Loop.Stops != Stopping::Alone)
    if (std::optional<Obstacle> Why = whyNotAllReach(Path))
      return refuse(Loop, std::move(*Why));
  Loop.Position = 2 * LoopsSeen - 1;
  if (Loop.Stops == Stopping::Joined)
    Path.back()->Join = 2 * LoopsSeen;
}

void Selection::visit(SmallVectorImpl<Node *> &Path) {
  Node &Here = *Path.back();
  Here.Position = Here.Join = Here.Last = 0;
  Here.CalleeMeets = false;
  for (Node &Part : Here.Parts) {
    Path.push_back(&Part);
    visit(Path);
    Path.pop_back();
    Here.Last = std::max(Here.Last, Part.Last);
  }
  const bool IsOther = Here.Is == Node::Other;
  if (IsOther && llvm::any_of(Here.Each, [&](const Twin &Each) {
        return anyStmt(Each.Code, [&](const Stmt &Part) {
          return asLoop(Part) && !Tools.Costs.isShort(Part);
        });
      })) {
    Numbers[&Here] = ++LoopsSeen;
    refuse(Here, {"its loop is in a switch, an expression, or an if that "
                  "declares a variable",
                  {}});
  } else if ((Here.Is == Node::Loop && !isShort(Here)) ||
             (IsOther && FollowsCalls &&
              llvm::any_of(Here.Each, [&](const Twin &Each) {
                return Tools.Calls.anyIn(Each.Code);
              }))) {
    Numbers[&Here] = ++LoopsSeen;
    if (Refused.count(LoopsSeen) == 0)
      chooseLoop(Path);
  }
  Here.Last = std::max({Here.Last, Here.Position, Here.Join});
}

void Selection::choose(Node &Body) {
  SmallVector<Node *> Path{&Body};
  IsSealed = false;
  LoopsSeen = 0;
  visit(Path);
}

} // namespace interruptify
