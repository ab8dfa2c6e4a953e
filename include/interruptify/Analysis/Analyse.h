// From a source file to a Plan.
#ifndef INTERRUPTIFY_ANALYSIS_ANALYSE_H
#define INTERRUPTIFY_ANALYSIS_ANALYSE_H

#include "interruptify/Analysis/Plan.h"
#include "interruptify/Frontend/Parse.h"

namespace interruptify {

/// Runs all of Source's passes, side by side, and merges what they find.
llvm::Expected<Plan> analyse(const Installation &Home,
                             const NvccCommand &Command,
                             const CudaSource &Source);

struct Choices {
  /// Kernel names, with or without their namespaces.
  Strings Excluded;
  Strings AssumedIndependent;
  bool WritesHeaders = true;
};

bool namesKernel(llvm::StringRef Name, const Kernel &Subject);

/// Makes the verdicts final, for units that will be rewritten together: applies
/// the user's choices, and gives up edits that cannot be made.
void settle(llvm::MutableArrayRef<Plan> Units, const Choices &Chosen);

} // namespace interruptify

#endif // INTERRUPTIFY_ANALYSIS_ANALYSE_H
