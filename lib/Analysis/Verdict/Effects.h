// Which code can see what another block, or the host, has just written.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_EFFECTS_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_EFFECTS_H

#include "../CallGraph.h"

namespace interruptify {

struct Effects {
  /// It reads memory in a way that can see such a write, and uses the value.
  bool ReadsAfresh = false;
  /// It makes the caller's plain reads such reads.
  bool Fences = false;
  /// It reads memory that others can write, in any way.
  bool ReadsGlobal = false;
  /// It takes a ticket. That is a read like any other if the counter is also
  /// moved back.
  bool Draws = false;
  /// It adds to, or takes from, memory that others can write.
  bool Raises = false;
  bool Lowers = false;
};

inline Effects &operator|=(Effects &Into, const Effects &More) {
  Into.ReadsAfresh |= More.ReadsAfresh;
  Into.Fences |= More.Fences;
  Into.ReadsGlobal |= More.ReadsGlobal;
  Into.Draws |= More.Draws;
  Into.Raises |= More.Raises;
  Into.Lowers |= More.Lowers;
  return Into;
}

class EffectFinder {
public:
  explicit EffectFinder(CallGraph &Calls) : Graph(Calls) {}

  /// Of one node of the AST, with whatever it calls but without its parts.
  Effects of(const clang::Stmt &Part, const Frame &Context);
  /// Of a function and all that it can call.
  Effects of(const Frame &Called);

private:
  Effects ownOf(const clang::Stmt &Part, const Frame &Context);
  bool isDiscarded(const clang::Stmt &Part,
                   const clang::FunctionDecl &Function);

  CallGraph &Graph;
  std::map<Frame, Effects> Own;
  std::map<Frame, Effects> WithCallees;
  llvm::DenseMap<const clang::FunctionDecl *,
                 llvm::DenseSet<const clang::Stmt *>>
      Discarded;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_EFFECTS_H
