// What the user asks of 'cuint rehearse'.
#ifndef CUINT_TOOL_COMMANDLINE_H
#define CUINT_TOOL_COMMANDLINE_H

#include <optional>
#include <string>
#include <vector>

namespace cuint::tool {

using Strings = std::vector<std::string>;

struct NamedSignal {
  int Number;
  const char *Name;
};

struct Request {
  Strings Command;
  Strings Ignored;
  Strings Files;
  std::string Directory;
  unsigned Stops = 3;
  /// The first of CUINT_SIGNALS.
  NamedSignal Stop{};
};

/// Words are those after the subcommand. Nothing is returned for --help.
std::optional<Request> parseRehearse(const Strings &Words);

const char *rehearseHelp();

} // namespace cuint::tool

#endif // CUINT_TOOL_COMMANDLINE_H
