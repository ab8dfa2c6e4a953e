// Stands in for nvcc: rewrites the CUDA sources of a command into temporary
// copies, compiles those, and links the runtime.
#ifndef INTERRUPTIFY_DRIVER_NVCCWRAPPER_H
#define INTERRUPTIFY_DRIVER_NVCCWRAPPER_H

#include "interruptify/Analysis/Analyse.h"
#include "interruptify/Driver/Notice.h"

namespace interruptify {

/// How the stand-in speaks to the user.
struct Reporter {
  /// Shows the findings of settled Plans.
  llvm::function_ref<void(llvm::ArrayRef<Plan>)> Diagnose;
  llvm::function_ref<void(Notice, const llvm::Twine &)> Warn;
  /// Passes on nvcc's own messages.
  llvm::raw_ostream &NvccErrors;
};

/// Command starts with nvcc. Returns the exit status.
llvm::Expected<int> wrapNvcc(const Installation &Home, const Strings &Command,
                             const Choices &Chosen, const Reporter &User);

} // namespace interruptify

#endif // INTERRUPTIFY_DRIVER_NVCCWRAPPER_H
