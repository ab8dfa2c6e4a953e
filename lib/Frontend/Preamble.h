// Headers that only Clang sees. They teach it what nvcc knows.
#ifndef INTERRUPTIFY_LIB_FRONTEND_PREAMBLE_H
#define INTERRUPTIFY_LIB_FRONTEND_PREAMBLE_H

#include "llvm/ADT/StringRef.h"

namespace interruptify {

/// Read after Clang's CUDA headers and before the user's file.
llvm::StringRef preambleText();

/// Takes the place of Clang's __clang_cuda_builtin_vars.h, whose threadIdx and
/// the like cannot be copied.
llvm::StringRef builtinVariablesText();

/// Takes the place of Clang's __clang_cuda_texture_intrinsics.h, which is only
/// for generating code, and takes a third of a small file's time.
llvm::StringRef textureIntrinsicsText();

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_PREAMBLE_H
