#include "Captures.h"

#include "../Access.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

/// The names that Body evaluates when it runs. False if it has a construct in
/// which nvcc's choice is not known.
bool findMentions(const CXXMethodDecl &Body,
                  std::vector<const DeclRefExpr *> &Mentions) {
  llvm::SmallPtrSet<const Stmt *, 8> Folded;
  llvm::SmallPtrSet<const Stmt *, 8> PerhapsFolded;
  bool Known = true;
  forEachStmt(Body.getBody(), [&](const Stmt &Part) {
    if (isa<ConstantExpr>(Part) || Folded.contains(&Part)) {
      Folded.insert_range(partsOf(Part));
      return;
    }
    if (PerhapsFolded.contains(&Part))
      PerhapsFolded.insert_range(partsOf(Part));
    if (const auto *Declarations = dyn_cast<DeclStmt>(&Part))
      for (const Decl *Each : Declarations->decls())
        if (const auto *Inner = dyn_cast<VarDecl>(Each);
            Inner && Inner->getInit()) {
          if (Inner->isConstexpr())
            Folded.insert(Inner->getInit());
          else if (Inner->isUsableInConstantExpressions(Body.getASTContext()))
            PerhapsFolded.insert(Inner->getInit());
        }
    const auto *Branch = dyn_cast<IfStmt>(&Part);
    Known &= !isa<LambdaExpr, CXXThisExpr>(Part) &&
             !(Branch && Branch->isConstexpr());
    const VarDecl *Local = variableNamedBy(Part);
    if (!Local || !Local->hasLocalStorage() ||
        Body.Encloses(Local->getDeclContext()) ||
        cast<DeclRefExpr>(Part).isNonOdrUse() == NOUR_Unevaluated)
      return;
    Known &= !PerhapsFolded.contains(&Part) && !Local->isParameterPack();
    Mentions.push_back(cast<DeclRefExpr>(&Part));
  });
  return Known;
}

} // namespace

bool capturesLikeNvcc(const CXXRecordDecl &Closure) {
  const CXXMethodDecl &Body = *Closure.getLambdaCallOperator();
  const auto IsDoubtful = [&](const Stmt &Part) {
    const VarDecl *Local = variableNamedBy(Part);
    return isa<LambdaExpr>(Part) ||
           (Local != nullptr && Local->hasLocalStorage() &&
            !Body.Encloses(Local->getDeclContext()) &&
            (cast<DeclRefExpr>(Part).isNonOdrUse() != NOUR_None ||
             Local->isUsableInConstantExpressions(Closure.getASTContext())));
  };
  const SourceManager &Sources = Closure.getASTContext().getSourceManager();
  return !anyStmt(Body.getBody(), IsDoubtful) &&
         llvm::is_sorted(Closure.captures(),
                         [&](const LambdaCapture &A, const LambdaCapture &B) {
                           return Sources.isBeforeInTranslationUnit(
                               A.getLocation(), B.getLocation());
                         });
}

bool isHostDeviceLambda(const CXXRecordDecl *Class) {
  return Class != nullptr && Class->isLambda() &&
         Class->getLambdaCallOperator()->hasAttr<CUDAHostAttr>();
}

std::optional<std::vector<QualType>>
capturesOfNvcc(const CXXRecordDecl &Closure) {
  const bool Agrees = capturesLikeNvcc(Closure);
  std::vector<QualType> Types;
  llvm::SmallPtrSet<const ValueDecl *, 8> Captured;
  for (const auto [Capture, Field] :
       llvm::zip(Closure.captures(), Closure.fields()))
    if (Agrees || Capture.isExplicit()) {
      Types.push_back(Field->getType());
      Captured.insert(Capture.capturesVariable() ? Capture.getCapturedVar()
                                                 : nullptr);
    }
  if (Agrees || Closure.getLambdaCaptureDefault() == LCD_None)
    return Types;

  std::vector<const DeclRefExpr *> Mentions;
  if (Closure.isGenericLambda() ||
      !findMentions(*Closure.getLambdaCallOperator(), Mentions))
    return std::nullopt;
  const SourceManager &Sources = Closure.getASTContext().getSourceManager();
  llvm::stable_sort(Mentions, [&](const DeclRefExpr *A, const DeclRefExpr *B) {
    return Sources.isBeforeInTranslationUnit(A->getLocation(),
                                             B->getLocation());
  });
  for (const DeclRefExpr *Mention : Mentions)
    if (Captured.insert(Mention->getDecl()).second)
      Types.push_back(Mention->getDecl()->getType().getNonReferenceType());
  return Types;
}

} // namespace interruptify
