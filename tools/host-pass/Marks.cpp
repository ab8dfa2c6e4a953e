#include "Marks.h"

#include "Liveness.h"
#include "Unnamed.h"

#include "interruptify/Driver/Notice.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/StmtCXX.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;

namespace interruptify {
namespace {

/// A mark in one instance of its function.
struct MarkCall {
  const FunctionDecl *Function;
  const CallExpr *Call;
};

struct ApiCalls {
  std::vector<MarkCall> Marks;
  /// The addresses of what is named, or left out.
  std::vector<const Expr *> Named;
  bool AssumesNamed = false;
};

class ApiFinder : public DynamicRecursiveASTVisitor {
public:
  explicit ApiFinder(ApiCalls &Into) : Found(Into) {
    ShouldVisitTemplateInstantiations = true;
    ShouldVisitImplicitCode = true;
  }

  bool VisitFunctionDecl(FunctionDecl *Function) override {
    if (Function->doesThisDeclarationHaveABody() &&
        !Function->isDependentContext())
      forEachOwnStmt(Function->getBody(), [&](const Stmt &Code) {
        if (const auto *Call = dyn_cast<CallExpr>(&Code))
          add(*Function, *Call);
      });
    return true;
  }

private:
  void add(const FunctionDecl &Function, const CallExpr &Call) {
    const StringRef Name = calleeOf(Call);
    if (Name == "cuint_mark_at")
      Found.Marks.push_back({&Function, &Call});
    else if (Name == "cuint_state")
      Found.Named.push_back(Call.getArg(1));
    else if (Name == "cuint_include_memory" || Name == "cuint_exclude_memory")
      Found.Named.push_back(Call.getArg(0));
    Found.AssumesNamed |= Name == "cuint_assume_named";
  }

  ApiCalls &Found;
};

/// How the runtime is told of a variable.
struct Listing {
  LocalUse Use = LocalUse::Dead;
  /// It is given a copy, so that the variable can stay in a register.
  bool IsCopied = true;
  /// Otherwise only its address is listed.
  bool HasSize = true;
};

/// One mark in the text, with what holds for all instances of its function.
struct Site {
  const FunctionDecl *Function = nullptr;
  const CallExpr *Call = nullptr;
  std::map<std::string, Listing> Variables;
  std::string Obstacle;
  std::map<std::string, SourceLocation> Unnamed;
};

/// Returns the function's variables that exist at the mark, the innermost
/// first.
std::vector<const VarDecl *> variablesAt(const MarkCall &Mark,
                                         const Liveness &Flow) {
  std::vector<const VarDecl *> Found;
  const Stmt *Inner = Mark.Call;
  for (const Stmt *Outer : Flow.enclosing()) {
    for (const Stmt *Child : Outer->children()) {
      if (Child == Inner)
        break;
      if (const auto *Declaration = dyn_cast_if_present<DeclStmt>(Child))
        for (const Decl *Each : Declaration->decls())
          if (const auto *Local = dyn_cast<VarDecl>(Each);
              Local && Local->hasLocalStorage() && !Local->isConstexpr())
            Found.push_back(Local);
    }
    Inner = Outer;
  }
  llvm::copy_if(Mark.Function->parameters(), std::back_inserter(Found),
                [](const ParmVarDecl *Each) { return Each->getIdentifier(); });
  return Found;
}

void list(Site &Place, const std::string &Name, const Listing &Here) {
  Listing &All = Place.Variables[Name];
  All = {std::max(All.Use, Here.Use), All.IsCopied && Here.IsCopied,
         All.HasSize && Here.HasSize};
}

void listVariables(Site &Place, const MarkCall &Mark, const Liveness &Flow) {
  std::set<StringRef> InScope;
  for (const VarDecl *Local : variablesAt(Mark, Flow)) {
    const QualType Type = Local->getType().getNonReferenceType();
    const Listing Here{Flow.useOf(*Local), Flow.isOnlyValue(*Local),
                       !Type->isIncompleteType() && !Type->isFunctionType()};
    if (const auto *Parts = dyn_cast<DecompositionDecl>(Local))
      for (const BindingDecl *Part : Parts->bindings())
        list(Place, Part->getNameAsString(), {LocalUse::Live, false});
    else if (Local->isImplicit())
      Place.Obstacle = "it is in a range-based for, whose place cannot be "
                       "named; count the trips with an index";
    else if (InScope.insert(Local->getName()).second &&
             Local->getStorageClass() != SC_Register)
      list(Place, Local->getNameAsString(), Here);
    else if (Here.Use != LocalUse::Dead)
      Place.Obstacle = "'" + Local->getNameAsString() +
                       "' is hidden by another variable, or is declared "
                       "'register'; change its declaration";
  }
  if (const auto *Method = dyn_cast<CXXMethodDecl>(Mark.Function);
      Method && Method->isImplicitObjectMemberFunction() &&
      !Method->getParent()->isLambda())
    list(Place, "*this", {LocalUse::Live, false});
}

std::string descriptionOf(const Site &Place, bool IsCxx) {
  constexpr std::array Uses{"CUINT_DEAD", "CUINT_LEADS_TO_SCRATCH",
                            "CUINT_LIVE"};
  std::string Copies;
  std::string Rows;
  for (const auto &[Name, Each] : Place.Variables) {
    if (Each.IsCopied && Each.Use == LocalUse::Dead)
      continue;
    const std::string Address =
        IsCxx ? "__builtin_addressof(" + Name + ")" : "&" + Name;
    std::string Start = Address;
    std::string Size = "sizeof(" + Name + ")";
    if (Each.IsCopied || !Each.HasSize) {
      const std::string Copy = "__cuint_" + std::to_string(Rows.size());
      Copies += llvm::formatv("__typeof__({0}) {1} = {0}; ",
                              Each.HasSize ? Name : Address, Copy);
      Start = "&" + Copy;
      Size = "sizeof " + Copy;
    }
    Rows += llvm::formatv("{{\"{0}\", (const void *){1}, {2}, {3}}, ", Name,
                          Start, Size, Uses[static_cast<size_t>(Each.Use)]);
  }
  return "__extension__({" + Copies + "cuint_local __cuint_locals[] = {" +
         Rows +
         "{0}}; cuint_mark_with(__cuint_locals, __builtin_dwarf_cfa(), "
         "__cuint_entered, ";
}

void printWarning(const SourceManager &Sources, SourceLocation At,
                  const Twine &Text) {
  const PresumedLoc Place = Sources.getPresumedLoc(At);
  llvm::errs() << Place.getFilename() << ":" << Place.getLine()
               << ": warning: " << Text << " [" << nameOf(Notice::UnnamedState)
               << "]\n";
}

} // namespace

TextEdits describeMarks(ASTContext &Context, const std::set<unsigned> &Errors) {
  const SourceManager &Sources = Context.getSourceManager();
  const auto OffsetOf = [&](SourceLocation At) {
    return Sources.getFileOffset(At);
  };
  ApiCalls Calls;
  ApiFinder(Calls).TraverseAST(Context);

  std::map<unsigned, Site> Sites;
  for (const MarkCall &Mark : Calls.Marks) {
    Site &Place = Sites[OffsetOf(Mark.Call->getBeginLoc())];
    Place.Function = Mark.Function;
    Place.Call = Mark.Call;
    const Stmt &Body = *Mark.Function->getBody();
    const auto Error = Errors.lower_bound(OffsetOf(Body.getBeginLoc()));
    const Liveness Flow(*Mark.Function, *Mark.Call,
                        Error == Errors.end() ||
                            *Error > OffsetOf(Body.getEndLoc()));
    listVariables(Place, Mark, Flow);
    if (!isa<CompoundStmt>(Body))
      Place.Obstacle = "its function's body is a try block; put that in braces";
    if (!Calls.Named.empty())
      Place.Unnamed.merge(findUnnamed(Flow, Calls.Named));
  }

  TextEdits Edits;
  for (const auto &[Start, Place] : Sites) {
    if (!Calls.AssumesNamed) {
      for (const auto &[Name, At] : Place.Unnamed)
        printWarning(Sources, At,
                     "the marked loop carries '" + Name +
                         "' from trip to trip, so its marks will not be used; "
                         "name it with cuint_state, or if each trip sets all "
                         "that it reads of it, call cuint_exclude_memory");
      if (!Place.Obstacle.empty())
        printWarning(Sources, Place.Call->getBeginLoc(),
                     "this mark will not be used, since " + Place.Obstacle);
    }
    if (!Place.Obstacle.empty())
      continue;
    // GCC does not inline a function that calls alloca, so the variables of its
    // callers stay apart from its own.
    Edits[OffsetOf(Place.Function->getBody()->getBeginLoc()) + 1].Text =
        "char *__cuint_entered = (char *)__builtin_alloca(1); "
        "*__cuint_entered = 0;";
    const unsigned Open =
        Sources.getBufferData(Sources.getMainFileID())
            .find('(', OffsetOf(Place.Call->getCallee()->getEndLoc()) + 1);
    Edits[Start] = {Open + 1 - Start,
                    descriptionOf(Place, Context.getLangOpts().CPlusPlus)};
    Edits[OffsetOf(Place.Call->getRParenLoc())] = {1, ");})"};
  }
  return Edits;
}

} // namespace interruptify
