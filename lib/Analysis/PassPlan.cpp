#include "PassPlan.h"

#include "Reach.h"
#include "Record/Layout.h"
#include "Safepoints/Placement.h"
#include "Verdict/CrossCheck.h"

#include "cuint/kernel.cuh"

#include "clang/AST/ASTContext.h"

#include "clang/AST/Mangle.h"
#include "clang/Lex/Lexer.h"

#include "Safepoints/Callees.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr uint64_t ConstantMemorySize = 64 << 10;

/// Whether a system header's kernel is worth a gate. Most of the toolkit's wait
/// for other blocks, or are soon over.
bool deservesGate(const FunctionDecl &Function, const Reach &Reached,
                  const ParsedPass &Parsed) {
  static const llvm::Regex ElementWise(
      "^cub::.*(for_each::|transform::)|^thrust::.*::_kernel_agent$");
  return !isFromToolkit(Function, Parsed) ||
         (ElementWise.match(qualifiedName(Function)) &&
          llvm::any_of(Reached.Functions, [&](const FunctionDecl *Each) {
            return !isStandard(*Each, Parsed);
          }));
}

class Planner {
public:
  Planner(const ParsedPass &Pass, const NvccCommand &Command,
          StringRef MainName, unsigned Architecture, EditRange Range)
      : Parsed(Pass), Context(*Pass.Context),
        Sources(Context.getSourceManager()), MathOptions(Command.MathOptions),
        IsDevice(Architecture != 0),
        EditsAnywhere(Range == EditRange::Anywhere),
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
    // A kernel's key depends on whether its header has been adopted.
    for (const auto &[Function, Reached] : Libraries) {
      const FunctionDecl &Written = *definitionInSource(Function);
      addInstance(*Function, Reached, enter(Written));
      Instances[&Written].push_back(Function);
    }
    for (const auto &[Index, Difference] : crossCheck(Read, Nvcc, Unit, Map))
      distrust(Read[Index], Difference);
    for (const auto &[Written, Each] : Instances)
      addSafepoints(*Written, Each);
    if (EditsAnywhere && IsDevice)
      followCalls();
    if (IsDevice && Unit.Relocatable)
      for (const FunctionDecl *Function : Found.Defined)
        addIfExported(*Function);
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

  /// A later adoption of the header must not change the answer.
  Kernel &entryOf(const FunctionDecl &Written) {
    Kernel *&Entry = ByDefinition[&Written];
    if (!Entry)
      Entry =
          &Result
               .Kernels[keyFor(Written.getLocation(), qualifiedName(Written))];
    return *Entry;
  }

  Kernel &enter(const FunctionDecl &Written) {
    Kernel &Entry = entryOf(Written);
    Entry.Name = qualifiedName(Written);
    Entry.Where = Map.locate(Written.getLocation());
    Entry.IsLibrary = isInSystemHeader(Written);
    const auto *Body = dyn_cast_or_null<CompoundStmt>(Written.getBody());
    Entry.BodyStarts.insert(Body ? Map.after(Body->getLBracLoc()) : Position{});
    if (Body)
      KernelBraces.insert(Body->getLBracLoc());
    return Entry;
  }

  void addKernel(const FunctionDecl &Function) {
    const FunctionDecl &Written = *definitionInSource(&Function);
    Kernel &Entry = enter(Written);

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

  std::set<std::string> importsOf(const Reach &Reached) {
    std::set<std::string> Symbols;
    for (const FunctionDecl *Each : Reached.Imports)
      Symbols.insert(Names.getName(Each));
    return Symbols;
  }

  void addIfExported(const FunctionDecl &Function) {
    if (!Function.hasAttr<CUDADeviceAttr>() || Function.isTemplated() ||
        Function.isInvalidDecl() ||
        !llvm::is_contained({GVA_StrongExternal, GVA_StrongODR},
                            Context.GetGVALinkageForFunction(&Function)))
      return;
    const Reach Reached = Reachable.analyse(Function);
    Result.Exports[Names.getName(&Function)] = {
        !Reached.SyncsAnyGroup &&
            llvm::all_of(llvm::make_first_range(Reached.Findings),
                         [](FindingKind Kind) {
                           return Kind == FindingKind::UnseenCode ||
                                  infoFor(Kind).Result ==
                                      Verdict::Interruptible;
                         }),
        importsOf(Reached)};
  }

  bool isInterruptible(const FunctionDecl &Function) const {
    return verdictOn(Entries.at(&Function)->Instances.at(symbolOf(Function))) ==
           Verdict::Interruptible;
  }

  void addSafepoints(const FunctionDecl &Written,
                     ArrayRef<const FunctionDecl *> Each) {
    Kernel &Entry = entryOf(Written);
    if (isFromToolkit(Written, Parsed) || (Entry.IsLibrary && !getsGate(Entry)))
      return;
    // --assume-independent vouches for blocks, not for the threads within one.
    if (!llvm::all_of(Each, [&](const FunctionDecl *One) {
          return isInterruptible(*One);
        })) {
      const Finding *Main = mainFinding(Entry);
      Entry.Stops = noSafepoints(Main ? "it " + infoFor(Main->Kind).Reason.str()
                                      : "some of its instances are left alone");
      return;
    }
    const auto Symbols = llvm::to_vector(llvm::map_range(
        Each, [&](const FunctionDecl *One) { return symbolOf(*One); }));
    merge(Loops.analyse(Written, Each, Symbols), Entry.Stops);
  }

  void followCalls() {
    std::vector<Caller> Kernels;
    for (const ReadKernel &Each : Read) {
      Kernel &Entry = *Entries.at(Each.Function);
      // A header that is read twice may make two kernels of one text.
      const bool IsOwnText =
          llvm::count_if(llvm::make_first_range(Instances),
                         [&](const FunctionDecl *Written) {
                           return &entryOf(*Written) == &Entry;
                         }) == 1;
      Kernels.push_back({Each.Function, Each.Symbol,
                         isInterruptible(*Each.Function),
                         Entry.Stops && IsOwnText ? &*Entry.Stops : nullptr});
    }
    addSafepointsInCallees(Kernels, Loops, Unit, Map);
  }

  // The record is the same with a gate as without, since checkpoints depend on
  // it.
  void addLibraryKernel(const FunctionDecl &Function) {
    const FunctionDecl &Written = *definitionInSource(&Function);
    Reach Reached = Reachable.analyseLibrary(Function);
    Reached.Findings.emplace(FindingKind::NotEditable,
                             Finding{FindingKind::NotEditable, {}, "", {}});
    if (EditsAnywhere && deservesGate(Function, Reached, Parsed)) {
      Map.adopt(Written.getBody()->getBeginLoc());
      Reach Whole = Reachable.analyse(Function);
      if (Whole.Findings.empty() ||
          infoFor(Whole.Findings.begin()->first).Result ==
              Verdict::Interruptible)
        Reached.Findings = std::move(Whole.Findings);
    }
    Libraries.emplace_back(&Function, std::move(Reached));
  }

  void addInstance(const FunctionDecl &Function, const Reach &Reached,
                   Kernel &Entry) {
    Instance &Concrete = Entry.Instances[symbolOf(Function)];
    Concrete.Uses = Reached.Uses;
    if (Unit.Relocatable)
      Concrete.Imports = importsOf(Reached);
    for (const FindingKind Kind : llvm::make_first_range(Reached.Findings))
      Concrete.Findings.insert(Kind);
    Concrete.CodeHashes.insert(Reached.CodeHash ^
                               llvm::xxh3_64bits(MathOptions));
    Concrete.ParameterLayouts = parameterLayouts(Function, Reached.Fields);
    Read.push_back({&Function, symbolOf(Function), Reached});
    Entries[&Function] = &Entry;
  }

  /// Code that the analysis has not read may do anything with its arguments.
  void distrust(ReadKernel &Subject, const Finding &Difference) {
    Kernel &Entry = *Entries.at(Subject.Function);
    if (!Entry.IsLibrary)
      Entry.Findings.emplace(Difference.Kind, Difference);
    Instance &Concrete = Entry.Instances.at(Subject.Symbol);
    Concrete.Findings.insert(Difference.Kind);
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
  bool EditsAnywhere;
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
  std::vector<std::pair<const FunctionDecl *, Reach>> Libraries;
  llvm::DenseMap<const FunctionDecl *, Kernel *> Entries;
  llvm::DenseMap<const FunctionDecl *, Kernel *> ByDefinition;
  std::unique_ptr<MangleContext> Mangler;
  ASTNameGenerator Names{Context};
  llvm::DenseSet<SourceLocation> KernelBraces;
};

} // namespace

Plan planPass(const ParsedPass &Parsed, const NvccReading &Nvcc,
              const NvccCommand &Command, StringRef MainName,
              unsigned Architecture, EditRange Range) {
  forgetFunctions();
  return Planner(Parsed, Command, MainName, Architecture, Range).plan(Nvcc);
}

} // namespace interruptify
