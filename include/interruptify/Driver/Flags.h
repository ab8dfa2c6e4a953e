// The nvcc flags that rewritten code needs.
#ifndef INTERRUPTIFY_DRIVER_FLAGS_H
#define INTERRUPTIFY_DRIVER_FLAGS_H

#include "interruptify/Frontend/Parse.h"

namespace interruptify {

/// The host compiler's flags for the host pass, and for zeroing unset locals if
/// it can. Those would otherwise look like other inputs to a rerun. Scratch
/// arrays are left out.
Strings hostFlags(const Installation &Home, const std::string &HostCompiler);

Strings compileFlags(const Installation &Home, const std::string &HostCompiler);

/// They go after the objects. g++ understands them too.
Strings linkFlags(const Installation &Home);

} // namespace interruptify

#endif // INTERRUPTIFY_DRIVER_FLAGS_H
