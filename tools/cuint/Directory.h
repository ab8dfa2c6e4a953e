// The subcommands that take a job's directory. Each gives its exit status.
#ifndef CUINT_TOOL_DIRECTORY_H
#define CUINT_TOOL_DIRECTORY_H

#include "CommandLine.h"

namespace cuint::tool {

struct DirectoryRequest {
  std::string Verb;
  std::string Directory;
  bool AsJson = false;
  bool Watches = false;
};

/// Flags are those that the subcommand has. Nothing is returned for --help.
/// Throws Problem unless the directory can be read.
std::optional<DirectoryRequest> parseDirectoryRequest(const std::string &Verb,
                                                      std::string_view Flags,
                                                      const Strings &Words);

int inspect(const DirectoryRequest &Asked);
int verify(const DirectoryRequest &Asked);
int showStatus(const DirectoryRequest &Asked);
int steer(const DirectoryRequest &Asked);

} // namespace cuint::tool

#endif // CUINT_TOOL_DIRECTORY_H
