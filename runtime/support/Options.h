// The CUINT_ environment variables.
#ifndef CUINT_SUPPORT_OPTIONS_H
#define CUINT_SUPPORT_OPTIONS_H

#include "support/Log.h"

#include <csignal>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace cuint {

enum class ResumeMode : uint8_t { Auto, Never, Must, Force };

struct Options {
  /// Empty: the runtime stays out of the way.
  std::string Directory;
  /// None: only a stop saves.
  std::optional<Duration> Interval = std::chrono::minutes(10);
  ResumeMode Resume = ResumeMode::Auto;
  std::set<int> Signals{SIGTERM};
  int ExitCode = 85;
  Duration Latency = std::chrono::milliseconds(100);
  /// Bytes.
  uint64_t JournalLimit = uint64_t{8} << 30;
  uint64_t SpareLimit = UINT64_MAX;
  bool Strict = false;
  bool Keep = false;
  bool Mpi = true;
  LogLevel Log = LogLevel::Info;
};

struct ParsedOptions {
  Options Values;
  /// One message for each.
  std::vector<std::string> BadValues;
  std::vector<std::string> UnknownNames;
};

/// Reads a null-terminated list of NAME=VALUE. An empty value counts as unset.
ParsedOptions parseOptions(const char *const *Environment);

/// In place of a signal: the program has asked to be stopped.
constexpr int OwnRequest = -1;
/// Or `cuint stop` has.
constexpr int ToolRequest = -2;

/// Returns the signal that CUINT_SIGNALS means by Word, such as "TERM",
/// "sigterm" or "15", or nothing if no signal of that name can stop a job.
std::optional<int> stopSignalNamed(std::string_view Word);
/// Returns a name such as "SIGTERM", for messages.
std::string signalName(int Signal);

} // namespace cuint

#endif // CUINT_SUPPORT_OPTIONS_H
