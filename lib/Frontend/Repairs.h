// Some code that nvcc accepts can be mended only once Clang has stumbled over
// it. One parse finds such places, and the next reads them another way.
#ifndef INTERRUPTIFY_LIB_FRONTEND_REPAIRS_H
#define INTERRUPTIFY_LIB_FRONTEND_REPAIRS_H

#include "Respelling.h"

#include "clang/Basic/Diagnostic.h"
#include "clang/Lex/Token.h"

#include <set>

namespace clang {
class Sema;
} // namespace clang

namespace interruptify {

struct Repairs {
  std::map<llvm::sys::fs::UniqueID, Patches> Respelled;
  /// Functions whose declarations differ in __host__ and __device__. To nvcc
  /// they are one function for both sides, and to Clang they are two.
  std::set<std::string, std::less<>> ForBothSides;
  /// The ends of the tokens such as "." after which nvcc needs no "template".
  std::set<std::pair<llvm::sys::fs::UniqueID, unsigned>> BeforeTemplates;
};

/// Follows one parse. It applies the repairs known so far, and collects more.
class Repairer {
public:
  Repairer(clang::Sema &Parser, const Repairs &Known)
      : Actions(Parser), Applied(Known), Wanted(Known) {}

  void see(const clang::Token &Next);
  /// True if the error leaves the AST whole, and so does not matter.
  bool excuse(const clang::Diagnostic &Error);
  /// For ParseError::Word.
  std::string lostName(const clang::Diagnostic &Error) const;
  /// At the end: the repairs for another parse, if there are new ones.
  std::optional<Repairs> more();

private:
  /// Where these words are in one declaration.
  struct Specifiers {
    clang::SourceLocation Shared;
    clang::SourceLocation Static;
  };

  void unshare(clang::SourceLocation Name);
  void inheritSides(clang::SourceLocation Name, bool IsInstance);
  void respell(clang::SourceLocation Where, llvm::StringRef Word);
  void noteTemplateName(clang::SourceLocation Where);
  void addTemplateKeyword(const clang::Token &Last);
  void joinSides(clang::SourceLocation Name);
  void findTwins(const clang::DeclContext &Scope);

  clang::Sema &Actions;
  const Repairs &Applied;
  Repairs Wanted;
  std::vector<Specifiers> SharedDeclarations;
  Specifiers Current;
  clang::Token Previous{};
  bool Forcing = false;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_REPAIRS_H
