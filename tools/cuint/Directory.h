// The subcommands that take a job's directory. Each gives its exit status.
#ifndef CUINT_TOOL_DIRECTORY_H
#define CUINT_TOOL_DIRECTORY_H

#include "CommandLine.h"

namespace cuint::tool {

/// Runs the subcommand that Asked names. Throws Problem if the directory cannot
/// be read.
int runOnDirectory(const DirectoryRequest &Asked);

/// Returns the directories of the jobs in a CUINT_DIR that have a checkpoint or
/// a lock, or else that one itself.
Strings jobsIn(const std::string &Root);
/// Returns the line that stands above a job's part of the output, if there are
/// several.
std::string headingOf(const std::string &Directory);

int inspect(const DirectoryRequest &Asked);
int verify(const DirectoryRequest &Asked);
int showStatus(const DirectoryRequest &Asked);
int steer(const DirectoryRequest &Asked);

} // namespace cuint::tool

#endif // CUINT_TOOL_DIRECTORY_H
