// Messages, failures and exit statuses.
#ifndef CUINT_SUPPORT_LOG_H
#define CUINT_SUPPORT_LOG_H

#include "support/Clock.h"

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cuint {

enum class LogLevel : uint8_t { Quiet, Info, Debug };

enum class ExitStatus : uint8_t {
  BadSetting = 64,
  Refused = 65,
  /// The job cannot keep its progress, and CUINT_STRICT is set.
  Unprotected = 69,
  /// A stop could not save, the job keeps no progress, or a half-done launch
  /// could not go on.
  Failed = 74,
};

/// An operation failed. Never crosses into the program's code.
class Failure : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The checkpoint does not fit this run. Not a Failure: nothing recovers.
struct Refusal {
  std::string Reason;
  /// The difference is in inputs, which CUINT_RESUME=force overrules.
  bool CanForce = false;
};

void setLogLevel(LogLevel Level);
/// Has all later messages name that MPI rank.
void setLogRank(int Rank);
/// Has them go to that descriptor in place of standard error; -1 drops them.
void setLogDescriptor(int Number);
bool debugging();
void debug(const std::string &Text);
void info(const std::string &Text);
/// Prints each text only once.
void warn(const std::string &Text);
/// Prints an error, at every log level.
void logError(const std::string &Text);

/// Runs Work, whose Failure only deserves a debug message. False if it failed.
template <typename Callable> bool bestEffort(Callable Work) {
  try {
    Work();
    return true;
  } catch (const Failure &Error) {
    debug(Error.what());
    return false;
  }
}

/// Ends the process from any thread. Exit handlers do not run: they could read
/// a half-done launch, or race with the program's threads.
[[noreturn]] void endProcess(int Status);
/// Has endProcess() call Action, once standard output has been flushed.
void beforeProcessEnds(void (*Action)());
/// Whether endProcess() has been called.
bool isProcessEnding();

/// Prints an error, at every log level, and ends the process.
[[noreturn]] void fatal(ExitStatus Status, const std::string &Text);
/// Flushes standard output, unless that would block at once. It races with a
/// program that prints without stdio's lock.
void flushProgramOutput();

std::string inQuotes(const std::string &Text);
std::string describeBytes(uint64_t Bytes);
std::string describeTime(Duration Time);
std::string describeLaunches(uint64_t Count);

} // namespace cuint

#endif // CUINT_SUPPORT_LOG_H
