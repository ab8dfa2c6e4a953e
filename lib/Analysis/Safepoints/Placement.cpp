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
  unsigned Count = Whole.Position != 0 ? 1 : 0;
  for (const Node &Part : Whole.Parts)
    Count += countLoops(Part);
  return Count;
}

/// Sets how the variables' places are decided, and gives their order.
std::string describeShared(const SyncEffects &Seen, const FunctionDecl &Kernel,
                           bool IsRelocatable, unsigned &Layout) {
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
  else if (IsRelocatable && llvm::any_of(Fixed, [&](const VarDecl *Each) {
             return Each->getDeclContext() != &Kernel;
           }))
    Own = cuint::SharedLayoutOfLinker;
  Layout = std::max(Layout, Own);
  std::string Order;
  for (const VarDecl *Each : Fixed)
    Order += qualifiedName(*Each) + ' ';
  return Order;
}

std::string selectorOf(const FunctionDecl &Written,
                       const FunctionDecl &Kernel) {
  const FunctionTemplateDecl *Template = Written.getDescribedFunctionTemplate();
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

void findHead(const FunctionDecl &Written, const KernelText &Text,
              Safepoints &Result) {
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

} // namespace

SafepointAnalysis::SafepointAnalysis(Surroundings &Around,
                                     const SourceMap &Places,
                                     unsigned Architecture)
    : Unit(Around), Map(Places), HasThreadBarriers(Architecture >= 700),
      Graph(Around), Waits(Graph),
      Tools{*Around.Parsed.Context, {Graph, Around.Parsed}} {}

Miss SafepointAnalysis::missOf(const Obstacle &Why) const {
  const SourceManager &Sources = Tools.Context.getSourceManager();
  return {Why.Reason,
          Why.Where.isValid() &&
                  !Sources.isInSystemHeader(Sources.getExpansionLoc(Why.Where))
              ? Map.locate(Why.Where)
              : Location()};
}

std::optional<Obstacle>
SafepointAnalysis::obstacleIn(const FunctionDecl &Kernel) {
  const SyncEffects &Seen = Tools.Syncs.of(Kernel);
  if (!HasThreadBarriers)
    return Obstacle{"it is built for an architecture before sm_70", {}};
  if (Seen.Blocked)
    return Seen.Blocked;
  if (const SourceLocation Jump = findFarJump(*Kernel.getBody());
      Jump.isValid())
    return Obstacle{"it has a goto that is not within one loop", Jump};
  for (const ParmVarDecl *Each : Kernel.parameters())
    if (const CXXRecordDecl *Class = Each->getType()->getAsCXXRecordDecl();
        !Tools.Purity.endsQuietly(Each->getType()) &&
        Class->getDestructor()->hasAttr<CUDADeviceAttr>())
      return Obstacle{"it has a parameter with a destructor",
                      Each->getLocation()};

  // Only the pointers in variables are found, and corrected, at a resume.
  constexpr const char *StoresPointer =
      "it may keep a pointer in shared memory, or store one that leads to "
      "shared memory or to a local variable";
  for (const VarDecl *Each : Seen.Shared)
    if (holdsPointer(Each->getType()))
      return Obstacle{StoresPointer, Each->getLocation()};
  if (Seen.StoresPointer.isValid() &&
      (!Seen.Shared.empty() ||
       llvm::any_of(Tools.Uses.in(Kernel.getBody(), Kernel),
                    [](const auto &Entry) {
                      return Entry.second.IsWatched && !isAlias(*Entry.first);
                    })))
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

Safepoints SafepointAnalysis::analyse(const FunctionDecl &Written,
                                      ArrayRef<const FunctionDecl *> Instances,
                                      ArrayRef<std::string> Symbols) {
  const KernelText Text(Tools.Context, Written.getBody()->getBeginLoc());
  if (llvm::none_of(Instances, [](const FunctionDecl *Each) {
        return anyStmt(Each->getBody(), [](const Stmt &Part) {
          return asLoop(Part).has_value();
        });
      }))
    return noSafepoints("it has no loop of its own");

  Safepoints Result;
  Strings SharedOrders;
  for (const FunctionDecl *Each : Instances)
    SharedOrders.push_back(describeShared(Tools.Syncs.of(*Each), *Each,
                                          Unit.Relocatable, Result.Shared));
  Node Body = outlineOf(Written, Instances, Text);
  Selection Chosen(Tools, Result.Shared != cuint::NoSharedMemory);
  Chosen.choose(Body);
  if (Body.Last == 0 && Chosen.refusals().empty())
    return noSafepoints(
        "its outermost loops have small constant bounds, or scale their index");
  for (const FunctionDecl *Each : Instances)
    if (const std::optional<Obstacle> Why = obstacleIn(*Each)) {
      Miss Found = missOf(*Why);
      return noSafepoints(std::move(Found.Reason), std::move(Found.Where));
    }

  Route Way;
  for (; Body.Last != 0; Chosen.choose(Body)) {
    Way = findRoute(Body, Text, Tools);
    if (Way.Lost.empty())
      break;
    for (const auto &[Loop, Why] : Way.Lost)
      Chosen.refuse(*Loop, Why);
  }
  for (const auto &[Number, Why] : Chosen.refusals())
    Result.Misses.push_back(missOf(Why));
  Result.Count = countLoops(Body);
  if (Result.Count == 0)
    return Result;

  Result.Spans = std::move(Way.Spans);
  for (const auto &[Position, Layout] : Way.Layouts)
    Result.PointerWords = std::max(Result.PointerWords, Layout.PointerWords);
  for (const auto [Each, Symbol, Order] :
       llvm::zip(Instances, Symbols, SharedOrders)) {
    FrameShape &Shape = Result.Frames[Symbol] =
        shapeOf(*Each, Result.PointerWords, Way.Layouts, Order);
    Shape.Selector = selectorOf(Written, *Each);
  }
  findHead(Written, Text, Result);
  return Result;
}

} // namespace interruptify
