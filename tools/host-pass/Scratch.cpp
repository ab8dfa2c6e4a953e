#include "Scratch.h"

#include "Flow.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Lex/Lexer.h"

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

/// Finds the definitions that the compiler may make code for.
class Definitions : public DynamicRecursiveASTVisitor {
public:
  explicit Definitions(Flow &Into) : All(Into) {
    ShouldVisitTemplateInstantiations = true;
    ShouldVisitImplicitCode = true;
  }

  bool VisitFunctionDecl(FunctionDecl *Function) override {
    if (Function->doesThisDeclarationHaveABody() &&
        !Function->isDependentContext() &&
        (Function->isReferenced() || !Function->isInlined() ||
         !Function->getASTContext().getSourceManager().isInSystemHeader(
             Function->getLocation())))
      All.add(*Function);
    return true;
  }

private:
  Flow &All;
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
  if (const Reach Farthest = All.reachOf(Local); Farthest != Reach::OutOfSight)
    return Farthest == Reach::Stays;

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
  return !Local.hasInit() ||
         (Made && !Made->getConstructor()->isCopyOrMoveConstructor());
}

} // namespace

std::set<unsigned> findScratch(ASTContext &Context) {
  Flow All;
  Definitions(All).TraverseAST(Context);
  const SourceManager &Sources = Context.getSourceManager();
  std::map<unsigned, bool> IsScratchAt;
  for (const VarDecl *Local : All.locals()) {
    // Unlike a variable's own range, its declarator's leaves out the value.
    const SourceLocation End = Lexer::getLocForEndOfToken(
        Local->DeclaratorDecl::getSourceRange().getEnd(), 0, Sources,
        Context.getLangOpts());
    if (End.isInvalid() || !Local->getIdentifier() || Local->isImplicit() ||
        !mayBeUnset(*Local))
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

} // namespace interruptify
