#include "PassPlan.h"

#include "Reach.h"
#include "Record/Layout.h"
#include "Safepoints/Placement.h"
#include "Verdict/CrossCheck.h"

#include "cuint/kernel.cuh"

#include "clang/AST/ASTContext.h"

#include "clang/AST/Mangle.h"
#include "clang/Lex/Lexer.h"

#include "llvm/Support/xxhash.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr uint64_t ConstantMemorySize = 64 << 10;

const FunctionDecl *definitionInSource(const FunctionDecl *Function) {
  const FunctionDecl *Pattern = Function->getTemplateInstantiationPattern();
  return Pattern ? Pattern : Function;
}

class Planner {
public:
  Planner(const ParsedPass &Pass, const NvccCommand &Command,
          StringRef MainName, unsigned Architecture)
      : Parsed(Pass), Context(*Pass.Context),
        Sources(Context.getSourceManager()), MathOptions(Command.MathOptions),
        IsDevice(Architecture != 0),
        Unit{Pass, takeInventory(Context), CallTargets(Context),
             Command.Relocatable},
        Map(Pass, MainName, Result), Reachable(Unit, Map),
        Loops(Unit, Map, Architecture), Mangler(Context.createMangleContext()) {
  }

  Plan plan(const NvccReading &Nvcc) {
    const Inventory &Found = Unit.Declared;
    llvm::SmallPtrSet<const FunctionDecl *, 8> Instantiated;
    for (const FunctionDecl *Function : Found.Kernels)
      if (!Function->isTemplated())
        Instantiated.insert(definitionInSource(Function));
    for (const FunctionDecl *Function : Found.Kernels)
      if (!Function->isTemplated() || !Instantiated.contains(Function))
        addKernel(*Function);
    if (IsDevice)
      for (const FunctionDecl *Function : Found.LibraryKernels)
        addLibraryKernel(*Function);
    for (const auto &[Index, Difference] : crossCheck(Read, Nvcc, Unit, Map))
      distrust(Read[Index], Difference);
    for (const auto &[Written, Each] : Instances)
      addSafepoints(*Written, Each);
    for (const KernelHead &Head : Parsed.KernelHeads)
      if (!KernelBraces.contains(Head.Brace))
        addLostKernel(Head);
    for (const CUDAKernelCallExpr *Call : Found.Launches)
      addLaunch(*Call);

    for (const SourceLocation Brace : Parsed.Braces)
      if (!KernelBraces.contains(Brace) ||
          llvm::is_contained(Parsed.QuotedBraces,
                             Sources.getExpansionLoc(Brace)))
        if (const Position After = Map.after(Brace); !After.Path.empty())
          Result.Files[After.Path].OtherBraces.insert(After.Offset);
    Result.ConstantMemoryIsFull =
        Found.ConstantBytes + 2 * sizeof(cuint::Gate) > ConstantMemorySize;
    if (!Parsed.Errors.empty())
      Result.FirstError = findingOf(Parsed.Errors.front());
    return std::move(Result);
  }

private:
  SourceKey keyFor(SourceLocation Where, const std::string &Name) const {
    return {Map.spelling(Sources.getExpansionLoc(Where)), Map.spelling(Where),
            Name};
  }

  Finding findingOf(const ParseError &Error) const {
    return {
        FindingKind::ParseError, Map.locate(Error.Where), Error.Message, {}};
  }

  /// For a definition that an error kept out of the AST.
  void addLostKernel(const KernelHead &Head) {
    const ParseError *Cause = nullptr;
    for (const ParseError &Error : Parsed.Errors)
      if (!Cause || Sources.isBeforeInTranslationUnit(Error.Where, Head.Brace))
        Cause = &Error;
    if (!Cause)
      return;
    Kernel &Entry = Result.Kernels[keyFor(Head.Where, Head.Name)];
    Entry.Name = Head.Name.empty() ? "(unnamed)" : Head.Name;
    Entry.Where = Map.locate(Head.Where);
    Finding Lost = findingOf(*Cause);
    Lost.Kind = FindingKind::UnreadDefinition;
    Entry.Findings.emplace(Lost.Kind, Lost);
  }

  std::string symbolOf(const FunctionDecl &Function) const {
    if (!Mangler->shouldMangleDeclName(&Function))
      return Function.getNameAsString();
    std::string Symbol;
    llvm::raw_string_ostream Out(Symbol);
    Mangler->mangleName(GlobalDecl(&Function, KernelReferenceKind::Kernel),
                        Out);
    return Symbol;
  }

  void addKernel(const FunctionDecl &Function) {
    const FunctionDecl &Written = *definitionInSource(&Function);
    const std::string Name = qualifiedName(Written);
    Kernel &Entry = Result.Kernels[keyFor(Written.getLocation(), Name)];
    Entry.Name = Name;
    Entry.Where = Map.locate(Written.getLocation());
    const auto *Body = dyn_cast_or_null<CompoundStmt>(Written.getBody());
    Entry.BodyStarts.insert(Body ? Map.after(Body->getLBracLoc()) : Position{});
    if (Body)
      KernelBraces.insert(Body->getLBracLoc());

    // The host pass reads branches that never run on the GPU, so only a grid
    // sync counts from it; it is there for code that the device pass loses.
    Reach Reached = Reachable.analyse(Function);
    if (IsDevice)
      Entry.Findings.insert(Reached.Findings.begin(), Reached.Findings.end());
    else
      Entry.Findings.insert(Reached.Findings.extract(FindingKind::GridSync));
    if (IsDevice && !Function.isTemplated() && !Function.isInvalidDecl()) {
      addInstance(Function, Reached, Entry);
      Instances[&Written].push_back(&Function);
    }
  }

  void addSafepoints(const FunctionDecl &Written,
                     ArrayRef<const FunctionDecl *> Each) {
    Kernel &Entry =
        Result.Kernels[keyFor(Written.getLocation(), qualifiedName(Written))];
    // --assume-independent vouches for blocks, not for the threads within one.
    if (verdictOn(Entry) != Verdict::Interruptible) {
      Entry.Stops =
          noSafepoints("it " + infoFor(mainFinding(Entry)->Kind).Reason.str());
      return;
    }
    const auto Symbols = llvm::to_vector(llvm::map_range(
        Each, [&](const FunctionDecl *One) { return symbolOf(*One); }));
    merge(Loops.analyse(Written, Each, Symbols), Entry.Stops);
  }

  void addLibraryKernel(const FunctionDecl &Function) {
    Kernel &Entry = Result.LibraryKernels[symbolOf(Function)];
    Entry.Name = qualifiedName(Function);
    Reach Reached = Reachable.analyseLibrary(Function);
    Entry.Findings.insert(Reached.Findings.begin(), Reached.Findings.end());
    Entry.Findings.emplace(FindingKind::NotEditable,
                           Finding{FindingKind::NotEditable, {}, "", {}});
    addInstance(Function, Reached, Entry);
  }

  void addInstance(const FunctionDecl &Function, const Reach &Reached,
                   Kernel &Entry) {
    Instance &Concrete = Entry.Instances[symbolOf(Function)];
    Concrete.Uses = Reached.Uses;
    Concrete.CodeHashes.insert(Reached.CodeHash ^
                               llvm::xxh3_64bits(MathOptions));
    Concrete.ParameterLayouts = parameterLayouts(Function, Reached.Fields);
    Read.push_back({&Function, symbolOf(Function), Reached});
    Entries[&Function] = &Entry;
  }

  /// Code that the analysis has not read may do anything with its arguments.
  void distrust(ReadKernel &Subject, const Finding &Difference) {
    Kernel &Entry = *Entries.at(Subject.Function);
    Entry.Findings.emplace(Difference.Kind, Difference);
    Instance &Concrete = Entry.Instances.at(Subject.Symbol);
    Concrete.Uses |= cuint::UsesStoredPointers | cuint::UsesPointerDistances;
    Subject.Reached.Fields.assumeEverything();
    Concrete.ParameterLayouts =
        parameterLayouts(*Subject.Function, Subject.Reached.Fields);
  }

  /// Moves Where out through macros that it begins, and from a macro argument
  /// to the parameter's name, until it is in Level. Invalid if that fails.
  SourceLocation beginningIn(FileID Level, SourceLocation Where) const {
    while (Sources.getFileID(Where) != Level)
      if (Where.isFileID() ||
          !Sources.isAtStartOfImmediateMacroExpansion(Where, &Where))
        return {};
    return Where;
  }

  void addLaunch(const CUDAKernelCallExpr &Call) {
    const Expr *Callee = Call.getCallee()->IgnoreParenImpCasts();
    std::string Name;
    if (const auto *Target = Call.getDirectCallee())
      Name = qualifiedName(*Target);
    else if (const auto *Set = dyn_cast<OverloadExpr>(Callee);
             Set && Set->getNumDecls() != 0)
      Name = qualifiedName(*Set->decls_begin()->getUnderlyingDecl());
    else
      Name = Lexer::getSourceText(
          CharSourceRange::getTokenRange(Callee->getSourceRange()), Sources,
          Context.getLangOpts());

    Launch Site{Name, Map.locate(Call.getBeginLoc()), {}, 0};
    // A macro may turn its argument into a string, which a tag would change.
    const SourceLocation Close = Call.getRParenLoc();
    const SourceLocation Open =
        beginningIn(Sources.getFileID(Close), Call.getBeginLoc());
    if (Open.isValid() && !Sources.isMacroArgExpansion(Close)) {
      Site.Begin = Map.spelling(Open);
      Site.End = Map.after(Close).Offset;
    }
    Result.Launches.emplace(keyFor(Close, ""), std::move(Site));
  }

  const ParsedPass &Parsed;
  ASTContext &Context;
  const SourceManager &Sources;
  StringRef MathOptions;
  bool IsDevice;
  Plan Result;
  Surroundings Unit;
  SourceMap Map;
  ReachAnalysis Reachable;
  SafepointAnalysis Loops;
  /// By their definition in the source.
  llvm::MapVector<const FunctionDecl *, SmallVector<const FunctionDecl *>>
      Instances;
  /// All instances, also of the system headers' kernels, and their entries.
  std::vector<ReadKernel> Read;
  llvm::DenseMap<const FunctionDecl *, Kernel *> Entries;
  std::unique_ptr<MangleContext> Mangler;
  llvm::DenseSet<SourceLocation> KernelBraces;
};

} // namespace

Plan planPass(const ParsedPass &Parsed, const NvccReading &Nvcc,
              const NvccCommand &Command, StringRef MainName,
              unsigned Architecture) {
  forgetFunctions();
  return Planner(Parsed, Command, MainName, Architecture).plan(Nvcc);
}

} // namespace interruptify
