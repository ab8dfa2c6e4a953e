// Which code a resumed thread may simply run again.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PURITY_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PURITY_H

#include "Trips.h"

namespace interruptify {

class PurityFinder {
public:
  explicit PurityFinder(CostFinder &Costs) : Cost(Costs) {}

  /// Whether Code is soon over, and touches only the local variables of
  /// Function that it names, and constants. Code may be null.
  bool isPure(const clang::Stmt *Code, const clang::FunctionDecl &Function);
  /// The same for the end of an object's life.
  bool endsQuietly(clang::QualType Type);

private:
  /// In these, Frame::Private marks the parameters that lead to local
  /// variables.
  bool isPureNode(const clang::Stmt &Part, const Frame &Context);
  bool isPureCall(const clang::Stmt &Call, const Frame &Context);
  bool isPure(const Frame &Called);

  CostFinder &Cost;
  std::map<Frame, bool> Known;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PURITY_H
