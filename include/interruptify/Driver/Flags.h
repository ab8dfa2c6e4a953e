// The nvcc flags that rewritten code needs.
#ifndef INTERRUPTIFY_DRIVER_FLAGS_H
#define INTERRUPTIFY_DRIVER_FLAGS_H

#include "interruptify/Frontend/Parse.h"

namespace interruptify {

/// The host compiler's flag for zeroing unset locals, if it has one. They would
/// otherwise look like other inputs to a rerun.
std::optional<std::string> zeroingFlag(const std::string &HostCompiler);

Strings compileFlags(const Installation &Home, const std::string &HostCompiler);

/// They go after the objects. g++ understands them too.
Strings linkFlags(const Installation &Home);

} // namespace interruptify

#endif // INTERRUPTIFY_DRIVER_FLAGS_H
