// Diagnostics and the --check report.
#ifndef INTERRUPTIFY_TOOL_REPORT_H
#define INTERRUPTIFY_TOOL_REPORT_H

#include "interruptify/Analysis/Plan.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/raw_ostream.h"

namespace interruptify {

/// One entry for each definition and launch, however many units include it. A
/// kernel has the worst verdict that any unit gives it.
struct Summary {
  std::map<SourceKey, const Kernel *> Kernels;
  std::map<SourceKey, const Launch *> Launches;
};

Summary summarise(llvm::ArrayRef<Plan> Units);

/// Prints to standard error. False if a kernel is rejected.
bool diagnose(const Summary &All);
/// Warns of an error that no kernel's diagnostic has shown.
void diagnoseOtherError(const Plan &Unit);

void printText(const Summary &All, llvm::raw_ostream &Out);
void printJson(const Summary &All, llvm::raw_ostream &Out);

} // namespace interruptify

#endif // INTERRUPTIFY_TOOL_REPORT_H
