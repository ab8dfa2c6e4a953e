// Clang and nvcc can choose different code without any error: by a trait, an
// overload or a compiler's macro. This compares what the analysis has read of a
// kernel with what nvcc compiles into it.
//
// The tool reads a program with Clang, and nvcc compiles it. The two can choose
// different code without any error. So the tool has nvcc compile the device
// code to PTX with a line table, beside Clang's parse, and compares each
// kernel. It is read-differently if, for nvcc alone, it has one of these:
//
// - a statement, a branch of if constexpr or of #if, or a function of yours;
// - a further use of a variable, from a macro that has another definition;
// - a call of a function in another file;
// - a grid sync, a barrier, a volatile load or an atomic, where the analysis
//   saw none of its kind.
//
// Code that only Clang reaches does no harm, and is not reported. Code in
// system headers is compared only for the last item. A type that differs shows
// only through the code that it leads to.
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
