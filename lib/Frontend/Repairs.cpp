#include "Repairs.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/DiagnosticAST.h"
#include "clang/Basic/DiagnosticSema.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/SemaCUDA.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace interruptify {
namespace {

StringRef wordOf(const Token &Word) {
  return !Word.isAnnotation() && Word.getIdentifierInfo()
             ? Word.getIdentifierInfo()->getName()
             : "";
}

std::string wordAt(SourceLocation Where, const Sema &Actions) {
  SmallString<32> Buffer;
  const Preprocessor &Tokens = Actions.getPreprocessor();
  return Tokens
      .getSpelling(Tokens.getSourceManager().getSpellingLoc(Where), Buffer)
      .str();
}

/// The preamble's macro for `template <>` with the attributes of the template
/// called Name. Empty if there is none, or it is for the host.
StringRef specialisationHead(StringRef Name, const Sema &Actions) {
  for (const NamedDecl *Found : Actions.CurContext->getRedeclContext()->lookup(
           &Actions.Context.Idents.get(Name))) {
    if (!isa<FunctionTemplateDecl>(Found))
      continue;
    const FunctionDecl &Function = *Found->getAsFunction();
    if (Function.hasAttr<CUDAGlobalAttr>())
      return "__cuint_tg";
    if (Function.hasAttr<CUDADeviceAttr>())
      return Function.hasAttr<CUDAHostAttr>() ? "__cuint_tb" : "__cuint_td";
  }
  return "";
}

constexpr llvm::StringLiteral Blanks = "                ";

} // namespace

void Repairer::see(const Token &Next) {
  // Sema acts on a declarator while the token after it is the parser's next.
  if (Forcing && Previous.isOneOf(tok::l_brace, tok::semi)) {
    Actions.CUDA().PopForceHostDevice();
    Forcing = false;
  }
  if (!Forcing && Applied.ForBothSides.count(wordOf(Previous)) != 0 &&
      (Next.isOneOf(tok::l_paren, tok::less) ||
       Previous.is(tok::kw_operator)) &&
      !Actions.SourceMgr.isInSystemHeader(Previous.getLocation())) {
    Actions.CUDA().PushForceHostDevice();
    Forcing = true;
  }
  if (Next.isOneOf(tok::semi, tok::l_brace, tok::r_brace)) {
    if (Current.Shared.isValid())
      SharedDeclarations.push_back(Current);
    Current = {};
  } else if (Next.is(tok::kw_static)) {
    Current.Static = Next.getLocation();
  } else if (Next.getLocation().isMacroID() && wordOf(Next) == "shared") {
    Current.Shared = Next.getLocation();
  }
  Previous = Next;
}

void Repairer::respell(SourceLocation Where, StringRef Word) {
  const auto [File, Offset] = Actions.SourceMgr.getDecomposedSpellingLoc(Where);
  if (const auto Entry = Actions.SourceMgr.getFileEntryRefForID(File))
    Wanted.Respelled[Entry->getUniqueID()][Offset] = Word;
}

void Repairer::joinSides(SourceLocation Name) {
  if (wordAt(Name, Actions) == "~")
    Name = Name.getLocWithOffset(1);
  Wanted.ForBothSides.insert(wordAt(Name, Actions));
}

/// nvcc skips the constructor, which Clang will not have. An ordinary local is
/// just as private to its block.
void Repairer::unshare(SourceLocation Name) {
  Specifiers Found = Current;
  for (const Specifiers &Each :
       llvm::concat<const Specifiers>(SharedDeclarations, ArrayRef(Current)))
    if (Each.Shared.isValid() &&
        Actions.SourceMgr.isBeforeInTranslationUnit(Each.Shared, Name))
      Found = Each;
  SourceLocation Mark = Found.Shared;
  while (Mark.isMacroID() && wordAt(Mark, Actions) != "__shared__")
    Mark = Actions.SourceMgr.getImmediateExpansionRange(Mark).getBegin();
  if (Mark.isInvalid() || wordAt(Mark, Actions) != "__shared__")
    return;
  respell(Mark, "__cuint_sh");
  if (Found.Static.isValid())
    respell(Found.Static, Blanks.take_front(StringRef("static").size()));
}

/// To nvcc, a specialisation has the attributes of its template.
void Repairer::inheritSides(SourceLocation Name) {
  const StringRef Head = specialisationHead(wordAt(Name, Actions), Actions);
  const auto [File, Offset] = Actions.SourceMgr.getDecomposedLoc(Name);
  if (Head.empty() || Name.isMacroID())
    return;
  const StringRef Text = Actions.SourceMgr.getBufferData(File);
  const StringRef Declaration =
      Text.slice(Text.find_last_of(";}", Offset) + 1, Offset);
  SmallVector<StringRef, 1> Match;
  if (!llvm::Regex("template {0,4}< {0,4}>").match(Declaration, &Match))
    return;
  const SourceLocation Start =
      Actions.SourceMgr.getComposedLoc(File, Match[0].begin() - Text.begin());
  // The name that follows must stay a word of its own.
  if (Match[0].size() == Head.size() && !isWhitespace(*Match[0].end()))
    return;
  respell(Start, Head);
  respell(Start.getLocWithOffset(Head.size()),
          Blanks.take_front(Match[0].size() - Head.size()));
}

bool Repairer::excuse(const Diagnostic &Error) {
  const SourceLocation Where = Error.getLocation();
  switch (Error.getID()) {
  // Clang keeps such a statement, at worst without its pragma or attribute.
  case diag::err_asm_invalid_escape:
  case diag::err_asm_invalid_operand_number:
  case diag::err_asm_invalid_input_constraint:
  case diag::err_asm_invalid_output_constraint:
  case diag::err_asm_unknown_register_name:
  case diag::err_pragma_loop_precedes_nonloop:
  case diag::err_pragma_loop_compatibility:
  case diag::err_cuda_extern_shared:
  case diag::err_cuda_nonstatic_constdev:
    return true;

  case diag::err_ref_bad_target:
    // One for a variable changes nothing, and nor does one that was put off
    // until the end of the file.
    if (Error.getRawArg(1) != 0 || !Actions.getCurFunctionDecl(true))
      return true;
    // The caller is __host__ __device__, and nvcc only warns.
    if (Error.getArgKind(2) == DiagnosticsEngine::ak_nameddecl)
      // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how Clang holds it
      joinSides(reinterpret_cast<const NamedDecl *>(Error.getRawArg(2))
                    ->getLocation());
    break;

  case diag::err_shared_var_init:
    unshare(Where);
    break;

  case diag::err_function_template_spec_no_match:
    inheritSides(Where);
    break;

  case diag::err_cuda_ovl_target:
  case diag::err_member_decl_does_not_match:

    joinSides(Where);
    break;

  default:
    break;
  }
  return false;
}

std::string Repairer::lostName(const Diagnostic &Error) const {
  return Actions.getCurFunctionDecl(true)
             ? ""
             : wordAt(Error.getLocation(), Actions);
}

/// Outside a class, Clang takes such a pair for overloads and says nothing.
void Repairer::findTwins(const DeclContext &Scope) {
  for (const Decl *Each : Scope.decls()) {
    if (Each->getLocation().isInvalid() ||
        Actions.SourceMgr.isInSystemHeader(Each->getLocation()))
      continue;
    if (isa<NamespaceDecl, LinkageSpecDecl>(Each))
      findTwins(*cast<DeclContext>(Each));
    const FunctionDecl *Declared = Each->getAsFunction();
    if (!Declared || Declared->isDefined())
      continue;
    for (const NamedDecl *Found :
         Scope.getRedeclContext()->lookup(Declared->getDeclName()))
      if (const FunctionDecl *Other = Found->getAsFunction();
          Other && Other->isDefined() &&
          !Actions.SourceMgr.isInSystemHeader(Other->getLocation()) &&
          Actions.Context.hasSameType(Other->getType(), Declared->getType()) &&
          Actions.CUDA().IdentifyTarget(Other) !=
              Actions.CUDA().IdentifyTarget(Declared))
        joinSides(Declared->getLocation());
  }
}

std::optional<Repairs> Repairer::more() {
  findTwins(*Actions.Context.getTranslationUnitDecl());
  if (Wanted.Respelled == Applied.Respelled &&
      Wanted.ForBothSides == Applied.ForBothSides)
    return std::nullopt;
  return Wanted;
}

} // namespace interruptify
