// Which variables of a function are live at a mark: the code after it may read
// them before it sets them.
#ifndef INTERRUPTIFY_HOST_PASS_LIVENESS_H
#define INTERRUPTIFY_HOST_PASS_LIVENESS_H

#include "Outputs.h"

#include "clang/AST/ParentMap.h"
#include "clang/Analysis/CFG.h"

namespace interruptify {

/// The values of cuint_local_use.
enum class LocalUse : uint8_t { Dead, LeadsToScratch, Live };

/// Visits Code and all within it, but for the bodies of lambdas.
void forEachOwnStmt(const clang::Stmt *Code,
                    llvm::function_ref<void(const clang::Stmt &)> Visit);

class Liveness {
public:
  /// Unless Clang has read the whole function, all counts as live.
  Liveness(const clang::FunctionDecl &Function, const clang::CallExpr &Call,
           bool IsWhole);

  /// Goes by the variable's name alone. The runtime follows pointers to it.
  LocalUse useOf(const clang::VarDecl &Local) const;
  /// Whether Local is a number or a pointer whose address is never taken.
  bool isOnlyValue(const clang::VarDecl &Local) const;
  bool isOwn(const clang::VarDecl &Local) const {
    return Local.getDeclContext() == &Owner;
  }
  /// Returns the statements that hold the mark, the innermost first.
  std::vector<const clang::Stmt *> enclosing() const;

private:
  /// What one mention of a variable does to it, or to what it points to.
  struct Effect {
    /// What Uses it may both read and write it. What SetsStart is a Writer.
    enum Kind : uint8_t { None, Reads, Uses, SetsPart, SetsStart, SetsAll };
    Kind What;
    /// The statement by which it has happened.
    const clang::Stmt *At = nullptr;
    std::optional<Output> Writer{};
  };

  const clang::Stmt *userOf(const clang::Expr *&Value) const;
  Effect effectOnObject(const clang::Expr *Object, bool IsAll) const;
  Effect effectThrough(const clang::Expr *Pointer, bool IsAtStart) const;
  Effect effectOnElements(const clang::Expr *Holder) const;
  using Judge = Effect (Liveness::*)(const clang::Expr *) const;
  Effect effectOnVariable(const clang::Expr *Name) const;
  /// Returns the statements that read it, and those that set all of it.
  std::array<llvm::DenseSet<const clang::Stmt *>, 2>
  readsAndSets(const clang::VarDecl &Local, Judge EffectOf) const;
  bool isReadFirst(const clang::VarDecl &Local, Judge EffectOf) const;
  bool isInLoop(const clang::Stmt *Code) const;

  const clang::FunctionDecl &Owner;
  const clang::CallExpr &Mark;
  clang::ParentMap Parents;
  /// Null if the flow of control is not known.
  std::unique_ptr<clang::CFG> Graph;
  llvm::DenseMap<const clang::Decl *, std::vector<const clang::Expr *>>
      Mentions;
};

} // namespace interruptify

#endif // INTERRUPTIFY_HOST_PASS_LIVENESS_H
