// From the instances of one kernel to its safepoints.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PLACEMENT_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PLACEMENT_H

#include "../SourceMap.h"
#include "../Verdict/Waits.h"
#include "Toolbox.h"

namespace interruptify {

class SafepointAnalysis {
public:
  /// Architecture is the value of __CUDA_ARCH__.
  SafepointAnalysis(Surroundings &Around, const SourceMap &Places,
                    unsigned Architecture);

  /// For a kernel in which the gate's analysis has found nothing in doubt.
  /// Symbols has the mangled name of each instance.
  Safepoints analyse(const clang::FunctionDecl &Written,
                     llvm::ArrayRef<const clang::FunctionDecl *> Instances,
                     llvm::ArrayRef<std::string> Symbols);

private:
  std::optional<Obstacle> obstacleIn(const clang::FunctionDecl &Kernel);
  Miss missOf(const Obstacle &Why) const;

  Surroundings &Unit;
  const SourceMap &Map;
  bool HasThreadBarriers;
  CallGraph Graph;
  WaitFinder Waits;
  Toolbox Tools;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PLACEMENT_H
