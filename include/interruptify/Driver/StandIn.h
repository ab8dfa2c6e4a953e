// Stands in for nvcc: rewrites the CUDA sources of a command into temporary
// copies, compiles those, and links the runtime.
#ifndef INTERRUPTIFY_DRIVER_STANDIN_H
#define INTERRUPTIFY_DRIVER_STANDIN_H

#include "interruptify/Analysis/Analyse.h"

namespace interruptify {

/// How the stand-in speaks to the user.
struct Reporter {
  /// Shows a settled Plan's findings. False if a kernel is rejected.
  llvm::function_ref<bool(const Plan &)> Diagnose;
  /// Shows an error of Clang's in code that nvcc has accepted.
  llvm::function_ref<void(const Plan &)> DiagnoseOtherError;
  llvm::function_ref<void(const llvm::Twine &)> Warn;
  /// Passes on nvcc's own messages.
  llvm::raw_ostream &NvccErrors;
};

/// Command starts with nvcc. Returns the exit status.
llvm::Expected<int> standInForNvcc(const Installation &Home,
                                   const Strings &Command,
                                   const Choices &Chosen, const Reporter &User);

} // namespace interruptify

#endif // INTERRUPTIFY_DRIVER_STANDIN_H
