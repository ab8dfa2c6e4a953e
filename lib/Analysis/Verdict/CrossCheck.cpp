#include "CrossCheck.h"

#include "Coverage.h"

#include "interruptify/Frontend/DeviceCompiler.h"

#include "clang/AST/ASTContext.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Demangle/Demangle.h"

using namespace clang;

namespace interruptify {
namespace {

/// A function's name without its scope, template arguments or parameters.
std::string baseNameOf(StringRef Symbol) {
  if (Symbol.starts_with("__nv_static_"))
    Symbol = Symbol.substr(Symbol.find("__Z") + 1);
  std::string Mangled = Symbol.str();
  llvm::ItaniumPartialDemangler Parts;
  if (Parts.partialDemangle(Mangled.c_str()))
    return Mangled;
  const std::unique_ptr<char, decltype(&std::free)> Name(
      Parts.getFunctionBaseName(nullptr, nullptr), std::free);
  return Name ? Name.get() : Mangled;
}

/// What the analysis has found in a kernel that accounts for parts of its PTX.
struct Accounted {
  bool Polling = false;
  bool Atomic = false;
  bool Barrier = false;
  bool GridSync = false;
  bool OtherFiles = false;
};

void account(const Stmt &Part, Accounted &Into) {
  const FunctionDecl *Callee = calleeOf(Part);
  const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part);
  const auto *Value = dyn_cast<Expr>(&Part);
  const Role Kind = Callee ? roleOf(*Callee) : Role::Ordinary;
  Into.GridSync |= Kind == Role::GridSync || Kind == Role::AnyGroupSync;
  const std::string Words = Callee     ? plainName(*Callee).lower()
                            : Assembly ? Assembly->getAsmString()
                                       : "";
  const bool IsOpaque =
      Kind != Role::Ordinary && Kind != Role::Printf && Kind != Role::Fence;
  Into.Atomic |=
      IsOpaque || isa<AtomicExpr>(Part) || StringRef(Words).contains("atom");
  Into.Barrier |= IsOpaque || StringRef(Words).contains("sync") ||
                  StringRef(Words).contains("bar");
  // The analysis does not look into a function whose role it knows. CUDA's
  // classic atomics have no loads.
  Into.Polling |=
      (IsOpaque && !plainName(*Callee).starts_with("atomic")) ||
      (Assembly && StringRef(Assembly->getAsmString()).contains("ld.")) ||
      isa<AtomicExpr>(Part) ||
      (Value && !Value->getType().isNull() &&
       anyPartOf(Value->getType(),
                 [](QualType Inner) {
                   const RecordDecl *Class = Inner->getAsRecordDecl();
                   return Class &&
                          llvm::any_of(Class->fields(), [](const auto *Field) {
                            return Field->getType().isVolatileQualified();
                          });
                 })) ||
      (Value && !Value->getType().isNull() &&
       Value->getType().isVolatileQualified());
}

class CrossChecker {
public:
  CrossChecker(const NvccReading &Other, const Surroundings &Around,
               const SourceMap &Places)
      : Nvcc(Other), Map(Places), Text(Around, Other.Text) {
    for (const auto &[Symbol, Function] : Nvcc.Functions)
      if (!Function.IsKernel && !Function.Places.empty())
        ByBaseName.emplace(baseNameOf(Symbol), &Function);
  }

  /// Entry is the PTX of one of Candidates.
  std::optional<Finding> check(const PtxFunction &Entry,
                               ArrayRef<const ReadKernel *> Candidates) {
    llvm::SetVector<const FunctionDecl *> Read;
    Accounted Known;
    for (const ReadKernel *Each : Candidates) {
      Read.insert_range(Each->Reached.Functions);
      Known.OtherFiles |= Each->Reached.Findings.count(FindingKind::UnseenCode);
    }
    llvm::BitVector Covered = Text.placesOf(Read.getArrayRef());
    const FunctionDecl &Kernel = *Candidates.front()->Function;
    const Location Head = Map.locate(Kernel.getLocation());

    llvm::SetVector<const PtxFunction *> Compiled;
    Compiled.insert(&Entry);
    for (const ReadKernel *Each : Candidates)
      for (const FunctionDecl *Target : Each->Reached.IndirectTargets)
        addTargets(*Target, Compiled);
    PtxFunction All;
    for (size_t Next = 0; Next < Compiled.size(); ++Next) {
      const PtxFunction &Function = *Compiled[Next];
      for (const unsigned Place : Function.Places)
        if (Text.isUnread(Place, Covered))
          return differs(locate(Place), "nvcc compiles code here that the "
                                        "analysis did not reach");
      for (const std::string &Symbol : Function.Callees) {
        const PtxFunction &Callee = Nvcc.Functions.at(Symbol);
        if (!Callee.IsDefined && !Known.OtherFiles &&
            !Function.Places.empty() && StringRef(Symbol).starts_with("_Z"))
          return differs(Head, "for nvcc, it calls '" + llvm::demangle(Symbol) +
                                   "' in another file");
        Compiled.insert(&Callee);
      }
      All.Polls |= Function.Polls;
      All.HasAtomic |= Function.HasAtomic;
      All.HasBarrier |= Function.HasBarrier;
      All.SyncsGrid |= Function.SyncsGrid;
    }

    for (const FunctionDecl *Function : Read) {
      if (const ValueDecl *Variable = Text.findUnreadUse(*Function))
        return differs(Map.locate(Variable->getLocation()),
                       "for nvcc, a macro or an #if has a further use of '" +
                           Variable->getNameAsString() + "'");
      if (All.Polls || All.HasAtomic || All.HasBarrier || All.SyncsGrid)
        forEachStmt(*Function, [&](const Stmt &Part) { account(Part, Known); });
    }
    // A system header's kernel that gets no gate may wait.
    if (llvm::all_of(Candidates, [](const ReadKernel *Each) {
          return Each->Reached.Findings.count(FindingKind::NotEditable) != 0;
        }))
      return std::nullopt;
    if (All.SyncsGrid && !Known.GridSync)
      return differs(Head, "for nvcc, it synchronises the grid");
    if ((All.Polls && !Known.Polling) || (All.HasAtomic && !Known.Atomic))
      return differs(Head, "for nvcc, it has a volatile load or an atomic");
    if (All.HasBarrier && !Known.Barrier)
      return differs(Head, "for nvcc, it has a barrier");
    return std::nullopt;
  }

private:
  static Finding differs(Location Where, std::string Detail) {
    return {
        FindingKind::ReadDifferently, std::move(Where), std::move(Detail), {}};
  }

  Location locate(unsigned Place) const {
    if (const SourceLocation Where = Text.tokenAt(Place); Where.isValid())
      return Map.locate(Where);
    const TextLine &Line = Nvcc.Text.places()[Place].Line;
    return {Line.File, Line.Number, 0, ""};
  }

  /// PTX does not say where an indirect call leads, so the analysis's word is
  /// taken for that. Instances of one template cannot be told apart by place.
  void addTargets(const FunctionDecl &Target,
                  llvm::SetVector<const PtxFunction *> &Into) {
    const auto [First, Last] = ByBaseName.equal_range(Target.getNameAsString());
    const llvm::BitVector Own = Text.placesOf(&Target);
    const PtxFunction *Found = nullptr;
    for (auto Next = First; Next != Last; ++Next)
      if (!Text.isUnread(*Next->second->Places.begin(), Own) &&
          std::exchange(Found, Next->second))
        return;
    if (Found)
      Into.insert(Found);
  }

  const NvccReading &Nvcc;
  const SourceMap &Map;
  Coverage Text;
  std::multimap<std::string, const PtxFunction *> ByBaseName;
};

} // namespace

std::map<size_t, Finding> crossCheck(ArrayRef<ReadKernel> Kernels,
                                     const NvccReading &Nvcc,
                                     const Surroundings &Unit,
                                     const SourceMap &Map) {
  std::map<size_t, Finding> Found;
  if (Nvcc.Functions.empty())
    return Found;
  std::map<std::string, const PtxFunction *> Entries;
  for (const auto &[Symbol, Function] : Nvcc.Functions)
    if (Function.IsKernel)
      Entries[Symbol] = &Function;

  CrossChecker Checker(Nvcc, Unit, Map);
  const auto Check = [&](const PtxFunction &Entry,
                         ArrayRef<const ReadKernel *> Candidates) {
    if (const std::optional<Finding> Difference =
            Checker.check(Entry, Candidates))
      for (const ReadKernel *Each : Candidates)
        Found.emplace(Each - Kernels.begin(), *Difference);
  };

  // The compilers spell a lambda or a dependent type in different ways. Such
  // an instance may be any of those with its name that have found no match.
  std::map<std::string, std::vector<const ReadKernel *>> ByName;
  for (const ReadKernel &Each : Kernels)
    ByName[demangleKernel(Each.Symbol)].push_back(&Each);
  std::multimap<std::string, const PtxFunction *> Unmatched;
  std::set<std::string> Matched;
  for (const auto &[Symbol, Entry] : Entries) {
    if (const auto Same = ByName.find(demangleKernel(Symbol));
        Same != ByName.end()) {
      Check(*Entry, Same->second);
      Matched.insert(Same->first);
    } else {
      Unmatched.emplace(baseNameOf(Symbol), Entry);
    }
  }
  std::map<std::string, std::vector<const ReadKernel *>> Others;
  for (const auto &[Name, Same] : ByName)
    if (Matched.count(Name) == 0)
      llvm::append_range(Others[baseNameOf(Same.front()->Symbol)], Same);
  // An instance that only nvcc has gets no record, and its gate is never armed.
  for (const auto &[Name, Entry] : Unmatched)
    if (const auto Same = Others.find(Name); Same != Others.end())
      Check(*Entry, Same->second);
  return Found;
}

} // namespace interruptify
