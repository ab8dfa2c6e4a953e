// Which calls lead to a loop that is worth a safepoint.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LONGCALLS_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LONGCALLS_H

#include "Trips.h"
#include "interruptify/Frontend/Parse.h"

namespace interruptify {

class LongCalls {
public:
  LongCalls(CostFinder &Finder, const ParsedPass &Pass)
      : Costs(Finder), Parsed(Pass) {}

  /// Returns the definition that Part calls if that is such a call, or null.
  const clang::FunctionDecl *targetOf(const clang::Stmt &Part);
  bool anyIn(const clang::Stmt *Code);
  /// Whether constant arguments make all loops short that Function reaches.
  bool isBrief(const clang::FunctionDecl &Function,
               const Constants &Given = Constants(), unsigned Depth = 0);

private:
  CostFinder &Costs;
  const ParsedPass &Parsed;
  llvm::DenseMap<const clang::FunctionDecl *, bool> Known;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_LONGCALLS_H
