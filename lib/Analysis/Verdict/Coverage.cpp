#include "Coverage.h"

#include "llvm/ADT/StringMap.h"

using namespace clang;

namespace interruptify {
namespace {

/// An instance's own range may start at a declaration elsewhere.
const FunctionDecl &writtenFormOf(const FunctionDecl *Function) {
  const FunctionDecl *Pattern = Function->getTemplateInstantiationPattern();
  return Pattern ? *Pattern : *Function;
}

SourceRange definitionOf(const FunctionDecl &Function) {
  const FunctionDecl &Written = writtenFormOf(&Function);
  if (Written.isDefaulted() || Written.isImplicit() || !Written.getBody())
    return {};
  // The code that copies a closure is at the start of its captures.
  const auto *Method = dyn_cast<CXXMethodDecl>(&Written);
  return {Method && Method->getParent()->isLambda()
              ? Method->getParent()->getLocation()
              : Written.getLocation(),
          Written.getBody()->getEndLoc()};
}

/// The branches that are discarded, and the bodies of lambdas.
SmallVector<const Stmt *> partsNotRunBy(const FunctionDecl &Function) {
  std::map<SourceLocation, const IfStmt *> AsWritten;
  if (const Stmt *Body = writtenFormOf(&Function).getBody())
    for (SmallVector<const Stmt *> Pending{Body}; !Pending.empty();)
      if (const Stmt *Next = Pending.pop_back_val()) {
        if (const auto *If = dyn_cast<IfStmt>(Next); If && If->isConstexpr())
          AsWritten[If->getIfLoc()] = If;
        llvm::append_range(Pending, Next->children());
      }

  SmallVector<const Stmt *> Found;
  forEachStmt(Function, [&](const Stmt &Part) {
    if (const auto *Lambda = dyn_cast<LambdaExpr>(&Part))
      Found.push_back(Lambda->getBody());
    const auto *If = dyn_cast<IfStmt>(&Part);
    if (!If || !If->isConstexpr() || If->getCond()->isValueDependent())
      return;
    // An instance does not have the branch that it discards.
    const auto Written = AsWritten.find(If->getIfLoc());
    if (bool Holds = false; Written != AsWritten.end() &&
                            If->getCond()->EvaluateAsBooleanCondition(
                                Holds, Function.getASTContext(), true))
      Found.push_back(Holds ? Written->second->getElse()
                            : Written->second->getThen());
  });
  llvm::erase(Found, nullptr);
  return Found;
}

SmallVector<const ValueDecl *> variablesOf(const FunctionDecl &Function) {
  SmallVector<const ValueDecl *> Found(Function.parameters());
  if (const auto *Method = dyn_cast<CXXMethodDecl>(&Function))
    llvm::append_range(Found, Method->getParent()->fields());
  forEachStmt(Function, [&](const Stmt &Part) {
    if (const auto *Declarations = dyn_cast<DeclStmt>(&Part))
      for (const Decl *Each : Declarations->decls())
        if (const auto *Variable = dyn_cast<VarDecl>(Each);
            Variable && !isInSystemHeader(*Variable))
          Found.push_back(Variable);
  });
  return Found;
}

} // namespace

Coverage::Coverage(const Surroundings &Unit, const Transcript &OfNvcc)
    : Parsed(Unit.Parsed), Nvcc(OfNvcc),
      InFunctions(Parsed.Text.places().size()) {
  for (const FunctionDecl *Function : Unit.Declared.Defined) {
    const auto [Begin, End] = stretchOf(definitionOf(*Function));
    InFunctions.set(Begin, End);
  }
}

Coverage::Stretch Coverage::stretchOf(SourceRange Code) const {
  const auto First = Parsed.PlaceOfToken.find(Code.getBegin());
  const auto Last = Parsed.PlaceOfToken.find(Code.getEnd());
  if (Code.isInvalid() || First == Parsed.PlaceOfToken.end() ||
      Last == Parsed.PlaceOfToken.end() || First->second > Last->second)
    return {};
  return {First->second, Last->second + 1};
}

const llvm::BitVector &Coverage::ownPlacesOf(const FunctionDecl &Function) {
  const auto [Entry, IsNew] = Own.try_emplace(&Function);
  const auto [Begin, End] = stretchOf(definitionOf(Function));
  llvm::BitVector &Places = Entry->second;
  if (!IsNew || Begin == End)
    return Places;
  Places.resize(End - Begin, true);
  for (const Stmt *Part : partsNotRunBy(Function)) {
    auto [From, To] = stretchOf(Part->getSourceRange());
    // A lambda's brace is in one place with its captures.
    From += isa<CompoundStmt>(Part) ? 1 : 0;
    if (Begin <= From && From < To && To <= End)
      Places.reset(From - Begin, To - Begin);
  }
  return Places;
}

llvm::BitVector Coverage::placesOf(ArrayRef<const FunctionDecl *> Functions) {
  llvm::BitVector Covered(InFunctions.size());
  for (const FunctionDecl *Function : Functions) {
    const unsigned Begin = stretchOf(definitionOf(*Function)).first;
    for (const unsigned Offset : ownPlacesOf(*Function).set_bits())
      Covered.set(Begin + Offset);
  }
  return Covered;
}

ArrayRef<unsigned> Coverage::counterpartsOf(unsigned NvccPlace) const {
  const TextLine &Line = Nvcc.places()[NvccPlace].Line;
  const Transcript::LineFacts *Clangs = Parsed.Text.find(Line);
  if (!Clangs)
    return {};
  // A macro of the toolkit's may be cut up differently. Then only the line
  // as a whole can be compared.
  const std::vector<unsigned> &Nvccs = Nvcc.find(Line)->Places;
  if (Nvccs.size() != Clangs->Places.size())
    return Clangs->Places;
  return Clangs->Places[llvm::lower_bound(Nvccs, NvccPlace) - Nvccs.begin()];
}

bool Coverage::isUnread(unsigned NvccPlace,
                        const llvm::BitVector &Covered) const {
  if (Parsed.SystemFiles.count(Nvcc.places()[NvccPlace].Line.File) != 0)
    return false;
  // Code outside functions is that of implicit members and of initialisers.
  const ArrayRef<unsigned> Same = counterpartsOf(NvccPlace);
  return llvm::none_of(Same, [&](unsigned Place) {
    return Covered[Place] || !InFunctions[Place];
  });
}

SourceLocation Coverage::tokenAt(unsigned NvccPlace) const {
  const ArrayRef<unsigned> Same = counterpartsOf(NvccPlace);
  return Same.empty() ? SourceLocation() : Parsed.FirstTokens[Same.front()];
}

const ValueDecl *Coverage::findUnreadUse(const FunctionDecl &Function) {
  const auto [Entry, IsNew] = UnreadUses.try_emplace(&Function);
  const auto [Begin, End] = stretchOf(definitionOf(Function));
  if (!IsNew || Begin == End)
    return Entry->second;
  std::set<TextLine> Lines;
  for (unsigned Place = Begin; Place < End; ++Place)
    Lines.insert(Parsed.Text.places()[Place].Line);
  llvm::StringMap<int> Surplus;
  for (const TextLine &Line : Lines) {
    for (const std::string &Word : Parsed.Text.find(Line)->Words)
      --Surplus[Word];
    if (const Transcript::LineFacts *Nvccs = Nvcc.find(Line))
      for (const std::string &Word : Nvccs->Words)
        ++Surplus[Word];
  }
  for (const ValueDecl *Variable : variablesOf(Function))
    if (Surplus.lookup(plainName(*Variable)) > 0)
      return Entry->second = Variable;
  return nullptr;
}

} // namespace interruptify
