#include "interruptify/Analysis/Scratch.h"

#include "interruptify/Analysis/Flow.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Lex/Lexer.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace clang;

namespace interruptify {
namespace {

/// A struct up to this size is cleared with a few stores.
constexpr uint64_t SmallStruct = 64;
/// A struct up to this size may be a program's settings.
constexpr uint64_t LargestSettings = 16 << 10;
/// An array of structs up to this size may be one of settings too.
constexpr uint64_t LargestTable = 512;

/// Finds the definitions that the host compiler may make code for.
class HostDefinitions : public DynamicRecursiveASTVisitor {
public:
  HostDefinitions() {
    ShouldVisitTemplateInstantiations = true;
    ShouldVisitImplicitCode = true;
  }

  Flow flowOf(ASTContext &Context) {
    TraverseAST(Context);
    Flow All;
    llvm::SetVector<const FunctionDecl *> Needed(Named[nullptr].begin(),
                                                 Named[nullptr].end());
    for (size_t Next = 0; Next < Needed.size(); ++Next) {
      const FunctionDecl *const Function = Needed[Next];
      if (isOnlyForDevice(*Function))
        continue;
      All.add(*Function);
      Needed.insert_range(Named[Function]);
    }
    return All;
  }

  bool TraverseDecl(Decl *Declared) override {
    const auto *Function = dyn_cast_if_present<FunctionDecl>(Declared);
    if (!Function || !Function->doesThisDeclarationHaveABody())
      return DynamicRecursiveASTVisitor::TraverseDecl(Declared);
    if (isNeededUnnamed(*Function))
      Named[nullptr].push_back(Function);
    const llvm::SaveAndRestore Scope(Current, Function);
    return DynamicRecursiveASTVisitor::TraverseDecl(Declared);
  }

  bool VisitDeclRefExpr(DeclRefExpr *Name) override {
    if (const auto *Function = dyn_cast<FunctionDecl>(Name->getDecl());
        Function && Function->hasBody(Function) &&
        !Function->isDependentContext())
      Named[Current].push_back(Function);
    return true;
  }

private:
  static bool isOnlyForDevice(const FunctionDecl &Function) {
    return Function.hasAttr<CUDAGlobalAttr>() ||
           (Function.hasAttr<CUDADeviceAttr>() &&
            !Function.hasAttr<CUDAHostAttr>());
  }

  /// A method can be called in many ways that do not name it.
  static bool isNeededUnnamed(const FunctionDecl &Function) {
    if (Function.isDependentContext() || Function.isInvalidDecl())
      return false;
    const auto *Method = dyn_cast<CXXMethodDecl>(&Function);
    return (Method && (Method->isReferenced() || Method->isVirtual())) ||
           Function.getASTContext().DeclMustBeEmitted(&Function);
  }

  /// The definitions that each one names. Null stands for the rest of the file.
  llvm::DenseMap<const FunctionDecl *, std::vector<const FunctionDecl *>> Named;
  const FunctionDecl *Current = nullptr;
};

/// Looks through structs of one member, such as std::array.
QualType unwrapped(QualType Type) {
  const RecordDecl *Record = Type->getAsRecordDecl();
  return Record && llvm::hasSingleElement(Record->fields())
             ? unwrapped(Record->field_begin()->getType())
             : Type;
}

bool isScratch(const VarDecl &Local, const Flow &All) {
  const ASTContext &Context = Local.getASTContext();
  const QualType Type = Local.getType();
  if (Local.isInvalidDecl() || !holdsArray(Type))
    return false;
  const uint64_t Size = Type->isVariablyModifiedType()
                            ? UINT64_MAX
                            : Context.getTypeSizeInChars(Type).getQuantity();
  const QualType Inner = unwrapped(Type);
  if (!Inner->isArrayType() && Size <= SmallStruct)
    return false;
  if (const Escape Farthest = All.escapeOf(Local);
      Farthest != Escape::OutOfSight)
    return Farthest == Escape::Stays;

  // Another file may upload it, so it is cleared if that happens only once, or
  // if it looks more like settings than like working space.
  const auto *Function = dyn_cast<FunctionDecl>(Local.getDeclContext());
  if (Function && Function->isMain() && !All.isInLoop(Local))
    return false;
  if (!Inner->isArrayType())
    return Size > LargestSettings;
  return Size > LargestTable ||
         !unwrapped(Context.getBaseElementType(Inner))->isRecordType();
}

/// Whether the declaration leaves the bytes unset, or to a constructor.
bool mayBeUnset(const VarDecl &Local) {
  const auto *Made = dyn_cast_if_present<CXXConstructExpr>(
      Local.getInit() ? Local.getInit()->IgnoreImplicit() : nullptr);
  return Local.getIdentifier() && !Local.isImplicit() &&
         (!Local.hasInit() ||
          (Made && !Made->getConstructor()->isCopyOrMoveConstructor()));
}

} // namespace

std::set<unsigned> findScratch(ASTContext &Context) {
  const Flow All = HostDefinitions().flowOf(Context);
  const SourceManager &Sources = Context.getSourceManager();
  std::map<unsigned, bool> IsScratchAt;
  for (const VarDecl *Local : All.locals()) {
    // Unlike a variable's own range, its declarator's leaves out the value.
    const SourceLocation End = Lexer::getLocForEndOfToken(
        Local->DeclaratorDecl::getSourceRange().getEnd(), 0, Sources,
        Context.getLangOpts());
    if (End.isInvalid() || !mayBeUnset(*Local))
      continue;
    bool &Verdict =
        IsScratchAt.try_emplace(Sources.getFileOffset(End), true).first->second;
    Verdict = Verdict && isScratch(*Local, All);
  }
  std::set<unsigned> Ends;
  for (const auto &[End, Verdict] : IsScratchAt)
    if (Verdict)
      Ends.insert(End);
  return Ends;
}

std::vector<SourceLocation> placesOfScratch(ASTContext &Context) {
  const Flow All = HostDefinitions().flowOf(Context);
  std::vector<SourceLocation> Places;
  for (const VarDecl *Local : All.locals())
    if (mayBeUnset(*Local) && isScratch(*Local, All))
      Places.push_back(Local->getLocation());
  return Places;
}

} // namespace interruptify
