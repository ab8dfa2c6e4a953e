// Compiles a file's device code alone, to see what its kernels use.
#ifndef INTERRUPTIFY_LIB_DRIVER_TRIAL_H
#define INTERRUPTIFY_LIB_DRIVER_TRIAL_H

#include "interruptify/Frontend/Parse.h"

namespace interruptify {

struct Resources {
  unsigned Registers = 0;
  /// Spills are part of it.
  unsigned StackBytes = 0;
  unsigned SpillBytes = 0;
  /// The arrays that its PTX has in local memory. ptxas may put them in
  /// registers.
  unsigned ArrayBytes = 0;
  /// From its __launch_bounds__; 0 if it has none.
  unsigned MaxThreads = 0;
  /// False if the user has used __maxnreg__, or if it calls a function that is
  /// linked in. That one would spill unseen, or fail to link.
  bool CanBeLimited = true;
};

/// By the value of __CUDA_ARCH__ and the kernel's demangled name. An
/// architecture that ptxas does not make is absent.
using Usage = std::map<std::pair<unsigned, std::string>, Resources>;

/// Compiles File as Command does Source, and leaves its files in Directory.
/// Fails with the compiler's output.
llvm::Expected<Usage>
tryCompiling(const Installation &Home, const NvccCommand &Command,
             const CudaSource &Source, const std::string &File,
             const Strings &Flags, const std::string &Directory);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_DRIVER_TRIAL_H
