// What the user asks of 'cuint'.
#ifndef CUINT_TOOL_COMMANDLINE_H
#define CUINT_TOOL_COMMANDLINE_H

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace cuint::tool {

using Strings = std::vector<std::string>;

struct NamedSignal {
  int Number;
  std::string Name;
};

/// The arguments of 'cuint rehearse'.
struct Request {
  Strings Command;
  Strings Ignored;
  Strings Files;
  std::string Directory;
  unsigned Stops = 3;
  /// The first of CUINT_SIGNALS.
  NamedSignal Stop{};
};

/// The arguments of a subcommand that takes a job's directory.
struct DirectoryRequest {
  std::string Verb;
  std::string Directory;
  bool AsJson = false;
  bool Watches = false;
};

/// The text that --help or --version asks for.
struct HelpRequest {
  std::string Text;
};

/// Parses the words after the program's name. Throws Problem if they are wrong.
std::variant<HelpRequest, Request, DirectoryRequest>
parseCommandLine(const Strings &Words);

} // namespace cuint::tool

#endif // CUINT_TOOL_COMMANDLINE_H
