#include "Placement.h"

#include "Route.h"
#include "Selection.h"

#include "cuint/frame.cuh"

#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace interruptify {
namespace {

/// One that leaves its outermost loop, or is in none, could pass a join.
SourceLocation findFarJump(const Stmt &Code) {
  SourceLocation Found;
  if (isa<GotoStmt, IndirectGotoStmt>(Code))
    return Code.getBeginLoc();
  if (asLoop(Code))
    forEachStmt(&Code, [&](const Stmt &Part) {
      const auto *Jump = dyn_cast<GotoStmt>(&Part);
      if (isa<IndirectGotoStmt>(Part) ||
          (Jump && !anyStmt(&Code, [&](const Stmt &Target) {
             return &Target == Jump->getLabel()->getStmt();
           })))
        Found = Part.getBeginLoc();
    });
  else if (!isa<Expr>(Code) || anyStmt(&Code, llvm::IsaPred<StmtExpr>))
    for (const Stmt *Part : partsOf(Code))
      Found = Found.isValid() ? Found : findFarJump(*Part);
  return Found;
}

unsigned countLoops(const Node &Whole) {
  unsigned Count = Whole.Position != 0 && Whole.Is == Node::Loop ? 1 : 0;
  for (const Node &Part : Whole.Parts)
    Count += countLoops(Part);
  return Count;
}

Entrance entranceOf(const CallTwin &Site, const FunctionDecl &Target,
                    Selection &Chosen) {
  Entrance Gives;
  Gives.IsCallee = true;
  for (const bool TrustsLoads : {false, true}) {
    const Uniformity &Known = Chosen.uniformityIn(*Site.Caller, TrustsLoads);
    Entrance::Parameters &Varying = Gives.Varying[TrustsLoads ? 1 : 0];
    for (const auto [Argument, Parameter] :
         llvm::zip(argumentsOf(*Site.Call), Target.parameters()))
      if (!Known.isUniformArgument(*Argument))
        Varying.insert(Parameter->getLocation());
    if (const Expr *Object = objectOf(*Site.Call);
        Object && !Known.isUniformArgument(*Object))
      Varying.emplace();
  }
  return Gives;
}

} // namespace

std::string SafepointAnalysis::describeShared(const FunctionDecl &Kernel,
                                              unsigned &Layout) {
  const SyncEffects &Seen = Tools.Syncs.of(Kernel);
  std::vector<const VarDecl *> Fixed;
  llvm::copy_if(
      Seen.Shared, std::back_inserter(Fixed),
      [](const VarDecl *Each) { return !Each->hasExternalStorage(); });
  llvm::stable_sort(Fixed, [&](const VarDecl *A, const VarDecl *B) {
    return Kernel.getASTContext().getSourceManager().isBeforeInTranslationUnit(
        A->getLocation(), B->getLocation());
  });
  unsigned Own = cuint::SharedLayoutOfCompiler;
  // Dynamic shared memory follows the rest.
  if (Fixed.size() <= 1)
    Own = Seen.Shared.empty() ? cuint::NoSharedMemory : cuint::OneSharedObject;
  else if (Unit.Relocatable && llvm::any_of(Fixed, [&](const VarDecl *Each) {
             return Each->getDeclContext() != &Kernel;
           }))
    Own = cuint::SharedLayoutOfLinker;
  Layout = std::max(Layout, Own);
  std::string Order;
  for (const VarDecl *Each : Fixed)
    Order += qualifiedName(*Each) + ' ';
  return Order;
}

std::string selectorOf(const FunctionDecl &Kernel) {
  const FunctionTemplateDecl *Template =
      definitionInSource(&Kernel)->getDescribedFunctionTemplate();
  const TemplateArgumentList *Arguments =
      Kernel.getTemplateSpecializationArgs();
  if (!Template || !Arguments)
    return "true";
  Strings Tests;
  for (const auto [Parameter, Argument] :
       llvm::zip(*Template->getTemplateParameters(), Arguments->asArray())) {
    const std::string Name = plainName(*Parameter).str();
    if (Name.empty())
      continue;
    if (Argument.getKind() == TemplateArgument::Integral)
      Tests.push_back(
          "static_cast<int>(" + Name + ") == " +
          llvm::toString(Argument.getAsIntegral().extOrTrunc(32), 10, true));
    const auto *OfType = dyn_cast<TemplateTypeParmDecl>(Parameter);
    if (OfType && Argument.getKind() == TemplateArgument::Type &&
        llvm::all_of(
            Template->specializations(), [&](const FunctionDecl *Each) {
              const QualType Type = Each->getTemplateSpecializationArgs()
                                        ->get(OfType->getIndex())
                                        .getAsType();
              return Type->isObjectType() && !Type->isIncompleteType();
            }))
      Tests.push_back(
          "sizeof(" + Name + ") == " +
          std::to_string(Kernel.getASTContext()
                             .getTypeSizeInChars(Argument.getAsType())
                             .getQuantity()));
  }
  return Tests.empty() ? "true" : llvm::join(Tests, " && ");
}

void findHead(const FunctionDecl &Written, Safepoints &Result) {
  const KernelText Text(Written.getASTContext(),
                        Written.getBody()->getBeginLoc());
  Result.Head = Text.offsetOf(Written.getQualifier()
                                  ? Written.getQualifierLoc().getBeginLoc()
                                  : Written.getLocation())
                    .value_or(0);
  const auto *Bounds = Written.getAttr<CUDALaunchBoundsAttr>();
  if (!Bounds)
    return;
  Result.Bounds.emplace();
  const SourceManager &Sources = Written.getASTContext().getSourceManager();
  const SourceLocation Close =
      Sources.getExpansionRange(Bounds->getLocation()).getEnd();
  if (!Bounds->getMinBlocks() && !Bounds->isInherited() &&
      StringRef(Sources.getCharacterData(
                    Sources.getExpansionLoc(Bounds->getLocation())),
                17) == "__launch_bounds__")
    Result.Bounds->End = Text.offsetOf(Close).value_or(0);
}

SafepointAnalysis::SafepointAnalysis(Surroundings &Around,
                                     const SourceMap &Places,
                                     unsigned Architecture)
    : Unit(Around), Map(Places), HasThreadBarriers(Architecture >= 700),
      Graph(Around), Waits(Graph),
      Tools{*Around.Parsed.Context, {Graph, Around.Parsed}, Around.Parsed} {}

Miss SafepointAnalysis::missOf(const Obstacle &Why) const {
  const SourceManager &Sources = Tools.Context.getSourceManager();
  return {Why.Reason,
          Why.Where.isValid() &&
                  !Sources.isInSystemHeader(Sources.getExpansionLoc(Why.Where))
              ? Map.locate(Why.Where)
              : Location()};
}

std::optional<Obstacle>
SafepointAnalysis::obstacleIn(const FunctionDecl &Kernel,
                              ArrayRef<const FunctionDecl *> Functions) {
  const SyncEffects &Seen = Tools.Syncs.of(Kernel);
  if (!HasThreadBarriers)
    return Obstacle{"it is built for an architecture before sm_70", {}};
  if (Seen.Blocked)
    return Seen.Blocked;
  SmallVector<const FunctionDecl *> All{&Kernel};
  llvm::append_range(All, Functions);
  bool WatchesLocal = false;
  for (const FunctionDecl *Function : All) {
    if (const SourceLocation Jump = findFarJump(*Function->getBody());
        Jump.isValid())
      return Obstacle{"it has a goto that is not within one loop", Jump};
    for (const ParmVarDecl *Each : Function->parameters())
      // The device never destroys the parameters of a kernel.
      if (Function != &Kernel && !Tools.Purity.endsQuietly(Each->getType()))
        return Obstacle{"it has a parameter with a destructor",
                        Each->getLocation()};
    WatchesLocal |= llvm::any_of(
        Tools.Uses.in(Function->getBody(), *Function), [](const auto &Entry) {
          return Entry.second.IsWatched && !isAlias(*Entry.first);
        });
  }

  // Only the pointers in variables are found, and corrected, at a resume.
  constexpr const char *StoresPointer =
      "it may keep a pointer in shared memory, or store one that leads to "
      "shared memory or to a local variable";
  for (const VarDecl *Each : Seen.Shared)
    if (holdsPointer(Each->getType()))
      return Obstacle{StoresPointer, Each->getLocation()};
  if (Seen.StoresPointer.isValid() && (!Seen.Shared.empty() || WatchesLocal))
    return Obstacle{StoresPointer, Seen.StoresPointer};
  if (Seen.StoresPointer.isValid())
    if (std::optional<Obstacle> Why = findUnlistedAddress(Kernel, Tools))
      return Why;

  if (Seen.Shared.empty())
    return std::nullopt;
  Frame Start{&Kernel};
  Start.SharesNothing = true;
  for (const Frame &Context : Graph.framesFrom(Start))
    if (const SourceLocation Where = Waits.findWait(Context); Where.isValid())
      return Obstacle{"it may wait for another thread of its block", Where};
  return std::nullopt;
}

Placed SafepointAnalysis::place(const FunctionDecl &Written,
                                ArrayRef<const FunctionDecl *> Instances,
                                const Entrance &Given, bool HasShared,
                                bool FollowsCalls) {
  const KernelText Text(Tools.Context, Written.getBody()->getBeginLoc());
  Node Body = outlineOf(Written, Instances, Text);
  Selection Chosen(Tools, Given, HasShared, FollowsCalls);
  Route Way;
  for (Chosen.choose(Body); Body.Last != 0; Chosen.choose(Body)) {
    Way = findRoute(Body, Given, Text, Tools);
    if (Way.Lost.empty())
      break;
    for (const auto &[Loop, Why] : Way.Lost)
      Chosen.refuse(*Loop, Why);
  }
  Placed Result;
  for (const auto &[Number, Why] : Chosen.refusals())
    Result.Misses.push_back(missOf(Why));
  if (Body.Last == 0)
    return Result;

  Result.Loops = countLoops(Body);
  Result.Spans = std::move(Way.Spans);
  Result.Layouts = std::move(Way.Layouts);
  for (const auto &[Position, Layout] : Result.Layouts)
    Result.PointerWords = std::max(Result.PointerWords, Layout.PointerWords);
  for (const auto &[Statement, Form] : Way.Calls)
    for (const CallTwin &Each : Form.Each)
      if (const FunctionDecl *Target = Tools.Calls.targetOf(*Each.Call)) {
        Entrance Gives = entranceOf(Each, *Target, Chosen);
        Gives.MayMeet = Statement->CalleeMeets;

        // A bypass is in the text, and so in all instances.
        for (const auto [Argument, Parameter] :
             llvm::zip(argumentsOf(*Each.Call), Target->parameters()))
          if (llvm::any_of(
                  Form.Bypasses,
                  [&, Begin = Text.before(Argument->getBeginLoc())](
                      const Span &Bypass) { return Bypass.Begin == Begin; }))
            Gives.Stale.insert(Parameter->getLocation());
        Result.Calls.push_back({Each.Caller, Target, std::move(Gives)});
      }
  return Result;
}

Safepoints SafepointAnalysis::analyse(const FunctionDecl &Written,
                                      ArrayRef<const FunctionDecl *> Instances,
                                      ArrayRef<std::string> Symbols) {
  if (llvm::none_of(Instances, [](const FunctionDecl *Each) {
        return anyStmt(Each->getBody(), [](const Stmt &Part) {
          return asLoop(Part).has_value();
        });
      }))
    return noSafepoints("it has no loop of its own");

  Safepoints Result;
  Strings SharedOrders;
  for (const FunctionDecl *Each : Instances)
    SharedOrders.push_back(describeShared(*Each, Result.Shared));
  Placed Own = place(Written, Instances, {},
                     Result.Shared != cuint::NoSharedMemory, false);
  if (Own.Loops == 0 && Own.Misses.empty())
    return noSafepoints(
        "its outermost loops have small constant bounds, or scale their index");
  for (const FunctionDecl *Each : Instances)
    if (const std::optional<Obstacle> Why = obstacleIn(*Each)) {
      Miss Found = missOf(*Why);
      return noSafepoints(std::move(Found.Reason), std::move(Found.Where));
    }

  Result.Misses = std::move(Own.Misses);
  Result.Count = Own.Loops;
  if (Result.Count == 0)
    return Result;
  Result.Spans = std::move(Own.Spans);
  Result.PointerWords = Own.PointerWords;
  for (const auto [Each, Symbol, Order] :
       llvm::zip(Instances, Symbols, SharedOrders)) {
    FrameShape &Shape = Result.Frames[Symbol] =
        shapeOf(*Each, Result.PointerWords, Own.Layouts, Order);
    Shape.Selector = selectorOf(*Each);
  }
  findHead(Written, Result);
  return Result;
}

} // namespace interruptify
