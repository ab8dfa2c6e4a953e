// The subcommands that take a job's directory. Each gives its exit status.
#ifndef CUINT_TOOL_DIRECTORY_H
#define CUINT_TOOL_DIRECTORY_H

#include "CommandLine.h"

namespace cuint::tool {

/// Runs the subcommand that Asked names. Throws Problem if the directory cannot
/// be read.
int runOnDirectory(const DirectoryRequest &Asked);

int inspect(const DirectoryRequest &Asked);
int verify(const DirectoryRequest &Asked);
int showStatus(const DirectoryRequest &Asked);
int steer(const DirectoryRequest &Asked);

} // namespace cuint::tool

#endif // CUINT_TOOL_DIRECTORY_H
