// Diagnostics and the --check report.
#ifndef INTERRUPTIFY_TOOL_REPORT_H
#define INTERRUPTIFY_TOOL_REPORT_H

#include "interruptify/Analysis/Plan.h"
#include "interruptify/Driver/Notice.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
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
bool diagnose(llvm::ArrayRef<Plan> Units);

void warn(Notice Kind, const llvm::Twine &Message);
/// An error whose text is ready for printError.
llvm::Error failure(Notice Kind, const llvm::Twine &Message);
llvm::Error failure(Notice Kind, llvm::Error Cause);
void printError(llvm::Error Problems);

void printText(const Summary &All, llvm::raw_ostream &Out);
void printJson(const Summary &All, llvm::raw_ostream &Out);

} // namespace interruptify

#endif // INTERRUPTIFY_TOOL_REPORT_H
