// Finds the processes of the job in a directory, and asks them things.
#ifndef CUINT_TOOL_RUNNING_H
#define CUINT_TOOL_RUNNING_H

#include "store/ControlChannel.h"

namespace cuint::tool {

struct JobProcess {
  std::string Directory;
  std::optional<uint64_t> Rank;
  /// The user who owns the process's lock file; none if there is no such file.
  std::optional<unsigned> Owner;
  /// The ID of the process that had the lock when the directory was scanned.
  std::optional<int> Holder;
  /// The process's answer; none if it is dead, or has not answered in time.
  std::optional<ControlMessage> Status{};
};

/// Returns the process that has the directory's lock now, or some number if the
/// file system cannot tell.
std::optional<int> holderOf(const JobProcess &Which);
/// Whether the process was alive when scanProcesses() found it.
inline bool wasAlive(const JobProcess &Which) {
  return Which.Status || Which.Holder;
}

/// Returns the ranks that have a directory, if any is alive, or else one
/// process, which may be gone. Throws Problem for a job of another user's.
std::vector<JobProcess> scanProcesses(const std::string &Directory);

/// Whether any process has that directory's lock, or a rank's.
bool isRunning(const std::string &Directory);

/// Asks all of Whom at once. There is no answer from one that is dead, or takes
/// longer than Seconds. Throws Cancelled on a signal, having withdrawn the
/// requests. A run other than the one that told its Status takes none.
std::vector<std::optional<ControlMessage>>
ask(const std::vector<JobProcess> &Whom, const std::string &Verb,
    std::optional<double> Seconds);

} // namespace cuint::tool

#endif // CUINT_TOOL_RUNNING_H
