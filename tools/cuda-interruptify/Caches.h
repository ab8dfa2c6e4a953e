// Lives with ccache and sccache, which take the tool for nvcc.
#ifndef INTERRUPTIFY_TOOL_CACHES_H
#define INTERRUPTIFY_TOOL_CACHES_H

#include "Locate.h"
#include "interruptify/Frontend/Process.h"

namespace interruptify {

/// If ccache has called the tool, has its key cover the tool's options. Fails
/// if sccache has.
llvm::Error provideForCache(const Installation &Home, Strings &NvccCommand);

} // namespace interruptify

#endif // INTERRUPTIFY_TOOL_CACHES_H
