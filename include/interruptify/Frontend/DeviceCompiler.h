// Runs single steps of an nvcc command on other files than its own.
#ifndef INTERRUPTIFY_FRONTEND_DEVICECOMPILER_H
#define INTERRUPTIFY_FRONTEND_DEVICECOMPILER_H

#include "interruptify/Frontend/NvccCommand.h"

namespace interruptify {

/// Runs Words where and as Command would. Gives the output, or fails with it.
/// Temporary files go beside Stem.
llvm::Expected<std::string> runStep(const NvccCommand &Command, Strings Words,
                                    const std::string &Stem);

/// Points a step's input, which ends in From, and all its outputs at files that
/// start with Stem. The main output ends in To.
Strings redirected(const Strings &Step, const std::string &Stem,
                   llvm::StringRef From, llvm::StringRef To);

/// The step that preprocesses File into Stem.ii. Flags come before Reading's.
Strings preprocessingStep(const NvccCommand &Command, const Pass &Reading,
                          const Strings &Flags, const std::string &File,
                          const std::string &Stem);

/// The step that compiles Stem.ii into Stem.ptx.
Strings compilingStep(const DeviceSteps &Steps, const std::string &Stem);

/// Without what nvcc adds to the names of a file's private kernels.
std::string demangleKernel(llvm::StringRef Symbol);

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_DEVICECOMPILER_H
