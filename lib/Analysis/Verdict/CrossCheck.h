// Clang and nvcc can choose different code without any error: by a trait, an
// overload or a compiler's macro. This compares what the analysis has read of a
// kernel with what nvcc compiles into it.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_CROSSCHECK_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_CROSSCHECK_H

#include "../Reach.h"

#include "interruptify/Frontend/NvccReading.h"

namespace interruptify {

/// An instance of a kernel, as the analysis has read it.
struct ReadKernel {
  const clang::FunctionDecl *Function;
  std::string Symbol;
  Reach Reached;
};

/// Returns a finding for each of Kernels, by its index, in which nvcc compiles
/// something that the analysis has not read. Code that only Clang has does no
/// harm, and the toolkit's code counts only for its waits.
std::map<size_t, Finding> crossCheck(llvm::ArrayRef<ReadKernel> Kernels,
                                     const NvccReading &Nvcc,
                                     const Surroundings &Unit,
                                     const SourceMap &Map);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_CROSSCHECK_H
