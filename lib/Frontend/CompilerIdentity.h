// The user's files must take the #if branches that nvcc will compile, so they
// see the host compiler's identity. System headers need to see Clang's.
#ifndef INTERRUPTIFY_LIB_FRONTEND_COMPILERIDENTITY_H
#define INTERRUPTIFY_LIB_FRONTEND_COMPILERIDENTITY_H

#include "HostCompiler.h"

#include <memory>

namespace clang {
class PPCallbacks;
class Preprocessor;
} // namespace clang

namespace interruptify {

/// -D flags for what the host compiler predefines: its
/// instruction sets as they are, and its identity under other names.
Strings hostMacroFlags(const HostDefaults &Host);

/// Swaps the identities as the preprocessor goes from file to file.
std::unique_ptr<clang::PPCallbacks>
showHostIdentity(clang::Preprocessor &Tokens);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_COMPILERIDENTITY_H
