#include "Walk.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {

SmallVector<const Stmt *, 4> partsOf(const Stmt &Whole) {
  SmallVector<const Stmt *, 4> Parts;
  if (const auto *Argument = dyn_cast<CXXDefaultArgExpr>(&Whole))
    Parts.push_back(Argument->getExpr());
  else if (const auto *Member = dyn_cast<CXXDefaultInitExpr>(&Whole))
    Parts.push_back(Member->getExpr());
  else if (const auto *Lambda = dyn_cast<LambdaExpr>(&Whole))
    llvm::append_range(Parts, Lambda->capture_inits());
  else if (const auto *Loop = dyn_cast<ArrayInitLoopExpr>(&Whole))
    Parts = {Loop->getCommonExpr()->getSourceExpr(), Loop->getSubExpr()};
  else
    llvm::append_range(Parts, Whole.children());

  if (const auto *List = dyn_cast<InitListExpr>(&Whole))
    Parts.push_back(List->getArrayFiller());
  if (const auto *If = dyn_cast<IfStmt>(&Whole); If && If->isConstexpr())
    if (const auto *Known = dyn_cast<ConstantExpr>(If->getCond());
        Known && Known->hasAPValueResult())
      llvm::erase(Parts, Known->getResultAsAPSInt().isZero() ? If->getThen()
                                                             : If->getElse());
  llvm::erase(Parts, nullptr);
  return Parts;
}

void forEachStmt(const Stmt *Root, StmtVisitor Visit) {
  // No recursion: generated code has sums of thousands of terms.
  SmallVector<const Stmt *> Pending;
  if (Root)
    Pending.push_back(Root);
  while (!Pending.empty()) {
    const Stmt &Next = *Pending.pop_back_val();
    Visit(Next);
    const auto Parts = partsOf(Next);
    Pending.append(Parts.rbegin(), Parts.rend());
  }
}

void forEachStmt(const FunctionDecl &Function, StmtVisitor Visit) {
  if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Function))
    for (const CXXCtorInitializer *Initialiser : Constructor->inits())
      forEachStmt(Initialiser->getInit(), Visit);
  forEachStmt(Function.getBody(), Visit);
}

bool anyStmt(const Stmt *Root, llvm::function_ref<bool(const Stmt &)> Test) {
  bool Found = false;
  forEachStmt(Root, [&](const Stmt &Part) { Found = Found || Test(Part); });
  return Found;
}

bool anyPartOf(QualType Type, llvm::function_ref<bool(QualType)> Test) {
  const clang::Type *Element = Type->getBaseElementTypeUnsafe();
  if (Test(QualType(Element, 0)))
    return true;
  const CXXRecordDecl *Class = Element->getAsCXXRecordDecl();
  if (!Class || !Class->hasDefinition())
    return false;
  const auto Within = [&](const auto &Part) {
    return anyPartOf(Part.getType(), Test);
  };
  return llvm::any_of(llvm::make_pointee_range(Class->fields()), Within) ||
         llvm::any_of(Class->bases(), Within);
}

const FunctionDecl *calleeOf(const Stmt &Part) {
  if (const auto *Call = dyn_cast<CallExpr>(&Part))
    return Call->getDirectCallee();
  if (const auto *Made = dyn_cast<CXXConstructExpr>(&Part))
    return Made->getConstructor();
  return nullptr;
}

const FunctionDecl *definitionInSource(const FunctionDecl *Function) {
  const FunctionDecl *Pattern = Function->getTemplateInstantiationPattern();
  return Pattern ? Pattern : Function;
}

StringRef plainName(const NamedDecl &Named) {
  return Named.getIdentifier() ? Named.getName() : "";
}

std::string qualifiedName(const NamedDecl &Named) {
  std::string Name = Named.getNameAsString();
  for (const DeclContext *Scope = Named.getDeclContext(); Scope;
       Scope = Scope->getParent())
    if (const auto *Outer = dyn_cast<NamedDecl>(Scope);
        Outer && !plainName(*Outer).empty() && !Scope->isInlineNamespace() &&
        // Cooperative groups have such a version namespace, which is not
        // inline.
        !plainName(*Outer).starts_with("__v"))
      Name.insert(0, plainName(*Outer).str() + "::");
  return Name;
}

bool isAnnotated(const Decl &Declared, StringRef Mark) {
  return llvm::any_of(
      Declared.specific_attrs<AnnotateAttr>(),
      [&](const AnnotateAttr *Each) { return Each->getAnnotation() == Mark; });
}

bool isInSystemHeader(const Decl &Declared) {
  const SourceManager &Sources = Declared.getASTContext().getSourceManager();
  return Declared.getLocation().isInvalid() ||
         Sources.isInSystemHeader(
             Sources.getExpansionLoc(Declared.getLocation()));
}

} // namespace interruptify
