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

/// What a save holds, and so how the job resumes.
enum class ResumeWay : uint8_t { Auto, Image, Replay };

struct Options {
  /// Where checkpoints go. If it is empty, the runtime does nothing.
  std::string Directory;
  /// The time between periodic saves. Without one, only a stop saves.
  std::optional<Duration> Interval = std::chrono::minutes(10);
  ResumeMode Resume = ResumeMode::Auto;
  ResumeWay Way = ResumeWay::Auto;
  std::set<int> Signals{SIGTERM};
  int ExitCode = 85;
  Duration Latency = std::chrono::milliseconds(100);
  /// The most bytes of journal, and of spare device memory, that the job uses.
  uint64_t JournalLimit = uint64_t{8} << 30;
  uint64_t SpareLimit = UINT64_MAX;
  /// The most bytes that are kept of what the job overwrites or removes.
  uint64_t FilesLimit = uint64_t{4} << 30;
  bool RollsBackFiles = true;
  bool PrintsOnlyNew = false;
  bool Strict = false;
  bool Keep = false;
  bool Mpi = true;
  LogLevel Log = LogLevel::Info;
};

struct ParsedOptions {
  Options Values;
  /// A message for each bad value, and for each unknown CUINT_ variable.
  std::vector<std::string> BadValues;
  std::vector<std::string> UnknownNames;
};

/// Reads a null-terminated list of NAME=VALUE. An empty value counts as unset.
ParsedOptions parseOptions(const char *const *Environment);

/// Stands for a stop signal when the program itself has asked to be stopped.
constexpr int OwnRequest = -2;
/// Stands for a stop signal when `cuint stop` has asked.
constexpr int ToolRequest = -1;

/// Returns the signal that CUINT_SIGNALS means by Word, such as "TERM",
/// "sigterm" or "15", or nothing if no signal of that name can stop a job.
std::optional<int> stopSignalNamed(std::string_view Word);
/// Returns a name such as "SIGTERM", for messages.
std::string signalName(int Signal);

} // namespace cuint

#endif // CUINT_SUPPORT_OPTIONS_H
