// What the host compiler, which preprocesses for nvcc, assumes by itself.
#ifndef INTERRUPTIFY_LIB_FRONTEND_HOSTCOMPILER_H
#define INTERRUPTIFY_LIB_FRONTEND_HOSTCOMPILER_H

#include "interruptify/Frontend/NvccCommand.h"

namespace interruptify {

struct HostDefaults {
  /// Names and values.
  std::vector<std::pair<std::string, std::string>> Macros;
  /// Where it looks for system headers, in order.
  Strings SearchPath;
};

/// Empty if it cannot be asked.
HostDefaults askHostCompiler(const std::string &Compiler, const Pass &Reading);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_HOSTCOMPILER_H
