// Finds out from one pass whether the others could read the user's code
// differently. Most files read the same for the host and every architecture,
// and then one pass is enough.
#ifndef INTERRUPTIFY_LIB_FRONTEND_VARIATION_H
#define INTERRUPTIFY_LIB_FRONTEND_VARIATION_H

#include "interruptify/Frontend/Parse.h"

namespace clang {
class PPCallbacks;
class Preprocessor;
} // namespace clang

namespace interruptify {

/// Raises Result.Varies for each use, outside the toolkit, of __CUDA_ARCH__ or
/// of a macro whose definition depends on it.
std::unique_ptr<clang::PPCallbacks> watchVariation(clang::Preprocessor &Tokens,
                                                   ParsedPass &Result);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_VARIATION_H
