// From the files that the user names, or a compilation database, to Plans.
#ifndef INTERRUPTIFY_TOOL_SOURCES_H
#define INTERRUPTIFY_TOOL_SOURCES_H

#include "CommandLine.h"

namespace interruptify {

/// One settled Plan for each source file. The error has a line for each file
/// that failed.
llvm::Expected<std::vector<Plan>> analyseSources(const Installation &Home,
                                                 const Request &Asked);

} // namespace interruptify

#endif // INTERRUPTIFY_TOOL_SOURCES_H
