// Host code is compiled so that unset locals are zero, since garbage that
// reaches the GPU looks like other input to a rerun. Clearing an array on each
// call can take far longer than the call, though. Scratch is a local array, or
// an object that holds one, whose unset bytes are not expected to reach the
// GPU.
//
// A wrong verdict costs time or a refused resume, and never a wrong result.
//
// An array is cleared only if a CUDA call or a launch reads it, or if it is
// copied whole. One that escapes to another file's function is cleared if that
// is cheap: in main and outside any loop, in a struct of up to 16 KiB, or as an
// array of structs of up to 512 bytes.
//
// With Clang 18 or later as the host compiler, locals of up to 4 KiB are
// cleared instead.
#ifndef INTERRUPTIFY_ANALYSIS_SCRATCH_H
#define INTERRUPTIFY_ANALYSIS_SCRATCH_H

#include "clang/Basic/SourceLocation.h"

#include <set>
#include <vector>

namespace clang {
class ASTContext;
} // namespace clang

namespace interruptify {

/// Returns the offset in the main file at which each declarator of scratch
/// ends. In a template, it must be scratch in all instances.
std::set<unsigned> findScratch(clang::ASTContext &Context);

/// Returns where host code declares scratch, in any file or macro.
std::vector<clang::SourceLocation> placesOfScratch(clang::ASTContext &Context);

} // namespace interruptify

#endif // INTERRUPTIFY_ANALYSIS_SCRATCH_H
