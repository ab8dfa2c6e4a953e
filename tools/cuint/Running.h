// Finds the processes of the job in a directory, and asks them things.
#ifndef CUINT_TOOL_RUNNING_H
#define CUINT_TOOL_RUNNING_H

#include "store/Letters.h"

namespace cuint::tool {

struct JobProcess {
  std::string Directory;
  std::optional<uint64_t> Rank;
  /// Of its lock file; none if it has no such file.
  std::optional<unsigned> Owner;
  /// From its status. If this is set, no later run takes the request.
  std::string Run{};
};

/// Whether a process holds that directory. True if the file system cannot tell.
bool isAlive(const JobProcess &Which);
/// Its ID, as the lock tells it.
std::optional<int> holderOf(const JobProcess &Which);

/// The ranks that have a directory, if any is alive. Otherwise one
/// process, which may be gone. Throws Problem for a job of another user's.
std::vector<JobProcess> findProcesses(const std::string &Directory);

/// Asks all at once. There is no answer from one that is dead, or has taken
/// longer than Seconds. Throws Cancelled on a signal, having withdrawn the
/// requests.
std::vector<std::optional<Letter>> ask(const std::vector<JobProcess> &Whom,
                                       const std::string &Verb,
                                       std::optional<double> Seconds);

/// How long a job may take to tell its status.
constexpr double AnswerTime = 5;

} // namespace cuint::tool

#endif // CUINT_TOOL_RUNNING_H
