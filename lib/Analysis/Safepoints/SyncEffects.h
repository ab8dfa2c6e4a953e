// How code, with all that it calls, deals with other threads and with state
// that a frame cannot hold.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SYNCEFFECTS_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SYNCEFFECTS_H

#include "../CallGraph.h"

#include "llvm/ADT/SetVector.h"

namespace interruptify {

/// A reason why there can be no safepoint.
struct Obstacle {
  /// As in Miss.
  std::string Reason;
  clang::SourceLocation Where;
};

struct SyncEffects {
  /// A barrier for the whole block.
  bool HasBarrier = false;
  /// Any operation that threads of a warp do together.
  bool MeetsWarp = false;
  /// Its result can differ between threads that give it the same values.
  bool Varies = false;
  /// It loads from where other threads can write.
  bool ReadsMemory = false;
  /// Where it may put a pointer in memory that is not a local variable.
  clang::SourceLocation StoresPointer;
  llvm::SmallSetVector<const clang::VarDecl *, 4> Shared;
  /// Its uses of data that a saved pointer must not lead to; see isUnlisted.
  llvm::SetVector<std::pair<const clang::Expr *, const clang::FunctionDecl *>>
      Unlisted;
  std::optional<Obstacle> Blocked;
};

void operator|=(SyncEffects &Into, const SyncEffects &More);

inline bool meetsOthers(const SyncEffects &Seen) {
  return Seen.HasBarrier || Seen.MeetsWarp;
}

class SyncEffectFinder {
public:
  SyncEffectFinder(CallGraph &Calls, const ParsedPass &Pass)
      : Graph(Calls), Parsed(Pass) {}

  /// Of one node of Function, with what it calls but without its parts.
  SyncEffects ofNode(const clang::Stmt &Part,
                     const clang::FunctionDecl &Function);
  /// With its parts. Code may be null.
  SyncEffects of(const clang::Stmt *Code, const clang::FunctionDecl &Function);
  const SyncEffects &of(const clang::FunctionDecl &Function);

private:
  SyncEffects ownOf(const clang::Stmt &Part,
                    const clang::FunctionDecl &Function);

  CallGraph &Graph;
  const ParsedPass &Parsed;
  /// Addresses that become numbers only to have their alignment tested.
  llvm::DenseSet<const clang::Stmt *> Masked;
  std::map<const clang::FunctionDecl *, SyncEffects> Own;
  std::map<const clang::FunctionDecl *, SyncEffects> WithCallees;
};

/// Whether Part is a barrier that gives all threads one answer.
bool isVote(const clang::Stmt &Part);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SYNCEFFECTS_H
