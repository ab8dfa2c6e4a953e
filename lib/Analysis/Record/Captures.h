// What nvcc puts in the closure of an extended lambda, where Clang differs.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_RECORD_CAPTURES_H
#define INTERRUPTIFY_LIB_ANALYSIS_RECORD_CAPTURES_H

#include "../Walk.h"

#include <optional>

namespace interruptify {

/// nvcc captures every local that a lambda evaluates, even a constant, in the
/// order of mention. Clang leaves constants out, or captures them later.
bool capturesLikeNvcc(const clang::CXXRecordDecl &Closure);

/// The types of nvcc's captures, in order; none if they cannot be told.
std::optional<std::vector<clang::QualType>>
capturesOfNvcc(const clang::CXXRecordDecl &Closure);

/// nvcc's wrapper of such a lambda ends in a pointer that only the host uses.
bool isHostDeviceLambda(const clang::CXXRecordDecl *Class);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_RECORD_CAPTURES_H
