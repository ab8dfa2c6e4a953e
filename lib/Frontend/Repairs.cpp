#include "Repairs.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/DiagnosticAST.h"
#include "clang/Basic/DiagnosticParse.h"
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

/// The preamble's macros for `template <>` and for `template`, with the
/// attributes of the template called Name. Empty if there is none, or it is for
/// the host.
std::pair<StringRef, StringRef> headsOf(StringRef Name, const Sema &Actions) {
  for (const NamedDecl *Found : Actions.CurContext->getRedeclContext()->lookup(
           &Actions.Context.Idents.get(Name))) {
    if (!isa<FunctionTemplateDecl>(Found))
      continue;
    const FunctionDecl &Function = *Found->getAsFunction();
    if (Function.hasAttr<CUDAGlobalAttr>())
      return {"__cuint_tg", "__cuintg"};
    if (Function.hasAttr<CUDADeviceAttr>() && Function.hasAttr<CUDAHostAttr>())
      return {"__cuint_tb", "__cuintb"};
    if (Function.hasAttr<CUDADeviceAttr>())
      return {"__cuint_td", "__cuintd"};
  }
  return {};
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
  if (!Applied.BeforeTemplates.empty() &&
      Next.isOneOf(tok::period, tok::arrow, tok::coloncolon))
    addTemplateKeyword(Next);
}

/// Where is a member's name, or the start of its qualifier.
void Repairer::noteTemplateName(SourceLocation Where) {
  static const llvm::Regex Name(
      "(\\.|->|::)[[:space:]]*[[:alnum:]_]+[[:space:]]*<");
  const auto [File, Offset] = Actions.SourceMgr.getDecomposedSpellingLoc(Where);
  const StringRef Text = Actions.SourceMgr.getBufferData(File);
  const size_t Start =
      std::max<size_t>(Text.take_front(Offset).rtrim().size(), 2) - 2;
  SmallVector<StringRef, 2> Match;
  const auto Entry = Actions.SourceMgr.getFileEntryRefForID(File);
  for (StringRef Rest = Text.slice(Start, Text.find_first_of("(;", Offset));
       Entry && Name.match(Rest, &Match);
       Rest = Rest.substr(Match[0].end() - Rest.begin()))
    Wanted.BeforeTemplates.emplace(Entry->getUniqueID(),
                                   Match[1].end() - Text.begin());
}

void Repairer::addTemplateKeyword(const Token &Last) {
  const auto [File, Offset] =
      Actions.SourceMgr.getDecomposedSpellingLoc(Last.getLocation());
  const auto Entry = Actions.SourceMgr.getFileEntryRefForID(File);
  if (!Entry || Applied.BeforeTemplates.count(
                    {Entry->getUniqueID(), Offset + Last.getLength()}) == 0)
    return;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): the preprocessor takes one
  auto Keyword = std::make_unique<Token[]>(1);
  Keyword[0] = Last;
  Keyword[0].setKind(tok::kw_template);
  Keyword[0].setIdentifierInfo(Actions.PP.getIdentifierInfo("template"));
  Actions.PP.EnterTokenStream(std::move(Keyword), 1, true, true);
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

/// To nvcc, a specialisation or an explicit instance has the attributes of its
/// template.
void Repairer::inheritSides(SourceLocation Name, bool IsInstance) {
  const auto Heads = headsOf(wordAt(Name, Actions), Actions);
  const StringRef Head = IsInstance ? Heads.second : Heads.first;
  const auto [File, Offset] = Actions.SourceMgr.getDecomposedLoc(Name);
  if (Head.empty() || Name.isMacroID())
    return;
  const StringRef Text = Actions.SourceMgr.getBufferData(File);
  const StringRef Declaration =
      Text.slice(Text.find_last_of(";}", Offset) + 1, Offset);
  SmallVector<StringRef, 1> Match;
  if (!llvm::Regex(IsInstance ? "template" : "template {0,4}< {0,4}>")
           .match(Declaration, &Match))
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
  case diag::err_attributes_not_allowed:
  // And it reads on as if this keyword were there.
  case diag::err_missing_dependent_template_keyword:
    return true;

  case diag::err_template_kw_missing:
  case diag::err_ovl_unresolvable:
  case diag::err_bound_member_function:
    noteTemplateName(Where);
    break;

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
  case diag::err_explicit_instantiation_not_known:
    inheritSides(Where,
                 Error.getID() == diag::err_explicit_instantiation_not_known);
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
      Wanted.ForBothSides == Applied.ForBothSides &&
      Wanted.BeforeTemplates == Applied.BeforeTemplates)
    return std::nullopt;
  return Wanted;
}

} // namespace interruptify
