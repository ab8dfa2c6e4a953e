#include "Callees.h"

#include "Initialisers.h"
#include "cuint/frame.cuh"
#include "clang/AST/ASTLambda.h"
#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/Support/xxhash.h"

using namespace clang;

namespace interruptify {
namespace {

/// A function in the source, by its opening brace.
SourceLocation textOf(const FunctionDecl &Function) {
  return Function.getBody()->getBeginLoc();
}

/// One function in the source: a kernel, or one that some kernel can reach.
struct Definition {
  llvm::SetVector<const FunctionDecl *> Instances;
  bool IsDecided = false;
  /// The rest is set only if it has positions, but for the misses.
  Placed Own;
  Callee Edits;
  Position Start;
  unsigned Depth = 0;
  /// Edits.Part.FirstByte counts from the first kernel's byte until the end.
  unsigned Bytes = 0;
};

/// An interruptible instance of a kernel.
struct Launched {
  const Caller *Kernel;
  /// How many calls of each text it can reach.
  std::map<SourceLocation, unsigned> Sites{};
  /// The kernel, and the callees in which it can stop so far, callers first.
  std::vector<const FunctionDecl *> Route{};
};

/// The type of what a stopped thread returns; empty if there is none.
std::string nothingOf(ArrayRef<const FunctionDecl *> Instances) {
  const QualType First = Instances.front()->getReturnType();
  const auto All = [&](auto Test) {
    return llvm::all_of(Instances, [&](const FunctionDecl *Each) {
      return Test(Each->getReturnType());
    });
  };
  if (First->isBuiltinType() &&
      All([&](QualType Each) { return ASTContext::hasSameType(Each, First); }))
    return First.getCanonicalType().getUnqualifiedType().getAsString(
        Instances.front()->getASTContext().getPrintingPolicy());
  const bool IsDeduced =
      Instances.front()->getDeclaredReturnType()->getContainedDeducedType() !=
          nullptr ||
      isLambdaCallOperator(Instances.front());
  return !IsDeduced && All(canBeBlank) ? "::cuint::AnyBlank" : "";
}

bool isWellFormed(const FunctionDecl *Function) {
  return !Function->isInvalidDecl() && isa<CompoundStmt>(Function->getBody()) &&
         !anyStmt(Function->getBody(), llvm::IsaPred<RecoveryExpr>);
}

void addMiss(const Miss &Next, std::vector<Miss> &Into) {
  if (llvm::none_of(Into, [&](const Miss &Each) {
        return Each.Reason == Next.Reason && Each.Where.Line == Next.Where.Line;
      }))
    Into.push_back(Next);
}

class CallFollower {
public:
  CallFollower(SafepointAnalysis &Parts, const Surroundings &Around,
               SourceMap &Places)
      : Analysis(Parts), Unit(Around), Map(Places) {}

  void follow(ArrayRef<Caller> Kernels) {
    for (const Caller &Each : Kernels)
      survey(Each);
    std::vector<const Caller *> Starts;
    for (const Launched &Each : Roots)
      if (Definition &Own = Definitions[textOf(*Each.Kernel->Function)];
          mayFollowCalls(*Each.Kernel) && !std::exchange(Own.IsDecided, true) &&
          llvm::all_of(Own.Instances, isWellFormed)) {
        place(Own, {});
        Starts.push_back(Each.Kernel);
      }
    while (decideNext()) {
    }
    layOut();
    for (const Caller *Each : Starts)
      conclude(*Each);
  }

  bool mayFollowCalls(const Caller &Kernel) {
    return Kernel.IsInterruptible && Kernel.Stops && Kernel.Stops->Count == 0 &&
           Analysis.tools().Calls.anyIn(Kernel.Function->getBody());
  }

private:
  void survey(const Caller &Kernel) {
    Launched Found{&Kernel, {}, {Kernel.Function}};
    llvm::SetVector<const FunctionDecl *> Reached;
    Reached.insert(Kernel.Function);
    for (size_t Next = 0; Next < Reached.size(); ++Next) {
      Definitions[textOf(*Reached[Next])].Instances.insert(Reached[Next]);
      const Facts &Own = Analysis.graph().factsOn(*Reached[Next]);
      for (const CallSite &Site :
           llvm::concat<const CallSite>(Own.Calls, Own.IndirectCalls))
        if (Site.Callee->getBody()) {
          ++Found.Sites[textOf(*Site.Callee)];
          Reached.insert(Site.Callee);
        }
    }
    if (Kernel.IsInterruptible)
      Roots.push_back(std::move(Found));
  }

  void place(Definition &Subject, const Entrance &Given) {
    const FunctionDecl &First = *Subject.Instances.front();
    Subject.Edits.HasShared = llvm::any_of(Roots, [&](const Launched &Each) {
      return (Each.Sites.count(textOf(First)) != 0 ||
              Subject.Instances.contains(Each.Kernel->Function)) &&
             !Analysis.tools().Syncs.of(*Each.Kernel->Function).Shared.empty();
    });
    Subject.Own = Analysis.place(*definitionInSource(&First),
                                 Subject.Instances.getArrayRef(), Given,
                                 Subject.Edits.HasShared, true);
    for (const FunctionDecl *Each : Subject.Instances)
      Subject.Bytes = std::max(
          Subject.Bytes, shapeOf(*Each, 0, Subject.Own.Layouts, "").Bytes);
  }

  /// The calls with a position that lead from a root's route into Brace.
  std::vector<const RoutedCall *> callsInto(SourceLocation Brace,
                                            const Launched &From) {
    std::vector<const RoutedCall *> Found;
    for (const FunctionDecl *Function : From.Route)
      for (const RoutedCall &Each : Definitions[textOf(*Function)].Own.Calls)
        if (Each.Caller == Function && textOf(*Each.Target) == Brace)
          Found.push_back(&Each);
    return Found;
  }

  /// Decides on a function all of whose calls have a position.
  bool decideNext() {
    for (const Launched &From : Roots)
      for (const FunctionDecl *Function : From.Route)
        for (const RoutedCall &Call : Definitions[textOf(*Function)].Own.Calls)
          if (const SourceLocation Brace = textOf(*Call.Target);
              Call.Caller == Function && !Definitions[Brace].IsDecided &&
              llvm::all_of(Roots, [&](const Launched &Each) {
                const auto Sites = Each.Sites.find(Brace);
                return Sites == Each.Sites.end() ||
                       (Sites->second == 1 &&
                        callsInto(Brace, Each).size() == 1);
              })) {
            decide(Brace);
            return true;
          }
    return false;
  }

  const char *whyNotEditable(Definition &Subject) {
    const FunctionDecl &First = *Subject.Instances.front();
    const SourceLocation Brace = textOf(First);
    Map.adopt(Brace);
    Subject.Start = Map.after(Brace);
    const SourceManager &Sources = First.getASTContext().getSourceManager();
    if (Brace.isMacroID() || Subject.Start.Path.empty() ||
        !llvm::all_of(Subject.Instances, isWellFormed) ||
        llvm::any_of(Unit.Parsed.Braces, [&](SourceLocation Other) {
          return Other != Brace && Other.isFileID() &&
                 Sources.getFileOffset(Other) + 1 == Subject.Start.Offset &&
                 Map.after(Other).Path == Subject.Start.Path;
        }))
      return "its loop is in a function whose text cannot be edited";
    if (First.isConstexprSpecified() && !isLambdaCallOperator(&First))
      return "its loop is in a constexpr function";
    if (Unit.Relocatable &&
        llvm::any_of(Subject.Instances, [](const FunctionDecl *Each) {
          return Each->isExternallyVisible() &&
                 !Each->hasAttr<AlwaysInlineAttr>();
        }))
      return "its loop is in a function that other files can call under -rdc; "
             "make that static or __forceinline__";
    Subject.Edits.Nothing = nothingOf(Subject.Instances.getArrayRef());
    return Subject.Edits.Nothing.empty()
               ? "its loop is in a function whose result cannot be left blank"
               : nullptr;
  }

  void decide(SourceLocation Brace) {
    Definition &Subject = Definitions[Brace];
    Subject.IsDecided = true;
    Entrance Given;
    Given.IsCallee = true;
    bool AnyMayMeet = false;
    FramePart &Part = Subject.Edits.Part;
    for (const Launched &From : Roots)
      for (const RoutedCall *Call : callsInto(Brace, From)) {
        const Entrance &More = Call->Gives;
        Given.MayMeet &= More.MayMeet;
        AnyMayMeet |=
            More.MayMeet &&
            !Analysis.tools().Syncs.of(*From.Kernel->Function).Shared.empty();
        llvm::set_union(Given.Stale, More.Stale);
        for (auto [Into, Other] : llvm::zip(Given.Varying, More.Varying))
          llvm::set_union(Into, Other);
        const Definition &Above = Definitions[textOf(*Call->Caller)];
        Subject.Depth = std::max(Subject.Depth, Above.Depth + 1);
        Part.FirstByte =
            std::max(Part.FirstByte, Above.Edits.Part.FirstByte + Above.Bytes);
        Part.FirstPointer =
            std::max(Part.FirstPointer,
                     Above.Edits.Part.FirstPointer + Above.Own.PointerWords);
      }
    // Either the function or its callers must save shared memory.
    if (const char *Why =
            AnyMayMeet && !Given.MayMeet
                ? "it waits for other threads in several functions"
                : whyNotEditable(Subject))
      return Subject.Own.Misses.push_back(Analysis.missOf({Why, Brace}));
    place(Subject, Given);
    if (Subject.Own.Layouts.empty())
      return;
    Part.Number = ++Numbered;
    for (Launched &From : Roots)
      for (const RoutedCall *Call : callsInto(Brace, From))
        From.Route.push_back(Call->Target);
  }

  /// A frame has the pointers of all functions, their marks, and their bytes.
  void layOut() {
    unsigned Deepest = 0;
    for (const auto &[Brace, Each] : Definitions) {
      PointerWords = std::max(PointerWords, Each.Edits.Part.FirstPointer +
                                                Each.Own.PointerWords);
      Deepest = std::max(Deepest, Each.Depth);
    }
    const auto MarkAt = [&](unsigned Depth) {
      return (1 + PointerWords) * cuint::FrameWord +
             (Depth - 1) * unsigned{sizeof(uint32_t)};
    };
    for (auto &[Brace, Each] : Definitions) {
      Each.Edits.Part.FirstByte +=
          llvm::alignTo(MarkAt(Deepest + 1), cuint::FrameAlignment);
      Each.Edits.Part.Mark = Each.Depth == 0 ? 0 : MarkAt(Each.Depth);
    }
  }

  /// Adds why the calls on a root's route lead to no safepoint.
  void addMisses(const Launched &From, std::vector<Miss> &Into) {
    const auto Add = [&](const Miss &Next) { addMiss(Next, Into); };
    for (const FunctionDecl *Function : From.Route) {
      const Placed &Own = Definitions[textOf(*Function)].Own;
      llvm::for_each(Own.Misses, Add);
      for (const RoutedCall &Call : Own.Calls)
        if (const Definition &Target = Definitions[textOf(*Call.Target)];
            Call.Caller == Function && Target.IsDecided)
          llvm::for_each(Target.Own.Misses, Add);
        else if (Call.Caller == Function)
          Add(Analysis.missOf(
              {"its loop is in a function that is also called in a loop, "
               "twice, or where a thread could not stop",
               textOf(*Call.Target)}));
    }
  }

  std::optional<Obstacle> obstacleOn(const Launched &From) {
    const FunctionDecl &Kernel = *From.Kernel->Function;
    if (std::optional<Obstacle> Why =
            Analysis.obstacleIn(Kernel, ArrayRef(From.Route).drop_front()))
      return Why;
    return llvm::any_of(From.Route,
                        [&](const FunctionDecl *Each) {
                          return Definitions[textOf(*Each)].Own.PointerWords !=
                                 0;
                        })
               ? findUnlistedAddress(Kernel, Analysis.tools())
               : std::nullopt;
  }

  void addFrames(const Launched &From, Safepoints &Result) {
    const FunctionDecl &Kernel = *From.Kernel->Function;
    FrameShape &Shape = Result.Frames[From.Kernel->Symbol];
    Shape.Selector = selectorOf(Kernel);
    std::string Layout = Analysis.describeShared(Kernel, Result.Shared);
    for (const FunctionDecl *Function : From.Route) {
      Definition &Each = Definitions[textOf(*Function)];
      const auto [FirstByte, FirstPointer, Mark, Number] = Each.Edits.Part;
      Shape.Bytes = std::max(Shape.Bytes, FirstByte + Each.Bytes);
      for (const uint64_t Value :
           {*shapeOf(*Function, 0, Each.Own.Layouts, "").Hashes.begin(),
            uint64_t{FirstByte}, uint64_t{FirstPointer}, uint64_t{Mark},
            uint64_t{Number}})
        Layout += ' ' + std::to_string(Value);
      if (Function == &Kernel)
        continue;
      Shape.Callees.insert(Each.Start);
      Each.Edits.Loops = Each.Own.Loops;
      Each.Edits.Spans = Each.Own.Spans;
      Result.Count += Result.Callees.emplace(Each.Start, Each.Edits).second
                          ? Each.Own.Loops
                          : 0;
    }
    Shape.Hashes = {llvm::xxh3_64bits(Layout)};
  }

  /// Sets the safepoints of the definition that First is an instance of.
  void conclude(const Caller &First) {
    const Definition &Own = Definitions[textOf(*First.Function)];
    Safepoints Result;
    for (const Launched &From : Roots) {
      if (From.Kernel->Stops != First.Stops)
        continue;
      if (Analysis.tools().Calls.isBrief(*From.Kernel->Function))
        continue;
      if (const std::optional<Obstacle> Why = obstacleOn(From)) {
        addMiss(Analysis.missOf(*Why), Result.Misses);
        continue;
      }
      addMisses(From, Result.Misses);
      if (llvm::any_of(ArrayRef(From.Route).drop_front(),
                       [&](const FunctionDecl *Each) {
                         return Definitions[textOf(*Each)].Own.Loops != 0;
                       }))
        addFrames(From, Result);
    }
    if (Result.Frames.empty()) {
      if (!Result.Misses.empty())
        First.Stops->Misses = std::move(Result.Misses);
      return;
    }
    // The gate restores shared memory for all instances or for none.
    if (Own.Edits.HasShared)
      Result.Shared = std::max<unsigned>(Result.Shared, cuint::OneSharedObject);
    Result.Count += Own.Own.Loops;
    Result.Spans = Own.Own.Spans;
    Result.PointerWords = PointerWords;
    Result.FirstByte = Own.Edits.Part.FirstByte;
    findHead(*definitionInSource(First.Function), Result);
    *First.Stops = std::move(Result);
  }

  SafepointAnalysis &Analysis;
  const Surroundings &Unit;
  SourceMap &Map;
  std::map<SourceLocation, Definition> Definitions;
  std::vector<Launched> Roots;
  unsigned Numbered = 0;
  unsigned PointerWords = 0;
};

} // namespace

void addSafepointsInCallees(ArrayRef<Caller> Kernels,
                            SafepointAnalysis &Analysis,
                            const Surroundings &Unit, SourceMap &Map) {
  CallFollower Follower(Analysis, Unit, Map);
  if (llvm::any_of(Kernels, [&](const Caller &Each) {
        return Follower.mayFollowCalls(Each);
      }))
    Follower.follow(Kernels);
}

} // namespace interruptify
