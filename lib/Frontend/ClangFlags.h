// The flags and headers that make Clang accept code written for nvcc.
#ifndef INTERRUPTIFY_LIB_FRONTEND_CLANGFLAGS_H
#define INTERRUPTIFY_LIB_FRONTEND_CLANGFLAGS_H

#include "interruptify/Frontend/Parse.h"

#include <map>

namespace interruptify {

/// Holds the files that exist only in memory.
constexpr llvm::StringLiteral VirtualDirectory = "/cuda-interruptify";

struct ClangInvocation {
  Strings Command;
  std::map<std::string, std::string> VirtualFiles;
};

ClangInvocation clangInvocation(const Installation &Home,
                                const NvccCommand &Command,
                                const CudaSource &Source, const Pass &Reading);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_CLANGFLAGS_H
