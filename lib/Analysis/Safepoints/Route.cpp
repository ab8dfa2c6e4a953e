#include "Route.h"

#include "Initialisers.h"
#include "Liveness.h"
#include "LoopForm.h"
#include "Pointers.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr const char *InMacro =
    "it has code in a macro or another file where a safepoint needs an edit";

Twins conditionsOf(const Node &Loop) {
  return partOfEach<Stmt>(Loop.Each, [](const Stmt &Each) {
    return asLoop(Each).value_or(LoopParts()).Condition;
  });
}

class Router {
public:
  Router(const KernelText &Source, Toolbox &Shared)
      : Text(Source), Tools(Shared) {}

  Route find(const Node &Body, const Entrance &Given) {
    IsInCallee = Given.IsCallee;
    Scope Around(Tools, Body.Each, Given);
    enter(Body, Around);
    return std::move(Result);
  }

private:
  void lose(ArrayRef<Node> Ahead, const Obstacle &Why) {
    for (const Node &Each : Ahead) {
      if (Each.Position != 0)
        Result.Lost.emplace_back(&Each, Why);
      lose(Each.Parts, Why);
    }
  }

  /// Ahead has the loops that need the span.
  void add(Span::Role Kind, Gap Begin, Gap End, unsigned Number,
           const Stmt &Where, ArrayRef<Node> Ahead) {
    if (Begin && End)
      Result.Spans.push_back({Kind, *Begin, *End, Number});
    else
      lose(Ahead, {InMacro, Where.getBeginLoc()});
  }

  bool isReadLater(const Local &Variable) const {
    return llvm::any_of(Variable.Each, [&](const VarDecl *Same) {
      for (const ArrayRef<Node> Rest : llvm::reverse(Continuation))
        for (const Node &Next : Rest)
          for (const auto &[Code, Kernel] : Next.Each)
            if (const FirstUse Found = Kernel == Same->getDeclContext()
                                           ? firstUse(*Same, Code)
                                           : FirstUse::None;
                Found != FirstUse::None)
              return Found == FirstUse::MayRead;
      return false;
    });
  }

  /// A reference is bound again whether or not it is used again.
  bool isLive(const Local &Variable) const {
    return Variable.Overall.IsWatched || isAlias(*Variable.Each.front()) ||
           isReadLater(Variable);
  }

  SavedState keep(ArrayRef<Kept> Contents, const Scope &Around,
                  unsigned Position, const Node &Whole) {
    const PositionLayout &Layout = Result.Layouts[Position] =
        layOut(Contents, Around);
    if (Layout.Blocked)
      lose(Whole, *Layout.Blocked);
    else if (Layout.PointerWords != 0)
      for (const Twin &Each : Whole.Each)
        if (const std::optional<Obstacle> Why =
                findUnlistedAddress(*Each.Kernel, Tools))
          lose(Whole, *Why);
    return Layout.State;
  }

  std::optional<std::string> declareVariable(const VarDecl &Written,
                                             ArrayRef<const VarDecl *> Each,
                                             bool IsInFor, Scope &Around) {
    Twins Values;
    for (const VarDecl *Same : Each) {
      if (!Tools.Purity.endsQuietly(
              isAlias(*Same) ? Tools.Context.IntTy
                             : Same->getType().getNonReferenceType()))
        return "has a destructor, which a stop would run";
      if (keepsTemporary(*Same) || Same->getType()->isVariablyModifiedType() ||
          isAlias(*Same) != isAlias(*Each.front()))
        return "keeps an object alive that has no name";
      if (Same->getInit())
        Values.push_back(
            {Same->getInit(), cast<FunctionDecl>(Same->getDeclContext())});
    }
    const bool IsRepeated = Written.isConstexpr() || Around.canRepeat(Values);
    if (!IsRepeated) {
      std::optional<std::vector<Span>> Spans =
          bypassInitialiser(Written, Each, IsInFor, Text, Tools);
      if (!Spans)
        return "has an initialiser that a resumed thread can neither run nor "
               "pass over";
      if (!Spans->empty() && Spans->front().Is == Span::Binding) {
        Spans->front().Number =
            llvm::count_if(Around.locals(), [](const Local &Earlier) {
              return isAlias(*Earlier.Each.front()) && !Earlier.Stale.empty();
            });
        // If there are none, the positions ahead are refused.
        Spans->front().State.Targets =
            targetsIn(Around).value_or(std::vector<std::string>());
      }
      llvm::append_range(Result.Spans, *Spans);
      Around.passOver(Values);
    }
    Around.declare(Each, IsRepeated);
    return std::nullopt;
  }

  void declare(const DeclStmt &Written, const Twins &Each, bool IsInFor,
               Scope &Around, ArrayRef<Node> Ahead) {
    for (const Decl *Declared : Written.decls()) {
      if (const auto *Named = dyn_cast<NamedDecl>(Declared))
        Around.hide(plainName(*Named));
      if (const auto *Whole = dyn_cast<DecompositionDecl>(Declared))
        for (const BindingDecl *Binding : Whole->bindings())
          Around.hide(plainName(*Binding));
      const auto *Variable = dyn_cast<VarDecl>(Declared);
      if (!Variable || !Variable->hasLocalStorage() || isShared(*Variable))
        continue;
      SmallVector<const VarDecl *> Same;
      for (const Twin &Instance : Each)
        for (const Decl *Own : cast<DeclStmt>(Instance.Code)->decls())
          if (isa<VarDecl>(Own) &&
              Own->getLocation() == Variable->getLocation())
            Same.push_back(cast<VarDecl>(Own));
      if (const std::optional<std::string> Why =
              declareVariable(*Variable, Same, IsInFor, Around))
        lose(Ahead,
             {describe(*Variable) + " " + *Why, Variable->getLocation()});
    }
  }

  /// The first clause of a for.
  void start(const Node &Loop, bool IsEditable, Scope &Around) {
    const auto *For = dyn_cast<ForStmt>(Loop.Written);
    if (!For || !For->getInit())
      return;
    const Stmt &Written = *For->getInit();
    const Twins Each = partOfEach<ForStmt>(
        Loop.Each, [](const ForStmt &Same) { return Same.getInit(); });
    if (!IsEditable && !Around.canRepeat(Each)) {
      lose(Loop, {InMacro, Written.getBeginLoc()});
    } else if (const auto *Declarations = dyn_cast<DeclStmt>(&Written)) {
      declare(*Declarations, Each, true, Around, Loop);
    } else if (Around.canRepeat(Each)) {
      Around.repeat(Each);
    } else {
      add(Span::Effect,
          Text.between(For->getLParenLoc(), Written.getBeginLoc()),
          Text.before(Written.getEndLoc(), tok::semi), 0, Written, Loop);
      Around.passOver(Each);
    }
  }

  void enterLoop(const Node &Loop, const Scope &Around) {
    std::optional<Span> Form = formOf(Loop, Text);
    if (!Form)
      return lose(Loop,
                  {asLoop(*Loop.Written).value_or(LoopParts()).ConditionVariable
                       ? "its loop is a range-for, or declares a variable "
                         "in its condition"
                       : InMacro,
                   {}});
    // A header in a macro runs again as it first did, up to the first trip.
    const bool IsInMacro = Form->Is == Span::MacroLoop;
    const UsesByPlace ByLoop = Around.usesIn(Loop.Each);
    Scope AtHeader = Around;
    if (IsInMacro)
      AtHeader.restore(
          [&](const Local &Each) { return changesTo(Each, ByLoop).empty(); });
    start(Loop, !IsInMacro, AtHeader);
    if (IsInMacro && !AtHeader.canRepeat(conditionsOf(Loop)))
      return lose(Loop, {InMacro, {}});
    if (Form->Is == Span::For || Form->Is == Span::While)
      Form->Cut = stripsOf(Loop, AtHeader, Text, Tools);
    if (!Form->Cut && !IsInMacro && !Form->Unroll)
      Form->Grouping = burstsOf(Loop, Text, Tools);
    // A caller's variables are restored before the loop, so only this keeps a
    // product from fusing across the test.
    if (IsInCallee && !Form->Cut && !IsInMacro)
      Form->Unroll = "1";

    std::vector<Kept> Contents;
    for (const auto &[Index, Each] : llvm::enumerate(AtHeader.locals())) {
      const bool IsInHeader = IsInMacro && Index >= Around.locals().size();
      Kept Item{&Each, changesTo(Each, ByLoop)};
      // A value that a trip computes for the next must pass through one place,
      // or its product could fuse with a sum in one run and not in another.
      Item.IsLate =
          !Form->Cut && !Item.Which.empty() &&
          (IsInMacro || llvm::any_of(Each.Each, [](const VarDecl *Same) {
             return anyPartOf(
                 Same->getType().getNonReferenceType(),
                 [](QualType Part) { return Part->isFloatingType(); });
           }));
      Item.Which.add(IsInMacro && !IsInHeader ? Around.locals()[Index].Stale
                                              : Each.Stale);
      const bool IsRead = llvm::any_of(Loop.Each, [&](const Twin &Same) {
        return llvm::any_of(Item.Variable->Each, [&](const VarDecl *Own) {
          return Own->getDeclContext() == Same.Kernel &&
                 (tripMayRead(*Own, *Same.Code) ||
                  (IsInMacro &&
                   firstUse(*Own, Same.Code) == FirstUse::MayRead));
        });
      });
      if (!Item.Which.empty() && (IsRead || isLive(Each)))
        Contents.push_back(std::move(Item));
    }
    Form->State = keep(Contents, AtHeader, Loop.Position, Loop);
    // The early part is restored outside such a header, and its variables.
    if (IsInMacro && !Form->State.Targets.empty() &&
        Form->State.Targets != targetsIn(Around))
      return lose(Loop, {InMacro, {}});
    Form->Number = Loop.Position;
    Form->Stops = Loop.Stops;
    Form->JoinsAt = Loop.Stops == Stopping::Joined ? NextJoin : 0;
    Result.Spans.push_back(std::move(*Form));
  }

  void enterCall(const Node &Statement, Scope &Around) {
    CallForm Form = formOfCall(Statement, Around, Text, Tools);
    if (Form.Refusal || !Statement.Begin || !Statement.End)
      return lose(Statement, {Form.Refusal ? Form.Refusal : InMacro, {}});
    const UsesByPlace ByStatement = Around.usesIn(Statement.Each);
    std::vector<Kept> Contents;
    for (const Local &Each : Around.locals()) {
      Kept Item{&Each, changesTo(Each, ByStatement)};
      Item.Which.add(Each.Stale);
      if (!Item.Which.empty() &&
          (ByStatement.count(placeOf(Each)) != 0 || isLive(Each)))
        Contents.push_back(std::move(Item));
    }
    Span Whole{Form.Is == Span::Declaration && Statement.Join != 0
                   ? Span::JoinedDeclaration
                   : Form.Is,
               *Statement.Begin, *Statement.End, Statement.Position};
    Whole.State = keep(Contents, Around, Statement.Position, Statement);
    Whole.Stops = Statement.Stops;
    Whole.JoinsAt = Statement.Stops == Stopping::Joined ? NextJoin : 0;
    Result.Spans.push_back(Whole);
    if (Form.Wrapper) {
      Whole.Is = Form.Wrapper->Is;
      Whole.Begin = Form.Wrapper->Begin;
      Whole.End = Form.Wrapper->End;
      Result.Spans.push_back(Whole);
    }
    llvm::append_range(Result.Spans, Form.Bypasses);
    if (Form.Is == Span::Declaration) {
      const auto Same =
          llvm::map_to_vector(Statement.Each, [](const Twin &Each) {
            return cast<VarDecl>(cast<DeclStmt>(Each.Code)->getSingleDecl());
          });
      if (llvm::any_of(Same, [&](const VarDecl *Each) {
            return !Tools.Purity.endsQuietly(Each->getType()) ||
                   Tools.Uses.pointsAtItself(*Each);
          }))
        return lose(Statement,
                    {describe(*Same.front()) + " cannot be copied", {}});
      Around.hide(plainName(*Same.front()));
      Around.declare(Same, false);
    }
    Result.Calls.emplace_back(&Statement, std::move(Form));
  }

  void enterBranch(const Node &Branch, Scope Around) {
    const auto &If = *cast<IfStmt>(Branch.Written);
    const Twins Conditions = partOfEach<IfStmt>(
        Branch.Each, [](const IfStmt &Same) { return Same.getCond(); });
    if (!If.isConstexpr() && !Around.canRepeat(Conditions)) {
      add(Span::Branch,
          Text.between(If.getLParenLoc(), If.getCond()->getBeginLoc()),
          Text.between(If.getCond()->getEndLoc(), If.getRParenLoc()),
          Branch.Parts.front().Last, If, Branch);
      Around.passOver(Conditions);
    }
    for (const Node &Arm : Branch.Parts)
      if (Scope Within = Around; Arm.Last != 0 && isa<DeclStmt>(Arm.Written))
        lose(Arm, {InMacro, {}});
      else if (Arm.Last != 0)
        visit(Arm, Within, {});
  }

  void enterBlock(const Node &Block, Scope Around) {
    ArrayRef<Node> Rest = Block.Parts;
    const auto HasPosition = [](const Node &Each) { return Each.Last != 0; };
    const auto IsPassedOver = [&](const Node &Each) {
      return !HasPosition(Each) && !isa<DeclStmt>(Each.Written) &&
             !Around.canRepeat(Each.Each);
    };
    while (llvm::any_of(Rest, HasPosition)) {
      const Node &First = Rest.consume_front();
      if (HasPosition(First)) {
        Continuation.push_back(Rest);
        visit(First, Around, Rest);
        Continuation.pop_back();
      } else if (const auto *Declarations = dyn_cast<DeclStmt>(First.Written)) {
        declare(*Declarations, First.Each, false, Around, Rest);
      } else if (!IsPassedOver(First)) {
        Around.repeat(First.Each);
      } else {
        // One guard serves a run of statements, which may be one macro's.
        const Node *Last = &First;
        for (Around.passOver(Last->Each);
             IsPassedOver(Rest.front()) ||
             (!Last->End && !HasPosition(Rest.front()) &&
              !isa<DeclStmt>(Rest.front().Written));
             Around.passOver(Last->Each))
          Last = &Rest.consume_front();
        add(Span::Guard, First.Begin, Last->End, 0, *First.Written, Rest);
      }
    }
  }

  void enter(const Node &Whole, Scope &Around) {
    if (Whole.Is == Node::Loop)
      enterLoop(Whole, Around);
    else if (Whole.Is == Node::Branch)
      enterBranch(Whole, Around);
    else if (Whole.Is == Node::Block)
      enterBlock(Whole, Around);
    else
      enterCall(Whole, Around);
  }

  /// For a statement with positions, which Rest follows in its block.
  void visit(const Node &Whole, Scope &Around, ArrayRef<Node> Rest) {
    const size_t Index = Result.Spans.size();
    // Braces would end the scope of a variable.
    const bool Declares = isa<DeclStmt>(Whole.Written);
    if (Whole.Join != 0) {
      add(Declares ? Span::BareJoin : Span::Join, Whole.Begin, Whole.End,
          Whole.Join, *Whole.Written, Whole);
      NextJoin = Whole.Join;
    } else if (!Declares && llvm::any_of(Rest, [](const Node &Each) {
                 return Each.Last != 0;
               })) {
      add(Span::Guard, Whole.Begin, Whole.End, Whole.Last, *Whole.Written,
          Rest);
    }
    enter(Whole, Around);
    Around.passOver(Whole.Each);
    if (Whole.Join == 0 || !Result.Lost.empty())
      return;
    std::vector<Kept> Contents;
    for (const Local &Each : Around.locals())
      if (!Each.Stale.empty() && isLive(Each))
        Contents.push_back({&Each, Each.Stale});
    Result.Spans[Index].State = keep(Contents, Around, Whole.Join, Whole);
  }

  const KernelText &Text;
  Toolbox &Tools;
  /// What follows in each block around the statement at hand, outermost first.
  std::vector<ArrayRef<Node>> Continuation;
  unsigned NextJoin = 0;
  bool IsInCallee = false;
  Route Result;
};

} // namespace

std::optional<Obstacle> findUnlistedAddress(const FunctionDecl &Kernel,
                                            Toolbox &Tools) {
  for (const auto &[Data, User] : Tools.Syncs.of(Kernel).Unlisted)
    if (leadsToUnlisted(*Data) || Tools.Uses.handsOutAddress(*Data, *User))
      return Obstacle{"it may keep a pointer to a string or a static table, "
                      "which a resume could not correct",
                      Data->getBeginLoc()};
  return std::nullopt;
}

Route findRoute(const Node &Body, const Entrance &Given, const KernelText &Text,
                Toolbox &Tools) {
  return Router(Text, Tools).find(Body, Given);
}

} // namespace interruptify
