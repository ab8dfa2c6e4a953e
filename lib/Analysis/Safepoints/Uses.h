// What code does with local variables, through the functions that it hands them
// to, and down to their fields.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_USES_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_USES_H

#include "../Access.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace interruptify {

/// Fields within fields. Empty for the whole variable.
using FieldPath = std::vector<const clang::FieldDecl *>;

/// Parts of a variable, none of which holds another, in the order of its type.
class Parts {
public:
  void add(const FieldPath &Path);
  void add(const Parts &More);
  /// What both hold.
  Parts within(const Parts &Other) const;
  bool empty() const { return Paths.empty(); }
  auto begin() const { return Paths.begin(); }
  auto end() const { return Paths.end(); }

private:
  std::vector<FieldPath> Paths;
};

struct Use {
  Parts Reads;
  Parts Writes;
  /// Its address is kept, so code that does not name it may read it.
  bool IsWatched = false;
  /// Such code may write it too.
  bool Escapes = false;
};

void operator|=(Use &Into, const Use &More);

class UseFinder {
public:
  using ByVariable = llvm::MapVector<const clang::VarDecl *, Use>;

  /// The variables with local storage that Code names. Code may be null.
  ByVariable in(const clang::Stmt *Code, const clang::FunctionDecl &Function);
  /// Whether the address of Object may outlive the statement that it is in.
  bool handsOutAddress(const clang::Expr &Object,
                       const clang::FunctionDecl &Function);
  /// Whether the initialiser of Variable may keep the variable's address.
  bool pointsAtItself(const clang::VarDecl &Variable);

private:
  struct Outcome : Use {
    /// Beside the object that it was given.
    bool ReadsAround = false;
    bool WritesAround = false;
    bool IsReturned = false;
    bool IsReturnedAstray = false;
  };
  struct Trail;

  const clang::Stmt *parentOf(const clang::Stmt &Part,
                              const clang::FunctionDecl &Function);
  void follow(Trail Way, const clang::FunctionDecl &Function, Outcome &Result);
  /// These give false at the trail's end.
  bool step(Trail &Way, const clang::Stmt &Parent, Outcome &Result);
  bool stepIntoCall(Trail &Way, const clang::Expr &Call, Outcome &Result);
  void capture(const clang::VarDecl &Variable, const clang::LambdaExpr &Lambda,
               Outcome &Result);
  /// What Callee does to the target of a parameter, or of `this` if it is null.
  Outcome through(const clang::FunctionDecl &Callee,
                  const clang::ParmVarDecl *Parameter);
  Outcome throughClosure(const clang::CXXMethodDecl &Operator);

  std::map<const clang::FunctionDecl *,
           llvm::DenseMap<const clang::Stmt *, const clang::Stmt *>>
      Parents;
  std::map<std::pair<const clang::FunctionDecl *, const clang::ParmVarDecl *>,
           Outcome>
      Summaries;
};

/// The variable that Statement, as a whole, assigns a value to; or null.
const clang::VarDecl *variableSetBy(const clang::Stmt *Statement);

/// Whether Function is a lambda, and Variable lies outside it or in its
/// closure.
inline bool isCaptured(const clang::VarDecl &Variable,
                       const clang::FunctionDecl &Function) {
  return Variable.hasLocalStorage() &&
         (Variable.isInitCapture() || Variable.getDeclContext() != &Function);
}

/// For such a variable: whether the lambda always sees the same value of it.
bool isFixedCapture(const clang::VarDecl &Variable,
                    const clang::FunctionDecl &Function);

/// Whether Variable is a reference to something other than its own temporary.
bool isAlias(const clang::VarDecl &Variable);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_USES_H
