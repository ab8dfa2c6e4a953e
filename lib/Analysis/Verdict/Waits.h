// Finds loops whose end depends on memory that another block or the host may
// change. It errs towards finding one: a kernel that is wrongly left alone only
// loses its protection, while one that is wrongly interrupted hangs.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_WAITS_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_WAITS_H

#include "Effects.h"

namespace interruptify {

class WaitFinder {
public:
  explicit WaitFinder(CallGraph &Calls) : Graph(Calls), Finder(Calls) {}

  /// The first wait in the function itself; invalid if it has none.
  clang::SourceLocation findWait(const Frame &Context);

private:
  bool waitsAt(const clang::Stmt &Part, const Frame &Context);
  bool recurses(const clang::Stmt &Part, const Frame &Context);

  CallGraph &Graph;
  EffectFinder Finder;
  std::map<Frame, clang::SourceLocation> Known;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_WAITS_H
